"""An index in the commands, the report and the desk, with a real Chroma store."""

import html
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from oblivia import Desk, IndexWorkspace, InputError, WorkspaceError, check_receipt
from oblivia.assets.index.asset import IndexAsset
from oblivia.assets.index.limits import WEAKER_BEFORE
from oblivia.indexes.chroma.store import ChromaStore
from oblivia.indexes.files import folders
from tests.desk.console.conftest import cheap_hashes  # noqa: F401
from tests.desk.console.visitors import Visitor, console_of, text_of
from tests.indexes.chroma_stores import build, client_of, rows_in, tickets, traces_in
from tests.support import contents, create, found_in, make_rows

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
slow = pytest.mark.slow

ROWS, GONE = [row | {"customer": row["customer"].replace("C", "P0")} for row in tickets(24)], "P00003"
THEIRS = [row for row in ROWS if row["customer"] == GONE]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build(tmp_path_factory.mktemp("chroma"), ROWS)


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data" / "chroma")


@pytest.fixture
def index(store, tmp_path):
    return attach(tmp_path / "tickets", store)


@pytest.fixture
def model(tmp_path):
    return create(tmp_path / "churn", make_rows(30))


@pytest.fixture
def desk(index, model, tmp_path):
    desk = Desk.create(tmp_path / "desk")
    desk.link(model.path)
    desk.link(index.path)
    return desk


def attach(path, store, **options):
    return IndexWorkspace.attach(path, f"chroma:{store}", collection="tickets", person="customer", **options)


@contextmanager
def away(store):
    moved = store.rename(store.with_name("away"))
    yield
    moved.rename(store)


def words(text):
    return " ".join(text.split())


def report_of(cli, *workspaces):
    page = workspaces[0].path.with_name("report.html")
    cli("report", *(word for one in workspaces for word in ("-w", one.path)), "-o", page)
    return words(html.unescape(page.read_text("utf-8").partition("<body>")[2]))


def test_the_commands_describe_an_index_and_a_dry_run_changes_nothing(cli, index, store):
    before = contents(store), contents(index.path)
    assert "Rows 24 of 12 people" in words(cli("status", "-w", index.path).out)
    assert "attach an index in chroma, with 24 rows" in words(cli("log", "-w", index.path).out)
    planned = cli("forget", "-w", index.path, "--person", GONE, "--dry-run", "--method", "retrain")
    assert "Would erase 2 rows and 1 person" in planned.out
    assert "exact at best" in planned.out
    assert "--method does not apply" in planned.err
    assert "--method" not in cli("forget", "-w", index.path, "--person", GONE, "--dry-run").err
    assert (contents(store), contents(index.path)) == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        *(
            (command, "holds a vector index")
            for command in (
                *(
                    "predict rows.csv",
                    "export -o out",
                    "add rows.csv",
                    "retrain",
                    "filter rows.csv -o out.csv",
                ),
                *("generate --prompt Dear", "audit --pooled", "configure --timeout 5"),
            )
        ),
        pytest.param("proof log -o log.json", "holds a vector index", marks=slow),
        pytest.param("agent policy", "holds a vector index", marks=slow),
        *((f"forget {flag} a=b", "only people") for flag in ("--where", "--class", "--containing")),
        (f"forget --person {GONE} --prove out", "no proof"),
        ("restore --ledger rows.csv --timeout 5", "has no script"),
    ],
)
def test_what_needs_a_model_is_refused(cli, index, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("customer,text\nP00001,hello\n")
    error = cli(*command.split(), "-w", index.path, code=2).err
    assert cause in error
    assert "dry run" not in error


def test_a_store_that_is_away_stops_only_what_needs_it(cli, index, model, store, tmp_path):
    with away(store):
        assert "not looked up" in cli("request", "add", "-w", index.path, "--person", GONE).err
        assert GONE in cli("request", "list", "-w", index.path).out
        assert "no Chroma store" in cli("status", "-w", index.path, code=5).err
        (notes := tmp_path / "notes.txt").write_text("nothing")
        scanned = cli("scan", "-w", index.path, notes, "--fail-on-unread", "--json", code=4).json
        assert "Its store was not searched" in scanned["unread"][str(index.path)]
        both = cli("forget", "-w", index.path, "-w", model.path, "--person", GONE, "--json", code=5).json
    assert [bool(one["result"]) for one in both["workspaces"]] == [False, True]
    assert index.status().open_requests == 1


def test_the_scan_of_a_folder_asks_an_index_in_it_but_no_server(index, model, store, monkeypatch):
    model.forget(people=[GONE])
    assert [trace.detail for trace in model.scan([index.path]).traces] == [
        "another workspace, which holds erased people"
    ]
    with away(store):
        assert "no Chroma store" in model.scan([index.path]).unread[str(index.path)]
    monkeypatch.setattr(ChromaStore, "gaps", frozenset({"server"}))
    found = model.scan([index.path])
    assert not found.traces
    assert "server was not asked" in found.unread[str(index.path)]


def test_a_twin_leaves_the_request_open_and_the_store_as_it_is(cli, index, store):
    before = contents(store)
    index.add_requests([GONE.lower()])
    out = cli("forget", "-w", index.path, "--pending").out
    assert "Doubtful, and not settled" in out
    assert "rebuilt" not in out
    assert "Doubtful, because of a twin: 1 person" in cli("status", "-w", index.path).out
    assert check_receipt(index.receipt(GONE.lower()), key=index.public_key).claims[0].standing == "doubtful"
    assert (contents(store), index.status().open_requests) == (before, 1)


def test_a_copy_runs_its_commands_only_once_it_is_trusted(cli, store, tmp_path):
    index = attach(tmp_path / "ws", store, stop_command="true stop", start_command="true start")
    copy = shutil.copytree(index.path, tmp_path / "copy")
    assert "oblivia trust" in cli("forget", "-w", copy, "--person", GONE, code=2).err
    assert "true stop" in cli("trust", "-w", copy).out
    attach(index.path, store)
    assert "configure changed the commands" in words(cli("log", "-w", index.path).out)


def test_an_index_is_never_published_and_an_older_desk_takes_one(index, model, tmp_path):
    Desk.create(folder := tmp_path / "desk").link(model.path)
    with closing(sqlite3.connect(folder / "desk.sqlite")) as database:
        database.execute("ALTER TABLE links DROP COLUMN noun")
    for flag in ("publish", "publish_command", "publish_mlflow"):
        with pytest.raises(InputError, match="holds an index, which has no export"):
            Desk(folder).link(index.path, **{flag: "served"})
    Desk(folder).link(index.path)
    assert [link.noun for link in Desk(folder).links()] == ["model", "index"]


@slow
def test_one_request_reaches_a_model_and_an_index_and_gives_one_receipt(cli, index, model, store, tmp_path):
    both = ["-w", model.path, "-w", index.path]
    cli("request", "add", *both, "--person", GONE, "P00020")
    out = words(cli("forget", *both, "--pending").out.partition(f"== {index.path}")[2])
    assert "Not found: 1 person." in out
    assert "Vectors 2 sought in the index's files: 2 found before, 0 afterwards" in out
    assert "model" not in out.replace(str(tmp_path), "")
    assert traces_in(store, THEIRS) == (0, 0)
    assert not found_in(index.path, [GONE, "P00020"])
    for person, standing in ((GONE, "erased"), ("P00020", "not-found")):
        cli("receipt", "show", *both, "--person", person, "-o", page := tmp_path / "receipt.html")
        checked = check_receipt(page, key=[model.public_key, index.public_key])
        assert [(one.standing, one.guarantee) for one in checked.claims] == [
            ("erased", "exact"),
            (standing, "exact"),
        ]
        assert "Nothing stops records under this id" in page.read_text("utf-8")
    report = report_of(cli, model, index)
    for said in ("trained models and vector indexes", "exact, of an index", "11 people, and 22 rows"):
        assert said in report
    alone = report_of(cli, index)
    for said in ("kept out", "Audit", "downdate"):
        assert (said in report, said in alone) == (True, False)
    with away(store):
        report = report_of(cli, index)
    assert "The store could not be read" in report
    assert "1 person, 2 rows" in report
    assert str(store) not in report


@slow
def test_a_settled_twin_is_erased(index, store):
    outcome = index.forget(people=[GONE.lower()], twins="erase")
    assert (outcome.rows, outcome.guarantee, traces_in(store, THEIRS)) == (2, "exact", (0, 0))


@slow
def test_someone_who_comes_back_is_noticed_until_they_are_readmitted(cli, index, store, tmp_path):
    backup = shutil.copytree(store, tmp_path / "backups" / "chroma")
    index.forget(people=[GONE])
    assert not index.scan([index.path, store]).traces
    assert [trace.path for trace in index.scan([backup.parent]).traces] == [str(backup / "chroma.sqlite3")]
    build(store, THEIRS)
    assert "2 row(s) of 1 erased person(s)" in cli("scan", "-w", index.path, code=3).out
    status = cli("status", "-w", index.path).out
    assert "Came back 1 person" in words(status)
    assert (GONE in status, index.status().returned) == (False, (GONE,))
    assert "are in the store again" in report_of(cli, index)
    assert "have come in since their answer" in cli("unbar", "-w", index.path, "--person", GONE).err
    assert (index.scan().traces, index.status().returned, index.status().rows) == ((), (), 24)
    assert index.receipt(GONE).claims[0].readmission


@slow
def test_a_requirement_that_an_earlier_answer_misses_leaves_the_store_alone(cli, index, store):
    build(store, THEIRS, "copies")
    out = cli("forget", "-w", index.path, "--person", GONE).out
    assert "attested, by rebuild: the erased rows were taken out of the index" in out
    assert "as in another collection" in out
    with client_of(store) as client:
        client.delete_collection("copies")
    build(store, fresh := [tickets(1, seed=5)[0] | {"id": "new", "customer": GONE}])
    before = contents(store)
    error = cli("forget", "-w", index.path, "--person", GONE, "--require", "exact", code=3).err
    assert "An earlier answer" in error
    assert (contents(store), index.status().unsigned_people) == (before, 0)
    again = index.forget(people=[GONE])
    assert (again.guarantee, again.limits[-1], traces_in(store, fresh)) == ("attested", WEAKER_BEFORE, (0, 0))
    assert "In 1 of the 2 entries above: Each erased row was found" in report_of(cli, index)


@slow
def test_restore_erases_from_the_store_whoever_is_in_it_again(cli, index, store, tmp_path):
    backups = [shutil.copytree(index.path, tmp_path / name) for name in ("first", "second")]
    index.forget(people=[GONE])
    index.export_ledger(ledger := tmp_path / "ledger.json")
    assert [trace.kind for trace in index.scan(backups[:1]).traces] == ["workspace"]
    build(store, THEIRS)
    assert "erased 2 rows and 1 person" in cli("restore", "-w", backups[0], "--ledger", ledger).out
    assert traces_in(store, THEIRS) == (0, 0)
    moved = store.rename(store.with_name("moved"))
    cli("restore", "-w", backups[1], "--ledger", ledger, code=5)
    attach(index.path, moved).export_ledger(ledger)
    warned = cli("restore", "-w", backups[1], "--ledger", ledger).err
    assert "nobody was looked for" in warned
    assert "oblivia index attach" in warned
    assert "oblivia configure" not in warned
    assert attach(backups[1], moved).status().barred_people == 1


@slow
def test_the_desk_erases_again_whoever_comes_back(desk, index, store):
    officer = Visitor(console_of(desk), "officer")
    for ticket in ("first", "second"):
        number = desk.submit(ticket, person=GONE).request.number
        desk.run()
        assert (desk.request(ticket).status, traces_in(store, THEIRS)) == ("done", (0, 0))
        assert "answered before" not in officer.read("/models")
        build(store, THEIRS)
        assert "records of 1 person whose request was answered before" in officer.read("/models")
    assert [entry.erasure.rows for entry in index.log() if entry.erasure] == [2, 2]
    with away(store):
        assert desk.run().status == "done"
        said = "erased from this index. The guarantee is exact. The index was built anew"
        assert said in officer.read(f"/requests/{number}")
        assert "Erased from 1 model and 1 index" in officer.read("/?status=done")
        assert "Exact, of an index" in officer.read("/report")
        assert "cannot read the store that holds this index" in officer.read("/models")
        page = officer.post(f"/requests/{number}/receipt", {"identifier.person": GONE, "format": "page"})
    assert "were erased from an index" in text_of(page)


@slow
def test_a_repeated_request_purges_rows_that_came_back_and_were_only_hidden(desk, store):
    for ticket in ("first", "second"):
        with client_of(build(store, THEIRS) if ticket == "second" else store) as opened:
            opened.get_collection("tickets").delete(where={"customer": GONE})
        assert traces_in(store, THEIRS) != (0, 0)
        desk.submit(ticket, person=GONE)
        desk.run()
        assert (desk.request(ticket).status, traces_in(store, THEIRS)) == ("done", (0, 0))


@slow
def test_a_store_in_use_or_away_fails_its_link_alone_and_is_tried_again(desk, store, monkeypatch):
    monkeypatch.setattr(folders, "CLOSING_SECONDS", 0)
    desk.submit("first", person=GONE)
    for trouble, cause in ((away(store), "no Chroma store"), (client_of(store), "is open in")):
        with trouble:
            assert [step.stage for step in desk.run().steps] == ["done", "failed"]
        request = desk.request("first")
        assert [one.standing for one in request.assets] == ["erased", None]
        assert (request.is_waiting, request.reason) == (True, "The index 'tickets' could not be changed.")
        assert cause in desk.notices("tickets").failures["failed"]
    assert "The index could not be changed" in Visitor(console_of(desk), "officer").read("/runs")
    monkeypatch.undo()
    desk.run()
    assert (desk.request("first").status, len(rows_in(store))) == ("done", 22)


@slow
def test_the_console_shows_an_unsigned_erasure_and_rows_with_no_id(cli, desk, index, store, monkeypatch):
    def fail(*_):
        raise WorkspaceError("The disk is full.")

    build(store, [{key: value for key, value in ROWS[0].items() if key != "customer"} | {"id": "stray"}])
    with monkeypatch.context() as patch:
        patch.setattr(IndexAsset, "sign", fail)
        cli("forget", "-w", index.path, "--person", GONE, code=5)
    page = Visitor(console_of(desk), "viewer").read("/models")
    assert "The erasure of 1 person is not finished" in page
    assert "1 record with no identifier" in page
    assert GONE not in page
    status = words(cli("status", "-w", index.path).out)
    assert "22 of 11 people, and 1 with no id" in status
    assert "Not signed" in status
