"""The trials that these benchmarks share. Tuning uses another seed and other classes than the tables."""

from functools import cache, partial

import numpy as np

from benchmarks.datasets import cifar10_embeddings, cifar10_pictures, fashion_mnist
from oblivia.bench.figures import HEADER
from oblivia.bench.requests import random_rows
from oblivia.bench.trial import Experiment
from oblivia.networks.architecture import Architecture
from oblivia.networks.builtin import build
from oblivia.networks.examples import Examples
from oblivia.networks.recipe import Recipe

FASHION, EMBEDDINGS, PICTURES = "Fashion-MNIST", "CIFAR-10 embeddings", "CIFAR-10 pictures"
REQUESTS = ("random", "class", "subclass")
SEEDS, TUNING_SEED = (0, 1, 2), 100

# Each class's superclass: tops, legwear and dresses, shoes, bags; vehicles, animals.
_FASHION_GROUPS, _CIFAR_GROUPS = (
    np.array([0, 1, 0, 1, 0, 2, 0, 2, 3, 2]),
    np.array([0, 0, 1, 1, 1, 1, 1, 1, 0, 0]),
)
# The class that is erased: pullover, dress and airplane in the tables; coat, sandal, cat and truck in tuning.
_REPORTED = {"class": (2, 0), "subclass": (3, 0)}
_TUNED = {"class": (4, 3), "subclass": (5, 9)}


def trial(name, split, request, seed, *, network, recipe, factory=None, kind=Experiment):
    x, y, x_test, y_test = split
    if request == "random":
        erased = random_rows(y, np.random.default_rng(seed))
    else:
        erased = y == (_TUNED if seed == TUNING_SEED else _REPORTED)[request][name != FASHION]
    if request == "subclass":
        groups = _FASHION_GROUPS if name == FASHION else _CIFAR_GROUPS
        y, y_test = groups[y], groups[y_test]
    classes = int(y.max()) + 1
    return kind(
        name=request,
        training=Examples.of((x, y)),
        erased=erased,
        test=Examples.of((x_test, y_test)),
        factory=partial(factory, classes)
        if factory
        else partial(build, Architecture(name=network, input_shape=x.shape[1:], classes=classes)),
        recipe=recipe,
        seed=seed,
    )


@cache
def vectors(name):
    return fashion_mnist(pooled=True) if name == FASHION else cifar10_embeddings()


@cache
def mlp_trial(name, request, seed):
    """The first 5,000 training rows and 3,000 test rows, and an MLP with 256 hidden units for 60 epochs."""
    data = vectors(name)
    split = data.x_train[:5000], data.y_train[:5000], data.x_test[:3000], data.y_test[:3000]
    return trial(name, split, request, seed, network="mlp", recipe=Recipe(epochs=60))


def pictures(rows=None, test_rows=None):
    data = cifar10_pictures()
    x, x_test = (part.transpose(0, 3, 1, 2).copy() for part in (data.x_train[:rows], data.x_test[:test_rows]))
    return x, data.y_train[:rows], x_test, data.y_test[:test_rows]


def write_tables(page, title, comparison):
    """The docs get one table, with a column for each request. Each request's whole table is printed."""
    cells = {}
    for request, rows in comparison.tables().items():
        page.detail.text(f"**{title}: {request}**")
        page.detail.table(HEADER, rows)
        cells[request] = {row[0]: dict(zip(HEADER, row, strict=True)) for row in rows}

    def closeness(row):
        return f"{row['KL forget'].split()[0]} ({row['Audit']})" if row else "–"

    of_random = ("Test acc.", "Cost")
    page.table(
        [title, *(f"KL (audit): {request}" for request in cells), *of_random],
        [
            [
                method,
                *(closeness(rows.get(method)) for rows in cells.values()),
                *(cells["random"].get(method, {}).get(column, "–") for column in of_random),
            ]
            for method in max(cells.values(), key=len)  # Some methods take only a class.
        ],
    )


def by_method(comparison, request):
    return {row.method: row for row in comparison.requests[request]}
