import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

from oblivia.core.errors import CheckFailedError, InconclusiveError, InputError
from oblivia.core.hashing import digest
from oblivia.core.workers import Workers
from oblivia.ledger.merkle import Tree
from oblivia.proofs import issue_challenge, make_auditor_key, verify
from oblivia.proofs.folder import INDEX, MODEL, REMOVED, ROW_BYTES, ROW_TEXT, checkpoint_name
from oblivia.proofs.leaves import OpenRows, leaf_of
from oblivia.proofs.messages import SignedDraw
from oblivia.proofs.terms import RowLayout, Terms
from tests.proofs.plain import roots_of

THIRD, LAST = checkpoint_name(3), checkpoint_name(6)
WIDTH = 64 + 8 * 4


def edit_tensor(forgery, file, name, change):
    arrays = safetensors.numpy.load(forgery.files[file])
    arrays[name] = change(arrays[name])
    forgery.files[file] = safetensors.numpy.save(arrays)


def open_rows(forgery):
    layout = RowLayout(shape=(8,), dtype="float32")
    return OpenRows.from_bytes(forgery.files[ROW_TEXT].splitlines(), forgery.files[ROW_BYTES], layout)


def commit_to(forgery, **roots):
    for body in (forgery.bodies("commitment")[-1], forgery.bodies("run")[-1]):
        body["roots"] |= roots


def put_rows(forgery, rows, order, *, commit=True):
    lines, matrix = forgery.files[ROW_TEXT].splitlines(keepends=True), forgery.files[ROW_BYTES]
    forgery.files[ROW_TEXT] = b"".join(lines[row] for row in order)
    forgery.files[ROW_BYTES] = b"".join(matrix[row * WIDTH :][:WIDTH] for row in order)
    if commit:
        commit_to(forgery, **roots_of([rows.sealed[row] for row in order]).to_dict())


def overwrite(forgery, at):
    """Change one byte of the first row, and commit to the result in good order."""
    content = bytearray(forgery.files[ROW_BYTES])
    content[at] ^= 1
    forgery.files[ROW_BYTES] = bytes(content)
    rows = open_rows(forgery)
    put_rows(forgery, rows, sorted(range(len(rows.sealed)), key=lambda row: leaf_of(rows.sealed[row])))


def unsorted_tree(forgery):
    leaves = [leaf_of(pair) for pair in open_rows(forgery).sealed]
    commit_to(forgery, rows_root=Tree([bytes(32), *leaves[::-1], b"\xff" * 32]).root)


def shuffled_rows(forgery):
    rows = open_rows(forgery)
    put_rows(forgery, rows, range(len(rows.sealed))[::-1], commit=False)


def kept_but_listed(forgery):
    forgery.files[REMOVED] = b"".join(open_rows(forgery).sealed[0]) + forgery.files[REMOVED][64:]


def swap(forgery, first, second):
    forgery.messages[first], forgery.messages[second] = forgery.messages[second], forgery.messages[first]


def second_nonce(forgery):
    forgery.messages.insert(-1, forgery.messages[-2] | {"time": "later"})


def retermed(**changes):
    def edit(forgery):
        for name, value in changes.items():
            part = next(
                part for part in (forgery.terms["model"]["recipe"], *forgery.terms.values()) if name in part
            )
            part[name] = value
        forgery.log_terms()

    return edit


def shifted_end(forgery):
    edit_tensor(forgery, LAST, "model.head.bias", lambda bias: bias + 1)
    edit_tensor(forgery, MODEL, "head.bias", lambda bias: bias + 1)


def on_checkpoint(name, change, file=THIRD):
    return lambda forgery: edit_tensor(forgery, file, name, change)


def declaring(name, size):
    return lambda forgery: forgery.declared.update({name: {"size": size, "sha256": "0" * 64}})


FORGERIES = {
    "a missing segment": (lambda f: f.files.pop(THIRD), "does not list checkpoint-0003"),
    "a missing last segment": (lambda f: f.files.pop(LAST), "needs 7 checkpoints"),
    "a repeated segment": (lambda f: f.files.update({THIRD: f.files[checkpoint_name(2)]}), "repeated"),
    "no model": (lambda f: f.files.pop(MODEL), "does not list model"),
    "another released model": (on_checkpoint("head.bias", lambda b: b + 1, MODEL), "not the last checkpoint"),
    "another end": (shifted_end, "Segment 6 of 6 does not replay"),
    "the last bit of a weight": (
        on_checkpoint("model.head.bias", lambda b: np.nextafter(b, b + 1)),
        "Segment 3",
    ),
    "the optimiser's state": (on_checkpoint("optimiser.head.bias.mean", lambda m: 2 * m), "Segment 3"),
    "another start": (on_checkpoint("model.head.bias", lambda b: -b, checkpoint_name(0)), "first checkpoint"),
    "NaN weights": (on_checkpoint("model.head.weight", lambda w: w * np.nan), "NaN"),
    "wider numbers": (on_checkpoint("model.head.bias", lambda b: b.astype(float)), "does not fit"),
    "no safetensors": (lambda f: f.files.update({THIRD: b"\xff" * 64}), "not a safetensors"),
    "a new salt": (lambda f: overwrite(f, 32), "new salt"),
    "a new owner": (lambda f: overwrite(f, 0), "not those logged earlier"),
    "a planted row": (lambda f: overwrite(f, 64), "a row was added"),
    "an unsorted tree": (unsorted_tree, "not sorted"),
    "shuffled rows": (shuffled_rows, "order of their leaves"),
    "a removed row that stayed": (kept_but_listed, "listed as removed"),
    "a shorter removed list": (lambda f: f.files.update({REMOVED: f.files[REMOVED][64:]}), "do not add up"),
    "a person left out of the tree": (
        lambda f: commit_to(f, people_root=digest("fewer").hex()),
        "committed roots",
    ),
    "other preprocessing": (
        lambda f: f.bodies("run")[-1].update(preprocessing_sha256="0" * 64),
        "preprocessing",
    ),
    "a run on other rows": (lambda f: f.bodies("run")[-1]["roots"].update(rows=3), "other rows than were"),
    "a second nonce": (second_nonce, "second nonce"),
    "a nonce before its commitment": (lambda f: swap(f, 1, 2), "before its commitment"),
    "a run without a nonce": (lambda f: f.messages.pop(-2), "without a nonce"),
    "no ingest": (lambda f: f.messages.pop(0), "before any rows"),
    "no run": (lambda f: f.messages.pop(), "does not end in the run"),
    "no messages": (lambda f: f.messages.clear(), "no messages"),
    "a later recipe": (lambda f: f.terms["model"]["recipe"].update(epochs=1.0), "recipe or the columns"),
    "a recipe changed with new rows": (
        lambda f: f.messages.insert(
            4, f.messages[0] | {"body": f.messages[0]["body"] | {"recipe_sha256": "0" * 64}}
        ),
        "changes the recipe",
    ),
    "a path upwards": (declaring("../ws/signing.pem", 9), "no file of a proof's folder"),
    "an absolute path": (declaring("/model.safetensors", 9), "no file of a proof's folder"),
    "a large network in a small proof": (retermed(widths=[9000, 9000]), "too small"),
}
OVERSIZED = {
    "a file": (declaring(ROW_BYTES, 2**40), "bytes in a file"),
    "rows": (lambda f: f.bodies("ingest")[0]["roots"].update(rows=2**50), "rows"),
    "steps": (retermed(epochs=1e308), "steps"),
    "warm-up steps": (retermed(warmup_steps=10**400), "warm-up"),
    "rows in a batch": (retermed(batch_size=10**400), "in a batch"),
    "weights": (retermed(widths=[10**5, 10**5]), "weights"),
    "layers": (retermed(widths=[2] * 1000), "length <= 16"),
    "segments": (retermed(segments=10**6), "<= 1024"),
    "a row": (retermed(shape=[2**20, 2**20]), "numbers in a row"),
}


def test_an_honest_proof_passes_also_when_it_is_signed_again(network, tmp_path):
    for proof in (network.proof, network.forgery().write(tmp_path / "proof")):
        found = verify(proof, network.key)
        assert (found.replayed, found.exact, found.detection_chance) == ((1, 2, 3, 4, 5, 6), True, 1)
        assert found.attestation == "self-attested"
        assert found.removed_rows > 0


@pytest.mark.parametrize(
    ("edit", "cause", "error"),
    [
        *(pytest.param(*case, CheckFailedError, id=name) for name, case in FORGERIES.items()),
        *(pytest.param(*case, InputError, id=f"too many: {name}") for name, case in OVERSIZED.items()),
    ],
)
def test_a_signed_forgery_is_refused_with_its_cause(network, tmp_path, edit, cause, error):
    edit(forgery := network.forgery())
    with pytest.raises(error, match=cause):
        verify(forgery.write(tmp_path / "proof"), network.key)


def test_a_nonce_for_another_commitment_is_refused(network, tmp_path):
    forgery = network.forgery()
    forgery.bodies("nonce")[-1]["draw"] = SignedDraw.make("nonce", "0" * 64, forgery.key)
    with pytest.raises(CheckFailedError, match="another commitment"):
        verify(forgery.write(tmp_path / "proof", answer=False), network.key)


@pytest.mark.parametrize("reorder", [lambda log: log[::-1], lambda log: log[1:], lambda log: log + log[-1:]])
def test_reordered_messages_are_refused(network, tmp_path, reorder):
    proof = shutil.copytree(network.proof, tmp_path / "proof")
    index = json.loads((proof / INDEX).read_text())
    (proof / INDEX).write_text(json.dumps(index | {"log": reorder(index["log"])}))
    with pytest.raises(CheckFailedError, match="reordered"):
        verify(proof, network.key)


@pytest.mark.parametrize("name", [INDEX, ROW_BYTES, THIRD])
def test_a_link_is_never_followed(network, tmp_path, name):
    proof = shutil.copytree(network.proof, tmp_path / "proof")
    (proof / name).unlink()
    (proof / name).symlink_to(network.proof / name)
    with pytest.raises(CheckFailedError, match="is a link"):
        verify(proof, network.key)


def test_what_is_no_proof_of_this_provider_is_named_as_such(network, ridge, tmp_path, cli):
    assert "not signed by this key" in cli("proof", "verify", network.proof, "--key", ridge.key, code=3).err
    assert "is not a proof" in cli("proof", "verify", tmp_path, "--key", ridge.key, code=2).err
    (tmp_path / INDEX).write_text('{"format": 2, "novelty": 1}')
    assert "Upgrade" in cli("proof", "verify", tmp_path, "--key", ridge.key, code=2).err


def test_a_self_attested_proof_fails_where_an_auditor_is_required(network, ridge):
    with pytest.raises(CheckFailedError, match="the provider itself"):
        verify(network.proof, network.key, auditor=ridge.key)
    assert verify(network.proof, network.key, auditor=network.key).attestation == "self-attested"


def test_a_mismatch_on_another_machine_is_no_accusation(network, tmp_path, monkeypatch, cli):
    here = Terms.environment
    monkeypatch.setattr(Terms, "environment", lambda terms: here(terms) | {"torch": "0.1"})
    assert verify(network.proof, network.key).exact
    edit_tensor(forgery := network.forgery(), THIRD, "model.head.bias", lambda bias: bias * (1 + 1e-6))
    drifted = forgery.write(tmp_path / "drifted")
    assert "'0.1' here" in cli("proof", "verify", drifted, "--key", network.key, code=4).err
    found = verify(drifted, network.key, tolerance=0.01)
    assert not found.exact
    assert 0 < found.largest_drift < 0.01
    shifted_end(forgery)
    with pytest.raises(InconclusiveError):
        verify(forgery.write(tmp_path / "shifted"), network.key, tolerance=0.01)
    edit_tensor(forgery, THIRD, "model.head.bias", lambda bias: bias * np.inf)
    with pytest.raises(CheckFailedError, match="infinity"):
        verify(forgery.write(tmp_path / "infinite"), network.key)


def test_a_tolerance_covers_the_optimisers_small_numbers_too(network, tmp_path):
    edit_tensor(forgery := network.forgery(), LAST, "optimiser.head.weight.square", lambda square: 2 * square)
    with pytest.raises(CheckFailedError, match="Segment 6"):
        verify(forgery.write(tmp_path / "proof"), network.key, tolerance=0.01)


def test_a_spot_check_states_its_chance_and_always_replays_the_end(network, tmp_path):
    found = verify(network.proof, network.key, spot=1)
    assert found.detection_chance == pytest.approx(1 / 6)
    assert any("17%" in limit for limit in found.limits)
    shifted_end(forgery := network.forgery())
    with pytest.raises(CheckFailedError, match="Segment 6"):
        verify(forgery.write(tmp_path / "proof"), network.key, spot=1)


def test_a_challenge_counts_only_from_the_auditor_and_for_this_run(network, tmp_path):
    challenge, signing = tmp_path / "challenge.json", network.workspace / "signing.pem"
    options = {"key": network.key, "auditor": network.key, "challenge": challenge}
    issue_challenge(network.proof, challenge, key=network.key, auditor_key=signing, checks=1)
    assert verify(network.proof, **options).detection_chance == pytest.approx(1 / 6)
    shifted_end(forgery := network.forgery())
    with pytest.raises(CheckFailedError, match="answer to this run"):
        verify(forgery.write(tmp_path / "proof"), **options)
    make_auditor_key(stranger := tmp_path / "stranger.pem")
    issue_challenge(network.proof, challenge, key=network.key, auditor_key=stranger)
    with pytest.raises(CheckFailedError, match="this auditor's"):
        verify(network.proof, **options)


@pytest.mark.parametrize(
    "options", [{"spot": 0}, {"tolerance": float("nan")}, {"tolerance": 1}, {"challenge": "c"}]
)
def test_options_that_would_check_nothing_are_refused(network, options):
    with pytest.raises(InputError):
        verify(network.proof, network.key, **options)


@pytest.mark.slow
def test_parallel_replay_gives_the_same_verdicts(network, tmp_path):
    assert verify(network.proof, network.key, workers=Workers(2)).replayed == (1, 2, 3, 4, 5, 6)
    shifted_end(forgery := network.forgery())
    with pytest.raises(CheckFailedError, match="Segment 6"):
        verify(forgery.write(tmp_path / "proof"), network.key, workers=Workers(2))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("weights", lambda weights: np.nextafter(weights, 1), "away from a refit"),
        ("weights", lambda weights: weights * np.nan, "NaN"),
        ("scale", lambda scale: -scale, "temperature"),
        ("signs", lambda signs: -signs, "features"),
    ],
)
def test_a_ridge_model_is_proved_by_refitting(ridge, tmp_path, name, change, cause):
    assert verify(ridge.proof, ridge.key).exact
    edit_tensor(forgery := ridge.forgery(), MODEL, name, change)
    with pytest.raises(CheckFailedError, match=cause):
        verify(forgery.write(tmp_path / "proof"), ridge.key)
