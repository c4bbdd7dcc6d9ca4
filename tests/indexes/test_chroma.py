"""Erasing from a real Chroma store."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from oblivia import CheckFailedError, IndexWorkspace, InputError, WorkspaceError
from oblivia.indexes.chroma import catalogue, writer
from oblivia.indexes.chroma.store import ChromaStore
from oblivia.indexes.files import folders
from tests.indexes.chroma_stores import build, client_of, plain, rows_in, tickets, traces_in

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
slow = pytest.mark.slow

ROWS, GONE = tickets(), "C0003"
THEIRS, KEPT = ([row for row in ROWS if (row["customer"] == GONE) == own] for own in (True, False))
FLUSHED = {"hnsw": {"sync_threshold": 50, "batch_size": 10, "ef_search": 77, "max_neighbors": 24}}


@pytest.fixture(scope="module")
def original(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("chroma")
    # Chroma writes stale memory into a new index, and this process has seen the rows that are to be erased.
    code = (
        "import sys; from tests.indexes.chroma_stores import build, tickets; "
        "rows = [row | {'customer': 'none'} for row in tickets(70, seed=1)]; "
        f"build(sys.argv[1], rows, 'faq', configuration={FLUSHED})"
    )
    subprocess.run([sys.executable, "-c", code, folder], cwd=pytestconfig.rootpath, check=True)
    return build(folder, ROWS, configuration=FLUSHED, metadata={"team": "support"})


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data" / "chroma")


def attach(store, **options):
    options = {"collection": "tickets", "person": "customer"} | options
    return IndexWorkspace.attach(store.parent.parent / "ws", f"chroma:{store}", **options)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()}


def settings_in(folder):
    with client_of(folder) as opened:
        return {
            one.name: (one.id, one.metadata, one.configuration_json, one.schema.serialize_to_json())
            for one in opened.list_collections()
        }


def test_its_own_delete_leaves_the_bytes_and_forget_leaves_none(store, tmp_path):
    control = shutil.copytree(store, tmp_path / "control")
    with client_of(control) as opened:
        opened.get_collection("tickets").delete(where={"customer": GONE})
    assert traces_in(control, THEIRS)[0] >= 9  # A page may end inside one.
    settings, others = settings_in(store), plain(rows_in(store, "faq"))
    store.chmod(0o750)
    outcome = attach(store).forget(people=[GONE])
    assert (outcome.rows, outcome.people, outcome.guarantee) == (10, 1, "exact")
    assert outcome.vectors.to_dict() == outcome.texts.to_dict() == {"sought": 10, "before": 10, "after": 0}
    assert "Each erased row was found beforehand, and nothing of them afterwards." in outcome.limits
    assert traces_in(store.parent, THEIRS) == (0, 0)
    assert not any(
        GONE.encode() in content for content in {**files_of(store), **files_of(tmp_path / "ws/x")}.values()
    )
    assert (plain(rows_in(store)), plain(rows_in(store, "faq"))) == (plain(KEPT), others)
    assert (settings_in(store), store.stat().st_mode & 0o777) == (settings, 0o750)
    assert os.listdir(store.parent) == ["chroma"]  # noqa: PTH208


@slow
def test_the_index_of_words_forgets_and_every_collection_goes_on_working(store):
    build(store, [THEIRS[0] | {"id": "rare", "text": "zqxjv"}])
    attach(store).forget(people=[GONE])
    assert not any(b"zqx" in content and b"xjv" in content for content in files_of(store).values())
    late = [row | {"id": f"late{n}"} for n, row in enumerate(tickets(3, seed=2))]
    for name, count in (("faq", 73), ("tickets", 113)):
        assert len(rows_in(build(store, late, name), name)) == count
        with client_of(store) as opened:
            collection = opened.get_collection(name)
            assert collection.query([late[1]["vector"]], n_results=1)["ids"] == [["late1"]]
            assert len(collection.get(where_document={"$contains": "Ticket"})["ids"]) == count


@slow
def test_a_write_to_another_collection_counts_even_if_its_queue_was_empty(store):
    with closing(sqlite3.connect(store / catalogue.FILE)) as database, database:
        database.execute("DELETE FROM embeddings_queue WHERE seq_id <= 70")
    attach(store).forget(people=[f"C{number:04}" for number in range(11)])
    assert len(rows_in(build(store, [KEPT[0] | {"id": "late"}], "faq"), "faq")) == 71


@slow
def test_vectors_that_are_kept_at_unit_length_are_found_all_the_same(tmp_path):
    rows = [row | {"text": "short"} for row in ROWS]
    options = {"hnsw": FLUSHED["hnsw"] | {"space": "cosine"}}
    store = build(tmp_path / "data" / "chroma", rows, configuration=options)
    outcome = attach(store).forget(people=[GONE])
    assert (outcome.guarantee, outcome.vectors.before, outcome.vectors.after) == ("exact", 10, 0)
    vectors = [np.stack([row["vector"] for row in own]) for own in (rows_in(store), KEPT)]
    np.testing.assert_allclose(*vectors, rtol=1e-6)


@slow
def test_a_search_that_saw_nothing_beforehand_is_no_evidence(tmp_path):
    store = build(tmp_path / "data" / "chroma", [row | {"text": "short"} for row in tickets(width=2)])
    workspace, before = attach(store), files_of(store)
    with pytest.raises(CheckFailedError, match="even beforehand"):
        workspace.forget(people=[GONE], require="exact")
    assert files_of(store) == before
    outcome = workspace.forget(people=[GONE])
    assert outcome.guarantee == "attested"
    assert not any("nothing of them afterwards" in limit for limit in outcome.limits)


@slow
@pytest.mark.parametrize(("name", "guarantee"), [("tickets", "exact"), ("faq", "attested")])
def test_a_copy_is_no_trace_in_a_kept_row_and_is_one_in_another_collection(store, name, guarantee):
    build(store, [THEIRS[0] | {"id": "copy", "customer": "C0001"}], name)
    outcome = attach(store).forget(people=[GONE])
    assert outcome.guarantee == guarantee
    assert any("another collection" in limit for limit in outcome.limits) == (name == "faq")
    assert not any("outside this index" in limit for limit in outcome.limits)  # The search cannot tell where.
    assert "copy" in plain(rows_in(store, name))


@slow
def test_rows_that_the_user_deleted_are_purged_before_not_found_is_signed(store):
    build(store, THEIRS, "draft", configuration={"hnsw": {"sync_threshold": 5, "batch_size": 2}})
    with client_of(store) as opened:
        opened.get_collection("tickets").delete(where={"customer": GONE})
        opened.delete_collection("draft")
    workspace = attach(store)
    with pytest.raises(InputError, match="still in its files"):
        workspace.forget(people=[GONE])
    assert workspace.forget(people=[GONE], missing="record").not_found == 1
    assert traces_in(store, THEIRS) == (0, 0)


@slow
def test_ids_of_any_type_are_one_person_and_rows_without_one_are_told(tmp_path):
    rows = [row | {"customer": own} for row, own in zip(ROWS, [7, 7.0, " 7", "007", 8], strict=False)]
    rows.append({key: value for key, value in ROWS[9].items() if key != "customer"})
    store = build(tmp_path / "data" / "chroma", rows)
    outcome = attach(store, person="Customer").forget(people=["7"])
    assert (outcome.rows, outcome.twins) == (3, ("007",))
    assert any("whose they are is unknown" in limit for limit in outcome.limits)
    assert plain(rows_in(store)) == plain(rows[3:])


@slow
def test_the_last_person_leaves_an_empty_collection(tmp_path):
    store = build(tmp_path / "data" / "chroma", THEIRS)
    workspace = attach(store)
    assert workspace.forget(people=[GONE]).guarantee == "exact"
    assert (workspace.status().rows, len(rows_in(build(store, KEPT)))) == (0, 110)


def test_a_wrong_name_is_refused_and_nothing_is_written(store):
    before = files_of(store)
    for options, cause in (
        ({"collection": "ticket"}, "Did you mean 'tickets'"),
        ({"person": "customer_id"}, "Did you mean 'customer'"),
        ({"stop_command": "true"}, "go together"),
    ):
        with pytest.raises(InputError, match=cause):
            attach(store, **options)
    with pytest.raises(InputError, match="no Chroma store"):
        attach(store.with_name("other"))
    assert not (store.parent.parent / "ws").exists()
    assert attach(store).forget(people=[GONE], dry_run=True).rows == 10
    assert files_of(store) == before
    with pytest.raises(InputError, match="This workspace is for 'tickets'"):
        attach(store, collection="faq")


@slow
@pytest.mark.parametrize(
    ("extra", "cause"), [({"customer": ["a", "b"]}, "a list"), ({"Customer": "a"}, "both")]
)
def test_a_field_that_could_hide_a_person_is_refused(store, extra, cause):
    workspace = attach(store)
    build(store, [KEPT[0] | {"id": "odd"} | extra])
    with pytest.raises(WorkspaceError, match=cause):
        workspace.forget(people=[GONE])
    with pytest.raises(InputError, match=cause):
        attach(store)


def test_a_newer_layout_is_refused(store, monkeypatch):
    monkeypatch.setitem(catalogue.NEWEST_LAYOUT, "sysdb", 9)
    with pytest.raises(InputError, match="A newer Chroma"):
        attach(store)


@slow
def test_a_store_in_use_is_refused_unless_commands_stop_and_start_it(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "service.py").write_text(
        "import os, sys, time, pathlib\n"
        "pid = pathlib.Path('pid')\n"
        "if sys.argv[1] == 'stop': os.kill(int(pid.read_text()), 9); sys.exit()\n"
        "file = open('data/chroma/chroma.sqlite3')\n"
        "if child := os.fork(): pid.write_text(str(child))\n"
        "else: time.sleep(60)\n"
    )
    commands = {f"{word}_command": [sys.executable, "service.py", word] for word in ("stop", "start")}
    os.spawnv(os.P_WAIT, sys.executable, commands["start_command"])
    first, before = (tmp_path / "pid").read_text(), files_of(store)
    with pytest.raises(WorkspaceError, match=f"open in the process {first}"):
        attach(store).forget(people=[GONE])
    assert files_of(store) == before
    shutil.copytree(attach(store, **commands).path, tmp_path / "copy")
    with pytest.raises(InputError, match="would run"):
        IndexWorkspace(tmp_path / "copy").forget(people=[GONE])
    assert IndexWorkspace(tmp_path / "ws").forget(people=[GONE]).guarantee == "exact"
    second = (tmp_path / "pid").read_text()
    assert second != first
    os.kill(int(second), 9)


@slow
def test_a_write_during_the_rebuild_is_not_lost(store, monkeypatch):
    rebuild, late = ChromaStore.rebuild, KEPT[0] | {"id": "late"}

    def disturbed(*arguments, **options):
        return rebuild(*arguments, **options), build(store, [late])

    monkeypatch.setattr(ChromaStore, "rebuild", lambda *a, **k: disturbed(*a, **k)[0])
    with pytest.raises(WorkspaceError, match="Something wrote"):
        attach(store).forget(people=[GONE])
    assert plain(rows_in(store)) == plain([*ROWS, late])


@slow
@pytest.mark.parametrize("fault", ["full disk", "lost row", "changed vector", "refused row"])
def test_a_rebuild_that_fails_changes_nothing(store, monkeypatch, fault):
    send = writer._send

    def faulty(pages, pipe):
        (rows,) = pages
        if fault == "full disk":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        changed = {
            "lost row": rows[1:],
            "changed vector": [row._replace(vector=row.vector * 2) for row in rows],
            "refused row": [row._replace(vector=row.vector[:3]) for row in rows],
        }
        send([changed[fault]], pipe)

    monkeypatch.setattr(writer, "_send", faulty)
    workspace, before = attach(store), files_of(store)
    with pytest.raises(
        WorkspaceError, match="free space" if fault in ("full disk", "refused row") else "unchanged"
    ):
        workspace.forget(people=[GONE])
    assert files_of(store) == before


@slow
@pytest.mark.parametrize(("is_swapped", "guarantee"), [(True, "exact"), (False, "attested")])
def test_people_who_left_an_interrupted_run_are_never_signed_as_not_found(
    store, monkeypatch, is_swapped, guarantee
):
    exchange, workspace = folders.exchange, attach(store)

    def dying(*both):
        if is_swapped:
            exchange(*both)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(folders, "exchange", dying)
        with pytest.raises(KeyboardInterrupt):
            workspace.forget(people=[GONE])
    with client_of(store) as opened:
        opened.get_collection("tickets").delete(where={"customer": GONE})
    workspace.forget(people=["C0001"])
    assert workspace.status().unsigned_people == 1
    outcome = workspace.forget(people=[GONE], missing="record")
    assert (outcome.rows, outcome.not_found, outcome.guarantee) == (10, 0, guarantee)
    assert any("by other means" in limit for limit in outcome.limits) != is_swapped
    assert (traces_in(store.parent, THEIRS), workspace.status().unsigned_people) == ((0, 0), 0)


@slow
def test_nothing_is_signed_while_an_old_copy_stays(store, monkeypatch):
    def stuck(*_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    workspace = attach(store)
    with monkeypatch.context() as patch:
        patch.setattr("oblivia.core.drafts._delete", stuck)
        with pytest.raises(WorkspaceError, match="nothing was signed"):
            workspace.forget(people=[GONE])
    assert not any(entry.erasure for entry in workspace.log())
    assert (workspace.forget(people=[GONE]).guarantee, traces_in(store.parent, THEIRS)) == ("exact", (0, 0))


@slow
def test_a_key_that_only_they_had_leaves_the_schema(store):
    build(store, [THEIRS[0] | {"id": "odd", "cc_anna@example.org": True}])
    attach(store).forget(people=[GONE])
    assert not any(b"cc_anna" in content for content in files_of(store).values())


@slow
def test_hidden_rows_are_purged_from_an_empty_collection_and_for_a_repeated_request(tmp_path):
    store = tmp_path / "data" / "chroma"
    for answers in ((1, 0), (0, 1)):
        with client_of(build(store, THEIRS)) as opened:
            opened.get_collection("tickets").delete(where={"customer": GONE})
        assert traces_in(store, THEIRS) != (0, 0)
        outcome = attach(store).forget(people=[GONE], missing="record")
        assert ((outcome.not_found, outcome.already_erased), traces_in(store, THEIRS)) == (answers, (0, 0))
    assert attach(store).forget(people=[GONE], dry_run=True).method == outcome.method == "rebuild"
