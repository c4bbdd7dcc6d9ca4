"""Twenty requests in a row, each of one person with 5 rows, and then `audit --pooled`.

Each line is a workspace of 500 training people, with 1,500 held-out rows and a perceptron that knows its rows
by heart. `fisher` runs with `--accept`. The pooled verdicts are as measured, whatever the guarantee.
"""

import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from benchmarks.auditing.worlds import DATA, worlds
from oblivia import ObliviaWarning, Workspace
from oblivia.auditing.pool import Pool
from oblivia.models.state import POOL

REQUESTS, ROWS, TRAINING, HELDOUT = 20, 5, 2500, 1500


def _serve(world, method, folder):
    x, y = (part.numpy() for part in world.examples.batch(torch.arange(TRAINING + HELDOUT)))
    people = np.char.add("p", (np.arange(len(y)) // ROWS).astype(str))
    training, heldout = (
        (x[part], y[part], people[part]) for part in (slice(TRAINING), slice(TRAINING, None))
    )
    workspace = Workspace.create(
        folder, training, heldout=heldout, model=world.factory, recipe=world.recipe, seed=world.split
    )
    alone = [
        workspace.forget(people=[f"p{person}"], method=method, accept=True).audit.verdict
        for person in range(REQUESTS)
    ]
    return Counter(alone), workspace._store.view(lambda files: files.record(POOL, Pool)).finding()


def run(page, splits=range(3)):
    rows, told = [], []
    for world in (world for data in DATA for world in worlds(data, splits)):
        verdicts = {}
        for method in ("fisher", "retrain"):
            with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
                warnings.simplefilter("ignore", ObliviaWarning)
                alone, pooled = _serve(world, method, Path(scratch) / "workspace")
            verdicts[method] = pooled.verdict
            each = ", ".join(f"{count} {verdict}" for verdict, count in alone.most_common())
            rows.append((world.data, world.split, f"`{method}`", each, pooled.headline))
        told.append(verdicts["fisher"].refuses and not verdicts["retrain"].refuses)
    page.detail.table(["Data", "Split", "Method", "Each request alone", "Pooled"], rows)
    page.targets(("The pool refuses `fisher`, and not the retrain", f"{sum(told)} of {len(told)}", all(told)))
