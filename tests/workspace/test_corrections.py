"""`request amend` and `unbar`, for models and agents, and `restore` across them."""

import csv
import json
import random
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from oblivia import (
    AgentWorkspace,
    CheckFailedError,
    InputError,
    ObliviaWarning,
    ProvableWorkspace,
    Recipe,
    Workspace,
    check_receipt,
    open_workspace,
    write_register,
    write_report,
)
from oblivia.agents import Agent, Settings, Space
from oblivia.register.deadlines import deadline_for, today
from tests.support import as_table, contents, create, found_in, fresh_sha256, make_rows, without, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

ANN, BOB, TYPO, TWIN = "P00001", "P00002", "P00010x", "p00001"
FORMAT_1 = Path(__file__).parents[1] / "promises" / "format-1"


def rows_of(person, seed=1):
    return [row | {"id": person} for row in make_rows(1, start=500, seed=seed)]


def claim_of(workspace, person):
    return check_receipt(workspace.receipt(person), key=workspace.public_key).claims[0]


def days_ago(days):
    return today() - timedelta(days=days)


def serve(workspace, *people):
    with workspace.learning() as agent:
        for person in people:
            episode = agent.begin(person)
            episode.act(0)
            episode.observe(1, 0)


@pytest.fixture
def agent(tmp_path):
    blank = Agent(Space(states=1, actions=2, horizon=1), Settings(episodes=16, mode="keep"))
    workspace = AgentWorkspace.create(tmp_path / "agent", blank)
    serve(workspace, ANN, BOB)
    return workspace


def test_a_mistyped_id_leaves_every_file_and_the_right_person_is_erased(ws, agent, table, cli):
    both = ("-w", ws.path, "-w", agent.path)
    cli("request", "add", *both, "--person", TYPO, "--ticket", "DSR-1")
    assert found_in(ws.path, [TYPO]) == found_in(agent.path, [TYPO]) == [TYPO]
    before = ws.log()
    answers = cli("request", "amend", *both, "--person", TYPO, "--new-id", ANN, "--json").json["workspaces"]
    assert [one["result"]["requests"][0]["person"] for one in answers] == [ANN, ANN]
    assert ws.log()[:-1] == before
    assert "changed the id of 1 request" in cli("log", "-w", ws.path).out
    for workspace in (ws, agent):
        assert not found_in(workspace.path, [TYPO])
        assert workspace.forget(pending=True).people == 1
        (request,) = workspace.requests()
        assert (request.ticket, request.standing(today())) == ("DSR-1", "erased, corrected")
        with pytest.raises(InputError, match="no receipt"):
            workspace.receipt(TYPO)
    assert ws.status().model_sha256 == fresh_sha256(without(table, {ANN}))
    assert agent.log()[-2].time == today().isoformat()


def test_the_deadline_follows_a_correction_and_an_extension_is_kept(ws):
    ws.add_requests([ANN], received=days_ago(3))
    ws.extend_requests([ANN], reason="Busy")
    assert ws.amend_request(ANN, regime="ccpa").deadline == days_ago(3) + timedelta(days=90)
    assert ws.amend_request(ANN, received=days_ago(10)).deadline == days_ago(10) + timedelta(days=90)
    with pytest.warns(ObliviaWarning, match="overdue"):
        request = ws.amend_request(ANN, received=days_ago(50))
    assert request.standing(today()) == "overdue by 5 days, extended too late, corrected"


def test_a_correction_cannot_hide_lateness(ws, tmp_path):
    ws.add_requests([ANN], received=days_ago(60))
    ws.add_requests([BOB], received=days_ago(2))
    former = deadline_for(days_ago(60), "gdpr")
    with pytest.warns(ObliviaWarning, match=f"moves from {former}"):
        ws.amend_request(ANN, received=days_ago(5))
    ws.amend_request(ANN, received=days_ago(4))
    ws.amend_request(BOB, received=days_ago(1))
    ws.forget(pending=True)
    late, timely = csv.DictReader(write_register(ws, tmp_path / "r.csv").read_text().splitlines())
    assert late["state"] == f"erased, corrected, past its former deadline of {former}"
    assert (late["corrected"], late["former_deadline"]) == ("received", str(former))
    assert timely["state"] == "erased, corrected"
    page = write_report(ws, tmp_path / "r.html").read_text()
    assert "1 request counts as in time only because" in page
    assert f"the date was {days_ago(60)}" in page


def test_correcting_a_doubtful_id_takes_back_its_bar_and_no_earlier_answer(ws):
    ws.forget(people=["nobody"], missing="record")
    ws.add(as_table(rows_of("NOBODY")))
    ws.add_requests([TWIN, "nobody"])
    assert len(ws.forget(pending=True).doubtful) == 2
    assert ws.amend_request(TWIN, regime="ccpa").doubtful
    assert ws.status().doubtful_people == 2
    assert not ws.amend_request(TWIN, new_id=ANN).doubtful
    ws.amend_request("nobody", new_id=BOB)
    assert (ws.status().doubtful_people, ws.status().barred_people) == (0, 1)
    assert claim_of(ws, "nobody").standing == "not-found"
    assert ws.add(as_table(rows_of(ANN) + rows_of(TWIN)), twins="erase").skipped_rows == 0
    assert ws.forget(pending=True).people == 2


@pytest.mark.parametrize(
    ("person", "changes", "cause"),
    [
        (ANN, {}, "Say what to correct"),
        (ANN, {"new_id": BOB}, "Request 2 is open for 'P00002' already"),
        (ANN, {"new_id": " "}, "empty|blank|no id"),
        (ANN, {"received": date(2999, 1, 1)}, "in the future"),
        (ANN, {"regime": "lgpd"}, "regime"),
        (TYPO, {"regime": "ccpa"}, "no open request"),
    ],
)
def test_a_correction_that_is_refused_changes_nothing(ws, person, changes, cause):
    ws.add_requests([ANN, BOB])
    before = contents(ws.path)
    with pytest.raises(InputError, match=cause):
        ws.amend_request(person, **changes)
    assert not ws.amend_request(ANN, regime="gdpr").corrections
    assert contents(ws.path) == before


def test_a_backup_takes_over_a_correction_and_loses_the_mistyped_id(ws, tmp_path, cli):
    ws.add_requests([TYPO], ticket="DSR-1")
    backup = Workspace(shutil.copytree(ws.path, tmp_path / "backup"))
    amended = ws.amend_request(TYPO, new_id=ANN, regime="ccpa")
    ws.export_ledger(tmp_path / "ledger.json")
    assert "lost its id. It" in cli("restore", "-w", backup.path, "--ledger", tmp_path / "ledger.json").out
    assert backup.requests() == [replace(amended, person=None)]
    assert not found_in(backup.path, [TYPO])
    assert backup.forget(pending=True).people == 1


def test_a_readmitted_person_is_like_anyone_else_and_old_models_stay_old(ws, table, tmp_path, cli):
    ws.export(tmp_path / "old")
    ws.forget(people=[ANN, BOB])
    (tmp_path / "ids.txt").write_text(f"{ANN}\n")
    assert cli("unbar", "-w", ws.path, "--from", tmp_path / "ids.txt", "--json").json["people"] == 1
    assert "1 person readmitted" in cli("log", "-w", ws.path).out
    assert (ws.unbar([ANN]).already_readmitted, ws.status().barred_people) == (1, 1)
    hers, his = rows_of(ANN) + rows_of(TWIN, 2), rows_of(BOB)
    assert not ws.scan([write_csv(tmp_path / "hers.csv", hers)], twins="erase").traces
    assert ws.scan([write_csv(tmp_path / "his.csv", his)]).traces
    assert ws.scan([tmp_path / "old"]).traces
    assert ws.filter(as_table(hers + his), tmp_path / "out.csv", twins="erase").skipped_rows == len(his)
    assert ws.add(as_table(hers + his), twins="erase").skipped_rows == len(his)
    assert ws.status().model_sha256 == fresh_sha256(without(table, {ANN, BOB}) + hers)


def test_a_receipt_states_the_readmission_until_the_person_is_erased_again(ws, table):
    ws.forget(people=[ANN, BOB, TYPO], missing="record")
    ws.unbar([ANN, TYPO])
    ws.add(as_table(rows_of(ANN) + rows_of(TYPO, 2)))
    for person, standing in ((ANN, "erased"), (TYPO, "not-found")):
        claim = claim_of(ws, person)
        assert (claim.standing, claim.entry.index, claim.readmission.index) == (standing, 1, 2)
        assert ws.standings([person])[person].standing is None
    (his,), (hers,) = ws.receipt(BOB).claims, ws.receipt(ANN).claims
    assert his.readmission is None
    borrowed = replace(ws.receipt(BOB), claims=(replace(his, readmission=hers.readmission),))
    with pytest.raises(CheckFailedError, match="readmission"):
        check_receipt(borrowed, key=ws.public_key)
    ws.add_requests([ANN, TYPO])
    outcome = ws.forget(pending=True)
    assert (outcome.people, outcome.already_erased) == (2, 0)
    assert outcome.model_sha256 == fresh_sha256(without(table, {ANN, BOB}))
    claim = claim_of(ws, ANN)
    assert (claim.entry, claim.readmission) == (ws.log()[-1], None)
    assert {request.entry for request in ws.requests()} == {claim.entry.index}


def test_a_request_after_a_readmission_is_answered_anew_and_the_report_tells_both(ws, tmp_path):
    ws.add_requests([ANN])
    ws.forget(pending=True)
    assert "have been readmitted" not in write_report(ws, tmp_path / "r.html").read_text()
    ws.unbar([ANN])
    page = write_report(ws, tmp_path / "r.html").read_text()
    assert "Today that holds for 1 person," in page
    assert "0 more are kept out" in page
    ws.add_requests([ANN])
    assert ws.forget(pending=True).not_found == 1
    states = [request.standing(today()) for request in ws.requests()]
    assert states == [f"erased, readmitted on {today()}", "not found"]
    assert "Today that holds for 0 people" in write_report(ws, tmp_path / "r.html").read_text()


def test_the_id_of_someone_readmitted_is_still_struck_from_tickets(ws):
    ws.forget(people=[ANN])
    ws.unbar([ANN])
    assert ws.add_requests([BOB], ticket=f"See {TWIN}")[0].ticket == "See [id]"


@pytest.mark.parametrize(
    ("person", "cause"),
    [
        ("P00009", "not kept out"),
        ("p00003", "A loosely equal id is"),
        (BOB, "A request is open"),
        (TWIN, "is doubtful"),
    ],
)
def test_nobody_is_readmitted_if_someone_cannot_be(ws, person, cause):
    ws.forget(people=[BOB, "P00003", TWIN], missing="record")
    ws.add_requests([BOB])
    before = contents(ws.path)
    with pytest.raises(InputError, match=cause):
        ws.unbar(["P00003", person])
    assert contents(ws.path) == before


def test_a_receipt_of_a_readmission_covers_the_spellings_of_its_kind(tmp_path, table):
    workspace = create(tmp_path / "ws", table + rows_of("ann@example.com"), id_kind="email")
    workspace.forget(people=["Ann@Example.com"])
    workspace.unbar(["ANN@example.com"])
    assert claim_of(workspace, "ann@EXAMPLE.com").readmission


def test_an_agent_serves_a_readmitted_person_and_its_backup_follows(agent, tmp_path):
    backup = AgentWorkspace(shutil.copytree(agent.path, tmp_path / "before"))
    agent.forget([ANN, BOB])
    agent.unbar([ANN])
    assert claim_of(agent, ANN).readmission.time == today().isoformat()
    serve(agent, ANN, ANN)
    with pytest.raises(InputError, match="asked to be erased"):
        serve(agent, BOB)
    agent.export_ledger(tmp_path / "ledger.json")
    restored = backup.restore(tmp_path / "ledger.json")
    assert (restored.people, backup.status().episodes) == (2, 0)
    assert not restored.warnings
    serve(backup, ANN)
    assert agent.forget([ANN]).episodes == 2


def test_restore_warns_that_a_lost_addition_may_hold_rows_from_before_a_readmission(ws, tmp_path):
    backup = Workspace(shutil.copytree(ws.path, tmp_path / "backup"))
    ws.add(as_table(rows_of(ANN)))
    ws.forget(people=[ANN])
    ws.unbar([ANN])
    ws.export_ledger(tmp_path / "ledger.json")
    assert "before they consented again" in backup.restore(tmp_path / "ledger.json").warnings[-1]


def test_workspaces_of_format_1_take_corrections(tmp_path):
    def opened(name):
        return open_workspace(shutil.copytree(FORMAT_1 / name, tmp_path / name))

    misanswered = opened("misanswered")
    false = misanswered.status().misanswered
    with pytest.raises(InputError, match="nobody was readmitted"):
        misanswered.unbar([false[0].person])
    misanswered.add_requests([false[0].person])
    misanswered.forget(pending=True)
    misanswered.amend_request(false[0].person, new_id="someone else")
    assert misanswered.status().misanswered == false

    workspace = opened("workspace")
    person = json.loads((FORMAT_1 / "receipt.json").read_text())["person"]
    barred = workspace.status().barred_people
    workspace.unbar([person])
    assert claim_of(workspace, person).readmission
    assert workspace.status().barred_people == barred - 1
    with pytest.raises(InputError, match="only by numbers"):
        opened("numbered").unbar(["1"])


@pytest.mark.slow
def test_a_readmitted_persons_receipt_has_no_proof_of_absence(tmp_path, table):
    path = create(tmp_path / "ws", table, model="mlp", recipe=Recipe(epochs=1), provable=True).path
    workspace = ProvableWorkspace(path)
    workspace.forget(people=[ANN], prove=tmp_path / "proof")
    assert claim_of(workspace, ANN).rows
    workspace.unbar([ANN])
    workspace.add(as_table([row for row in table if row["id"] == ANN]))
    assert claim_of(workspace, ANN).rows is None
    workspace.forget(people=[ANN], prove=tmp_path / "again")
    assert claim_of(workspace, ANN).rows
    workspace.add_requests([BOB])
    workspace.commit_proof(tmp_path / "commitment.json", pending=True)
    with pytest.warns(ObliviaWarning, match="last commitment"):
        workspace.amend_request(BOB, new_id="P00003")


@pytest.mark.slow
def test_a_readmission_never_strengthens_an_erasure_nor_names_a_later_model(tmp_path, table):
    workspace = create(tmp_path / "ws", table, model="mlp", recipe=Recipe(epochs=1))
    people = [f"P{number:05}" for number in range(10)]
    assert workspace.forget(people=people, method="finetune", accept=True).guarantee == "approximate"
    workspace.unbar([ANN, BOB])
    assert workspace.forget(people=[BOB], missing="record").guarantee == "approximate"
    workspace.add(as_table(rows_of(ANN)))
    workspace.retrain()
    assert claim_of(workspace, people[0]).guarantee == claim_of(workspace, BOB).guarantee == "exact"
    assert (claim_of(workspace, ANN).upgrade, claim_of(workspace, ANN).guarantee) == (None, "approximate")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_any_backup_of_any_history_is_restored_to_who_should_be_held_and_barred(tmp_path, seed):
    draw, people = random.Random(seed), [f"P{number:05}" for number in range(3)]
    held, barred, readmitted = make_rows(20), set(), set()
    workspace, backups = create(tmp_path / "ws", held), {}
    for step in range(20):
        if step % 5 == seed % 5:
            backups[shutil.copytree(workspace.path, tmp_path / str(step))] = held
        person = draw.choice(people)
        action = draw.choice(["unbar", "unbar", "add", "ask"] if person in barred else ["add", "ask", "ask"])
        if action == "unbar":
            workspace.unbar([person])
            barred, readmitted = barred - {person}, readmitted | {person}
        elif action == "add":
            new = rows_of(person, seed=step) + rows_of(f"N{step}", seed=100 + step)
            workspace.add(as_table(new))
            held = held + without(new, barred)
        else:
            workspace.add_requests([f"T{step}"])
            workspace.amend_request(f"T{step}", new_id=person)
            workspace.forget(pending=True)
            held, barred, readmitted = without(held, {person}), barred | {person}, readmitted - {person}
            backups = {path: without(rows, {person}) for path, rows in backups.items()}
    workspace.export_ledger(tmp_path / "ledger.json")
    probes = as_table([row for person in people for row in rows_of(person)[:1]])
    for path, rows in {**backups, workspace.path: held}.items():
        (restored := Workspace(path)).restore(tmp_path / "ledger.json")
        status = restored.status()
        assert (status.rows, status.model_sha256) == (len(rows), fresh_sha256(rows))
        restored.filter(probes, out := tmp_path / "out.csv")
        assert {person for person in people if person not in out.read_text()} == barred
        assert restored.requests() == workspace.requests()
        for person in barred | readmitted:
            assert restored.receipt(person) == workspace.receipt(person)
            assert bool(claim_of(restored, person).readmission) == (person in readmitted)
