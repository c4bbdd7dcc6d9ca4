"""Proofs with a number as the label, with weights, and with other splits."""

import pytest
import safetensors.numpy

from oblivia import CheckFailedError, InputError, ProvableWorkspace, Recipe, check_receipt, proofs
from oblivia.models.neural.kind import NeuralKind
from oblivia.proofs.folder import MODEL, ROW_TEXT
from oblivia.proofs.leaves import schema_of
from oblivia.proofs.ridge import _checked_statistics
from oblivia.proofs.terms import RowLayout
from tests.prices import priced
from tests.proofs.conftest import prove
from tests.support import SMALL, as_table, create, fresh_sha256, make_rows, without

ROWS = make_rows(40)
PRICES = priced(ROWS, weighted=True)
WEIGHED = [row | {"weight": other["weight"]} for row, other in zip(ROWS, PRICES, strict=True)]
DATED = [row | {"year": str(2020 + int(row["visit"][-1]))} for row in ROWS]
ON_BOTH_SIDES = next(row["id"] for row in DATED if row["year"] == "2022")
ROLES = {"label": "outcome", "person": "id", "ignore": ["visit"]}
REGRESSION = {"task": "regression", "row_weight": "weight", "heldout_share": 0}


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    return prove(
        tmp_path_factory.mktemp("prices"), as_table(PRICES), ["P00001"], ridge=SMALL, **ROLES, **REGRESSION
    )


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (priced(ROWS), {"task": "regression", "heldout_share": 0}),
        (PRICES, REGRESSION),
        (WEIGHED, {"row_weight": "weight", "heldout_share": 0}),
        (DATED, {"heldout_from": ("year", 2022)}),
    ],
)
@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
def test_the_proof_covers_the_remaining_training_rows_and_no_others(tmp_path, rows, options):
    proved = prove(tmp_path, as_table(rows), [ON_BOTH_SIDES], ridge=SMALL, **ROLES, **options)
    training = [row for row in rows if row.get("year") != "2022"]
    found, kept = proofs.verify(proved.proof, proved.key), without(training, {ON_BOTH_SIDES})
    assert (found.exact, found.rows, found.removed_rows) == (True, len(kept), len(training) - len(kept))
    assert found.model_sha256 == fresh_sha256(without(rows, {ON_BOTH_SIDES}), **options)
    assert any("temperature" in limit for limit in found.limits) == ("task" not in options)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"heldout_from": ("year", 2022)}, {"heldout_share": 0}])
@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
def test_a_network_is_proved_under_the_other_splits_and_the_receipt_shows_the_person_gone(tmp_path, options):
    network = {"model": "mlp", "recipe": Recipe(epochs=1.0, batch_size=64)}
    proved = prove(tmp_path, as_table(DATED), [ON_BOTH_SIDES], **ROLES, **network, **options)
    found = proofs.verify(proved.proof, proved.key)
    assert (found.exact, found.removed_rows) == (True, 3 if "heldout_share" in options else 2)
    receipt = ProvableWorkspace(proved.workspace).receipt(ON_BOTH_SIDES)
    (claim,) = check_receipt(receipt, key=proved.key).claims
    assert "had training rows" in claim.rows
    assert found.people_root[:12] in claim.rows


@pytest.mark.parametrize("array", ["scale", "linear", "weights"])
def test_no_part_of_a_regression_is_left_to_the_provider(regression, tmp_path, array):
    forgery = regression.forgery()
    assert proofs.verify(forgery.write(tmp_path / "untouched"), regression.key).exact
    arrays = safetensors.numpy.load(forgery.files[MODEL])
    forgery.files[MODEL] = safetensors.numpy.save(arrays | {array: arrays[array] * 2})
    with pytest.raises(CheckFailedError, match="refit's" if array == "weights" else "the terms and the rows"):
        proofs.verify(forgery.write(tmp_path / "forged"), regression.key)


def test_a_rows_weight_is_committed_to(regression, tmp_path):
    forgery = regression.forgery()
    assert b',"77516"]' in forgery.files[ROW_TEXT]
    forgery.files[ROW_TEXT] = forgery.files[ROW_TEXT].replace(b',"77516"]', b',"0"]', 1)
    with pytest.raises(CheckFailedError, match="committed roots"):
        proofs.verify(forgery.write(tmp_path / "forged"), regression.key)


@pytest.mark.parametrize(
    ("label", "weight", "message"),
    [("soon", "1", "not a number"), ("1", "-1", "not a number"), ("1", "0", "weight 0")],
)
def test_the_verifier_refuses_rows_that_no_workspace_would_take(label, weight, message):
    schema = schema_of(RowLayout(features=("a",), rules=2, task="regression", row_weight="w"))
    with pytest.raises(CheckFailedError, match=message):
        _checked_statistics([as_table([{"label": label, "cell:a": "1", "cell:w": weight}])], schema)


def test_no_commitment_leaves_only_rows_of_weight_zero(regression, tmp_path):
    weighty = {row["id"] for row in PRICES if row["weight"] != "0"} - {"P00001"}
    with pytest.raises(InputError, match="only rows of weight 0"):
        regression.copy(tmp_path).commit_proof(tmp_path / "commitment.json", people=weighty)


@pytest.mark.parametrize(
    ("rows", "options"), [(PRICES, {"task": "regression"}), (WEIGHED, {"row_weight": "weight"})]
)
def test_a_provable_network_takes_neither(tmp_path, monkeypatch, rows, options):
    """Whatever an ordinary network takes."""
    monkeypatch.setattr(NeuralKind, "tasks", ("classification", "regression"))
    monkeypatch.setattr(NeuralKind, "options", NeuralKind.options | {"row_weight"})
    with pytest.raises(InputError, match="cannot be proved"):
        create(tmp_path / "ws", rows, model="mlp", provable=True, **options)
    assert not (tmp_path / "ws").exists()
