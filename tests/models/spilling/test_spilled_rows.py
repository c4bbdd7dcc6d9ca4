"""Where spilled rows lie, when they go, and that they do not stay in memory as well."""

import io
import os
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

from oblivia import InputError, Recipe, Workspace, WorkspaceError
from oblivia.dataset import samples
from oblivia.networks import inference
from tests.models.neural.tables import create, visits
from tests.models.script.scripts import ROUTES, python
from tests.support import contents

pytestmark = [
    pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning"),
    pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc and /dev/full."),
]

KILLED = """
import sys, time, torch
from pathlib import Path
from oblivia.store import spill
from tests.models.neural.tables import create, visits

def trainer(examples, share):
    print("training", flush=True)
    time.sleep(60)

spill.HELD_BYTES = 0
create(Path(sys.argv[1]), visits(), model=lambda: torch.nn.Linear(3, 3), trainer=trainer, recipe=None)
"""
_POOLS = []
"""A pool must outlive whatever came from it."""


def nameless_files(process="self"):
    """The folder of each open file that has no name."""
    targets = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(str(link.readlink()))
    return sorted(Path(target).parent for target in targets if target.endswith(" (deleted)"))


@pytest.mark.parametrize("fails", [False, True])
def test_spilled_rows_lie_in_the_scratch_folder_until_the_change_ends(tmp_path, spill_everything, fails):
    before, during, kept = nameless_files(), [], []

    def trainer(examples, _share):
        during.extend(nameless_files())
        kept.append(examples)
        if fails:
            raise ZeroDivisionError
        return torch.nn.Linear(3, 3)

    spill_everything()
    with suppress(ZeroDivisionError):
        create(tmp_path / "ws", visits(), model=lambda: torch.nn.Linear(3, 3), trainer=trainer, recipe=None)
    assert during == sorted([*before, *[tmp_path / "ws" / "scratch"] * 2])  # The inputs and the ids.
    assert nameless_files() == before
    with pytest.raises(InputError, match="only while it was being changed"):
        kept[0][0]


@pytest.mark.slow
def test_a_kill_leaves_no_spilled_row(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command, variables = [sys.executable, "-c", KILLED, tmp_path / "ws"], os.environ | {"TMPDIR": temporary}
    root, scratch = Path(__file__).parents[3], tmp_path / "ws" / "scratch"
    with subprocess.Popen(
        command, env=variables, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        said = process.stdout.readline()
        during = nameless_files(process.pid)
        process.kill()
    assert (said, process.returncode) == (b"training\n", -signal.SIGKILL)
    assert during == [scratch] * 2
    assert not contents(scratch)
    assert not contents(temporary)


@pytest.mark.parametrize(
    "options",
    [{}, {"shards": 2}, {"model": None, "recipe": None, **ROUTES["script"]}],
    ids=["network", "shards", "script"],
)
def test_a_full_disk_is_named_and_changes_nothing(tmp_path, monkeypatch, spill_everything, options):
    workspace = create(tmp_path / "ws", visits(30), **options)
    before = contents(tmp_path / "ws")
    spill_everything()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.FileIO("/dev/full", "r+"))
    with pytest.raises(WorkspaceError, match=r"No space left on device\. Nothing was changed"):
        workspace.forget(people=["p1", "p2", "p3"])
    assert contents(tmp_path / "ws") == before


def peak_bytes(work):
    """Of Python, NumPy and Arrow, through which every row passes."""
    usual = pa.default_memory_pool()
    _POOLS.append(pool := pa.proxy_memory_pool(usual))
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)


WIDTH = 4096
ONE_EPOCH = Recipe(epochs=1, batch_size=32)
SMALL = {"model": lambda: torch.nn.Linear(WIDTH, 2), "recipe": ONE_EPOCH}


@pytest.mark.parametrize(
    ("options", "method"),
    [
        pytest.param(SMALL, "retrain", marks=pytest.mark.slow),
        (SMALL, "scout"),
        pytest.param(SMALL | {"shards": 2}, "shards", marks=pytest.mark.slow),
        pytest.param(SMALL | {"preprocess": lambda columns: columns["x"]}, "retrain", marks=pytest.mark.slow),
        (
            {
                "retrain_command": python(
                    "import os; open(os.environ['OBLIVIA_MODEL'], 'wb').write(os.urandom(9))"
                )
            },
            "retrain",
        ),
    ],
    ids=["network", "approximate", "shards", "preprocess", "script"],
)
def test_no_route_holds_all_its_rows(tmp_path, monkeypatch, spill_everything, options, method):
    for sample in samples.SAMPLES:
        monkeypatch.setitem(vars(sample), "size", 8)
        monkeypatch.setitem(vars(sample), "reserve", 2)
    monkeypatch.setattr(inference, "BATCH_VALUES", 0)
    spill_everything(2**18)
    x = np.zeros((1500, WIDTH), np.float32)
    x[:, :4] = np.random.default_rng(0).normal(size=(len(x), 4))
    np.savez(tmp_path / "rows.npz", x=x, y=x[:, 0] > 0, person=np.arange(len(x)))
    workspace = Workspace.create(tmp_path / "ws", tmp_path / "rows.npz", **options)

    def change():
        workspace.forget(people=["1", "2", "3"], method=method, dry_run=True)
        workspace.forget(people=["1", "2", "3"], method=method, accept=True)
        if method == "scout":
            workspace.retrain()

    assert peak_bytes(change) < x.nbytes / 3
