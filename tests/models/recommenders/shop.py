"""A small shop, whose customers keep mostly to one of three aisles."""

import random

from oblivia import Workspace
from tests.support import as_table

MODELS = {"ease": {"penalty": 5}, "itemknn": {"neighbours": 4, "shrink": 0}}


def orders(people=40, *, start=0, seed=0, aisle_size=12):
    draw, rows = random.Random(f"{seed}-{start}"), []
    for person in range(start, start + people):
        for _ in range(draw.randint(1, 9)):
            aisle = person % 3 if draw.random() < 0.9 else draw.randrange(3)
            item = f"{'ABC'[aisle]}{int(aisle_size * draw.random() ** 2)}"
            rows.append({"id": f"P{person:05}", "sku": item, "till": f"T{draw.randrange(4)}"})
    return rows


def lines(person, *items):
    return [{"id": person, "sku": item, "till": "T0"} for item in items]


def train(path, data, model="ease", **options):
    """A list of rows is shuffled first, in another way for each path."""
    if isinstance(data, list):
        data = as_table(random.Random(path.name).sample(data, len(data)))
    usual = {"task": "recommendation", "person": "id", "item": "sku", "params": MODELS.get(model)}
    return Workspace.create(path, data, model=model, **usual | options)


def learnt(workspace):
    """All that must equal a fresh workspace's, but for what is stored under its own secret."""
    names = ("model.safetensors", "encoder.json", "statistics.json", "pairs.safetensors", "duplicates.bin")
    files = {name: [path.read_bytes() for path in workspace.path.glob(f"files/*-{name}")] for name in names}
    return files, workspace.status().quality
