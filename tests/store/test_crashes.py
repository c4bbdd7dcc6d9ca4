"""After a failure anywhere, the workspace is wholly old or wholly new, and a second run finishes the job."""

import itertools
import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from oblivia import InputError, Workspace, WorkspaceError
from oblivia.store.snapshot import Snapshot, read_manifest
from tests.models.script.scripts import ROUTES
from tests.store.faults import failing_at
from tests.support import as_table, contents, create, found_in, fresh_sha256, make_rows, without

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

ROWS, LATER, PERSON = make_rows(30), make_rows(10, start=30), "P00003"


def assert_no_strays(workspace):
    snapshot = Snapshot(workspace.path, read_manifest(workspace.path))
    listed = {snapshot.file(name).path.name for name in snapshot.names()}
    assert {path.name for path in (workspace.path / "files").iterdir()} == listed
    assert len(list((workspace.path / "ledger").glob("*.json"))) == len(workspace.log())
    assert not list((workspace.path / "scratch").iterdir())
    assert not (workspace.path / "unfinished").exists()


def state_of(workspace):
    workspace.scan()
    status = workspace.status()
    return status.rows, status.model_sha256, status.barred_people, len(workspace.log())


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "disk full"])
@pytest.mark.parametrize("route", ["ridge", pytest.param("script", marks=pytest.mark.slow)])
class TestAFailureAtEveryStep:
    @pytest.mark.parametrize("command", ["add", "forget"])
    @pytest.mark.slow
    def test_of_a_change(self, tmp_path, command, route, killed):
        def run(workspace):
            return workspace.add(as_table(LATER)) if command == "add" else workspace.forget(people=[PERSON])

        def reset():
            shutil.rmtree(workspace.path)
            shutil.copytree(tmp_path / "backup", workspace.path)

        workspace = create(tmp_path / "ws", ROWS, **ROUTES[route])
        shutil.copytree(workspace.path, tmp_path / "backup")
        old = state_of(workspace)
        run(workspace)
        new, seen = state_of(workspace), set()
        for step in itertools.count(1):
            reset()
            with failing_at(step, killed=killed) as struck, suppress(WorkspaceError):
                run(workspace)
            if not struck:
                break
            seen.add(state_of(workspace))
            run(workspace)
            assert_no_strays(workspace)
            assert state_of(workspace) == new
            assert command == "add" or found_in(workspace.path, [PERSON]) == []
        assert seen == {old, new}
        assert step > 15

    @pytest.mark.slow
    def test_of_train(self, tmp_path, route, killed):
        expected = fresh_sha256(ROWS, **ROUTES[route])
        for step in itertools.count(1):
            path = tmp_path / str(step)
            with failing_at(step, killed=killed) as struck, suppress(WorkspaceError, OSError):
                create(path, ROWS, **ROUTES[route])
            if not struck:
                break
            if not (path / "manifest.json").exists():
                assert killed or found_in(path, [PERSON]) == []
                with pytest.raises(InputError, match="no workspace"):
                    Workspace(path).status()
                create(path, ROWS, **ROUTES[route])
            assert Workspace(path).status().model_sha256 == expected
            assert_no_strays(Workspace(path))
        assert step > 15


def forget_command(workspace, person):
    return [sys.executable, "-m", "oblivia", "forget", "-w", str(workspace.path), "--person", person]


def test_a_disk_that_really_takes_no_more_changes_nothing(ws):
    before = contents(ws.path)
    done = subprocess.run(
        forget_command(ws, PERSON),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Nothing was changed" in done.stderr) == (5, True)
    assert contents(ws.path) == before


@pytest.mark.slow
def test_a_process_killed_at_random_moments(ws, table):
    draw = random.Random(0)
    for person in (f"P{number:05}" for number in range(8)):
        old, files = ws.status().model_sha256, set((ws.path / "files").iterdir())
        table = without(table, {person})
        with subprocess.Popen(forget_command(ws, person), stdout=subprocess.DEVNULL) as process:
            # Most of a short command is start-up, so the clock starts at its first write.
            while process.poll() is None and set((ws.path / "files").iterdir()) == files:
                time.sleep(0.002)
            time.sleep(draw.uniform(0, 0.06))
            process.kill()
        new = fresh_sha256(table)
        assert ws.status().model_sha256 in (old, new)
        assert ws.forget(people=[person]).model_sha256 == new
        assert_no_strays(ws)
        assert found_in(ws.path, [person]) == []
