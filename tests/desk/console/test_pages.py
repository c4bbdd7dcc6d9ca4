"""What the pages say and do."""

import csv
import io
import json
import shutil
import socket
from datetime import date, timedelta

import pytest

from oblivia import AgentWorkspace, Workspace, check_receipt
from oblivia.agents import Agent, Settings, make_environment
from oblivia.desk.web.console import words
from tests.desk.console.visitors import FORMULA, MARKUP, Visitor, hidden, link_script, text_of, typed_ids
from tests.desk.shop import customer, email, ids
from tests.support import SMALL, as_table, create, make_rows

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")


def ago(days):
    return date.today() - timedelta(days=days)


def test_from_entry_through_a_correction_to_a_receipt(shop, officer, tmp_path):
    entry = {"id": "T-1", "received": str(ago(3)), "regime": "gdpr", "identifier.customer": customer(1)}
    wrong = officer.post("/enter", entry | {"received": "2999-01-01"})
    assert (wrong.status_code, "in the future" in wrong.text, 'value="T-1"' in wrong.text) == (
        400,
        True,
        True,
    )
    assert officer.post("/enter", entry).headers["location"] == "/requests/1"
    assert "The request is entered" in (page := officer.read("/requests/1"))
    assert "An identifier is missing" in page
    assert "The request is entered" not in officer.read("/requests/1")
    assert officer.post("/enter", entry | {"regime": "ccpa"}).status_code == 409
    further = {"identifier.phone": "5550100"}
    officer.post("/requests/1/correct", entry | typed_ids(1) | further)
    officer.post("/requests/1/extend", {"reason": "It is complex."})
    officer.post("/runs")
    assert 'http-equiv="refresh"' in officer.get("/runs").text
    assert shop.desk.run().actor == "user officer"
    assert 'http-equiv="refresh"' not in officer.get("/runs").text
    assert officer.post("/find", {"id": "T-1"}).headers["location"] == "/requests/1"
    assert email(1) not in officer.get("/requests/1").text
    assert officer.post("/requests/1/receipt", typed_ids(1) | {"format": "json"}).status_code == 400
    answer = officer.post(
        "/requests/1/receipt", typed_ids(1) | {"format": "json", "others": "phone: 5550100"}
    )
    (path := tmp_path / "receipt.json").write_bytes(answer.content)
    assert [claim.person for claim in check_receipt(path, key=shop.keys).claims] == list(ids(1).values())
    models, page = officer.read("/models"), officer.read("/requests/1")
    for claim in check_receipt(path, key=shop.keys).claims:
        assert f"gives the ledger {claim.entry.ledger_id[:16]} " in models
    assert page.index("The guarantee is exact.") < page.index("Get the receipt")
    assert officer.get("/models/1/key.pem").text == shop.churn.public_key.read_text()


@pytest.mark.slow
def test_only_an_officer_sees_ids_twins_and_a_scripts_output(shop, console, officer):
    switch, viewer = link_script(shop, "fail"), Visitor(console, "viewer")
    given = ids(1) | {"email": email(1).upper()}
    shop.desk.submit(f"Erase {customer(1)}", identifiers=given, ticket="From the person in room 7")
    shop.desk.run()
    paths = ("/", "/?show=all", "/requests/1", "/models", "/runs", "/report", "/report/register.csv")
    secrets = [*given.values(), email(1), "no such customer", "room 7"]
    for visitor, seen in ((officer, secrets), (viewer, [])):
        pages = "".join(visitor.get(path).text for path in paths)
        assert [one for one in secrets if one in pages] == seen
    assert json.loads((form := hidden(officer.get("/requests/1")))["twins"]) == [email(1)]
    assert officer.post("/requests/1/settle", form | {"way": "erase"}).status_code == 303
    switch.write_text("same")
    shop.desk.run()
    assert "Accept the result anyway" in officer.read("/requests/1")
    officer.post("/requests/1/accept", {"model": "own"})
    assert (shop.desk.run().closed, shop.mailing.status().people) == (1, 59)


def test_the_report_counts_what_is_late_and_what_no_model_was_asked(shop, officer):
    shop.submit(1, received=ago(2), ticket=FORMULA), shop.submit(999, received=ago(40))
    shop.desk.submit(MARKUP, identifiers=ids(3), received=ago(50))
    shop.desk.refuse(3, reason="@unknown")
    shop.desk.run()
    shop.desk.link(create(shop.folder / "later", make_rows()).path, id_name="customer")
    shop.submit(4, received=ago(45)), shop.submit(5, received=ago(27)), shop.submit(6, received=ago(200))
    page = officer.read(f"/report?from={ago(50)}")
    assert "5 requests received Outcome In time Late Total Done 1 1 2 Refused 0 1 1 Still open 1 1 2" in page
    assert "churn 1 0 0 1 2 0 mailing 1 0 0 1 2 0 later 0 0 0 0 2 2" in page
    assert [f"DSR-{number} " in page for number in (1, 999, 4, 5, 6)] == [False, True, True, False, False]
    assert (MARKUP in page, MARKUP in officer.get("/report").text) == (True, False)
    rows = list(csv.DictReader(io.StringIO(officer.get("/report/register.csv").content.decode("utf-8-sig"))))
    assert (len(rows), rows[0]["ticket"], rows[2]["reason"]) == (6, f"'{FORMULA}", "'@unknown")
    assert rows[0]["models"] == "churn: erased, exact; mailing: erased, exact"
    for view, listed in (("late", [4, 6]), ("soon", [5])):
        assert [
            number for number in (1, 4, 5, 6) if f"DSR-{number} " in officer.read(f"/?show={view}")
        ] == listed


def test_models_say_what_needs_an_engineer(shop, officer):
    assert officer.read("/models").count("In order") == 2
    shop.churn.add_requests([customer(2)])
    shutil.rmtree(shop.mailing.path)
    page = officer.read("/models")
    assert ("own register has 1 open request" in page, "Cannot be read" in page) == (True, True)
    assert ("In order" in page, "60 people" in page) == (False, True)


@pytest.mark.slow
def test_models_say_how_good_a_regression_and_an_agent_are(bare, tmp_path):
    agent = Agent(make_environment("riverswim"), Settings(episodes=8, blocks=2))
    learner = AgentWorkspace.create(tmp_path / "agent", agent, people=["1", "2", "3"])
    ages = Workspace.create(
        tmp_path / "ages", as_table(make_rows()), label="age", person="id", task="regression", ridge=SMALL
    )
    for workspace in (learner, ages):
        bare.state.desk_under_test.link(workspace.path)
    page = Visitor(bare, "viewer").read("/models")
    assert f"a reward of about {learner.evaluate().value:.3g} in an episode, where the best" in page
    assert f"off by {ages.status().quality.mae:.3g} on average" in page


def test_the_first_page_does_the_same_work_however_long_the_register_is(bare, monkeypatch):
    desk, officer = bare.state.desk_under_test, Visitor(bare, "officer")
    assert "No requests yet" in officer.read("/")
    steps, connection = [], desk._home._connection

    def counting():
        (database := connection()).set_progress_handler(lambda: steps.append(1), 1)
        return database

    def work(numbers):
        for number in numbers:
            desk.submit(f"T-{number}", person=f"P{number}")
        with monkeypatch.context() as patch:
            patch.setattr(desk._home, "_connection", counting)
            steps.clear()
            officer.read("/")
        return len(steps)

    assert work(range(10)) * 1.1 > work(range(10, 60))
    last = text_of(officer.get("/?show=open&page=3"))
    assert ("Page 3 of 3" in last, "T-59" in last, "T-49" in last) == (True, True, False)


def test_advice_for_the_command_line_is_left_out():
    assert words.plain("It is odd. Add --date-order dmy.") == "It is odd."
    assert words.plain("An engineer can let it in with `oblivia unbar`.") == "An engineer can let it in."


def test_the_officer_is_told_of_several_twins_of_a_lacking_id_and_of_calls_that_fail(shop, officer):
    shop.churn.add(as_table([make_rows()[0] | {"id": customer(1).replace("P", "Ｐ")}]))
    shop.submit(1, identifiers=ids(2) | {"customer": customer(1).lower()})
    shop.submit(2, identifiers={"email": email(3)}), shop.submit(999)
    with socket.socket() as closed:  # It is bound, and does not listen.
        closed.bind(("127.0.0.1", 0))
        shop.desk.callbacks.add(f"http://127.0.0.1:{closed.getsockname()[1]}/")
        assert "cannot be told" not in officer.read("/")
        shop.desk.run()
    assert "cannot be told" in officer.read("/")
    assert "Are all 2 of these" in officer.read("/requests/1")
    assert "Download the receipt so far" in officer.read("/requests/2")
    assert officer.post("/requests/2/receipt", {"so_far": "yes", "format": "json"}).json()["person"] == email(
        3
    )
    assert "No model held this person" in officer.read("/requests/3")


def test_a_correction_that_hides_lateness_or_follows_an_erasure_is_shown(shop, officer):
    shop.submit(1, identifiers={"customer": customer(1)}, received=ago(40))
    shop.desk.run()
    said = ("put off the deadline", "had already erased", "put the deadline off")
    assert not any(text in officer.read("/requests/1") + officer.read("/report") for text in said)
    shop.desk.amend(1, identifiers=ids(2), received=ago(2))
    assert all(text in officer.read("/requests/1") + officer.read("/report") for text in said)
