"""`witness`, the default: learn the function of the margin that best tells members from unseen rows.

A margin becomes its rank u among the reference rows, so infinite margins need no care and an increasing
transform changes nothing. Ridge regression of "is unseen" on a constant and the bumps exp(−(11u − j)²/2),
j = 0..11, gives the witness. A reference row is scored by a fit that left its person out, or noise would
pass for a gap. A forgotten row is scored by the mean of the fits.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oblivia.auditing.mixture import Estimate
from oblivia.auditing.samples import PerRow, Samples, mid_ranks
from oblivia.auditing.scores import Floats, Indices

BUMPS = 12
FOLDS = 5
PENALTY = 1e-3


@dataclass(frozen=True)
class Witness:
    name: ClassVar[str] = "witness"

    def estimate(self, samples: Samples, random: np.random.Generator) -> Estimate:
        return Estimate.of(samples, learn_witness(samples, random))


def learn_witness(samples: Samples, random: np.random.Generator) -> PerRow:
    forgotten, members, unseen = samples
    n = len(forgotten.rows)
    margins = np.concatenate(samples.margins)
    features = _bumps(mid_ranks(margins, margins[n:]))
    references = features[n:]
    weights = np.concatenate([members.weights, unseen.weights]) / 2
    target = np.repeat([-0.5, 0.5], [len(members.rows), len(unseen.rows)])
    held = reference_folds(samples, random)

    grams = np.stack([references[rows].T * weights[rows] @ references[rows] for rows in held])
    moments = np.stack([(weights * target)[rows] @ references[rows] for rows in held])
    witness = np.zeros(len(margins))
    for rows, gram, moment in zip(held, grams.sum(0) - grams, moments.sum(0) - moments, strict=True):
        fit = np.linalg.solve(gram + PENALTY * np.eye(BUMPS + 1), moment)
        witness[n + rows] = references[rows] @ fit
        witness[:n] += features[:n] @ fit / FOLDS
    # Where every margin is the same, the folds' constants are all that would be left to differ.
    return samples.split(witness if margins[n:].min() < margins[n:].max() else np.zeros(len(margins)))


def reference_folds(samples: Samples, random: np.random.Generator) -> list[Indices]:
    """Each fold's positions among the members and then the unseen rows. No person spans two folds."""
    folds = np.concatenate(
        [random.permutation(sample.people)[sample.owners] % FOLDS for sample in samples[1:]]
    )
    return [np.flatnonzero(folds == fold) for fold in range(FOLDS)]


def _bumps(ranks: Floats) -> Floats:
    features = np.ones((len(ranks), BUMPS + 1))
    features[:, 1:] = np.exp(-0.5 * ((BUMPS - 1) * ranks[:, None] - np.arange(BUMPS)) ** 2)
    return features
