"""Locks, damage, keys and permissions."""

import grp
import json
import os
import shutil
import stat

import pytest

from oblivia import InputError, Workspace, WorkspaceError, check_receipt
from oblivia.models.ridge.learner import RidgeLearner
from oblivia.store import store
from tests.support import as_table, contents, create, fresh_sha256, without


def test_during_a_request_readers_see_the_old_model_and_a_second_writer_is_turned_away(
    ws, table, cli, monkeypatch
):
    old, finish, seen = ws.status().model_sha256, RidgeLearner._finish, []

    def finish_then_look(*arguments, **options):
        trained = finish(*arguments, **options)
        seen.extend([ws.status().model_sha256, ws.classifier().model_sha256])
        assert "Another command" in cli("forget", "-w", ws.path, "--person", "P00002", code=5).err
        return trained

    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(RidgeLearner, "_finish", finish_then_look)
    new = ws.forget(people=["P00001"]).model_sha256
    monkeypatch.undo()
    assert seen == [old, old]
    assert new == fresh_sha256(without(table, {"P00001"}))


def test_a_reader_whose_files_are_purged_under_it_gets_the_new_state(ws):
    generations = []

    def read(snapshot):
        generations.append(snapshot.manifest.generation)
        if len(generations) == 1:
            ws.forget(people=["P00001"])
        return snapshot.read("model.safetensors") and snapshot.file("model.safetensors").sha256

    assert ws._store.view(read) == ws.status().model_sha256
    assert generations == [1, 2]


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "harm", [flipped, lambda content: content[: len(content) // 2], None], ids=["altered", "cut", "gone"]
)
def test_damage_to_any_file_is_named_and_never_gives_a_wrong_model(ws, table, tmp_path, harm):
    ws.forget(people=["P00001"])
    ws.add_requests(["P00002"])
    right = fresh_sha256(without(table, {"P00001", "P00002"}))
    files = {
        name: content for name, content in contents(ws.path).items() if content and name.name != "signing.pem"
    }
    assert len(files) > 15
    for number, (name, content) in enumerate(files.items()):
        copy = Workspace(shutil.copytree(ws.path, tmp_path / str(number)))
        (copy.path / name).write_bytes(harm(content)) if harm else (copy.path / name).unlink()
        with pytest.raises(WorkspaceError, match=name.name):
            copy.scan()
        try:
            assert copy.forget(pending=True).model_sha256 == right
        except WorkspaceError as error:
            assert name.name in str(error)  # noqa: PT017 (a command that does not read the file succeeds)


def test_a_newer_format_is_refused_by_name(ws, cli):
    path = ws.path / "manifest.json"
    path.write_text(json.dumps({"format": 3, "anything": "else"}))
    assert "manifest.json has format 3" in cli("status", "-w", ws.path, code=5).err


def test_train_does_not_wipe_a_workspace_that_lost_its_manifest(ws, table):
    (ws.path / "manifest.json").unlink()
    before = contents(ws.path)
    with pytest.raises(InputError, match="in use"):
        create(ws.path, table)
    assert contents(ws.path) == before


def test_a_backup_opens_at_another_path(ws, table, tmp_path):
    backup = Workspace(shutil.copytree(ws.path, tmp_path / "elsewhere"))
    shutil.rmtree(ws.path)
    shutil.rmtree(backup.path / "scratch")
    outcome = backup.forget(people=["P00001"])
    assert outcome.model_sha256 == fresh_sha256(without(table, {"P00001"}))
    assert check_receipt(outcome.receipt, key=backup.public_key).claims[0].entry.erasure.people == 1


def test_the_signing_key_can_live_outside(tmp_path, table, ws):
    workspace = create(tmp_path / "other", table, signing_key=tmp_path / "keys" / "one.pem")
    assert not any(b"PRIVATE KEY" in content for content in contents(workspace.path).values())
    Workspace(workspace.path).forget(people=["P00001"])
    moved = (tmp_path / "keys" / "one.pem").rename(tmp_path / "moved.pem")
    assert len(Workspace(workspace.path).predict(as_table(table))) == len(table)
    for wrong in (None, ws.path / "signing.pem"):
        with pytest.raises(InputError, match="`signing_key`"):
            Workspace(workspace.path, signing_key=wrong).forget(people=["P00002"])
    assert Workspace(workspace.path, signing_key=moved).forget(people=["P00002"]).people == 1


def modes(folder):
    paths = [path for path in [folder, *folder.rglob("*")] if path.name != "public.pem"]
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


def test_a_workspace_is_private_unless_it_is_shared_with_a_group(tmp_path, table, ws):
    group = grp.getgrgid(1 if os.geteuid() == 0 else os.getgid())
    shared = create(tmp_path / "shared", table, group=group.gr_name)
    for workspace in (ws, shared):
        workspace.forget(people=["P00001"])
    assert modes(ws.path) == {(True, 0o700), (False, 0o600)}
    assert modes(shared.path) == {(True, 0o2770), (False, 0o660)}
    assert {path.stat().st_gid for path in shared.path.rglob("*")} == {group.gr_gid}
    with pytest.raises(InputError, match="`group`"):
        create(tmp_path / "third", table, group="no-such-group")
    assert not (tmp_path / "third").exists()
