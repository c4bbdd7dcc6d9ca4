"""Checkpoints survive a kill, and never an erasure."""

import grp
import itertools
import os
import shutil
import stat
from contextlib import suppress

import pytest

from oblivia import InputError, ObliviaWarning, Workspace, WorkspaceError
from oblivia.core.files import write_atomic
from oblivia.models.ridge.learner import RidgeLearner
from oblivia.store import purging
from oblivia.store.checkpoints import Checkpoints
from oblivia.store.snapshot import read_manifest
from tests.store.faults import dies_at
from tests.support import contents, create, make_rows

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

ROWS, PERSON = make_rows(20), "P00003"
KEY, LEARNT = b"key", b"\0what was learnt from everyone"


@pytest.fixture
def ws(tmp_path):
    return create(tmp_path / "ws", ROWS)


def stop_after_saving(workspace):
    with suppress(KeyboardInterrupt), workspace._store.change() as files:
        (checkpoints := Checkpoints.of(files)).put(KEY, LEARNT)
        raise KeyboardInterrupt
    return checkpoints


def resumed(workspace):
    with workspace._store.change() as files:
        return Checkpoints.of(files).get(KEY)


def is_kept(folder):
    return any(LEARNT in content for content in contents(folder).values())


def train_until(path, failure, **options):
    """Returns what the training found of an earlier one."""
    seen = []

    def fit(_, job):
        seen.append((checkpoints := Checkpoints.of(job.files)).get(KEY))
        checkpoints.put(KEY, LEARNT)
        raise failure

    with pytest.MonkeyPatch.context() as patch, suppress(failure):
        patch.setattr(RidgeLearner, "fit", fit)
        create(path, ROWS, **options)
    return seen[0]


def test_readers_and_plans_keep_a_checkpoint_and_even_an_answer_of_not_found_deletes_it(ws):
    stop_after_saving(ws)
    ws.forget(people=[PERSON], dry_run=True)
    assert (ws.scan([ws.path]).traces, resumed(ws)) == ((), LEARNT)
    ws.forget(people=["of a killed add"], missing="record")
    assert not (ws.path / "checkpoints").exists()
    assert resumed(ws) is None
    assert not (ws.path / "checkpoints").exists()


def test_a_damaged_checkpoint_is_none(ws):
    (path,) = stop_after_saving(ws).folder.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert resumed(ws) is None


@pytest.mark.slow
def test_after_a_kill_at_any_step_a_reader_leaves_the_checkpoint_only_with_the_person(ws, tmp_path):
    stop_after_saving(ws)
    seen = set()
    for step in itertools.count():
        copy = Workspace(shutil.copytree(ws.path, tmp_path / str(step)))
        died = dies_at(step, lambda: copy.forget(people=[PERSON]))  # noqa: B023 (called at once)
        before, is_held = is_kept(copy.path), not copy.status().barred_people
        assert is_kept(copy.path) == is_held
        seen.add((before, is_held))
        if not died:
            break
    assert seen == {(True, True), (True, False), (False, False)}


def test_the_worker_of_a_killed_command_can_write_nothing_after_an_erasure(ws, tmp_path):
    with ws._store.change() as files:
        late = Checkpoints.of(files)
        left = shutil.copytree(ws.path, tmp_path / "as a kill leaves it")
    shutil.rmtree(ws.path)
    left.rename(ws.path)
    late.put(KEY, LEARNT)
    assert is_kept(ws.path)
    ws.forget(people=[PERSON])
    with pytest.raises(WorkspaceError, match="has ended"):
        late.put(KEY, LEARNT)
    with ws._store.change() as files:
        Checkpoints.of(files)
        with pytest.raises(WorkspaceError, match="has ended"):
            late.put(KEY, LEARNT)
    assert not is_kept(tmp_path)


def test_a_checkpoint_that_arrives_during_the_sweep_goes_too(ws, monkeypatch):
    with ws._store.change() as files:
        late = Checkpoints.of(files)
        files.put("anything", b"")
        monkeypatch.setattr(purging, "wait_for_scripts", lambda _: late.put(KEY, LEARNT))
    assert not is_kept(ws.path)


@pytest.mark.slow
def test_checkpoints_on_another_disk_are_deleted_there(ws, tmp_path):
    folder = stop_after_saving(ws).folder
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    ws.forget(people=[PERSON])
    assert not is_kept(tmp_path)


def test_a_stopped_train_keeps_its_checkpoint_and_says_so_and_a_failed_one_does_not(ws, tmp_path):
    path = tmp_path / "new"
    train_until(path, InputError)
    assert not path.exists()
    with pytest.warns(ObliviaWarning, match="keeps an unfinished model"):
        assert train_until(path, KeyboardInterrupt) is None
    assert train_until(path, InputError) == LEARNT
    assert {name.parts[0] for name, content in contents(path).items() if content} == {"checkpoints"}
    with pytest.raises(InputError, match="no workspace"):
        Workspace(path).status()
    with pytest.raises(InputError, match="inside the workspace"):
        write_atomic(path / "checkpoints" / "out.csv", b"")
    ws.forget(people=[PERSON])
    assert "unfinished model" in ws.scan([path]).unread[str(path / "checkpoints")]
    create(path, ROWS[5:])
    assert not (path / "checkpoints").exists()


@pytest.mark.parametrize(("shared", "modes"), [(False, (0o700, 0o600)), (True, (0o2770, 0o660))])
def test_a_checkpoint_is_as_open_as_its_workspace(tmp_path, shared, modes):
    group = grp.getgrgid(os.getgid()).gr_name if shared else None
    folder = stop_after_saving(create(tmp_path / "ws", ROWS, group=group)).folder
    assert tuple(stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())) == modes


@pytest.mark.slow
def test_a_backup_that_was_made_over_an_older_one_is_not_called_clean(ws, tmp_path):
    stop_after_saving(ws)
    backup = shutil.copytree(ws.path, tmp_path / "backup")
    ws.forget(people=[PERSON])
    assert [one.kind for one in ws.scan([backup]).traces] == ["workspace"]
    shutil.copytree(ws.path, backup, dirs_exist_ok=True)
    assert "unfinished model" in ws.scan([backup]).unread[str(backup / "checkpoints")]


@pytest.mark.slow
def test_a_restored_backup_loses_its_checkpoint(ws, tmp_path):
    stop_after_saving(ws)
    backup = Workspace(shutil.copytree(ws.path, tmp_path / "backup"))
    ws.forget(people=[PERSON])
    ws.export_ledger(tmp_path / "ledger.json")
    backup.restore(tmp_path / "ledger.json")
    assert not is_kept(tmp_path)


@pytest.mark.slow
def test_the_checkpoint_of_a_copy_that_went_its_own_way_is_never_taken_up(ws, tmp_path):
    other = Workspace(shutil.copytree(ws.path, tmp_path / "other"))
    other.forget(people=["P00004"])
    ws.forget(people=[PERSON])
    assert read_manifest(ws.path).generation == read_manifest(other.path).generation
    shutil.copytree(stop_after_saving(other).folder, ws.path / "checkpoints")
    with ws._store._locked(shared=False):  # No reader can sweep now.
        assert [one.kind for one in ws.scan().traces] == ["stray"]
    assert (resumed(ws), is_kept(ws.path)) == (None, False)
