"""Peak memory of whole commands on 100,000 and on 1,000,000 rows of the tiled Diabetes table.

The networks train for one epoch, and each request is for one person. The script reads its rows a batch at a
time, so that the peak is Oblivia's own.
"""

import shlex
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Page
from benchmarks.memory.measuring import compare
from benchmarks.workspace.diabetes import FLAGS
from oblivia import Workspace

MLP = ("--model", "mlp", "--epochs", 1)
COUNTING = """
import os, pyarrow.parquet as pq
batches = pq.ParquetFile(os.environ["OBLIVIA_TRAIN"]).iter_batches(columns=[os.environ["OBLIVIA_LABEL"]])
open(os.environ["OBLIVIA_MODEL"], "w").write(str(sum(map(len, batches))))
"""


def story(
    options: tuple[object, ...], requests: dict[str, str], table: Path, folder: Path, person: str
) -> Iterator[tuple[str, tuple[object, ...]]]:
    """`requests` gives the flags of each `forget`, and the guarantee that shows it took the route meant."""
    trained, copy = folder / "trained", folder / "copy"
    yield "`train`", ("train", table, "-w", trained, *FLAGS, *options)
    for flags, guarantee in requests.items():
        shutil.copytree(trained, copy)
        yield f"`forget {flags}`", ("forget", "-w", copy, "--person", person, *flags.split())
        before, after = Workspace(trained).status(), Workspace(copy).status()
        if after.model_sha256 == before.model_sha256 or after.guarantee != guarantee:
            raise RuntimeError(f"`forget {flags}` made no new model that is {guarantee}")
        shutil.rmtree(copy)


def run(page: Page) -> None:
    script = ("--retrain-command", shlex.join([sys.executable, "-c", COUNTING]))
    single = {"--method retrain": "exact", "--budget 0 --accept": "approximate"}
    stories = {
        "`mlp`": partial(story, MLP, single),
        "`mlp` in 4 shards": partial(story, (*MLP, "--shards", 4), {"--method shards": "exact"}),
        "A script": partial(story, script, {"--method retrain": "attested"}),
    }
    compare(page, stories)
