"""A signal leaves no model or rows that nobody knows of, and no script running."""

import errno
import os
import select
import shutil
import subprocess
import sys
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import pytest

from oblivia import InputError, ObliviaWarning, Workspace, WorkspaceError, load_model
from oblivia.bookkeeping import journal
from oblivia.core.drafts import using, wait_until_unused
from oblivia.proofs import issue_nonce, make_auditor_key
from oblivia.store import purging
from oblivia.workspace.provable import ProvableWorkspace
from tests.models.script.scripts import TRAIN, python
from tests.support import as_table, contents, create

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

PROGRAM = """
import os, signal, sys
import oblivia
from oblivia.__main__ import run
from oblivia.bookkeeping import journal

number, moment, call = int(sys.argv.pop(1)), sys.argv.pop(1), sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

def signalling(original):
    def step(*arguments, **options):
        name = os.path.basename(arguments[-1])
        if moment == name:
            signal.raise_signal(number)
        result = original(*arguments, **options)
        if moment == f"after {name}":
            signal.raise_signal(number)
        return result
    return step

journal.append, os.replace = signalling(journal.append), signalling(os.replace)
exec(call)
"""
EXPORT = "export -w ws -o out"
SCORE = """
import os, time
if "OBLIVIA_TEST_PROCESS" in os.environ:
    os.kill(int(os.environ["OBLIVIA_TEST_PROCESS"]), int(os.environ["OBLIVIA_TEST_SIGNAL"]))
    time.sleep(60)
open(os.environ["OBLIVIA_SCORES"], "w").write("prob_back,prob_home" + "\\n0.5,0.5" * int(os.environ["ROWS"]))
"""
# Three processes that would write for ever, one of them a daemon. Each holds a pipe open while it lives.
STUBBORN = """
import os, signal, time
if "ALIVE" in os.environ:
    alive = open(os.environ["ALIVE"], "w")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.alarm(60)
    if not os.fork():
        signal.alarm(60)
        if not os.fork():
            signal.alarm(60)
            os.setsid()
            print(file=alive, flush=True)
    while True:
        os.makedirs(os.environ["TMPDIR"], exist_ok=True)
        open(os.environ["OBLIVIA_MODEL"], "w").write("late")
        time.sleep(0.001)
"""


@pytest.fixture(autouse=True)
def in_the_folder(tmp_path, monkeypatch):
    """The programs that the tests start must find the same package as the tests."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)


def program(number, moment, command="", call="run()"):
    """It signals itself just before it signs an entry, or renames a file, whose name is `moment`."""
    return [sys.executable, "-c", PROGRAM, str(int(number)), moment, call, *command.split()]


def interrupt(number, moment, command="", call="run()"):
    done = subprocess.run(program(number, moment, command, call), capture_output=True, text=True)
    assert done.returncode == (130 if number == SIGINT and command else -number), done.stderr


def drafts(folder):
    return [path for path in folder.rglob(".oblivia-*") if path.is_dir()]


def outside(tmp_path):
    return {name: content for name, content in contents(tmp_path).items() if name.parts[0] != "ws"}


@pytest.mark.parametrize("number", [SIGTERM, SIGHUP, SIGINT, SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("start", [{"command": EXPORT}, {"call": "oblivia.Workspace('ws').export('out')"}])
@pytest.mark.slow
def test_an_interrupted_export_leaves_no_model(ws, tmp_path, number, start):
    before = contents(tmp_path)
    interrupt(number, "export", **start)
    if number == SIGKILL:
        assert drafts(tmp_path)
        ws.status()
    assert (contents(tmp_path), drafts(tmp_path)) == (before, [])


@pytest.mark.parametrize("number", [SIGTERM, SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize(
    ("command", "moment"),
    [
        ("forget -w ws --person P00001 --prove proof", "forget"),
        pytest.param("retrain -w ws --prove proof", "proof", marks=pytest.mark.slow),
        pytest.param("proof retrain -w ws --nonce nonce.json -o proof", "proof", marks=pytest.mark.slow),
    ],
)
def test_an_interrupted_proof_leaves_no_rows(table, tmp_path, cli, command, moment, number):
    workspace = ProvableWorkspace(create(tmp_path / "ws", table, provable=True).path)
    make_auditor_key("auditor.pem")
    workspace.commit_proof("commitment.json")
    issue_nonce("commitment.json", "nonce.json", key=workspace.public_key, auditor_key="auditor.pem")
    before = contents(tmp_path)
    interrupt(number, moment, command)
    if number == SIGKILL:
        assert contents(drafts(tmp_path)[0])
        workspace.status()
    assert (contents(tmp_path), drafts(tmp_path)) == (before, [])
    cli(*command.split())


def test_a_kill_between_the_commit_and_the_rename_keeps_the_old_export_stale(ws, tmp_path):
    ws.export("out")
    stale, before = ws.forget(people=["P00001"]).stale_copies, outside(tmp_path)
    interrupt(SIGKILL, "after manifest.json", EXPORT)
    assert (ws.status().stale_copies, outside(tmp_path)) == (stale, before)
    ws.export("out")
    assert ws.status().stale_copies == ()


@pytest.mark.parametrize("moment", ["model.json", "model.safetensors"])
@pytest.mark.parametrize("earlier", [True, False], ids=["over an export", "new"])
@pytest.mark.slow
def test_an_export_that_a_kill_parts_is_made_whole(ws, tmp_path, moment, earlier):
    if earlier:
        ws.export("out")
    model = ws.forget(people=["P00001"]).model_sha256
    interrupt(SIGKILL, moment, EXPORT)
    ws.status()
    assert (load_model("out").model_sha256, drafts(tmp_path)) == (model, [])
    assert [copy.path for copy in ws.forget(people=["P00002"]).stale_copies] == [str(tmp_path / "out")]


def test_a_signal_between_an_exports_files_waits_for_both(ws, tmp_path):
    ws.export("out")
    model = ws.forget(people=["P00001"]).model_sha256
    interrupt(SIGTERM, "model.safetensors", EXPORT)
    assert (load_model("out").model_sha256, drafts(tmp_path)) == (model, [])
    assert ws.status().stale_copies == ()


def test_a_draft_that_cannot_be_deleted_is_named_until_it_can_and_stops_no_erasure(ws, tmp_path):
    def refuse(*_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    interrupt(SIGKILL, "export", EXPORT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shutil, "rmtree", refuse)
        for call in (ws.status, lambda: ws.forget(people=["P00001"])):
            with pytest.warns(ObliviaWarning, match=drafts(tmp_path)[0].name):
                call()
    assert (ws.status().barred_people, drafts(tmp_path)) == (1, [])


def test_a_draft_whose_folder_was_moved_is_named(ws, tmp_path):
    interrupt(SIGKILL, "export", EXPORT)
    (tmp_path / "out").rename("moved")
    with pytest.warns(ObliviaWarning, match=drafts(tmp_path)[0].name):
        ws.status()


def test_a_link_in_a_drafts_place_is_not_followed(ws, tmp_path):
    interrupt(SIGKILL, "export", EXPORT)
    draft = drafts(tmp_path)[0]
    draft.symlink_to(draft.rename(tmp_path / "theirs"))
    before = contents(tmp_path / "theirs")
    with pytest.warns(ObliviaWarning, match="taken its place"):
        ws.status()
    assert contents(tmp_path / "theirs") == before


def test_a_copy_of_the_workspace_leaves_a_draft_in_use_alone(ws, tmp_path, monkeypatch):
    def copy_then_append(*arguments, **options):
        with pytest.warns(ObliviaWarning, match="still using"):
            Workspace(shutil.copytree(ws.path, tmp_path / "copy")).status()
        return append(*arguments, **options)

    append = journal.append
    monkeypatch.setattr(journal, "append", copy_then_append)
    ws.export("out")
    assert load_model("out").model_sha256 == ws.status().model_sha256


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a daemon be found")
@pytest.mark.parametrize("number", [SIGTERM, SIGHUP, SIGINT, SIGKILL], ids=lambda number: number.name)
@pytest.mark.slow
def test_a_script_and_its_children_die_with_us_before_the_sweep(table, tmp_path, monkeypatch, number):
    workspace = create(tmp_path / "ws", table, retrain_command=python(STUBBORN + TRAIN))
    before = contents(workspace.path)
    os.mkfifo("alive")
    monkeypatch.setenv("ALIVE", str(tmp_path / "alive"))
    with (
        os.fdopen(os.open("alive", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as alive,
        subprocess.Popen(program(number, "never", "retrain -w ws")) as process,
    ):
        select.select([alive], [], [], 60)
        process.send_signal(number)
        process.wait()
        if number == SIGKILL:
            workspace.status()
        assert (alive.read(1), alive.read(1)) == (b"\n", b"")  # With a writer left, the second is None.
    assert contents(workspace.path) == before


def test_no_sweep_runs_while_a_script_could_still_write(ws, monkeypatch):
    (folder := ws.path / "scratch" / "script").mkdir()
    monkeypatch.setattr(purging, "SCRIPT_WAIT_SECONDS", 0)
    with using(folder), pytest.raises(WorkspaceError, match="still using"):
        ws.forget(people=["P00001"])
    assert (ws.forget(people=["P00001"]).people, folder.exists()) == (1, False)


def test_a_command_that_cannot_start_or_is_killed_says_so(table, tmp_path):
    with pytest.raises(InputError, match=r"Cannot run .*No such file"):
        create(tmp_path / "ws", table, retrain_command="./absent")
    with pytest.raises(InputError, match="exit code -9"):
        create(tmp_path / "ws", table, retrain_command=python("import signal; signal.raise_signal(9)"))


@pytest.mark.parametrize("number", [SIGTERM, SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_scoring_command_leaves_no_model_in_the_temporary_folder(
    table, data, tmp_path, monkeypatch, number
):
    monkeypatch.setenv("ROWS", str(create(tmp_path / "ridge", table).status().heldout_rows))
    workspace = create(tmp_path / "ws", table, retrain_command=python(TRAIN), score_command=python(SCORE))
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    call = (
        f"os.environ.update(OBLIVIA_TEST_PROCESS=str(os.getpid()), OBLIVIA_TEST_SIGNAL='{number:d}'); run()"
    )
    interrupt(number, "never", f"predict {data.name} -w ws", call)
    if number == SIGKILL:
        assert contents(temporary)
        wait_until_unused(drafts(temporary)[0], 60)
        monkeypatch.setenv("ROWS", "1")
        workspace.predict(as_table(table[:1]))
    assert list(temporary.iterdir()) == []
