"""`--text` and `--prompt`: what was written reaches the learner, and the same from every source."""

import csv
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from oblivia import Database, InputError, ObliviaWarning, ReadOptions
from oblivia.core.errors import collected
from oblivia.core.records import to_json
from oblivia.features.keys import content_and_loose_keys
from oblivia.features.remarks import warn_about_features
from oblivia.features.statistics import Statistics
from oblivia.tables.cells.chats import chat_of, passages_of
from oblivia.tables.limits import BATCH_BYTES
from oblivia.tables.rows import open_rows, open_rows_like
from tests.tables.samples import text, write

TEXTS = [
    "Order 12 came.\n\n  It was *broken*;\tsad",
    *("hello there", "NA", "None", "007", "1,234", "01/02/2024", "5 apples", "Hello", "hello", "hello."),
    *("# A heading", 'She said "no" \\ twice', "[URGENT] Zoë 田中", '[{"role": "admin"}]', "a\nb"),
]
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"who": "Zo\\u00eb"}'}}
CHATS = [
    [{"role": "user", "content": 'Say "hi"\nnow'}, {"role": "assistant", "content": "Hi \\ Zoë"}],
    [
        {"role": "user", "content": "Where?", "name": "Ann"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
    ],
]
USER, ANSWER = CHATS[0]


def as_csv(rows, path, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([rows[0], *map(flat, rows)])
    return path


def flat(row):
    return [cell if isinstance(cell, str) else json.dumps(cell) for cell in row.values()]


def as_windows_csv(rows, path):
    path.write_bytes(as_csv(rows, path, lineterminator="\n").read_bytes().replace(b"\n", b"\r\n"))
    return path


def as_json_lines(rows, path):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def as_parquet(rows, path):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def as_workbook(rows, path):
    book = Workbook()
    for cells in [list(rows[0]), *map(flat, rows)]:
        book.active.append([cell.replace("\n", "_x000D_\n") for cell in cells])
    book.save(path)
    return path


def as_database(rows, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE t (who, body)")
        database.executemany("INSERT INTO t VALUES (?, ?)", map(flat, rows))
    return Database(f"sqlite:///{path}", "SELECT * FROM t")


def as_pandas_csv(rows, path):
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


SOURCES = [
    *(as_csv, as_windows_csv, as_json_lines, as_parquet, as_workbook, as_database, as_pandas_csv),
    lambda rows, _: pd.DataFrame(rows),
    lambda rows, path: pd.read_parquet(as_parquet(rows, path)),
]


def rows_of(cells):
    return [{"who": "abcdefghijklmnopqrstuvwxyz"[at] * 3, "body": cell} for at, cell in enumerate(cells)]


def read(source, **roles):
    stream = open_rows(source, **{"task": "language", "text": "body"} | roles)
    return stream.read_all()[stream.schema.cell(stream.schema.text)].to_pylist()


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_texts_and_chats(source, tmp_path):
    with collected() as warnings:
        assert read(source(rows_of(TEXTS), tmp_path / "texts"), person="who") == TEXTS
        cells = read(source(rows_of(CHATS), tmp_path / "chats"), person="who")
    assert not warnings
    assert cells == read(rows_of([json.dumps(chat, indent=2) for chat in CHATS]))
    assert list(map(chat_of, cells)) == [CHATS[0], [CHATS[1][0], CHATS[1][1] | {"content": ""}]]
    assert not any(map(chat_of, TEXTS))


@pytest.mark.parametrize("header", [True, False])
def test_a_single_column_loses_no_text_to_a_comment_or_a_separator(header, tmp_path):
    texts = ["# First", "one; two", "three; four | five", "a\nb", "# Last"]
    path = write(tmp_path, text([["body"]] * header + [[one] for one in texts]))
    options = ReadOptions(header=header, separator=None if header else ",")
    assert read(path, text="body" if header else "1", options=options) == texts


def test_lines_with_as_many_commas_as_a_row_draw_one_warning(tmp_path):
    with pytest.warns(ObliviaWarning, match="quotes make one row") as raised:
        assert len(read(as_csv(rows_of(["Hi\nThanks, Bob"] * 9), tmp_path / "t"), person="who")) == 9
    assert len(raised) == 1


def test_other_forms_of_a_chat_are_stored_alike_also_in_a_column_of_mixed_types():
    parts = [
        USER | {"content": [{"type": "text", "text": one} for one in USER["content"].split("\n")]},
        ANSWER,
    ]
    shared = [{"from": "human", "value": USER["content"]}, {"from": "gpt", "value": ANSWER["content"]}]
    *chats, plain = read(rows_of([CHATS[0], parts, shared, "plain"]))
    assert (len(set(chats)), plain) == (1, "plain")
    assert chat_of(read(rows_of([json.dumps([USER, ANSWER | {"content": "\ud83d"}])]))[0])[1][
        "content"
    ].isascii()


def test_a_chats_passages_are_what_was_said_and_not_its_structure():
    assert sorted(passages_of(read(rows_of(CHATS))[1])) == ["", "Ann", "Where?", "Zoë", "find"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (" \n", "has no text under 'body'"),
        (None, "has no text under 'body'"),
        ([USER], "no message of the role 'assistant', only of 'user'"),
        ([ANSWER, USER], "starts with the assistant's"),
        ([USER, ANSWER | {"content": " "}], "says nothing"),
        ([USER, {"role": "assistant"}], "message 2 has no content"),
        ([USER, "hello"], "message 2 has no role"),
        ([USER, ANSWER | {"content": 7}], "no text"),
        (
            [USER | {"content": [{"type": "image_url", "image_url": {"url": "a"}}]}, ANSWER],
            "holds 'image_url'",
        ),
        ([USER | {"images": ["a.png"]}, ANSWER], "message 1 holds 'images'"),
        (json.dumps(CHATS[0])[:-3], "not valid JSON"),
        (["a", "b"], "no chat"),
        ([], "no chat"),
        (USER, "no chat"),
    ],
)
def test_a_cell_that_cannot_be_learnt_is_refused_with_its_place(cell, cause, tmp_path):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read(as_json_lines(rows_of(["fine", cell]), tmp_path / "t"))


def test_a_prompt_may_be_empty_and_must_be_beside_a_chat():
    rows = [
        {"q": "", "body": json.dumps(CHATS[0])},
        {"q": "Why?", "body": "So."},
        {"q": None, "body": "Yes."},
    ]
    assert open_rows(rows, task="language", text="body", prompt="Q").read_all()["cell:q"].to_pylist() == [
        "",
        "Why?",
        "",
    ]
    for cells in ({"q": "Why?"}, {"q": rows[0]["body"], "body": "So."}):
        with pytest.raises(InputError, match=r"row 4.*goes with no `prompt`"):
            read([*rows, rows[0] | cells], prompt="q")


TABLE = {"who": ["a"], "question": ["Why?"], "kind": ["x"], "when": ["2024-01-31"], "text": ["So."]}


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"text": None}, "needs `text`"),
        ({"label": "kind"}, "takes no `label`"),
        ({"types": {"text": "category"}}, "Leave out `types`"),
        ({"path_column": "kind"}, "Leave out `path_column`"),
        ({"task": "classification", "prompt": "question"}, "only for task='language'"),
        ({"prompt": "Text"}, "both name"),
        ({"person": "text"}, "another role"),
        ({"ignore": ["text"]}, "another role"),
        ({"task": "classification", "label": "text"}, "another role"),
        ({"task": "classification", "ignore": list(TABLE)[:-1]}, "no column for a label"),
        ({"text": "txt"}, "Did you mean 'text'"),
    ],
)
def test_roles_that_do_not_go_together_are_refused(roles, cause):
    with pytest.raises(InputError, match=cause):
        open_rows(TABLE, **{"task": "language", "text": "text"} | roles)


def test_arrays_are_no_text():
    with pytest.raises(InputError, match="not arrays"):
        open_rows((np.zeros((2, 2)), np.arange(2)), task="language")


def test_the_other_columns_are_kept_but_ignored_and_a_fresh_export_has_the_same_roles():
    with pytest.warns(ObliviaWarning, match="'text' is taken as the text"):
        stream = open_rows(TABLE, task="language", person="who", prompt="question")
    schema = stream.schema
    assert (schema.label, schema.features, schema.ignore) == (None, ("question", "text"), ("kind", "when"))
    assert stream.read_all()["cell:kind"].to_pylist() == ["x"]
    assert open_rows(TABLE, task="language", person="who", like=schema).schema == schema
    later = open_rows_like({"TEXT": ["007"], "Question": [""]}, schema, labelled=False)
    assert later.read_all()["cell:text"].to_pylist() == ["007"]
    with pytest.warns(ObliviaWarning, match="'when' is taken as the label"):
        assert open_rows(TABLE, text="text").schema.features == ("text",)


@given(st.lists(st.tuples(*[st.text("aA1.0 é\n", max_size=3)] * 2), min_size=1, max_size=30))
def test_rows_share_a_key_only_if_their_texts_are_the_same_to_the_letter(pairs):
    rows = [{"q": prompt, "body": body} for prompt, body in pairs if body.strip()]
    rows += [{"q": "", "body": one} for one in TEXTS]
    stream = open_rows(rows, task="language", text="body", prompt="q")
    cells = [(row["q"].strip(), row["body"].strip()) for row in rows]
    for keys in content_and_loose_keys(stream.read_all(), stream.schema):
        assert len(set(keys)) == len(set(cells)) == len(set(zip(keys, cells, strict=True)))


def test_statistics_only_count_the_texts_and_nothing_is_remarked():
    def statistics(body):
        stream = open_rows({"body": [body, "b"] * 50, "y": ["x", "z"] * 50}, text="body", label="y")
        with collected() as warnings:
            warn_about_features(rows := stream.read_all(), stream.schema)
        assert not warnings
        return to_json(Statistics.of(rows, stream.schema))

    assert len({statistics(body) for body in ("5 apples", "4111111111111111", "2024-01-31", "a b c")}) == 1


def test_long_texts_in_memory_come_in_bounded_batches():
    batches = list(open_rows({"body": ["word " * 20_000] * 400}, task="language", text="body"))
    assert sum(map(len, batches)) == 400
    assert max(batch["cell:body"].nbytes for batch in batches) <= BATCH_BYTES
