"""The main commands as a user types them: their JSON, their files and their refusals."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

import oblivia
from oblivia.core.hashing import sha256_of_file
from oblivia.targets.quality import measure_quality
from tests.support import as_table, contents, create, make_rows, without, write_csv

TRAIN = ("--label", "outcome", "--person", "id", "--ignore", "visit", "--random-features", 16)


def test_from_a_table_to_a_checked_receipt(cli, data, table, tmp_path):
    where, requests = ("-w", tmp_path / "ws"), tmp_path / "requests.txt"
    trained = cli("train", data, *where, *TRAIN, "--json").json
    assert (trained["rows"], trained["people"]) == (len(table), 60)
    requests.write_text("P00001\n\n P00002 \nP00001\n")

    outcome = cli("forget", *where, "--from", requests, "--json").json

    assert {"method", "guarantee", "heldout_accuracy", "seconds"} <= set(outcome)
    assert {"verdict", "rate", "interval", "reason"} <= set(outcome["audit"])
    assert (outcome["rows"], outcome["people"]) == (len(table) - len(without(table, {"P00001", "P00002"})), 2)
    status = cli("status", *where, "--json").json
    cli("export", *where, "-o", tmp_path / "out")
    assert (
        sha256_of_file(tmp_path / "out" / "model.safetensors")
        == outcome["model_sha256"]
        == status["model_sha256"]
    )
    assert json.loads((tmp_path / "out" / "model.json").read_text())["classes"] == ["back", "home"]
    checked = cli("receipt", "check", outcome["receipt"], "--key", status["public_key"]).out
    assert outcome["model_sha256"] in checked
    assert "does not rest on the audit" in checked
    assert [entry["action"] for entry in cli("log", *where, "--json").json["entries"]] == [
        "train",
        "forget",
        "export",
    ]
    assert "Already dealt with" in cli("forget", *where, "--from", requests).out


def test_predictions_come_row_for_row_from_the_workspace_and_from_an_export(ws, table, tmp_path, cli):
    unlabelled = write_csv(
        tmp_path / "new.csv", [{k: row[k] for k in ("town", "id", "note", "age")} for row in table]
    )
    rows = list(csv.DictReader(io.StringIO(cli("predict", unlabelled, "-w", ws.path).out)))
    assert list(rows[0]) == ["id", "prediction", "prob_back", "prob_home"]
    assert [row["id"] for row in rows] == [row["id"] for row in table]
    assert (
        np.mean([ours["prediction"] == theirs["outcome"] for ours, theirs in zip(rows, table, strict=True)])
        > 0.75
    )
    assert all(float(row["prob_back"]) + float(row["prob_home"]) == pytest.approx(1) for row in rows)
    model = ws.export(tmp_path / "out")
    assert oblivia.load_model(model.parent).predict(unlabelled).equals(ws.predict(unlabelled))
    model.write_bytes(model.read_bytes()[:-1] + b"x")
    with pytest.raises(oblivia.InputError, match="Export the model again"):
        oblivia.load_model(model.parent)
    cli("predict", unlabelled, "-w", ws.path, "-o", unlabelled, code=2)


def test_a_dry_run_changes_nothing(ws, cli):
    before = contents(ws.path)
    outcome = cli("forget", "-w", ws.path, "--person", "P00001", "--dry-run", "--json").json
    assert (outcome["people"], outcome["receipt"]) == (1, None)
    assert [route["method"] for route in outcome["plan"]["routes"]] == ["downdate", "retrain"]
    assert contents(ws.path) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--person", "P00001", "P99999"], "'P99999'"),
        (["--person", "p00001"], "'p00001'"),
        (["--person", " "], "empty"),
        (["--person", "1.0E+7", "--missing", "record"], "spreadsheet"),
        ([], "exactly one"),
        (["--person", "P00001", "--class", "home"], "exactly one"),
        (["--class", "hom"], "'home'"),
        (["--where", "twon=Cork"], "'town'"),
        (["--where", "town"], "COL=VALUE"),
        (["--where", "id=P00001"], "--person"),
        (["--person", "P00001", "--method", "scout"], "for networks"),
        (["--person", "P00001", "--prove", "out"], "--provable"),
        (["--from", "no-such-file.txt"], "no-such-file.txt"),
        (["--persn", "P00001"], "--person"),
    ],
)
def test_a_bad_request_is_named_and_changes_nothing(ws, cli, arguments, cause):
    before = contents(ws.path)
    failed = cli("forget", "-w", ws.path, *arguments, "--json", code=2)
    assert cause in failed.err
    assert failed.json["exit_code"] == 2
    assert contents(ws.path) == before


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (None, ["--label", "outcom"], "'outcome'"),
        (None, ["--label", "age"], "continuous"),
        (None, ["--label", "outcome", "--epochs", "3"], "and networks"),
        (None, ["--label", "outcome", "--model", "rigde"], "'ridge'"),
        (lambda text: text.replace("back", "home"), TRAIN, "class"),
        (lambda text: text.replace("V5-0", "V5,0"), TRAIN, "ine "),
        (lambda text: text.splitlines()[0], TRAIN, "rows"),
    ],
)
def test_bad_training_data_is_named_and_leaves_no_folder(cli, data, tmp_path, change, arguments, cause):
    if change:
        data.write_text(change(data.read_text()))
    assert cause in cli("train", data, "-w", tmp_path / "ws", *arguments, code=2).err
    assert not (tmp_path / "ws").exists()


def test_a_folder_in_use_is_left_alone(cli, data, ws, tmp_path):
    before = contents(tmp_path)
    for folder in (ws.path, tmp_path, data):
        cli("train", data, "-w", folder, *TRAIN, code=2)
    assert contents(tmp_path) == before


def test_a_person_cannot_be_both_trained_on_and_held_out(tmp_path, table):
    with pytest.raises(oblivia.InputError, match="'P00000' has both"):
        create(tmp_path / "ws", table, heldout=as_table([*table[:1], *make_rows(5, start=99)]))


def test_ids_are_text_and_lost_zeros_are_named(tmp_path, table):
    workspace = create(tmp_path / "ws", [row | {"id": row["id"][1:]} for row in table])
    with pytest.raises(oblivia.InputError, match="zeros"):
        workspace.forget(people=["7"])
    with pytest.warns(UserWarning, match="zeros"):
        assert workspace.forget(people=["7"], missing="record").people == 0
    assert workspace.forget(people=["00007"]).people == 1


def test_copies_of_erased_rows_and_identifiers_among_features_draw_warnings(tmp_path, cli):
    rows = make_rows(150)
    data = write_csv(tmp_path / "data.csv", [*rows, rows[0] | {"id": "twin"}])
    assert "'visit'" in cli("train", data, "-w", tmp_path / "ws", *TRAIN[:4], *TRAIN[6:]).err
    assert "copies" not in cli("forget", "-w", tmp_path / "ws", "--person", "P00001").err
    assert "1 remaining row" in cli("forget", "-w", tmp_path / "ws", "--person", "twin").err
    assert "copies" not in cli("forget", "-w", tmp_path / "ws", "--person", "P00000").err


def test_quality_agrees_with_scikit_learn():
    draw = np.random.default_rng(0)
    labels = (draw.random(400) < 0.15).astype(int)
    logits = np.column_stack([np.zeros(400), (2 * labels + draw.normal(size=400) - 1.5).round(1)])
    quality, predicted = measure_quality(logits, labels, ("no", "yes")), logits.argmax(axis=1)
    assert quality.positive_class == "yes"
    assert quality.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert list(quality.recall.values()) == pytest.approx(
        metrics.recall_score(labels, predicted, average=None)
    )
    assert quality.roc_auc == pytest.approx(metrics.roc_auc_score(labels, logits[:, 1]))
    assert quality.pr_auc == pytest.approx(metrics.average_precision_score(labels, logits[:, 1]))


def test_the_ridge_path_reads_standard_input_and_imports_nothing_heavy(data, tmp_path):
    commands = [
        ["--help"],
        ["train", "-", "-w", "ws", *map(str, TRAIN)],
        ["forget", "-w", "ws", "--person", "P00001"],
        ["predict", str(data), "-w", "ws"],
        ["receipt", "check", "ws/ledger/000001.json", "--key", "ws/public.pem"],
    ]
    code = f"""
import sys
from oblivia.cli import main
assert [main(command) for command in {commands}] == [0] * 5
assert not {{"torch", "scipy", "sklearn", "pandas", "matplotlib"}} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], input=data.read_bytes(), cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_a_request_for_a_person_loads_no_reader_of_tables(cli, data, tmp_path):
    cli("train", data, "-w", tmp_path / "ws", *TRAIN)
    code = """
import sys
from oblivia.cli import main
assert main(["forget", "-w", "ws", "--person", "P00001"]) == 0
assert not {"oblivia.tables.raw.layout", "oblivia.tables.writing"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_demo_tells_a_true_story(cli):
    story = cli("demo", "--json").json
    assert story["audit_before"]["verdict"] == "not-forgotten"
    assert story["forget"]["model_sha256"] == story["fresh_model_sha256"]
    assert story["forged_receipt"].startswith("refused")
