"""Scores from a PyTorch model, and from its relearned copy."""

import copy
import itertools
from collections.abc import Sequence

from torch import nn

from oblivia.auditing.scores import Scores, ScoreSets, Shadows, rows_of
from oblivia.core.hashing import derive_seed
from oblivia.models.examples import Examples
from oblivia.models.inference import features, logits
from oblivia.models.recipe import Recipe
from oblivia.models.schedule import SeededSchedule
from oblivia.models.trainer import Trainer

RELEARNING = Recipe(epochs=5, learning_rate=3e-3)


def score_network(
    model: nn.Module, sets: Sequence[Examples], *, layer: str | None = None, shadows: Shadows | None = None
) -> ScoreSets:
    """The model's scores on the three sets. `shadows` covers their rows in turn."""
    ends = itertools.accumulate(map(len, sets))
    scores = []
    for name, examples, end in zip(ScoreSets._fields, sets, ends, strict=True):
        with rows_of(name):
            scores.append(
                Scores(
                    logits(model, examples).numpy(),
                    examples.labels.numpy(),
                    examples.people,
                    features=None if layer is None else features(model, examples, layer).numpy(),
                    shadows=None if shadows is None else shadows.take(slice(end - len(examples), end)),
                )
            )
    return ScoreSets(*scores)


def relearned(
    model: nn.Module, members: Examples, recipe: Recipe = RELEARNING, *, seed: int = 0
) -> nn.Module:
    """A copy of the model that has trained a little more, on the members alone."""
    twin = copy.deepcopy(model)
    # A model that was frozen whole for serving can still learn; one that was frozen in part stays so.
    if not any(weight.requires_grad for weight in twin.parameters()):
        twin.requires_grad_()
    schedule = SeededSchedule(recipe, len(members), seed=derive_seed("relearn", seed))
    Trainer(twin, members, recipe, schedule).run()
    return twin
