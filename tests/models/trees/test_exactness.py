"""After `forget`, trees and every file that they keep are those of a table that never held the people."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oblivia import CheckFailedError, Workers, Workspace
from oblivia.models.trees.shard import ShardFitter
from tests.models.neural.test_embedding import save_text_backbone
from tests.models.trees.customers import LABELS, LIBRARIES, customers, native, ours, train
from tests.support import found_in

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

RANDOM = {
    "lightgbm": {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.7, "early_stopping_rounds": 2},
    "xgboost": {"subsample": 0.7, "colsample_bytree": 0.7, "early_stopping_rounds": 2},
}


def derived(workspace):
    files = {path.name[7:]: path for path in (workspace.path / "files").iterdir()}
    return {
        name: path.read_bytes() for name, path in files.items() if name.startswith(("shard", "model", "enc"))
    }


def assert_exact(workspace, left, *arguments, **options):
    fresh = train(
        workspace.path.with_suffix(".fresh"), left.sample(frac=1, random_state=1), *arguments, **options
    )
    assert derived(workspace) == derived(fresh)
    one, other = (own.status().quality for own in (workspace, fresh))
    assert (one and (one.accuracy, one.rmse)) == (other and (other.accuracy, other.rmse))


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("label", LABELS)
def test_the_holder_of_a_maximum_a_category_and_a_heldout_row_leaves_no_trace(
    tmp_path, library, label, shards
):
    rows = customers().assign(month=np.arange(600) % 10, weight=1 + np.arange(600) % 3)
    rows.loc[8, ["age", "town", "spend", "weight"]] = [123.456789, "Ultima Thule", 98765.4321, 77]
    options = {"shards": shards, "heldout_from": ("month", 9), "ignore": ["month"], "row_weight": "weight"}
    workspace = train(tmp_path / "ws", rows, library, label, RANDOM[library], **options)
    assert "Ultima Thule" in native(workspace)["town"]["categories"]
    outcome = workspace.forget(people=["C0004"])
    assert (outcome.rows, outcome.guarantee, outcome.method) == (
        2,
        "exact",
        "shards" if shards > 1 else "retrain",
    )
    assert found_in(workspace.path, ["Ultima Thule", "C0004", 123.456789, 98765.4321, "123.4567"]) == []
    assert_exact(workspace, rows[rows.id != "C0004"], library, label, RANDOM[library], **options)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(LIBRARIES), st.sampled_from(list(LABELS)), st.integers(1, 5), st.integers(0, 10**6))
@pytest.mark.slow
def test_any_order_of_additions_and_erasures(tmp_path_factory, library, label, shards, seed):
    draw, rows = np.random.default_rng(seed), customers(160, seed)
    rows["town"] = rows.town.mask(draw.random(len(rows)) < 0.3, rows.town.str.upper())
    rows = pd.concat([rows, rows[:20]], ignore_index=True)  # Some rows twice.
    first, gone = draw.random(len(rows)) < 0.7, draw.choice(rows.id.unique(), 12, replace=False)
    arguments, others = (library, label, RANDOM[library]), [name for name in LABELS if name != label]
    workspace = train(tmp_path_factory.mktemp("any") / "ws", rows[first], *arguments, shards=shards)
    workspace.forget(people=gone[:2], missing="record")
    workspace.add(rows[~first].drop(columns=others))
    workspace.forget(people=gone[2:])
    assert_exact(workspace, rows[~rows.id.isin(gone)], *arguments, shards=shards)


def test_a_request_fits_only_its_shard_and_a_heldout_person_none(tmp_path, library, monkeypatch):
    rows = customers()
    workspace = train(tmp_path / "ws", rows[:500], library, shards=4, heldout=rows[500:])
    fits, fit = [], ShardFitter.__call__
    monkeypatch.setattr(ShardFitter, "__call__", lambda self, shard: fits.append(shard) or fit(self, shard))
    before = workspace.status().model_sha256
    assert (workspace.forget(people=["C0299"]).model_sha256, fits) == (before, [])
    assert workspace.forget(people=["C0001"], dry_run=True).method == "shards"
    assert workspace.forget(people=["C0001"]).model_sha256 != before
    assert len(fits) == workspace.log()[-1].details["shards_retrained"] == 1


@pytest.mark.parametrize(("column", "value"), [("age", "pending"), ("plan", "gold"), ("paperless", "maybe")])
def test_an_erasure_that_changes_a_type_or_the_classes_refits_every_shard(tmp_path, library, column, value):
    rows = customers().astype({"age": object})
    rows.loc[0, column] = value
    options = {"shards": 3, "heldout_share": 0}
    workspace = train(tmp_path / "ws", rows, library, "plan", **options)
    assert workspace.forget(people=["C0000"], dry_run=True).method == "retrain"
    assert workspace.forget(people=["C0000"]).method == "retrain"
    assert_exact(workspace, rows[2:], library, "plan", **options)


def test_options_for_many_classes_outlive_the_third_class(tmp_path, library):
    params = {"lightgbm": {"metric": "multi_logloss"}, "xgboost": {"eval_metric": "mlogloss"}}[library]
    rows, params = customers(), params | RANDOM[library]
    workspace = train(tmp_path / "ws", rows, library, "plan", params)
    workspace.forget(label="top")
    assert_exact(workspace, rows[rows.plan != "top"], library, "plan", params)


def test_rows_of_one_person_that_differ_only_in_an_ignored_column_go_one_by_one(tmp_path, library):
    rows = customers(200).assign(source="shop")
    rows = pd.concat(
        [rows, rows[:30].assign(source="web", town=rows.town[:30].str.upper())], ignore_index=True
    )
    options = {"shards": 2, "ignore": ["source"]}
    workspace = train(tmp_path / "ws", rows, library, **options)
    assert workspace.forget(where=("source", "web")).method == "shards"
    assert_exact(workspace, rows[:200], library, **options)


@pytest.mark.parametrize(("label", "shards"), [("churn", 1), ("plan", 4), ("spend", 3)])
@pytest.mark.slow
def test_nothing_stops_erasures_down_to_the_last_person(tmp_path, library, label, shards):
    rows = customers(16).assign(weight=[0, 1, 0, 0] * 4)
    params = RANDOM[library] | {
        "subsample": 0.3,
        "monotone_constraints": {"age": 1} if label != "plan" else None,
    }
    rows.loc[6:, "age"] = np.nan
    options = {"shards": shards, "heldout_share": 0, "row_weight": "weight"}
    workspace = train(tmp_path / "ws", rows, library, label, params, **options)
    for person in rows.id.unique():
        if workspace.forget(people=[person]).model_sha256:
            assert np.isfinite(ours(workspace, rows)).all()
    assert [path.name for path in (workspace.path / "files").glob("*shard*")] == []


def test_a_new_version_of_the_library_refits_every_shard(tmp_path, library, monkeypatch):
    workspace = train(tmp_path / "ws", customers(), library, shards=3, heldout_share=0)
    monkeypatch.setattr(sys.modules[library], "__version__", "99.0.0")
    assert workspace.forget(people=["C0001"]).method == "retrain"


def test_the_order_of_the_columns_makes_no_difference(tmp_path, library):
    rows = customers()
    one, other = (
        train(tmp_path / "a", rows, library),
        train(tmp_path / "b", rows[rows.columns[::-1]], library),
    )
    assert one.status().model_sha256 == other.status().model_sha256


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("label", ["plan", "spend"])
def test_one_thread_and_two_give_the_same_bytes(tmp_path, library, label, shards):
    """The table is large enough for the libraries to split their sums."""
    rows = customers(40_000)[["id", "town", "age", "paperless", label]].assign(
        noise=np.sin(np.arange(40_000))
    )
    rows.to_csv(tmp_path / "all.csv", index=False)
    rows[rows.id != "C0001"].sample(frac=1, random_state=0).to_csv(tmp_path / "left.csv", index=False)
    flags = [
        "--label",
        label,
        "--task",
        LABELS[label],
        "--person",
        "id",
        "--model",
        library,
        "--heldout-share",
        0,
    ]
    flags += ["--shards", shards, "--param", "n_estimators=30", "subsample=0.8", "early_stopping_rounds=5"]

    def run(threads, *arguments):
        command = [sys.executable, "-m", "oblivia", *map(str, arguments)]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": str(threads)}, check=True)

    for threads in (1, 2):
        run(threads, "train", "all.csv", "-w", f"erased-{threads}", *flags)
        run(threads, "forget", "-w", f"erased-{threads}", "--person", "C0001")
        run(threads, "train", "left.csv", "-w", f"fresh-{threads}", *flags)
    hashes = [
        Workspace(tmp_path / f"{name}-{threads}").status().model_sha256
        for threads in (1, 2)
        for name in ("erased", "fresh")
    ]
    assert len(set(hashes)) == 1


@pytest.mark.parametrize("params", [{"objective": "poisson"}, {"boosting": "rf"}])
def test_rows_that_the_library_cannot_fit_are_erased_with_accept_and_take_the_model_along(tmp_path, params):
    rows, params = customers(), params | {"bagging_freq": 1, "bagging_fraction": 0.05}
    workspace = train(tmp_path / "ws", rows, "lightgbm", "spend", params, heldout_share=0)
    with pytest.raises(CheckFailedError, match=r"No model can be fitted.*accept=True"):
        workspace.forget(people=rows.id[6:].unique())
    assert workspace.status().people == 300
    outcome = workspace.forget(people=rows.id[6:].unique(), accept=True)
    assert (outcome.method, outcome.model_sha256, found_in(workspace.path, ["C0100"])) == (
        "withdraw",
        None,
        [],
    )
    assert workspace.forget(people=["C0000"]).method == "withdraw"
    assert workspace.add(customers(200, 1).drop(columns=["churn", "plan"]).assign(id=range(200))).model_sha256


@pytest.mark.slow
def test_workers_change_no_byte(tmp_path, library):
    rows = customers()
    alone = train(tmp_path / "alone", rows, library, shards=3)
    shared = train(tmp_path / "shared", rows, library, shards=3, workers=Workers(jobs=2))
    assert derived(alone) == derived(shared)


@pytest.mark.slow
def test_an_embedding_takes_the_place_of_free_text(tmp_path, library):
    rows = customers(200)
    rows["note"] = np.where(rows.churn == "yes", "ant ant bee a b", "cow cow bee a b")
    options = {"embed": save_text_backbone(tmp_path / "bert"), "shards": 2, "heldout_share": 0}
    workspace = train(tmp_path / "ws", rows, library, **options)
    assert {"note", "x0", "town"} & set(native(workspace)) == {"x0", "town"}
    workspace.forget(people=["C0001"])
    assert_exact(workspace, rows[rows.id != "C0001"], library, **options)
    assert ((ours(workspace, rows) > 0.5) == (rows.churn == "yes")).mean() > 0.9
