"""The provider's side, and the exchange with an auditor, through the command line."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from oblivia.cli.wording import describe_status
from oblivia.core.errors import CheckFailedError, InputError, ObliviaWarning
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.networks.recipe import Recipe
from oblivia.proofs import compare_logs, issue_nonce, make_auditor_key, membership, verify
from oblivia.proofs.folder import ROW_BYTES
from oblivia.proofs.terms import Terms
from oblivia.workspace.provable import ProvableWorkspace
from tests.proofs.samples import blobs, customers

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.core.errors.ObliviaWarning")

PEOPLE = [f"person-0-{number}" for number in range(10, 14)]
RECIPE = Recipe(epochs=1.0, batch_size=32)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def workspace(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_auditor_key("auditor.pem")
    return network.copy(tmp_path)


def committed(workspace, name="nonce.json", auditor="auditor.pem", **selection):
    workspace.commit_proof("commitment.json", **selection)
    issue_nonce("commitment.json", name, key=workspace.public_key, auditor_key=auditor)
    return name


def test_two_parties_prove_an_erasure_by_exchanging_files(workspace, tmp_path, cli):
    key, before = shutil.copy(workspace.public_key, "provider.pem"), workspace.status()
    signing = ["--key", key, "--auditor-key", "mine.pem"]
    cli("proof", "keygen", "-o", "mine.pem")
    cli("proof", "keygen", "-o", "mine.pem", code=2)
    cli("proof", "commit", "-w", "ws", "--person", *PEOPLE, "-o", "commitment.json")
    assert workspace.status().model_sha256 == before.model_sha256
    cli("proof", "nonce", "commitment.json", *signing, "-o", "nonce.json")
    done = cli("proof", "retrain", "-w", "ws", "--nonce", "nonce.json", "-o", "proof", "--json")
    assert "holds the retained rows" in done.err
    assert "self-attested" not in done.err
    assert (done.json["erasure"]["people"], done.json["erasure"]["guarantee"]) == (4, "exact")
    assert workspace.status().people == before.people - 4
    assert (tmp_path / "proof").stat().st_mode & 0o077 == (tmp_path / "mine.pem").stat().st_mode & 0o077 == 0
    cli("proof", "challenge", "proof", *signing, "--checks", 1, "-o", "challenge.json")
    shutil.rmtree(workspace.path)

    check = ["proof", "verify", "proof", "--key", key, "--since", "commitment.json", "--json"]
    found = cli(*check, "--auditor", "mine.public.pem").json
    assert (found["attestation"], found["model_sha256"]) == ("audited", done.json["model_sha256"])
    assert cli(*check).json["attestation"] == "self-attested"
    cli(*check, "--auditor", "mine.public.pem", "--challenge", "challenge.json")
    cli(*check, "--auditor", "auditor.public.pem", code=3)
    cli(*check, "--auditor", "mine.public.pem", "--challenge", "nonce.json", code=3)


def test_a_commitment_takes_one_nonce(workspace, tmp_path):
    make_auditor_key("other.pem")
    first = committed(workspace, people=PEOPLE)
    again, other = (
        committed(workspace, "again.json", people=PEOPLE),
        committed(workspace, "other.json", "other.pem", people=PEOPLE),
    )
    assert (tmp_path / first).read_bytes() == (tmp_path / again).read_bytes()
    proved = workspace.answer_nonce(first, "proof")
    before = contents(workspace.path)
    with pytest.raises(CheckFailedError, match="its one nonce"):
        ProvableWorkspace(workspace.path).answer_nonce(other, "second")
    assert contents(workspace.path) == before
    assert not (tmp_path / "second").exists()
    # A proof that was lost can be written again, and is the same.
    assert workspace.answer_nonce(first, "copy").model_sha256 == proved.model_sha256
    assert {p.name: c for p, c in contents(tmp_path / "copy").items()} == {
        p.name: c for p, c in contents(tmp_path / "proof").items()
    }
    assert verify("copy", workspace.public_key).abandoned == 0


def test_a_commitment_that_is_given_up_stays_in_sight(workspace):
    nonce = committed(workspace, people=PEOPLE)
    assert workspace.status().committed_people == len(PEOPLE)
    assert "has erased nobody" in describe_status(workspace.status())
    with pytest.warns(ObliviaWarning, match=f"gives up the commitment.*not erase the {len(PEOPLE)} "):
        workspace.retrain(prove="proof")
    assert workspace.status().committed_people == 0
    assert "commitment" not in describe_status(workspace.status()).replace(str(workspace.public_key), "")
    found = verify("proof", workspace.public_key, since="proof/proof.json")
    assert any("not established who was removed" in limit for limit in found.limits)
    with pytest.raises(CheckFailedError, match="latest commitment"):
        workspace.answer_nonce(nonce, "late")
    assert verify("proof", workspace.public_key).abandoned == 1


def test_a_provider_who_hides_a_commitment_forks_its_log(workspace, network, tmp_path):
    key = workspace.public_key
    workspace.commit_proof("first.json", people=PEOPLE)
    assert compare_logs(network.proof, "first.json", key=key).earlier_messages == 7
    with pytest.raises(CheckFailedError, match="cut short"):
        compare_logs("first.json", network.proof, key=key)
    network.copy(tmp_path / "backup").commit_proof("second.json")
    with pytest.raises(CheckFailedError, match="forked"):
        issue_nonce("second.json", "nonce.json", key=key, auditor_key="auditor.pem", since="first.json")
    assert not (tmp_path / "nonce.json").exists()


def test_open_requests_can_be_proved_as_one_batch(workspace):
    workspace.add_requests([*PEOPLE, "a stranger"])
    erasure = workspace.answer_nonce(committed(workspace, pending=True), "proof").erasure
    assert (erasure.people, erasure.not_found) == (4, 1)
    assert "open" not in {request.status for request in workspace.requests()}
    assert verify("proof", workspace.public_key, auditor="auditor.public.pem").attestation == "audited"


def test_a_receipt_points_to_the_run_that_was_audited(workspace):
    audited = workspace.answer_nonce(committed(workspace, people=PEOPLE), "proof").model_sha256
    later = [f"person-0-{number}" for number in range(20, 26)]
    newest = workspace.forget(people=later).model_sha256
    for people, model in ((PEOPLE, audited), (later, newest)):
        evidence = (membership.parse(workspace.receipt(person).claims[0].rows) for person in people)
        runs = {found.run.content for found in evidence if found.presence}
        assert [model.encode() in run for run in runs] == [True]


def test_a_restored_backup_can_be_proved_and_its_log_has_forked(ridge, tmp_path):
    live, backup = (ridge.copy(tmp_path / name) for name in ("live", "backup"))
    live.forget(people=["c0-30", "c0-31", "c0-32"])
    live.forget(people=["c0-33", "c0-34", "c0-35"], prove=tmp_path / "lost")
    live.export_ledger(tmp_path / "ledger.json")
    backup.restore(tmp_path / "ledger.json")
    backup.retrain(prove=tmp_path / "proof")
    assert verify(tmp_path / "proof", ridge.key).model_sha256 == live.status().model_sha256
    with pytest.raises(CheckFailedError, match="forked"):
        compare_logs(tmp_path / "lost", tmp_path / "proof", key=ridge.key)


def test_a_commitment_is_kept_on_the_machine_that_made_it(workspace, monkeypatch):
    nonce = committed(workspace)
    monkeypatch.setattr(Terms, "environment", lambda _: {"torch": "0.1"})
    with pytest.raises(InputError, match="another machine"):
        workspace.answer_nonce(nonce, "proof")


def test_add_logs_a_new_root_and_a_later_forget_names_the_stale_proof(workspace, network, tmp_path):
    earlier = verify(network.proof, network.key)
    workspace.add(blobs(30, seed=1))
    outcome = workspace.forget(label=2, prove="proof")
    found = verify("proof", workspace.public_key, since=network.proof)
    assert found.rows + found.removed_rows > earlier.rows
    assert found.model_sha256 == outcome.model_sha256
    assert [copy.path for copy in outcome.stale_copies] == [str(network.proof)]
    assert str(tmp_path / "proof") in [copy.path for copy in workspace.forget(people=PEOPLE).stale_copies]
    assert workspace.receipt(network.erased[0]).claims[0].rows


def test_nothing_of_an_erased_row_and_no_checkpoint_stays_in_the_workspace(workspace, network, tmp_path):
    def salts(proof):
        return {row[32:64].tobytes() for row in np.fromfile(proof / ROW_BYTES, np.uint8).reshape(-1, 96)}

    def held(secrets):
        return {
            secret
            for secret in secrets
            if any(secret in content for content in contents(workspace.path).values())
        }

    old_model = (network.proof / "model.safetensors").read_bytes()[-64:]
    assert held([old_model])
    workspace.answer_nonce(committed(workspace, people=PEOPLE), "proof")
    kept = salts(tmp_path / "proof")
    assert kept < salts(network.proof)
    assert held(salts(network.proof)) == kept
    assert not held([old_model, b"optimiser.", *(person.encode() for person in PEOPLE)])


def test_a_proof_holds_no_id_and_no_ignored_cell(ridge):
    text = b"".join(contents(ridge.proof).values())
    assert b"town 1" in text
    assert b"c0-" not in text
    assert b"example.org" not in text


def test_a_failed_retraining_changes_nothing_and_leaves_no_proof(workspace, tmp_path, monkeypatch):
    nonce = committed(workspace, people=PEOPLE)
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("oblivia.proofs.folder.Writer.finish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            workspace.answer_nonce(nonce, "proof")
    for refused in (
        lambda: workspace.answer_nonce(nonce, "ws/proof"),
        lambda: workspace.answer_nonce(nonce, tmp_path),
        lambda: workspace.commit_proof("other.json", people=["nobody"]),
        lambda: workspace.forget(people=PEOPLE, method="finetune", prove="proof"),
    ):
        with pytest.raises(InputError):
            refused()
    assert contents(tmp_path) == before
    assert workspace.answer_nonce(nonce, "proof").erasure.people == 4


def test_asking_again_for_an_erasure_still_gives_its_proof(workspace, network):
    assert workspace.forget(people=network.erased, prove="proof").already_erased == 4
    assert verify("proof", workspace.public_key).model_sha256 == workspace.status().model_sha256


def test_a_provable_ridge_model_has_the_ordinary_bits_also_with_other_columns(ridge, tmp_path):
    workspace = ridge.copy(tmp_path)
    fresh = customers(tmp_path / "fresh.csv", seed=1)
    fresh.write_text(fresh.read_text().replace(",town,", ",city,"))
    workspace.add(fresh, replace=True, confirm=True)
    workspace.retrain(prove=tmp_path / "proof")
    options = {
        "label": "churn",
        "person": "id",
        "ignore": ["email"],
        "ridge": RidgeSettings(random_features=8),
    }
    plain = ProvableWorkspace.create(tmp_path / "plain", fresh, **options)
    assert verify(tmp_path / "proof", ridge.key).model_sha256 == plain.status().model_sha256
    with pytest.raises(InputError, match="provable=True"):
        plain.commit_proof(tmp_path / "commitment.json")


def test_a_proof_never_imports_the_code_that_it_names(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "proved_nets.py").write_text(
        "from torch import nn\n"
        "def make(): return nn.Sequential(nn.Linear(8, 5), nn.Dropout(0.3), nn.Tanh(), nn.Linear(5, 3))\n"
        "def other(): return nn.Sequential(nn.Linear(8, 5), nn.Dropout(0.3), nn.ReLU(), nn.Linear(5, 3))\n"
    )
    workspace = ProvableWorkspace.create(
        "ws", blobs(), model="proved_nets:make", recipe=RECIPE, provable=True
    )
    workspace.forget(label=1, prove="proof")
    del sys.modules["proved_nets"]
    check = ["proof", "verify", "proof", "--key", workspace.public_key]
    assert "--factory" in cli(*check, code=2).err
    assert "proved_nets" not in sys.modules
    cli(*check, "--factory", "proved_nets:make")
    cli(*check, "--factory", "proved_nets:other", code=3)


def test_what_cannot_be_replayed_cannot_be_provable(tmp_path):
    with pytest.raises(InputError, match="`shards`"):
        ProvableWorkspace.create(tmp_path / "ws", blobs(), model="mlp", shards=2, provable=True)
    assert not (tmp_path / "ws").exists()


@pytest.mark.slow
def test_a_ridge_proof_verifies_in_a_new_process_without_torch(ridge):
    script = "import sys, oblivia.proofs as p; p.verify(*sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, ridge.proof, ridge.key], check=True)


@pytest.mark.parametrize("pending", [False, True])
def test_a_commitment_warns_of_the_twins_that_it_keeps(tmp_path, cli, pending):
    x, y, people = blobs()
    people[people == "person-0-8"] = "PERSON-0-7"
    workspace = ProvableWorkspace.create(tmp_path / "ws", (x, y, people), provable=True)
    workspace.add_requests(["person-0-7"])
    commit = ("proof", "commit", "-w", workspace.path, "-o", tmp_path / "commitment.json", "--json")
    run = cli(*commit, *(["--pending"] if pending else ["--person", "person-0-7"]))
    assert (run.json["twins"], "'PERSON-0-7'" in run.err) == (["PERSON-0-7"], True)
    assert cli(*commit, "--person", "person-0-7", "PERSON-0-7").err == ""
