"""What holds for every kind of model. A line in the table of kinds enrols one here."""

import random
import shutil

import pytest

from oblivia import (
    InputError,
    Recipe,
    Workspace,
    check_receipt,
    load_model,
    write_report,
)
from oblivia.models import kinds
from oblivia.models.huggingface.kind import PREFIX
from tests.models.huggingface.tiny_classifiers import encoder
from tests.models.script.scripts import TRAIN, python
from tests.models.toy import NearestMean, ToyKind
from tests.support import SMALL, as_table, contents, found_in, make_rows, without

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

KINDS = [*kinds.KINDS, ToyKind()]
QUICK = {
    "ridge": {"ridge": SMALL},
    "recipe": {"recipe": Recipe(epochs=2)},
    "params": {"params": {"n_estimators": 5, "min_child_weight": 0.1}},
    "script": {"retrain_command": python(TRAIN)},
}
"""For the options that a kind has."""
ROWS, MORE = (
    [row | {"weight": row["age"][0]} for row in rows] for rows in (make_rows(), make_rows(10, start=60))
)
GONE = {f"P{number:05}" for number in range(10)}


def variants(kind):
    options = {"model": next(iter(kind.names), None)}
    for option in kind.options & set(QUICK):
        options |= QUICK[option]
    if pretrained := str(options["model"]).startswith(PREFIX):
        options["params"] = {}
    if "recommendation" in kind.tasks:
        options |= {"task": "recommendation", "label": None, "item": "town", "params": {}}
    yield pytest.param(options, id=kind.description)
    if "shards" in kind.options:
        marks = [pytest.mark.slow] * pretrained
        yield pytest.param(options | {"shards": 2}, id=f"{kind.description} in shards", marks=marks)
    if "regression" in kind.tasks and "script" not in kind.options:
        weighted = {"task": "regression", "label": "age", "row_weight": "weight"}
        yield pytest.param(options | weighted, id=f"{kind.description}, for a number, with weights")
    if kind.replay == "refit":
        yield pytest.param(options | {"provable": True}, id=f"{kind.description}, provable")


@pytest.fixture(autouse=True)
def with_the_toy(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", KINDS)


@pytest.fixture(scope="module")
def base_model(tmp_path_factory):
    return encoder(tmp_path_factory.mktemp("base"), ["age note town", " Aalen Brest Cork felt still"])


@pytest.fixture(params=[variant for kind in KINDS for variant in variants(kind)])
def options(request):
    if str(request.param["model"]).startswith(PREFIX):
        return request.param | {"model": f"{PREFIX}{request.getfixturevalue('base_model')}"}
    return request.param


def train(path, rows, options):
    rows = as_table(random.Random(path.name).sample(rows, len(rows)))
    ignore = ["visit"] if "row_weight" in options else ["visit", "weight"]
    return Workspace.create(path, rows, person="id", ignore=ignore, **{"label": "outcome"} | options)


@pytest.fixture
def ws(tmp_path, options):
    return train(tmp_path / "ws", ROWS, options)


def assert_forgets_exactly(workspace, options):
    before, outcome = workspace.status().model_sha256, workspace.forget(people=GONE)
    fresh = train(workspace.path.with_name("fresh"), without(ROWS, GONE), options).status()
    assert outcome.guarantee == fresh.guarantee
    assert before != outcome.model_sha256 == fresh.model_sha256


def test_forgetting_gives_the_model_that_never_saw_them_and_leaves_no_id(ws, options):
    assert found_in(ws.path, GONE)
    assert_forgets_exactly(ws, options)
    assert found_in(ws.path, GONE) == []


def test_a_kind_that_only_claims_to_forget_fails_that(tmp_path, monkeypatch):
    def pretend(self, job, erased, policy):
        old = job.files.read("model.safetensors")
        trained = self.fit(job)
        job.files.put("model.safetensors", old)
        return trained

    monkeypatch.setattr(NearestMean, "forget", pretend)
    options = {"model": "nearest-mean"}
    with pytest.raises(AssertionError):
        assert_forgets_exactly(train(tmp_path / "ws", ROWS, options), options)


def test_adding_gives_the_model_of_all_the_rows(ws, options, tmp_path):
    fresh = train(tmp_path / "fresh", ROWS + MORE, options)
    assert ws.add(as_table(MORE)).model_sha256 == fresh.status().model_sha256


def test_a_dry_run_and_a_refusal_change_nothing(ws):
    before = contents(ws.path)
    planned = ws.forget(people=GONE, dry_run=True)
    with pytest.raises(InputError, match="No rows are held"):
        ws.forget(people=[*GONE, "stranger"])
    assert contents(ws.path) == before
    done = ws.forget(people=GONE)
    assert (planned.rows, planned.people, planned.guarantee) == (done.rows, 10, done.guarantee)


@pytest.mark.slow
def test_the_receipt_names_the_export_and_the_report_shows_it(ws, options, tmp_path):
    ws.add_requests(GONE, ticket="T-7")
    outcome = ws.forget(pending=True)
    ws.export(tmp_path / "export")
    (claim,) = check_receipt(ws.receipt("P00003"), key=ws.public_key, export=tmp_path / "export").claims
    assert (claim.standing, claim.guarantee) == ("erased", outcome.guarantee)
    page = write_report(ws, tmp_path / "report.html").read_text()
    name = ws.status().model.rpartition("/")[2]  # A base model's path is left out.
    assert all(text in page for text in ("T-7", outcome.model_sha256, f"{name}<"))
    if "retrain_command" not in options:
        assert load_model(tmp_path / "export").predict(as_table(MORE)) == ws.predict(as_table(MORE))


@pytest.mark.slow
def test_a_backup_catches_up(ws, tmp_path):
    backup = Workspace(shutil.copytree(ws.path, tmp_path / "backup"))
    backup.trust()
    outcome = ws.forget(people=GONE)
    ws.export_ledger(tmp_path / "ledger.json")
    assert backup.restore(tmp_path / "ledger.json").model_sha256 == outcome.model_sha256
    assert found_in(backup.path, GONE) == []


def test_the_last_person_takes_the_model_along(ws):
    assert ws.forget(people={row["id"] for row in ROWS}).model_sha256 is None
    assert not list(ws.path.glob("files/*-model.*"))


def test_an_option_of_another_kind_is_refused(tmp_path, options):
    foreign = QUICK["recipe"] if "recipe" not in options else QUICK["ridge"]
    with pytest.raises(InputError, match="is for"):
        train(tmp_path / "ws", ROWS, options | foreign)
