import errno
import itertools
import json
import shutil
import stat
import sys
from pathlib import Path

import pytest

from oblivia import AgentWorkspace, InputError
from oblivia.agents import Agent, Settings, Space
from oblivia.assets.model.exports.card import read_export
from oblivia.desk import Desk
from oblivia.desk.publishing import folder as folder_way
from oblivia.desk.publishing.swapping import swap
from tests.desk.outlet import PEOPLE, Outlet
from tests.desk.shop import customer
from tests.models import flat_toy
from tests.support import as_table, contents, create, make_rows

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

SCRIPT = """
test ! -e fail || { echo the bucket is full; exit 1; }
echo "$OBLIVIA_ACTION $OBLIVIA_NAME $OBLIVIA_EXPORT_SHA256" >> calls
rm -rf served
test "$OBLIVIA_ACTION" = withdraw || cp -r "$OBLIVIA_EXPORT" served
test ! -e meanwhile || { mv meanwhile now; sh now; }
"""
FOLDER_MODEL = """
mkdir -p "$OBLIVIA_MODEL/parts"
cksum < "$OBLIVIA_TRAIN" > "$OBLIVIA_MODEL/parts/sum"
"""


@pytest.fixture
def served(tmp_path):
    return tmp_path / "served"


@pytest.fixture
def by_folder(tmp_path, served):
    return Outlet(tmp_path, publish=served)


@pytest.fixture
def by_command(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        return Outlet(tmp_path, publish_command=["sh", "-c", SCRIPT])


@pytest.fixture(params=["by_folder", "by_command"])
def outlet(request):
    return request.getfixturevalue(request.param)


def is_current(outlet, served):
    card = read_export(served)
    return (card.model_sha256, card.export_sha256, outlet.stale, outlet.serving.current) == (
        outlet.workspace.status().model_sha256,
        outlet.exports[-1],
        [],
        True,
    )


def models_outside(outlet):
    found = outlet.desk.path.parent.rglob("*.safetensors")
    return [path for path in found if not path.is_relative_to(outlet.workspace.path)]


def test_the_served_copy_follows_the_workspace_until_it_has_no_model(outlet, served, tmp_path):
    assert (outlet.serving.current, outlet.serving.published) == (False, None)
    assert outlet.erase(1) == "done"
    assert is_current(outlet, served)
    before = contents(outlet.workspace.path), served.stat().st_ino, outlet.serving
    outlet.desk.run()
    assert (contents(outlet.workspace.path), served.stat().st_ino, outlet.serving) == before

    outlet.workspace.forget(people=[customer(2), customer(3), customer(4)])
    assert (outlet.serving.current, len(outlet.serving.stale_copies), len(outlet.stale)) == (False, 1, 1)
    outlet.desk.run()
    assert is_current(outlet, served)
    assert (len(outlet.exports), len(models_outside(outlet))) == (2, 1)
    outlet.workspace.export(tmp_path / "by-hand")
    assert contents(served) == contents(tmp_path / "by-hand")
    shutil.rmtree(tmp_path / "by-hand")

    outlet.erase_everyone()
    assert not outlet.serving.current
    assert outlet.desk.run().status == "done"
    assert (models_outside(outlet), outlet.serving.current) == ([], True)
    assert outlet.stale == [str(tmp_path / "by-hand")]


def test_a_folder_that_was_deleted_or_altered_is_mended(by_folder, served):
    by_folder.desk.run()
    (weights,) = served.glob("*.safetensors")
    for harm in (lambda: weights.write_bytes(b"junk"), weights.unlink, lambda: shutil.rmtree(served)):
        harm()
        assert not by_folder.serving.current
        by_folder.desk.run()
        assert is_current(by_folder, served)


def test_the_folder_changes_in_one_step_and_keeps_what_is_not_ours(by_folder, served, monkeypatch):
    by_folder.desk.run()
    (served / "notes").mkdir()
    (served / "notes" / "today.txt").write_text("mine")
    (served / "shortcut").symlink_to("notes")
    modes = {served: 0o2750, served / "model.json": 0o640, served / "notes": 0o710}
    for path, mode in modes.items():
        path.chmod(mode)
    seen = []

    def watched(*folders):
        (served / "late.txt").write_text("late")
        seen.append((read_export(served).export_sha256, (served / "shortcut" / "today.txt").read_text()))
        swap(*folders)
        seen.append((read_export(served).export_sha256, (served / "shortcut" / "today.txt").read_text()))

    monkeypatch.setattr(folder_way, "swap", watched)
    by_folder.workspace.add(as_table(make_rows(5, start=PEOPLE)))
    by_folder.desk.run()
    assert seen == [(export, "mine") for export in by_folder.exports]
    assert len(set(seen)) == 2
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes
    by_folder.erase_everyone()
    monkeypatch.undo()
    by_folder.desk.run()
    assert sorted(path.name for path in served.iterdir()) == ["late.txt", "notes", "shortcut"]


def test_a_card_that_is_not_ours_stays_and_holds_the_request(by_folder, served):
    by_folder.desk.run()
    (served / "model.json").write_text('{"mine": true}')
    assert by_folder.erase(1) == "needs-attention"
    assert "did not write" in by_folder.failure
    assert (json.loads((served / "model.json").read_text()), by_folder.stale) == (
        {"mine": True},
        [str(served)],
    )


def test_a_model_that_is_a_folder_is_replaced_whole(tmp_path, served):
    outlet = Outlet(tmp_path, {"retrain_command": ["sh", "-c", FOLDER_MODEL]}, publish=served)
    outlet.desk.run()
    before = (served / "model" / "parts" / "sum").read_text()
    outlet.workspace.forget(people=[customer(2), customer(3), customer(4)])
    outlet.desk.run()
    assert is_current(outlet, served)
    assert (served / "model" / "parts" / "sum").read_text() != before


@pytest.mark.slow
def test_a_workspace_of_format_1_is_published(tmp_path, served):
    stored = shutil.copytree(Path(__file__).parents[1] / "promises/format-1/workspace", tmp_path / "old")
    desk = Desk.create(tmp_path / "desk")
    desk.link(stored, publish=served)
    assert (desk.run().status, desk.serving("old").current) == ("done", True)
    assert read_export(served).export_sha256 == desk.links()[0].open().log()[-1].export_sha256


def test_what_cannot_work_is_refused_at_link(tmp_path, monkeypatch):
    desk, workspace = Desk.create(tmp_path / "desk"), create(tmp_path / "churn", make_rows(20))
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "model.json").write_text("{}")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)

    def refused(words, **destination):
        with pytest.raises(InputError, match=words) as caught:
            desk.link(workspace.path, **destination)
        return str(caught.value)

    refused("only one", publish=tmp_path / "served", publish_command="true")
    refused("inside the workspace", publish=workspace.path / "served")
    refused("overlaps", publish=desk.path / "served")
    refused("overlaps", publish=tmp_path)
    refused("did not write", publish=tmp_path / "taken")
    refused("not a folder", publish=tmp_path / "taken" / "model.json")
    refused("no shell", publish_command="cp a b && true")
    refused("no program", publish_command=[str(tmp_path / "absent")])
    refused("NAME@ALIAS", publish_mlflow="churn@latest")
    refused("MLFLOW_TRACKING_URI", publish_mlflow="churn")
    for address in (f"sqlite://me:hunter2@/{tmp_path}/m.db", f"sqlite:///{tmp_path}/m.db?password=hunter2"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert "hunter2" not in refused("credentials", publish_mlflow="churn")

    def unable(*folders):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(folder_way, "swap", unable)
    refused("in one step", publish=tmp_path / "new" / "served")
    assert (desk.links(), {path.name for path in tmp_path.iterdir()}) == ([], {"desk", "churn", "taken"})


def test_an_agent_has_nowhere_to_go(tmp_path):
    agent = Agent(Space(states=1, actions=2, horizon=1), Settings(episodes=8, mode="keep"))
    workspace = AgentWorkspace.create(tmp_path / "agent", agent)
    with pytest.raises(InputError, match="no export"):
        Desk.create(tmp_path / "desk").link(workspace.path, publish=tmp_path / "served")


def test_a_failing_command_holds_the_request_and_fills_no_ledger(by_command, served, tmp_path):
    by_command.desk.run()
    (tmp_path / "fail").touch()
    by_command.workspace.forget(people=[customer(2), customer(3), customer(4)])
    assert by_command.erase(2) == "needs-attention"
    by_command.desk.run()
    assert "the bucket is full" in by_command.failure
    assert (len(by_command.exports), len(by_command.stale), by_command.serving.current) == (2, 1, False)
    assert [path.parent for path in models_outside(by_command)] == [served]
    (tmp_path / "fail").unlink()
    assert by_command.desk.run().closed == 1
    assert is_current(by_command, served)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls == [f"publish churn {export}" for export in by_command.exports]


def test_a_copy_that_is_in_no_folder_stays_stale_through_later_erasures(by_command):
    by_command.desk.run()
    for number in (1, 2):
        assert len(by_command.workspace.forget(people=[customer(number)]).stale_copies) == 1


@pytest.mark.slow
def test_an_erasure_during_the_command_is_let_through_and_published(by_command, served, tmp_path):
    people = " ".join(map(customer, (2, 3, 4)))
    (tmp_path / "meanwhile").write_text(f"'{sys.executable}' -m oblivia forget -w churn --person {people}")
    assert by_command.desk.run().status == "done"
    assert len(set(by_command.exports)) == 2
    assert is_current(by_command, served)


@pytest.mark.slow
@pytest.mark.parametrize("withdrawing", [False, True])
def test_a_kill_at_any_step_leaves_nothing_unrecorded(outlet, served, tmp_path, withdrawing):
    outlet.desk.run()
    by_folder, old = outlet.desk.links()[0].destination.kind == "folder", outlet.exports[0]
    if by_folder:
        (served / "notes.txt").write_text("mine")
    outlet.erase_everyone() if withdrawing else outlet.workspace.forget(people=list(map(customer, (2, 3, 4))))
    start = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-start"))
    for step in itertools.count():
        shutil.rmtree(tmp_path)
        shutil.copytree(start, tmp_path)
        outlet.desk = Desk(tmp_path / "desk")
        if not outlet.dies_in_a_batch(step):
            break
        if by_folder:
            assert (served / "notes.txt").exists()
            assert withdrawing or read_export(served)
        is_stale = bool(outlet.stale)  # Any command first clears the drafts of a dead one.
        left = {json.loads(path.read_bytes())["export_sha256"] for path in tmp_path.glob("*/model.json")}
        assert left <= set(outlet.exports)
        assert is_stale or old not in left
        assert not list(tmp_path.glob(".oblivia-*"))
        assert outlet.desk.run().status == "done"
        assert outlet.stale == [] if withdrawing else is_current(outlet, served)
        assert len(models_outside(outlet)) == (not withdrawing)
    assert step > 10


@pytest.mark.slow
def test_a_flat_export_is_replaced_and_withdrawn_among_other_files(tmp_path, served, monkeypatch):
    (kind := flat_toy.enrol(monkeypatch)).shards = 3
    outlet = Outlet(tmp_path, flat_toy.FLAT, publish=flat_toy.write(served, {"README.md": b"mine"}))
    outlet.desk.run()
    kind.shards = 1
    (served / "pytorch_model.bin").touch()
    assert (outlet.erase(1), outlet.serving.current) == ("needs-attention", False)
    assert "from_pretrained may load" in outlet.failure
    (served / "pytorch_model.bin").unlink()
    outlet.workspace.retrain()
    outlet.desk.run()
    assert is_current(outlet, served)
    assert {path.name for path in served.iterdir()} == {
        "README.md",
        "model.json",
        "shard-0",
        "tokenizer.json",
    }
    outlet.erase_everyone()
    (served / "model.json").rename(tmp_path / "card")
    assert (outlet.serving.current, outlet.desk.run().status == "done") == (False, False)
    (tmp_path / "card").rename(served / "model.json")
    assert outlet.desk.run().status == "done"
    assert ([path.name for path in served.iterdir()], outlet.stale) == (["README.md"], [])
