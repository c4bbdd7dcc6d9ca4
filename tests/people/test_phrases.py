"""Whole words in any script, and the ids that are worth looking for."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oblivia.people import phrases
from oblivia.people.mentions import is_telling
from oblivia.people.phrases import Phrases


@pytest.mark.parametrize(
    ("phrase", "holding", "lacking"),
    [
        (
            "Ann",
            ["ann", "Ann's", "Ann’s", "(ANN)", "to_ann", "Ａｎｎ", "请Ann来"],
            ["Anna", "planning", "Ann2"],
        ),
        (
            "Ann Lee",
            ["ann\n\tlee", "Ann\u00a0Lee.", "Ann%20Lee"],
            ["Ann. Lee", "AnnLee", "Ann Leeds", "Lee Ann"],
        ),
        ("Zoë Strauß", ["ZOE\u0308 STRAUSS", "Zo\u00adë Strauß"], ["Zoe Strauss"]),
        ("田中 太郎", ["私は田中太郎です", "田中\u3000太郎"], ["田中と太郎"]),
        ("철수", ["철수는 왔다"], ["지하철 수리"]),
        ("สมชาย", ["คุณสมชายมา"], ["สมหมาย"]),
        ("राम", ["श्री राम ने"], ["रामायण"]),
        ("a.b@c.org", ["<A.B@c.org>.", "?to=a.b%40c.org"], ["axb@c.org", "a. b@c.org"]),
        ("+49 30 1234", ["Call +49 30 1234."], ["+49 30 12345"]),
    ],
)
def test_a_phrase_is_found_as_whole_words(phrase, holding, lacking):
    assert [text for text in holding + lacking if Phrases([phrase]).found_in(text)] == holding


@given(
    st.lists(
        st.sampled_from(["a", "ab", "a a", "a b", "a.b", "b a b", "a b.a", "ab a"]), min_size=1, max_size=8
    ),
    st.lists(
        st.lists(st.sampled_from(["a", "B", "a ", "b ", " ", "."]), max_size=12).map("".join),
        min_size=10,
        max_size=10,
    ),
)
def test_many_phrases_are_found_as_each_would_be_alone(wanted, texts):
    for text in texts:
        plain = " ".join(text.lower().split())
        alone = {one for one in wanted if re.search(rf"\b{re.escape(one)}\b", plain)}
        assert Phrases(wanted).found_in(text) == alone


def test_a_text_with_only_the_common_words_of_many_ids_is_passed_over(monkeypatch):
    sought = Phrases(f"user.{number}@example.com" for number in range(1000))
    assert sought.found_in("To user.17@example.com") == {"user.17@example.com"}
    monkeypatch.delattr(phrases, "_tokens")
    assert not sought.found_in("To user.x@example.com")


def test_an_id_that_could_stand_anywhere_by_chance_is_not_telling():
    ids = ["17", "2024", "00017", "1.5", "A1", "--", "Ann", "82221", "P00017", "0000017", "田中"]
    assert list(filter(is_telling, ids)) == ids[6:]
