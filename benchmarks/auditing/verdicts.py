"""The verdicts of `witness` on models that did and did not forget.

Each cell is from 48 audits a size: 6 splits and 8 draws. The audit does not get the original as a control,
which could only take passes away. The noise has a tenth of each weight tensor's spread. The lightly trained
models have had a fifteenth of the epochs. For a whole class, each split loses one, and the control is given.
"""

import copy
from collections import Counter, defaultdict

import numpy as np
import torch

from benchmarks.auditing.worlds import DATA, SIZES, worlds
from oblivia.auditing import Scores, ScoreSets, audit_scores
from oblivia.core.evidence import Verdict

DRAWS = 8
RETRAINED = "Retrained"
PARTLY = "Retrained without half of the rows"


def unforgetful(world):
    """The scores of four models that have trained on every row."""
    original = world.scores(world.model(0))
    noised, generator = copy.deepcopy(world.model(0)), torch.Generator().manual_seed(world.split)
    for weight in noised.requires_grad_(False).parameters():
        weight += 0.1 * weight.std() * torch.randn(weight.shape, generator=generator)
    return {
        "Untouched": original,
        "Reseeded": world.scores(world.trained("reseeded", world.between(0, world.erased + world.kept))),
        "Weights noised": world.scores(noised),
        "Logits × 0.3": Scores(0.3 * original.logits, original.labels),
    }


def lightly_trained(data):
    return worlds(data, epochs=worlds(data)[0].recipe.epochs / 15)


def _audits(data):
    """Each model's name, its true rate, its world and its scores."""
    for world, light in zip(worlds(data), lightly_trained(data), strict=True):
        yield from ((name, 0, world, scores) for name, scores in unforgetful(world).items())
        yield from (
            ("Lightly trained, the four above", 0, light, scores) for scores in unforgetful(light).values()
        )
        yield PARTLY, 0.5, world, world.scores(world.model(0.5))
        yield RETRAINED, 1, world, world.scores(world.model(1))


def _whole_class(world):
    """The verdicts on three models, for the class with the split's number."""
    training = world.between(0, world.erased + world.kept)
    original = world.scores(world.model(0))
    chosen, trained = original.labels == world.split, np.arange(len(original)) < len(training)
    lowered = original.logits - 50 * (np.arange(10) == world.split)
    retrained = world.trained("no class", training.subset(training.labels != world.split))

    def split(scores):
        return ScoreSets(*map(scores.take, (trained & chosen, trained & ~chosen, ~trained)))

    models = {
        "Class's logit lowered by 50": Scores(lowered, original.labels),
        RETRAINED: world.scores(retrained),
    }
    return {
        name: audit_scores(**split(scores)._asdict(), original=split(original))
        for name, scores in models.items()
    }


def tally(verdicts):
    counts = Counter(verdicts)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])


def run(page):
    found, wrong = defaultdict(list), []
    for data in DATA:
        for name, rate, world, scores in _audits(data):
            for size in SIZES:
                verdicts = [
                    audit_scores(**draw.of(scores)._asdict()).verdict
                    for draw in world.draws(DRAWS, size, rate=rate)
                ]
                found[name, data, size] += verdicts
                wrong += [verdict == Verdict.FORGOTTEN for verdict in verdicts if rate == 0]

    def share(name, data, size, verdict):
        return np.mean([each == verdict for each in found[name, data, size]])

    shown = (Verdict.FORGOTTEN, Verdict.NOT_FORGOTTEN)
    page.table(
        ["Model", "Data", *(f"`{verdict}`, % at 20 / 100 / 500 rows" for verdict in shown)],
        [
            (
                name,
                data,
                *(
                    " / ".join(f"{100 * share(name, data, size, verdict):.0f}" for size in SIZES)
                    for verdict in shown
                ),
            )
            for name, data in dict.fromkeys(key[:2] for key in found)
        ],
    )
    classes = {data: [_whole_class(world) for world in worlds(data)] for data in DATA}
    page.table(
        ["A whole class erased", *DATA],
        [
            (name, *(tally(each[name].verdict for each in classes[data]) for data in DATA))
            for name in classes[DATA[0]][0]
        ],
    )
    passes = {data: share(RETRAINED, data, SIZES[-1], Verdict.FORGOTTEN) for data in DATA}
    page.targets(
        (
            "False `forgotten` in at most 1% of 1,000 audits or more",
            f"{sum(wrong)} of {len(wrong):,}",
            np.mean(wrong) <= 0.01,
        ),
        *(
            (f"Retrains pass 90% of the time at 500 rows, {data}", f"{each:.1%}", each >= 0.9)
            for data, each in passes.items()
        ),
    )
