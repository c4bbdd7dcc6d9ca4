"""Rows from the disk give what rows from memory give, to the byte."""

import random
from copy import deepcopy

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from oblivia import Workspace
from oblivia.models.neural.pipeline import Pipeline
from oblivia.networks.examples import Examples
from tests.models.neural.tables import create, visits, write
from tests.models.script.scripts import TRAIN, python
from tests.models.spilling import stories

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")

QUICK = (stories.mixed_table,)
# Each column's usual cell, and a rare one that decides the type of all, or how all are read.
RARE = {
    "fraction": ("3", "2.5"),
    "zeros": ("12", "007"),
    "huge": ("1", str(10**30)),
    "word": ("4", "four"),
    "infinite": ("5", "inf"),
    "money": ("6", "$7"),
    "truth": ("yes", "TRUE"),
    "gap": ("8", ""),
}


def told(story, folder):
    folder.mkdir()
    return list(story(folder))


@pytest.mark.parametrize(
    "story", [pytest.param(one, marks=[] if one in QUICK else pytest.mark.slow) for one in stories.STORIES]
)
def test_a_network_is_the_same_from_the_disk_as_from_one_table(
    tmp_path, monkeypatch, spill_everything, story
):
    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "training", lambda self, job: self.examples(job.rows.training()))
        in_memory = told(story, tmp_path / "memory")
    spill_everything()
    assert told(story, tmp_path / "disk") == in_memory
    assert len(set(in_memory)) > 1


@pytest.mark.slow
def test_workers_spill_for_themselves(tmp_path, spill_everything):
    in_memory = told(stories.shards, tmp_path / "memory")
    spill_everything()
    assert told(lambda folder: stories.shards(folder, jobs=2), tmp_path / "disk") == in_memory


def test_a_trainer_gets_the_same_rows_and_people_and_can_send_them_away(tmp_path, spill_everything):
    seen = []

    def trainer(examples, _share):
        some = Examples.concat(examples.subset([5, -1, 2]), examples.subset(examples.labels == 1))
        for rows in (examples, deepcopy(examples), some, some.with_labels(some.labels).subset([3, 0])):
            x, y = rows.batch(torch.arange(len(rows)))
            seen.append(list(zip(rows.people.tolist(), x.tolist(), y.tolist(), strict=True)))
        return torch.nn.Linear(3, 3)

    rows, options = visits(), {"model": lambda: torch.nn.Linear(3, 3), "trainer": trainer, "recipe": None}
    create(tmp_path / "memory", rows, **options)
    spill_everything()
    create(tmp_path / "disk", rows, **options)
    assert seen[:4] == seen[4:]
    owners = {tuple(np.float32([row[name] for name in "cab"]).tolist()): row["id"] for row in rows}
    assert all(owners[tuple(x)] == person for given in seen for person, x, _ in given)


@pytest.mark.parametrize(
    ("task", "types"),
    [
        pytest.param("classification", {}, marks=pytest.mark.slow),
        ("regression", {"money": "number", "word": "number"}),
    ],
)
def test_a_script_gets_the_same_rows_in_the_same_order_and_types(tmp_path, spill_everything, task, types):
    rows = [
        {"id": f"p{row // 2}", "y": row % 2, "note": f"row {row}", "left_out": row}
        | {name: cells[row == 20 * place] for place, (name, cells) in enumerate(RARE.items())}
        for row in range(200)
    ]

    def given(name, rows):
        copies = (f"shutil.copy(os.environ['OBLIVIA_{one}'], r'{tmp_path}/{name}.{one}')" for one in files)
        workspace = Workspace.create(
            tmp_path / name,
            write(tmp_path / f"{name}.csv", rows),
            label="y",
            person="id",
            ignore=["left_out"],
            task=task,
            types=types,
            retrain_command=python("\n".join(["import os, shutil", *copies, TRAIN])),
            pass_ids=True,
            pass_heldout=True,
        )
        return [pq.read_table(tmp_path / f"{name}.{one}") for one in files], workspace.status().model_sha256

    files = ("TRAIN", "HELDOUT")
    whole, _ = given("memory", rows)
    spill_everything(2000)
    pieces, model = given("disk", rows)
    assert pieces == whole
    assert pq.ParquetFile(tmp_path / "disk.TRAIN").num_row_groups > 5
    assert (whole[0]["fraction"].type, whole[0]["zeros"].type) == (pa.float64(), pa.string())
    # This model is the hash of the file, so the row groups depend on neither the secret nor the order.
    assert given("again", random.Random(0).sample(rows, len(rows)))[1] == model
