"""Reading who has what, and asking a recommender."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oblivia import Database, InputError, ObliviaWarning, load_model, write_report
from oblivia.dataset import samples
from oblivia.desk.web.console.pages.models import _method, _quality
from oblivia.targets.ranking import Ranking, hidden_and_shown
from tests.models.recommenders.shop import MODELS, learnt, lines, orders, train
from tests.support import as_table, create, make_rows, write_csv
from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

ROWS = orders(90)
FLAGS = ("--task", "recommendation", "--person", "id", "--item", "sku")


@pytest.fixture(scope="module", params=MODELS)
def shop(request, tmp_path_factory):
    """A workspace from which P00000 was erased, and its export."""
    folder = tmp_path_factory.mktemp("shop")
    workspace = train(folder / "ws", ROWS, request.param)
    workspace.forget(people=["P00000"])
    return workspace, workspace.export(folder / "export").parent


def basket(person):
    return sorted({row["sku"] for row in ROWS if row["id"] == person})


def test_a_person_their_basket_the_export_and_predict_all_agree(shop):
    workspace, export = shop
    people, model = [f"P{number:05}" for number in range(1, 21)], workspace.classifier()
    table = workspace.predict(as_table([row for row in ROWS if row["id"] in people]), k=3)
    assert table.column_names == ["id", "rank", "item", "score"]
    assert workspace.predict({"id": ["P00000", "stranger", *people]}, k=3) == table
    for person in people:  # Some of them are held out.
        found = model.recommend(person=person, k=3)
        assert found == load_model(export).recommend(basket(person) * 2, k=3)
        assert found.scores == sorted(found.scores, reverse=True)
        assert not set(found.items) & set(basket(person))
        own = [(row["rank"], row["item"], row["score"]) for row in table.to_pylist() if row["id"] == person]
        assert own == list(zip((1, 2, 3), found.items, found.scores, strict=False))
    assert {item[0] for item in workspace.recommend(["B0", "B1"], k=2).items} == {"B"}


def test_the_numpy_of_the_docs_gives_the_same_scores(shop):
    workspace, export = shop
    page = ROOT / "docs" / "reference" / "recommender-models.md"
    (code,) = (code for _, code in blocks(page) if "load_file" in code)
    code = re.sub(r"(?m)^folder, basket = .*", "", code)
    names = {"folder": export, "basket": ["A0", "B1", "B2"]}
    exec(code, names)
    assert names["best"] == workspace.recommend(names["basket"]).items
    found = workspace.recommend(names["basket"], k=5)
    assert np.sort(names["scores"])[::-1][:5] == pytest.approx(found.scores, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"person": "P00001", "items": ["A0"]}, "exactly one"),
        ({"person": "P00000"}, "asked to be erased"),
        ({"person": "stranger"}, "No rows are held"),
        ({"items": ["a0"]}, "knows none of the items 'a0'"),
        ({"items": []}, "at least one item"),
        ({"items": ["A0", " "]}, "no empty id"),
        ({"items": ["A0"], "k": 0}, "k is 0"),
    ],
)
def test_a_question_with_no_answer_is_refused(shop, arguments, message):
    with pytest.raises(InputError, match=message):
        shop[0].recommend(**arguments)


def test_what_the_model_or_an_export_lacks_is_said(shop):
    workspace, export = shop
    found = workspace.recommend(["A0", "nothing"])
    assert found.items == workspace.recommend("A0").items
    assert "'nothing'" in found.warnings[0]
    with pytest.warns(ObliviaWarning, match="1 of the 1 people get no rows"):
        assert not len(workspace.predict(as_table(lines("new", "nothing"))))
    with pytest.raises(InputError, match="holds no people"):
        load_model(export).predict({"id": ["P00001"]})
    with pytest.raises(InputError, match="lacks 'id'"):
        workspace.predict({"sku": ["A0"]})


def test_another_model_recommends_nothing(tmp_path):
    workspace = create(tmp_path / "ws", make_rows())
    with pytest.raises(InputError, match="recommends no items"):
        workspace.recommend(["A0"])
    with pytest.raises(InputError, match="has none"):
        workspace.predict(as_table(make_rows()), k=3)


def test_quality_is_shown_everywhere(shop, cli, tmp_path):
    workspace, status = shop[0], shop[0].status()
    assert 0.3 < status.quality.ndcg_at_100 < 1
    shown = f"{status.quality.ndcg_at_100:.3f}"
    assert f"NDCG@100 {shown}" in cli("status", "-w", workspace.path).out
    assert f"<dd>{shown}<" in write_report(workspace, tmp_path / "report.html").read_text()
    assert f"find {status.quality.recall_at_20:.0%}" in _quality(status.quality, status.task)
    assert "worked out again" in _method(status)


def test_quality_is_a_mean_over_people():
    rows, places = pa.table({"rank": pa.array([1, 1, 1, 2, 3], pa.uint64())}), [0, 30, np.nan, np.inf, np.nan]
    quality = Ranking().quality(np.array(places)[:, None], rows, None, None)
    assert quality.ndcg_at_100 == pytest.approx((1 + 1 / 5) / (1 + 1 / np.log2(3)) / 2)
    assert (quality.recall_at_20, quality.people) == (0.25, 2)


def test_a_fifth_is_hidden_and_no_repeat_of_it_is_shown():
    keys = np.array([*range(10), *range(10), 3, 3], np.uint64)
    ((hidden, shown),) = hidden_and_shown(
        pa.table({"rank": np.array([5] * 20 + [6, 6], np.uint64), "key": keys})
    )
    assert (len(hidden), sorted(keys[[*hidden, *shown]])) == (2, list(range(10)))


def test_a_basket_that_the_sample_would_cut_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(samples.HELDOUT), "size", 3)
    heldout = as_table([row for name in "wxyz" for row in lines(name, "A0", "A1", "A2", "A3", "A4")])
    quality = train(tmp_path / "ws", ROWS, heldout=heldout).status().quality
    assert (quality.rows, quality.people) == (10, 2)


def test_the_same_values_give_the_same_model_from_any_source(tmp_path):
    pairs = [(int(row["id"][1:]), 100 * ord(row["sku"][0]) + int(row["sku"][1:])) for row in orders(20)]
    pairs.append((None, 1))
    text = [{"id": "NA" if one is None else one, "sku": f" {item}", "price": item} for one, item in pairs]
    typed = pa.table({"sku": [float(item) for _, item in pairs], "id": [one for one, _ in pairs]})
    pq.write_table(typed, tmp_path / "rows.parquet")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("create table orders (id integer, sku integer)")
        database.executemany("insert into orders values (?, ?)", pairs)
    query = Database(f"sqlite:///{tmp_path}/shop.db", "select * from orders")
    sources = [write_csv(tmp_path / "rows.csv", text), tmp_path / "rows.parquet", query]
    first, *others = (train(tmp_path / f"ws{at}", one, anonymous="skip") for at, one in enumerate(sources))
    assert [learnt(one) for one in others] == [learnt(first)] * 2
    assert first.recommend([6500]).items == first.recommend(["6500"]).items
    others[0].forget(people=[3])
    copied = others[0].filter(sources[1], tmp_path / "clean.parquet")
    assert copied.rows == sum(person != 3 for person, _ in pairs)


def test_item_ids_are_never_numbers_or_dates(tmp_path):
    items = ["007", "7", "7.0", "1,5", "1e3", "01/02/2024", "a", "A", "NULL", "5 kg", "é"]
    workspace = train(tmp_path / "ws", write_csv(tmp_path / "rows.csv", lines("p1", *items)), heldout_share=0)
    assert sorted(workspace.recommend(["007"], k=99).items) == sorted(items[1:])
    assert "7.0 is not 7" in workspace.warnings[0]


@pytest.mark.slow
def test_the_command_line_with_rows_of_nobody(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [*ROWS, *lines("", "nobodys", "")]
    write_csv(Path("rows.csv"), rows)
    refusal = cli("train", "rows.csv", "-w", "ws", *FLAGS, code=2).err
    assert re.search(f"line {len(ROWS) + 2}.*--anonymous skip", refusal)
    status = cli("train", "rows.csv", "-w", "ws", *FLAGS, "--anonymous", "skip", "--json").json
    assert (status["model"], status["rows"]) == ("ease", len(ROWS))
    assert status["warnings"] == [f"2 of the {len(rows)} rows of the data name no person, and are left out."]
    found = cli("recommend", "-w", "ws", "--items", "A0", "A1", "-k", 4, "--json").json
    assert len(found["items"]) == len(found["scores"]) == 4
    assert len(cli("recommend", "-w", "ws", "--person", "P00001").out.splitlines()) == 10
    assert cli("predict", "rows.csv", "-w", "ws", "-k", 2, "-o", "best.csv", "--json").json["rows"] == 180
    assert "NDCG@100" in cli("forget", "-w", "ws", "--person", "P00001").out
    cli("scan", "rows.csv", "-w", "ws", code=3)
    copied = cli("filter", "rows.csv", "-w", "ws", "-o", "clean.csv", "--json").json
    assert copied["rows"] == sum(row["id"] != "P00001" for row in rows)
    cli("scan", "clean.csv", "-w", "ws")
    assert cli("add", "rows.csv", "-w", "ws", "--replace", "--json").json["rows"] == copied["rows"] - 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": None}, "Name those columns"),
        ({"person": None}, "Name those columns"),
        ({"item": "id"}, "is the person"),
        ({"ignore": ["sku"]}, "is ignored"),
        ({"task": "classification"}, "only for task='recommendation'"),
        ({"anonymous": "keep"}, "only be skip"),
        ({"label": "till"}, "Leave out `label`"),
        ({"row_weight": "till"}, "Leave out `row_weight`"),
        ({"types": {"sku": "number"}}, "Leave out `types`"),
        ({"embed": "auto"}, "Leave out `embed`"),
        ({"heldout_from": ("till", 3)}, "whole people"),
        ({"shards": 2}, "is for"),
        ({"provable": True}, "cannot be replayed"),
        ({"model": "ridge"}, "is for ease and itemknn"),
        ({"params": {"neighbours": 3}}, "no ease option 'neighbours'"),
        ({"params": {"penalty": 0}}, "'penalty' the value 0"),
        ({"params": {"penalty": float("nan")}}, "'penalty' the value nan"),
        ({"data": lines("ann", "a", "")}, "has no item under 'sku'"),
        ({"data": {"id": ["ann"], "sku": [["a", "b"]]}}, "each item a row of its own"),
        ({"data": (np.zeros((3, 2)), np.arange(3))}, "columns of a table"),
    ],
)
def test_what_makes_no_sense_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "ws", **{"data": ROWS} | options)
    assert not (tmp_path / "ws").exists()


@pytest.mark.parametrize("model", MODELS)
def test_an_item_that_nothing_links_to_the_basket_is_not_recommended(tmp_path, model):
    workspace = train(tmp_path / "ws", [*orders(), *lines("alone", "X", "Y")], model, heldout_share=0)
    assert workspace.recommend(["X"]).items == ["Y"]


def test_baskets_under_another_column_are_not_ignored_in_silence(shop):
    with pytest.warns(ObliviaWarning, match="no column 'sku', so the items are those that the workspace"):
        shop[0].predict({"id": ["P00001"], "product": ["A0"]})
