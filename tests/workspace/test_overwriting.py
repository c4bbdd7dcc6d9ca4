"""No command's output costs a key, a ledger or a file of any workspace."""

import json
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from oblivia import InputError, Workspace
from oblivia.proofs import make_auditor_key
from tests.support import contents, create

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")


@pytest.fixture
def writers(ws, data):
    """Commands that lack only the name of the file to write."""
    ws.forget(people=["P00001"])
    commands = (
        ["predict", data, "-o"],
        ["filter", data, "-o"],
        ["receipt", "show", "--person", "P00001", "-o"],
        ["log", "--export"],
        ["log", "--head"],
    )
    return [[*command[:-1], "-w", ws.path, command[-1]] for command in commands]


def test_no_command_replaces_a_key_or_writes_into_another_workspace(writers, table, tmp_path, cli):
    other = create(tmp_path / "other", table, signing_key=tmp_path / "outside.pem")
    make_auditor_key(tmp_path / "auditor")
    (tmp_path / "link").symlink_to(other.path / "files")
    lost = shutil.copytree(other.path, tmp_path / "lost")
    (lost / "manifest.json").unlink()
    with closing(sqlite3.connect(tmp_path / "shop")) as database:
        database.execute("CREATE TABLE customers (id)")
    causes = {
        "shop": "is a database",
        "outside.pem": "private key",
        "auditor": "private key",
        "other/public.pem": "inside the workspace",
        "link/000001-secret.bin": "inside the workspace",
        "lost/files/000001-secret.bin": "inside the workspace",
        "other/new/out.csv": "inside the workspace",
    }
    before = contents(tmp_path)
    for command in writers:
        for name, cause in causes.items():
            assert cause in cli(*command, tmp_path / name, code=2).err
    assert contents(tmp_path) == before


def test_an_export_over_another_workspaces_says_so(ws, table, tmp_path, cli):
    other, served = create(tmp_path / "other", table, seed=1), tmp_path / "served"
    warned = [cli("export", "-w", one.path, "-o", served).err for one in (ws, ws, other)]
    assert ["no record of exporting" in text for text in warned] == [False, False, True]


def test_an_export_or_a_proof_is_refused_before_anything_is_committed(ws, table, tmp_path):
    provable = create(tmp_path / "provable", table, provable=True)
    shutil.copy(ws.path / "signing.pem", provable.export(tmp_path / "out"))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="private key"):
        provable.export(tmp_path / "out")
    with pytest.raises(InputError, match="inside the workspace"):
        provable.export(ws.path / "model")
    with pytest.raises(InputError, match="inside the workspace"):
        provable.forget(people=["P00001"], prove=ws.path / "scratch")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", ["--export", "--head"])
def test_only_a_ledger_that_extends_a_file_replaces_it(ws, table, tmp_path, cli, flag):
    backup, file = Workspace(shutil.copytree(ws.path, tmp_path / "backup")), tmp_path / "kept"

    def refusal(workspace):
        before = file.read_bytes()
        message = cli("log", "-w", workspace.path, flag, file, code=2).err
        assert file.read_bytes() == before
        return message

    cli("log", "-w", backup.path, flag, file)
    ws.forget(people=["P00001"])
    for _ in range(2):
        assert cli("log", "-w", ws.path, flag, file, "--json").json["size"] == 2
    file.write_text(json.dumps(json.loads(file.read_text()), indent=4, sort_keys=True))
    assert "newer" in refusal(backup)
    for person in ("P00002", "P00003"):
        backup.forget(people=[person])
        assert "forked" in refusal(backup)
    assert "another workspace's" in refusal(create(tmp_path / "other", table))
    assert "another workspace's" in refusal(
        create(tmp_path / "same-key", table, signing_key=ws.path / "signing.pem")
    )
    file.write_bytes(file.read_bytes()[:-20])
    assert "damaged" in refusal(ws)


def test_a_restored_backup_may_export_over_the_ledger_that_restored_it(ws, tmp_path):
    backup, ledger = Workspace(shutil.copytree(ws.path, tmp_path / "backup")), tmp_path / "ledger.json"
    ws.forget(people=["P00001"])
    size = ws.export_ledger(ledger).size
    with pytest.raises(InputError, match="run `restore`"):
        backup.export_ledger(ledger)
    backup.restore(ledger)
    assert backup.export_ledger(ledger).size > size


def test_no_other_kind_of_output_replaces_a_ledger_or_a_head(writers, tmp_path, cli):
    for owner in writers[-2:]:
        cli(*owner, file := tmp_path / owner[-1].strip("-"))
        before = file.read_bytes()
        for command in writers:
            if command != owner:
                assert "ledger" in cli(*command, file, code=2).err
        assert file.read_bytes() == before


def test_a_private_output_stays_private(ws, writers, tmp_path, cli):
    outputs = [tmp_path / str(number) for number in range(len(writers))]
    outputs += [ws.export(tmp_path / "out"), tmp_path / "out" / "model.json"]
    for path in outputs:
        path.touch()
        path.chmod(0o600)
    for command, path in zip(writers, outputs, strict=False):
        cli(*command, path)
    ws.export(tmp_path / "out")
    assert {(stat.S_IMODE(path.stat().st_mode), path.stat().st_size > 0) for path in outputs} == {
        (0o600, True)
    }


def test_standard_output_gets_the_file_and_nothing_else(ws, tmp_path):
    ws.export_ledger(tmp_path / "ledger.json")
    command = [sys.executable, "-m", "oblivia", "log", "-w", ws.path, "--export", "/dev/stdout"]
    done = subprocess.run(command, capture_output=True)
    assert (done.stdout, b"Wrote" in done.stderr) == ((tmp_path / "ledger.json").read_bytes(), True)
