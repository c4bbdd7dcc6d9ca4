"""One short life of a workspace for each way in which rows reach a model. Each yields its models' hashes."""

import random

import numpy as np
import torch
from PIL import Image
from torch import nn

from oblivia import Recipe, Workers, Workspace
from tests.models.huggingface import tiny_classifiers
from tests.models.neural.tables import QUICK, create, sha, split_of, visits, write
from tests.support import as_table, make_rows

BRIEF = Recipe(epochs=1, batch_size=32, learning_rate=0.01)


def exactly(workspace):
    yield sha(workspace)
    people = split_of(workspace)[0][:3]
    workspace.forget(people=people, dry_run=True)
    workspace.forget(people=people)
    yield sha(workspace)


def approximately(workspace, *methods):
    """One person at a time, since the order of several people's rows depends on the workspace's secret."""
    for method, person in zip(methods, split_of(workspace)[0], strict=False):
        workspace.forget(people=[person], method=method, budget=0, accept=True)
        assert workspace.status().guarantee == "approximate"
        yield sha(workspace)


def mixed_table(folder):
    options = {"label": "outcome", "person": "id", "ignore": ["visit"], "model": "mlp", "recipe": BRIEF}
    workspace = Workspace.create(folder / "ws", as_table(make_rows(60)), **options)
    yield from approximately(workspace, "auto")
    yield from exactly(workspace)


def methods(folder):
    rows = visits()
    rows += [row | {"id": "only", "kind": "doe", "a": -row["a"] - 5} for row in rows[:20]]
    workspace = create(folder / "ws", rows)
    workspace.forget(label="doe", method="lda-2c", accept=True)
    yield sha(workspace)
    yield from approximately(
        workspace, "scout", "regrow", "dir-2c", "finetune", "ascent-finetune", "scrub", "salun", "fisher"
    )


def weighted_regression(folder):
    rows = [row | {"weight": place % 4} for place, row in enumerate(visits())]
    yield from exactly(create(folder / "ws", rows, label="a", task="regression", row_weight="weight"))


def shards(folder, jobs=1):
    workspace = create(folder / "ws", visits(), shards=3, workers=Workers(jobs=jobs))
    workspace.add(write(folder / "more.csv", visits(10, first=500)))
    yield from exactly(workspace)


def arrays(folder, shape=(8, 8, 3)):
    x = np.random.default_rng(0).integers(256, size=(80, *shape), dtype=np.uint8)
    np.savez(folder / "rows.npz", x=x, y=np.arange(80) % 3, person=[f"p{row // 2}" for row in range(80)])
    workspace = Workspace.create(folder / "ws", folder / "rows.npz", model="cnn", recipe=BRIEF)
    yield from approximately(workspace, "scout")
    yield from exactly(workspace)


def grey_arrays(folder):
    return arrays(folder, (8, 8))


def own_network(folder):
    yield from exactly(create(folder / "ws", visits(), model=lambda: nn.Linear(3, 3)))


def own_preprocessing(folder):
    def preprocess(columns):
        numbers = torch.tensor([[float(cell) for cell in columns[name]] for name in "abc"]).T
        return numbers + 0.1 * torch.randn(numbers.shape)

    workspace = create(folder / "ws", visits(), model=lambda: nn.Linear(3, 3), preprocess=preprocess)
    yield from approximately(workspace, "scout")
    yield from exactly(workspace)


def own_pictures(folder):
    rows, draw = [], random.Random(0)
    for row in range(60):
        Image.frombytes("RGB", (8, 8), draw.randbytes(192)).save(folder / f"{row}.png")
        rows.append({"id": f"p{row}", "path": f"{row}.png", "kind": row % 2})

    def factory():
        return nn.Sequential(nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    yield from exactly(create(folder / "ws", rows, model=factory, recipe=QUICK, path_column="path"))


def hugging_face(folder):
    base = tiny_classifiers.encoder(folder / "base")
    workspace = tiny_classifiers.train(folder / "ws", tiny_classifiers.text_rows(), base)
    yield from exactly(workspace)


STORIES = (
    mixed_table,
    methods,
    weighted_regression,
    shards,
    arrays,
    grey_arrays,
    own_network,
    own_preprocessing,
    own_pictures,
    hugging_face,
)
