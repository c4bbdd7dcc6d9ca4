"""What was stored in format 2 opens, whole, and works. The stored files are never made again.

`format-2/README.md` says what each holds.
"""

import importlib
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from standardwebhooks import Webhook

import oblivia
from oblivia import proofs
from oblivia.assets.model.proving.stored import read_log
from oblivia.proofs.messages import Commitment
from oblivia.proofs.terms import Terms
from oblivia.store.snapshot import Snapshot, read_manifest
from tests.desk.test_callbacks import tickets  # noqa: F401 (a fixture)
from tests.indexes.lance_stores import rows_in
from tests.promises.stored import FORMAT_2

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

MADE_IN = "/tmp/made-up"
ERASED, NEXT = "P00007", "P00003"
"""Every workspace has erased the first, and still holds training rows of the second."""

ROWS = {
    "ridge": "weighted",
    "churn": "visits",
    "provable": "visits",
    "lightgbm": "visits",
    "ease": "orders",
    "itemknn": "orders",
    "network-shards": "visits",
    "own-network": "ages",
    "xgboost": "visits",
    "script": "visits",
    "embedded": "texts",
    "classifier": "texts",
    "language": "texts",
    "language-shards": "texts",
    "own-language": "texts",
}
QUICK = ("ridge", "churn", "provable", "lightgbm", "ease", "itemknn", "network-shards", "own-network")
MODELS = [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in ROWS]
SUMMED = ("ridge", "churn", "provable", "ease", "itemknn")
"""Their stored sums are whole numbers, so on any machine an erasure must equal a retrain."""


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    """Each test copies what it will change into the current folder, and reads the rest where it lies."""
    monkeypatch.chdir(tmp_path)

    def copied(*names):
        for name in names:
            shutil.copytree(FORMAT_2 / name, name)
        return Path(names[0])

    return copied


def factory():
    from torch import nn

    return nn.Sequential(nn.Linear(1, 4), nn.ReLU(), nn.Linear(4, 2))


@pytest.fixture
def options(name, copy, monkeypatch):
    """What a model needs beside its files. Pretrained models come from a stored cache of the Hub."""
    if ROWS[name] == "texts":
        from huggingface_hub import constants

        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(copy("hub").absolute()))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        # Transformers takes a folder of that name in preference, whatever it believes of the cache.
        shutil.copytree(next(Path("hub/models--made-up--bert/snapshots").iterdir()), "made-up/bert")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return {"factory": factory} if name == "own-network" else {}


def read_json(name):
    return json.loads((FORMAT_2 / name).read_text())


def key_of(name):
    return FORMAT_2 / "workspaces" / name / "public.pem"


def checked(receipt, *names, **options):
    return oblivia.check_receipt(FORMAT_2 / "receipts" / receipt, key=list(map(key_of, names)), **options)


def assert_predicts_as_it_did(model, name):
    found = model.predict(FORMAT_2 / "rows" / f"{ROWS[name]}.csv").slice(0, 8).to_pydict()
    expected = read_json(f"predictions/{name}.json")
    assert {column: found[column] for column in expected} == {
        column: pytest.approx(values, abs=1e-4) for column, values in expected.items()
    }


@pytest.mark.parametrize("name", [*ROWS, "agent", "index"])
def test_every_file_of_a_workspace_is_there_and_its_receipt_checks(name):
    root = FORMAT_2 / "workspaces" / name
    snapshot = Snapshot(root, read_manifest(root))
    for file in snapshot.names():
        snapshot.read(file)  # It checks the hash.
    export = FORMAT_2 / "exports" / name if name in ROWS else None
    (claim,) = checked(f"{name}.json", name, export=export).claims
    assert (claim.person, claim.standing) == (ERASED, "erased")
    assert claim.entry in oblivia.open_workspace(root).log()
    with pytest.raises(oblivia.CheckFailedError):
        checked(f"{name}.json", "ease" if name == "ridge" else "ridge")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_and_its_export_predict_as_they_did_and_it_forgets(name, options, copy):
    workspace = oblivia.Workspace(copy(f"workspaces/{name}"), **options)
    workspace.trust()
    assert_predicts_as_it_did(workspace, name)
    if name != "script":  # Its export is for the user's own code alone.
        assert_predicts_as_it_did(oblivia.load_model(FORMAT_2 / "exports" / name, **options), name)

    before = workspace.status().model_sha256
    outcome = workspace.forget(people=[NEXT], require=None if name == "script" else "exact")
    assert outcome.rows > 0
    assert outcome.model_sha256 not in (None, before)
    assert f"{MADE_IN}/exports/{name}" in [one.path for one in workspace.status().stale_copies]
    workspace.export("export")
    (claim,) = oblivia.check_receipt(workspace.receipt(NEXT), key=key_of(name), export="export").claims
    assert claim.guarantee == ("attested" if name == "script" else "exact")
    if name.endswith("shards"):
        assert outcome.method == "shards"
    if name in ("lightgbm", "xgboost"):  # Another version of the library fits every shard again.
        root = FORMAT_2 / "workspaces" / name
        fitted_with = Snapshot(root, read_manifest(root)).read("shards.json").decode()
        is_same = f'{importlib.import_module(name).__version__}"' in fitted_with
        assert outcome.method == ("shards" if is_same else "retrain")
    if name in SUMMED:
        assert workspace.retrain().model_sha256 == outcome.model_sha256


def test_a_pool_goes_on_counting(copy):
    workspace = oblivia.Workspace(copy("workspaces/own-network"), factory=factory)
    assert workspace.pooled_audit().statistics["requests"] == 1
    workspace.forget(people=[NEXT], method="finetune", accept=True)
    assert workspace.pooled_audit().statistics["requests"] == 2


@pytest.mark.parametrize(
    ("receipt", "person", "standing"),
    [
        ("not-found", "P09999", "not-found"),
        ("doubtful", "Anna@example.org", "doubtful"),
        ("readmitted", "P00002", "erased"),
    ],
)
def test_each_other_answer_checks_and_is_still_given(receipt, person, standing, copy):
    workspace = oblivia.Workspace(copy("workspaces/ridge"))
    (claim,) = checked(f"{receipt}.json", "ridge").claims
    assert (claim.person, claim.standing) == (person, standing)
    assert (claim.readmission is not None) == (receipt == "readmitted")
    assert oblivia.check_receipt(workspace.receipt(person), key=key_of("ridge")).claims == (claim,)


def test_a_workspace_keeps_its_register_its_twins_and_whom_it_bars(copy):
    workspace = oblivia.Workspace(copy("workspaces/ridge"))
    assert [(one.person, one.status, one.ticket) for one in workspace.requests()] == [
        ("Anna@example.org", "open", "T-1"),
        (None, "not-found", "T-1"),
        ("P00005", "open", "T-2"),
        (None, "refused", "T-2"),
    ]
    twins = workspace.standings(["Anna@example.org", "bo@example.org"])
    assert [one.twins for one in twins.values()] == [("anna@example.org",), ()]
    rows = FORMAT_2 / "rows/weighted.csv"
    workspace.filter(rows, "kept.csv")
    people = [
        {line.partition(",")[0] for line in path.read_text().split()} for path in (rows, Path("kept.csv"))
    ]
    assert people[0] - people[1] == {ERASED, "bo@example.org"}
    workspace.forget(people=["Anna@example.org"], twins="erase")
    assert workspace.forget(pending=True).people == 1
    assert workspace.status().open_requests == 0


def test_a_ledger_and_its_heads_check_and_go_on(copy):
    workspace, key = oblivia.Workspace(copy("workspaces/ridge")), key_of("ridge")
    head = oblivia.check_heads(FORMAT_2 / "earlier-head.json", FORMAT_2 / "head.json", key=key)
    assert head.size == len(workspace.log())
    assert workspace.restore(FORMAT_2 / "ledger.json").entries == 0
    workspace.forget(people=[NEXT])
    workspace.export_head("new.json", since=FORMAT_2 / "head.json")
    assert oblivia.check_heads(FORMAT_2 / "head.json", "new.json", key=key).size == head.size + 1


@pytest.mark.parametrize("receipt", ["joint.json", "joint.html"])
def test_a_joint_receipt_and_its_page_check(receipt):
    claims = checked(receipt, "churn", "ease").claims
    assert [(claim.person, claim.guarantee) for claim in claims] == [(ERASED, "exact")] * 2


def test_an_audited_proof_verifies_and_its_log_goes_on(copy, monkeypatch):
    folder, key = FORMAT_2 / "proofs", key_of("provable")
    auditor = {"auditor": folder / "auditor.public.pem"}
    # Another processor may round the solve differently.
    found = proofs.verify(
        folder / "proof", key, challenge=folder / "challenge.json", tolerance=1e-6, **auditor
    )
    assert (found.attestation, found.replayed) == ("audited", (1,))
    for earlier in (folder / "commitment.json", FORMAT_2 / "receipts/provable.json"):
        compared = proofs.compare_logs(earlier, folder / "log.json", key=key)
        assert 0 < compared.earlier_messages <= compared.messages
    proofs.issue_nonce(folder / "commitment.json", "again.json", key=key, auditor_key=folder / "auditor.pem")
    assert json.loads(Path("again.json").read_text()) == read_json("proofs/nonce.json")

    workspace = oblivia.ProvableWorkspace(copy("workspaces/provable"))
    # Only the machine that made a commitment may answer its nonce, so this one stands in for it.
    _, waiting = read_log(Snapshot(workspace.path, read_manifest(workspace.path))).latest(Commitment)
    monkeypatch.setattr(Terms, "environment", lambda _: waiting.environment)
    assert workspace.answer_nonce(folder / "next-nonce.json", "next").erasure.people == 1
    assert proofs.verify("next", key, since=folder / "log.json", **auditor).people == found.people - 1


def test_a_canary_kit_judges_as_it_did():
    kit, before, after = (FORMAT_2 / "canary" / name for name in ("kit", "before.csv", "after.csv"))
    assert proofs.check_canary(kit, after, before=before).verdict == "erased"
    assert proofs.check_canary(kit, before).verdict == "kept"


def test_an_agent_from_a_log_recommends_as_it_did_and_forgets(copy):
    workspace = oblivia.AgentWorkspace(copy("workspaces/agent"))
    assert workspace.policy() == read_json("predictions/agent.json")
    assert workspace.forget([NEXT]).guarantee == "exact"
    assert workspace.status().people == 18


@pytest.mark.slow
def test_an_index_finishes_the_erasure_that_was_interrupted(copy):
    """The workspace stores its store's absolute path, so it is attached again, as after any move."""
    copy("workspaces/index", "lance")
    workspace = oblivia.IndexWorkspace.attach(
        "workspaces/index", "lancedb:lance", collection="tickets", person="customer"
    )
    assert (workspace.status().barred_people, workspace.status().unsigned_people) == (1, 1)
    outcome = workspace.forget(people=["P00002", NEXT])
    assert (outcome.people, outcome.rows, outcome.not_found) == (2, 4, 0)
    assert {row["customer"] for row in rows_in(Path("lance").absolute())} == {"P00000", "P00004"}
    assert (
        oblivia.check_receipt(workspace.receipt("P00002"), key=key_of("index")).claims[0].standing == "erased"
    )


@pytest.fixture
def desk(copy, tickets):  # noqa: F811
    """A desk stores absolute paths and no command moves them, so they are rewritten, and its callback too."""
    copy("desk", "served", "workspaces/churn", "workspaces/ease")
    for name in ("drafts", "notices"):  # Git keeps no empty folder.
        Path("desk", name).mkdir(exist_ok=True)
    with closing(sqlite3.connect("desk/desk.sqlite")) as database, database:
        for column in ("workspace", "destination"):
            database.execute(
                f"UPDATE links SET {column} = replace({column}, ?, ?)", (MADE_IN, str(Path.cwd()))
            )
        database.execute("UPDATE callbacks SET url = ?", (f"{tickets.url}/200",))
    return oblivia.Desk("desk")


def test_a_desk_keeps_its_accounts_its_register_and_its_receipts(desk):
    secrets = read_json("desk-secrets.json")
    assert desk.accounts.by_token(secrets["token"]).role == "intake"
    assert desk.accounts.by_session(desk.accounts.log_in("ada", secrets["password"])).role == "officer"
    assert [(one.id, one.status, [note.text for note in one.notes]) for one in desk.requests()] == [
        ("DSR-1", "done", []),
        ("DSR-2", "refused", ["A law says to keep it."]),
        ("DSR-3", "open", ["It is complex."]),
    ]
    assert [(batch.status, len(batch.steps) > 0) for batch in desk.runs()] == [("done", True)]
    assert desk.serving("churn").published is not None
    again = oblivia.check_receipt(desk.receipt("DSR-1", person=ERASED), key=[key_of("churn"), key_of("ease")])
    assert again.claims == checked("joint.json", "churn", "ease").claims


def test_a_desk_erases_publishes_and_makes_the_calls_that_waited(desk, tickets):  # noqa: F811
    assert [one.waiting for one in desk.callbacks.all()] == [2]
    assert (desk.run().status, desk.request("DSR-3").status) == ("done", "done")
    receipt = desk.receipt("DSR-3", person=NEXT)
    assert (
        oblivia.check_receipt(receipt, key=[key_of("churn"), key_of("ease")], export="served").person == NEXT
    )
    assert desk.serving("churn").current
    signed = Webhook(read_json("desk-secrets.json")["callback"])
    bodies = [json.dumps(signed.verify(call.body, call.headers)) for call in tickets.calls]
    assert [sum(f"DSR-{number}" in body for body in bodies) for number in (1, 2, 3)] == [1, 1, 1]
