"""After any request, a recommender is the one that never saw those rows."""

import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from oblivia import InputError, Workspace, check_receipt
from oblivia.models.recommenders import baskets, ease, inverse, itemknn
from oblivia.targets.ranking import NO_AUDIT
from tests.models.recommenders.shop import MODELS, learnt, lines, orders, train
from tests.support import as_table, contents, found_in, without

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
each_model = pytest.mark.parametrize("model", MODELS)


def erase_in_turn(folder, model, seed):
    rows, draw = orders(seed=seed, aisle_size=20), random.Random(seed)
    workspace = train(folder / "ws", rows, model)
    for turn, count in enumerate([1, 5]):
        gone = draw.sample(sorted({row["id"] for row in rows}), count)
        assert workspace.forget(people=gone).method == "downdate"
        rows = without(rows, gone)
        assert learnt(workspace) == learnt(train(folder / f"fresh{turn}", rows, model))


@each_model
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))])
@pytest.mark.usefixtures("tiny_storage")
def test_requests_in_turn_leave_what_a_fresh_training_does(tmp_path, monkeypatch, model, seed):
    monkeypatch.setattr(baskets, "BLOCK_PAIRS", 50)
    erase_in_turn(tmp_path, model, seed)


def test_an_item_that_becomes_rarer_enters_the_list_of_one_that_they_never_had(tmp_path, monkeypatch):
    rows = lines("ann", "cup", "pot", "tea") + lines("bob", "pot") + lines("cat", "tea") + lines("dan", "tea")
    options = {"params": {"neighbours": 1}, "heldout_share": 0}
    workspace = train(tmp_path / "ws", rows, "itemknn", **options)
    control = Workspace(shutil.copytree(workspace.path, tmp_path / "control"))
    assert workspace.recommend(["cup"]).items == ["pot"]
    workspace.forget(people=["cat", "dan"])
    assert workspace.recommend(["cup"]).items == ["tea"]
    assert learnt(workspace) == learnt(
        train(tmp_path / "new", without(rows, {"cat", "dan"}), "itemknn", **options)
    )
    monkeypatch.setattr(
        itemknn._Table, "renew_around", lambda self, touched: self.renew(np.flatnonzero(touched))
    )
    control.forget(people=["cat", "dan"])
    assert learnt(control) != learnt(workspace)


@each_model
def test_an_item_that_only_the_erased_had_leaves_every_file(tmp_path, model):
    own = ["0-only-hers", "9182736450", "zz-only-hers"]
    rows = orders() + lines("Zelda", "A0", *own, *own)
    workspace = train(tmp_path / "ws", rows, model, heldout_share=0)
    workspace.export(tmp_path / "export")
    assert found_in(workspace.path, own) == found_in(tmp_path / "export", own) == own
    outcome = workspace.forget(people=["Zelda"])
    assert outcome.warnings == ()
    assert [trace.kind for trace in workspace.scan([tmp_path / "export"]).traces] == ["model"]
    workspace.export(tmp_path / "export")
    assert found_in(tmp_path, [*own, "Zelda"]) == []
    scan = workspace.scan([tmp_path / "export"])
    assert not scan.traces
    assert not scan.unread
    assert learnt(workspace) == learnt(train(tmp_path / "fresh", orders(), model, heldout_share=0))


@each_model
@pytest.mark.slow
def test_where_takes_an_item_from_a_basket_only_with_its_last_row(tmp_path, model):
    rows = orders() + lines("P00001", "007", "7", "a0")
    workspace = train(tmp_path / "ws", rows, model, heldout_share=0)
    for turn, (column, value) in enumerate([("sku", "7"), ("sku", "A0"), ("till", "T1")]):
        workspace.forget(where=(column, value))
        rows = [row for row in rows if row[column] != value]
        assert learnt(workspace) == learnt(train(tmp_path / f"fresh{turn}", rows, model, heldout_share=0))
    assert found_in(workspace.path, ['"007"', '"a0"', '"7"']) == ['"007"', '"a0"']


@each_model
@pytest.mark.slow
def test_a_retraining_a_snapshot_and_a_new_start_all_agree(tmp_path, model):
    rows, gone = orders(), {"P00000", "P00001", "P00002"}
    workspace, fresh = (
        train(tmp_path / "ws", rows, model),
        train(tmp_path / "fresh", without(rows, gone), model),
    )
    with pytest.raises(InputError, match="no method for a recommender"):
        workspace.forget(people=gone, method="scout")
    assert workspace.forget(people=gone, method="retrain").method == "retrain"
    assert learnt(workspace) == learnt(fresh)
    assert workspace.add(as_table(rows), replace=True).skipped_rows == len(rows) - len(without(rows, gone))
    assert learnt(workspace) == learnt(fresh)
    workspace.forget(people={row["id"] for row in without(rows, gone)})
    assert not list(workspace.path.glob("files/*.safetensors"))
    with pytest.raises(InputError, match="has no model"):
        workspace.recommend(["A0"])
    workspace.add(as_table(orders(start=50)))
    assert learnt(workspace) == learnt(train(tmp_path / "again", orders(start=50), model))


@each_model
def test_the_weights_are_those_of_the_formula(tmp_path, monkeypatch, model):
    for module in (ease, inverse):
        monkeypatch.setattr(module, "STRIP", 7)
    rows = orders()
    arrays = load_file(train(tmp_path / "ws", rows, model, heldout_share=0).export(tmp_path / "export"))
    people, items = (np.unique([row[name] for row in rows], return_inverse=True)[1] for name in ("id", "sku"))
    x = np.zeros((people.max() + 1, items.max() + 1))
    x[people, items] = 1
    gram, identity = x.T @ x, np.eye(x.shape[1])
    if model == "ease":
        precision = np.linalg.inv(gram + 5 * identity)
        assert arrays["weights"] == pytest.approx(identity - precision / precision.diagonal(), abs=1e-6)
        return
    cosine = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal())) * (1 - identity)
    stored = arrays["counts"] * arrays["scales"][:, None] * arrays["scales"][arrays["neighbours"]]
    assert np.sort(stored) == pytest.approx(np.sort(cosine)[:, -4:])


@pytest.mark.slow
def test_the_weights_do_not_depend_on_the_threads():
    x = (np.random.default_rng(0).random((300, 700)) < 0.1).astype(float)
    found = []
    for threads in (1, 1, 2):  # The first call loads SciPy's BLAS.
        with threadpool_limits(threads):
            found.append(ease._weights((x.T @ x).astype(np.float64), 5).tobytes())
    assert len(set(found)) == 1


def test_too_many_items_are_refused_while_reading_and_never_stop_an_erasure(tmp_path, monkeypatch):
    rows = lines("ann", "a", "b") + lines("bob", "b", "c") + lines("cat", "c")
    with monkeypatch.context() as patch:
        patch.delattr("oblivia.dataset.rows.EditableRows.insert")
        with pytest.raises(InputError, match=r"more than 2 different items.*itemknn"):
            train(tmp_path / "small", rows, params={"max_items": 2})
    workspace = train(tmp_path / "ws", rows, params={"max_items": 3}, heldout_share=0)
    before = contents(workspace.path)
    with pytest.raises(InputError, match="itemknn"):
        workspace.add(as_table(lines("dan", "d")))
    assert contents(workspace.path) == before
    monkeypatch.delattr(ease.EaseLearner, "_check_size")
    monkeypatch.delattr(ease.RecommenderLearner, "_check_size")
    assert workspace.forget(people=["ann"]).model_sha256
    assert workspace.forget(people=["bob"], method="retrain").model_sha256


def test_a_recommender_is_not_audited_and_its_receipt_says_so(tmp_path):
    workspace = train(tmp_path / "ws", orders(), heldout_share=0)
    assert workspace.forget(people=["P00001"], dry_run=True).plan.audit_reason == NO_AUDIT
    workspace.forget(people=["P00001"], require="exact")
    (claim,) = check_receipt(workspace.receipt("P00001"), key=workspace.public_key).claims
    audit = claim.entry.erasure.audit
    assert (claim.guarantee, audit.verdict, audit.reason) == ("exact", "inconclusive", NO_AUDIT)


@each_model
@pytest.mark.slow
def test_a_request_imports_nothing_heavy(tmp_path, model):
    train(tmp_path / "ws", orders(), model, heldout_share=0)
    code = """
import sys
from oblivia.cli import main
assert main("recommend -w ws --person P00001".split()) == 0
assert "scipy" not in sys.modules
assert main("forget -w ws --person P00001".split()) == 0
assert not {"torch", "sklearn", "pandas"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
