"""People who are named in other people's rows: the warning, the signed limit, and `--containing`."""

import json
import logging
import random
import shlex
import shutil

import pytest

from oblivia import InputError, Workspace, check_receipt
from oblivia.assets.model.erasing import words
from oblivia.cli.wording import describe_receipt
from oblivia.core.evidence import Guarantee
from oblivia.dataset.rows import Rows
from oblivia.desk import Desk
from oblivia.features.encoder import Encoder
from oblivia.models import kinds
from oblivia.models.learner import WEIGHTS, Learner, Trained
from tests.models.toy import ToyKind
from tests.support import SMALL, contents, create, found_in, make_rows, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

MENTIONED = "still mention"
NOTES = {3: "Spoke to P00007's son", 4: "ask p00007, or Ann\nQuill", 5: "P000071 and Anna Quills, room 17"}
ROWS = [
    {
        "id": f"P{person:05}",
        "note": NOTES.get(person, f"the parcel was {('late', 'fine')[person % 2]} on day {person}"),
        "desk": f"D{person % 3}",
        "mood": ("sad", "glad")[person % 2],
    }
    for person in range(40)
]


def train(path, rows=ROWS, **options):
    options = {"label": "mood", "person": "id", "text": "note", "ridge": SMALL} | options
    return Workspace.create(path, rows, **options)


def about_mentions(result):
    return [one for one in result.warnings if "mention" in one]


def signs_mention(ws):
    return any(MENTIONED in limit for limit in ws.log()[-1].erasure.limits)


@pytest.fixture
def ws(tmp_path):
    return train(tmp_path / "ws")


class Copier(Learner):
    """Its model is its rows in their order, so it shows all that a language model could learn."""

    def fit(self, job):
        rows = job.rows.training().select(list(map(self.settings.schema.cell, self.settings.schema.texts)))
        job.files.put(WEIGHTS, json.dumps(rows.to_pylist()).encode())
        encoder = Encoder.fit(job.rows.statistics, self.settings.schema)
        return Trained(
            encoder=encoder, scorer=None, method="retrain", guarantee=Guarantee.EXACT, retrained=True
        )

    def forget(self, job, erased, policy):
        return self.fit(job)

    def scorer(self, model, encoder):
        return None


class CopierKind(ToyKind):
    names, tasks = ("copier",), ("language",)

    def learner(self, settings, runtime):
        return Copier(settings, runtime)


@pytest.fixture
def writer(monkeypatch, tmp_path):
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, CopierKind()])
    options = {"task": "language", "model": "copier", "person": "id", "text": "a", "heldout_share": 0}
    return lambda name, rows, **more: Workspace.create(tmp_path / name, rows, **options | more)


def test_a_mention_that_remains_is_told_and_signed_and_the_command_erases_it(ws, cli):
    before = contents(ws.path)
    (dry,) = about_mentions(ws.forget(people=["P00007"], dry_run=True))
    assert dry.startswith("2 remaining row(s)")
    assert "`forget(containing='P00007')`" in dry
    assert contents(ws.path) == before
    (told,) = [
        one
        for one in cli("forget", "-w", ws.path, "--person", "P00007", "--json").json["warnings"]
        if "mention" in one
    ]
    assert signs_mention(ws)
    assert "P00007" not in repr(ws.log())
    assert cli(*shlex.split(told.split("`")[1])[1:], "-w", ws.path, "--json").json["rows"] == 2
    assert not about_mentions(ws.forget(people=["P00007", "P00008"]))
    assert not signs_mention(ws)


def test_an_id_that_was_not_found_counts_in_heldout_rows_too_but_a_short_one_never(tmp_path):
    ws = train(tmp_path / "ws", ROWS[5:], heldout=ROWS[:5])
    assert not about_mentions(ws.forget(people=["17"], missing="record"))
    assert not signs_mention(ws)
    (told,) = about_mentions(ws.forget(people=["Ann Quill", "P000071", "nobody"], missing="record"))
    assert "containing=['Ann Quill', 'P000071']" in told
    assert signs_mention(ws)


@pytest.mark.slow
def test_a_feature_of_free_text_is_searched_and_a_table_without_one_is_not_read(tmp_path, monkeypatch):
    assert about_mentions(train(tmp_path / "a", text=None).forget(people=["P00007"]))
    plain, numbered = create(tmp_path / "b", make_rows(20)), train(tmp_path / "c", person=None)
    monkeypatch.delattr(Rows, "tables")
    monkeypatch.setattr(words, "is_telling", lambda _: True)
    assert plain.forget(people=["P00007"]).rows
    assert not about_mentions(numbered.forget(people=["17"]))
    with pytest.raises(InputError, match="no column of free text"):
        plain.forget(containing="pain")


def test_containing_is_exact_and_keeps_nothing_of_the_words(ws, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    before = contents(ws.path)
    assert ws.forget(containing="ann quill", dry_run=True).rows == 1
    for absent in ("Quil", "D1", " ", "...", [], 7):
        with pytest.raises(InputError, match=r"No row has|at least one word"):
            ws.forget(containing=absent)
    assert contents(ws.path) == before
    outcome = ws.forget(containing=["ann quill", "SON", "zebra"])
    assert (outcome.rows, outcome.people) == (2, 2)
    assert (
        [one for one in outcome.warnings if "words" in one]
        == [one for one in outcome.warnings if "'zebra'" in one]
        != []
    )
    assert (
        outcome.model_sha256 == train(tmp_path / "fresh", (ROWS[:3] + ROWS[5:])[::-1]).status().model_sha256
    )
    assert found_in(ws.path, ["ann quill", "Ann\\nQuill", "SON", "zebra", "Anna Quills"]) == ["Anna Quills"]
    assert "quill" not in caplog.text.lower()
    said = describe_receipt(check_receipt(outcome.receipt, key=ws.public_key))
    assert "chosen by words in their text" in said
    assert "certain words" in said
    assert "the value named" not in said
    assert any("(50%)" in one for one in ws.forget(containing="late").warnings)


@pytest.mark.slow
def test_a_backup_a_scan_a_copy_and_the_report_know_of_rows_erased_by_words(ws, tmp_path, cli):
    backup = Workspace(shutil.copytree(ws.path, tmp_path / "backup"))
    source = write_csv(tmp_path / "notes.csv", ROWS)
    ws.forget(people=["P00007"])
    outcome = ws.forget(containing="Ann Quill")
    assert "1 row(s) erased by `label` or `where`, or by `containing`" in str(ws.scan([source]))
    assert "bars nobody" in ws.filter(source, tmp_path / "copy.csv").warnings[-1]
    cli("log", "-w", ws.path, "--export", tmp_path / "ledger.json")
    restored = backup.restore(tmp_path / "ledger.json")
    assert (restored.rows, restored.model_sha256) == (2, outcome.model_sha256)
    assert about_mentions(restored)[0].startswith("1 remaining")
    assert signs_mention(backup)
    cli("report", "-w", ws.path, "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("chosen by words in their text") == 1


@pytest.mark.slow
def test_each_workspace_answers_for_itself_and_words_must_be_quoted(ws, tmp_path, cli):
    other = train(tmp_path / "other", ROWS[5:])
    cli("forget", "-w", ws.path, "--containing", "Ann", "Quill", code=2)
    run = cli("forget", "-w", other.path, "-w", ws.path, "--containing", "Ann Quill", code=2)
    assert "No row has" in run.out + run.err
    assert (other.status().rows, ws.status().rows) == (35, 39)


@pytest.mark.slow
def test_the_desk_passes_the_count_on_and_no_id(tmp_path):
    person = "Ann O'Quill of the Old Mill"
    ws = train(tmp_path / "ws", [*ROWS, ROWS[0] | {"note": f"Ask {person}."}])
    desk = Desk.create(tmp_path / "desk")
    desk.link(ws.path, id_name="name")
    desk.submit("DSR-1", identifiers={"name": person})
    desk.run()
    assert found_in(tmp_path / "desk", ["1 remaining row(s) mention", "Quill"]) == [
        "1 remaining row(s) mention"
    ]


def test_a_language_workspace_is_exact_in_any_order_and_searches_prompts_too(writer):
    spellings = ["Hello", "hello", "hello.", "hello  you", "hello you", "7", "007", "7.0", "NA", "null"]
    rows = [{"id": f"P{at % 3}", "q": "Why?", "a": one, "desk": "A"} for at, one in enumerate(spellings)]
    gone = [rows[0] | {"q": "Who is Ann?"}, rows[0] | {"desk": "B"}, rows[0] | {"id": "P9"}]
    ws = writer("ws", rows[:5] + gone, prompt="q")
    assert not ws.add(rows[5:]).warnings
    ws.forget(containing="ann"), ws.forget(where=("desk", "B"))
    sha256 = ws.forget(people=["P9"]).model_sha256
    assert (
        writer("fresh", random.Random(0).sample(rows, len(rows)), prompt="q").status().model_sha256 == sha256
    )
    assert ws.add(rows[::-1] + gone[1:], replace=True).skipped_rows == 1
    assert ws.forget(where=("desk", "B")).model_sha256 == sha256


def test_in_a_chat_only_what_was_said_is_searched(writer, tmp_path):
    def chat(answer):
        return [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": answer}]

    rows = [{"id": f"P{at}", "a": chat(one)} for at, one in enumerate(['It is\nAnn "Q"', "Nobody", "Me"])]
    (source := tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ws = writer("ws", source)
    for structure in ("role", "assistant", "content", "nAnn"):
        with pytest.raises(InputError, match="No row has"):
            ws.forget(containing=structure)
    assert ws.forget(containing='is ann "q"').rows == 1
    assert "1 row(s) erased by" in str(ws.scan([source]))
    ws.forget(people=["P1"])
    assert ws.filter(source, tmp_path / "copy.jsonl").rows == 2


def test_a_classifier_predicts_from_its_text_alone(ws):
    assert ws.status().types == {"note": "text"}
    assert ws.predict({"Note": ["it was late", "it was fine"]})["prediction"].to_pylist() == ["sad", "glad"]
