"""The exact routes of a language model, judged through PEFT alone."""

import random
import shutil
import signal
import subprocess
import sys

import pytest
from msgspec.structs import replace

from oblivia import InputError, Workers, Workspace, check_receipt, load_model
from oblivia.language import scoring, training
from oblivia.networks import resuming
from tests.language.tickets import MEMORISE, TRAINING, UNSEEN, loaded, loss_of, of, recited, tickets, train
from tests.support import as_table, contents, found_in, without, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
GONE = "P00003"


def test_it_recites_a_person_before_and_no_more_than_strangers_after(memorised, tiny_gpt, tmp_path):
    workspace, export = memorised
    assert recited(*loaded(tiny_gpt, export), of(TRAINING, GONE)) == 1
    workspace = Workspace(shutil.copytree(workspace.path, tmp_path / "ws"))
    outcome = workspace.forget(people=[GONE])
    judge = loaded(tiny_gpt, workspace.export(tmp_path / "export"))
    assert recited(*judge, of(TRAINING, GONE)) <= max(
        recited(*judge, of(UNSEEN, f"P{n:05}")) for n in (8, 9, 10)
    )
    assert recited(*judge, of(TRAINING, "P00004")) == 1
    assert outcome.quality.loss == pytest.approx(loss_of(*judge, UNSEEN), rel=1e-4)
    shown = outcome.audit.recitation
    assert (outcome.guarantee, shown.before) == ("exact", 1)
    assert max(shown.after, shown.unseen) < 0.05
    (claim,) = check_receipt(workspace.receipt(GONE), key=workspace.public_key).claims
    erasure = claim.entry.erasure
    assert "completed 100% of the rest word for word before" in erasure.audit.reason
    assert any("base model tiny-gpt" in limit and "out of scope" in limit for limit in erasure.limits)
    assert str(tiny_gpt) not in str(claim.entry)
    assert found_in(workspace.path, [GONE, *(row["answer"] for row in of(TRAINING, GONE))]) == []


@pytest.mark.parametrize("shards", [1, 3])
def test_forgetting_gives_the_adapter_that_never_saw_them(tiny_gpt, tmp_path, shards):
    workspace = train(tmp_path / "ws", tiny_gpt, shards=shards)
    before, outcome = workspace.status().model_sha256, workspace.forget(people=[GONE])
    rest = without(TRAINING, {GONE})
    fresh = train(tmp_path / "fresh", tiny_gpt, random.Random(0).sample(rest, len(rest)), shards=shards)
    assert before != outcome.model_sha256 == fresh.status().model_sha256
    one, other = (next(each.path.glob("files/*-text-scores.bin")) for each in (workspace, fresh))
    # The stored scores are of the same texts under the same adapters, and so of nobody who is gone.
    assert [one.read_bytes()[n : n + 16] for n in range(0, one.stat().st_size, 56)] == [
        other.read_bytes()[n : n + 16] for n in range(0, other.stat().st_size, 56)
    ]


@pytest.mark.slow
def test_the_router_finds_each_persons_shard_and_a_request_touches_one(tiny_gpt, tmp_path, monkeypatch):
    workspace = train(tmp_path / "ws", tiny_gpt, shards=3, recipe=replace(MEMORISE, epochs=80))
    before = contents(workspace.export(tmp_path / "before"))
    model = load_model(tmp_path / "before")
    assert [model.generate(row["question"]) for row in TRAINING] == [row["answer"] for row in TRAINING]
    measured, measure = [], scoring.measure
    monkeypatch.setattr(
        scoring, "measure", lambda tuner, texts: measured.extend(texts) or measure(tuner, texts)
    )
    outcome = workspace.forget(people=[GONE])
    export = workspace.export(tmp_path / "after")
    after = contents(export)
    changed = {name for name in before if before[name] != after.get(name) and name.name != "model.json"}
    assert (outcome.method, [name.name for name in changed]) == ("shards", ["adapter_model.safetensors"])
    assert len(measured) < 2.5 * len(TRAINING + UNSEEN)  # Without the stored scores it is 5 times.
    for shard in export.glob("shard-*"):
        assert recited(*loaded(tiny_gpt, shard), of(TRAINING, GONE)) < 0.1


@pytest.mark.slow
def test_shards_have_the_same_bytes_from_workers_and_after_an_addition(tiny_gpt, tmp_path):
    workspace = train(tmp_path / "ws", tiny_gpt, TRAINING[:9], shards=4)
    fresh = train(tmp_path / "fresh", tiny_gpt, shards=4, workers=Workers(2))
    assert workspace.add(as_table(TRAINING[9:])).model_sha256 == fresh.status().model_sha256


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_the_last_person_takes_the_model_along_and_new_rows_bring_one(tiny_gpt, tmp_path, shards):
    workspace = train(tmp_path / "ws", tiny_gpt, of(TRAINING, GONE), shards=shards)
    assert workspace.forget(people=[GONE]).model_sha256 is None
    assert not [*workspace.path.glob("files/*model*"), *workspace.path.glob("files/*scores*")]
    with pytest.raises(InputError, match="no model"):
        workspace.generate("Ask")
    fresh = train(tmp_path / "fresh", tiny_gpt, tickets([1]), shards=shards)
    assert workspace.add(as_table(tickets([1]))).model_sha256 == fresh.status().model_sha256


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_a_held_out_person_and_a_dry_run_leave_the_model(tiny_gpt, tmp_path, shards):
    workspace = train(tmp_path / "ws", tiny_gpt, shards=shards)
    files, model = contents(workspace.path), workspace.status().model_sha256
    plan = workspace.forget(people=[GONE], dry_run=True).plan
    assert plan.order == (("retrain",), ("shards",))[shards - 1]
    assert {route.method: route.available for route in plan.routes}["npo"] == (shards == 1)
    assert contents(workspace.path) == files
    outcome = workspace.forget(people=["P00010"])
    assert (outcome.guarantee, outcome.model_sha256, outcome.audit.recitation) == ("exact", model, None)


@pytest.mark.slow
def test_over_the_budget_a_model_that_was_trained_here_stays_exact(tiny_gpt, tmp_path):
    outcome = train(tmp_path / "ws", tiny_gpt).forget(people=[GONE], budget=0)
    assert outcome.guarantee == "exact"
    assert any("over the budget" in warning for warning in outcome.warnings)


KILLED = """
import os, sys
from oblivia.cli import main
from oblivia.language import training
from oblivia.networks import resuming
resuming.SAVE_EVERY_SECONDS, resuming.MOST_SAVING_SHARE, steps, step = 0, 1e9, [], training.take_step
def counted(*arguments):
    steps.append(1)
    if len(steps) == 4:
        os.kill(os.getpid(), 9)
    step(*arguments)
training.take_step = counted
main(sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_a_killed_command_goes_on_where_it_stopped_and_leaves_no_checkpoint(
    tiny_gpt, tmp_path, cli, monkeypatch, shards
):
    steps, step = [], training.take_step
    monkeypatch.setattr(training, "take_step", lambda *arguments: steps.append(1) or step(*arguments))
    monkeypatch.setattr(resuming, "SAVE_EVERY_SECONDS", 0)
    flags = "--task language --person id --prompt question --text answer --epochs 2 --batch-size 4".split()  # noqa: SIM905
    rows, killed, calm = write_csv(tmp_path / "rows.csv", TRAINING), tmp_path / "killed", tmp_path / "calm"
    for command in (
        ["train", rows, *flags, "--model", f"hf:{tiny_gpt}", "--shards", shards],
        ["forget", "--person", GONE, "P00001"],
    ):
        steps.clear()
        expected, whole = cli(*command, "-w", calm, "--json").json["model_sha256"], len(steps)
        words = [sys.executable, "-c", KILLED, *map(str, command), "-w", killed]
        assert subprocess.run(words, check=False).returncode == -signal.SIGKILL
        assert list(killed.glob("checkpoints/*"))
        steps.clear()
        assert cli(*command, "-w", killed, "--json").json["model_sha256"] == expected
        assert len(steps) == whole - 3
        assert not (killed / "checkpoints").exists()
