"""How often the check of a user's weights accepts an untrained network, and refuses a weakly trained one.

Each untrained network has a seed of its own. A weakly trained one has taken 10, 30 or 300 steps of Adam at
0.001, in batches of 64, also with strong weight decay or with the classes weighted equally. The check runs
with the factory, as in a workspace, and without, as `unlearn` may.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale
from torch import nn

from oblivia import InputError, Recipe
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits
from oblivia.networks.runtime import seeded
from oblivia.networks.schedule import SeededSchedule
from oblivia.networks.trainer import Trainer
from oblivia.targets.scores import Scores
from oblivia.unlearning.checks import check_learnt, check_trained

UNTRAINED, TRAINED, BATCH = 40, 3, 64
TRAININGS = {
    "10 steps": {"steps": 10},
    "30 steps": {"steps": 30},
    "300 steps": {"steps": 300},
    "300 steps, weight decay 1": {"steps": 300, "weight_decay": 1.0},
    "300 steps, classes weighted": {"steps": 300, "balanced": True},
}


def problems():
    rng = np.random.default_rng(0)
    for width, gap, share in ((4, 3.0, 0.5), (20, 0.7, 0.5), (20, 1.5, 0.1)):
        y = rng.random(2000) < share
        yield rng.normal(size=(2000, width)) + gap * np.outer(y - share, np.eye(width)[0]), y
    for load in (load_breast_cancer, load_digits):
        x, y = load(return_X_y=True)
        yield scale(x), y


def perceptron(width, classes, hidden, start=None, zero_biases=False):
    model = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, classes))
    for layer in model[::2] if start else ():
        start(layer.weight)
        if zero_biases:
            nn.init.zeros_(layer.bias)
    return model


def normalised(width, classes):
    return nn.Sequential(nn.Linear(width, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, classes))


NETWORKS = {
    "Linear": nn.Linear,
    "16 hidden units": partial(perceptron, hidden=16),
    "128 hidden units": partial(perceptron, hidden=128),
    "BatchNorm": normalised,
    "He's start, biases at 0": partial(
        perceptron, hidden=32, start=nn.init.kaiming_normal_, zero_biases=True
    ),
    "Glorot's start, usual biases": partial(perceptron, hidden=32, start=nn.init.xavier_uniform_),
}


AFTER_FACTORY = "Glorot's start, applied after the factory"
NETWORKS[AFTER_FACTORY] = partial(perceptron, hidden=32)


def passes(check, *arguments):
    """At all, and without a doubt of its training."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            check(*arguments)
    except InputError:
        return False, False
    return True, not any("never have been trained" in str(warning.message) for warning in caught)


def accepted(model, rows, factory):
    """By the test against chance alone, by the whole check, without the factory, and with no warning."""
    if not passes(check_trained, Scores(logits(model, rows).numpy(), rows.labels.numpy()))[0]:
        return [False] * 4
    (whole, quietly), (alone, _) = (passes(check_learnt, model, rows, given) for given in (factory, None))
    return [True, whole, alone, quietly]


def trained(factory, rows, seed, steps, weight_decay=0.0, balanced=False):
    epochs = steps / Recipe(batch_size=BATCH).steps_per_epoch(len(rows))
    recipe = Recipe(
        epochs=epochs, batch_size=BATCH, learning_rate=1e-3, decay="constant", weight_decay=weight_decay
    )
    schedule, weights = SeededSchedule(recipe, len(rows), seed=seed), 1 / rows.labels.bincount()

    def weighted(scores, batch):
        return nn.functional.cross_entropy(scores, rows.labels[batch], weights)

    model = schedule.build(factory)
    Trainer(model, rows, recipe, schedule, loss=weighted if balanced else None).run()
    return model.eval()


def verdicts(network, restart):
    found = {training: [] for training in (None, *TRAININGS)}
    for number, (x, y) in enumerate(problems()):
        rows = Examples.of((x.astype(np.float32), y.astype(np.int64)))
        factory = partial(network, x.shape[1], int(y.max()) + 1)
        for seed in range(UNTRAINED):
            with seeded(number * UNTRAINED + seed):
                model = factory(start=nn.init.xavier_uniform_) if restart else factory()
                found[None].append(accepted(model.eval(), rows, factory))
        for training, options in TRAININGS.items():
            models = (trained(factory, rows, seed, **options) for seed in range(TRAINED))
            found[training] += [accepted(model, rows, factory) for model in models]
    return {training: np.array(own) for training, own in found.items()}


def run(page):
    with warnings.catch_warnings(action="ignore"):
        found = {name: verdicts(network, name == AFTER_FACTORY) for name, network in NETWORKS.items()}
    ways = ["Against chance alone", "Whole check", "Without the factory"]
    untrained = {name: own[None] for name, own in found.items()}
    page.detail.text("Untrained networks that are accepted:")
    page.detail.table(
        ["Network", "Tried", *ways, "With no warning"],
        [(name, len(own), *own.sum(0)) for name, own in untrained.items()],
    )
    refused = {training: ~np.concatenate([own[training] for own in found.values()]) for training in TRAININGS}
    page.detail.text("Trained networks that are refused:")
    page.detail.table(
        ["Training", "Tried", *ways, "Refused or warned of"],
        [(name, len(own), *own.sum(0)) for name, own in refused.items()],
    )
    passed = np.concatenate(list(untrained.values()))[:, 3].mean()
    stopped = np.concatenate([own for name, own in refused.items() if name.startswith("300")])[:, 1].mean()
    page.targets(
        ("At most 0.5% of untrained networks are accepted with no warning", f"{passed:.2%}", passed <= 0.005),
        ("At most 2% are refused after 300 steps", f"{stopped:.1%}", stopped <= 0.02),
    )
