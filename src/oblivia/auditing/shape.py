"""Two tests of the margins that do not rest on the mixture, and so can notice when it is wrong.

The rank test asks whether forgotten rows score below unseen ones. With AUC = P(forgotten > unseen),

    z = (AUC − ½) / √((1/n + 1/k) / 12).

The fit test asks whether any mixture explains them. With the shares f, a, b of F, M and N in each bin of
margins, and q = (1 − ρ)a + ρb,

    T = min over ρ of Σ (f − q)² / (q/n + (1 − ρ)²a/m + ρ²b/k).

Bins in the tails are nearly empty, so T is compared with redraws of all three sets, not with a χ² law.
"""

import math

import numpy as np

from oblivia.auditing.samples import Sample, Samples, effective_sizes, mid_ranks
from oblivia.auditing.scores import Floats

QUANTILES = (0.02, 0.05, 0.10, 0.20, 0.35, 0.50, 0.75, 0.90)
REDRAWS = 499

_RATES = np.linspace(0, 1, 41)[:, None]


class Shape:
    """Both tests, for one value a row."""

    def __init__(self, samples: Samples, values: tuple[Floats, Floats, Floats]) -> None:
        self.samples = samples
        pooled = np.concatenate(values)
        self.ranks = samples.split(mid_ranks(pooled, pooled))
        self.sizes = effective_sizes(samples, self.ranks)
        order = np.argsort(self.ranks[2])
        self._unseen = self.ranks[2][order]
        self._below = np.concatenate([[0.0], samples.unseen.weights[order].cumsum()])

    def rank_z(self) -> float:
        n, _, k = self.sizes
        lower, upper = (self._below[self._unseen.searchsorted(self.ranks[0], side)] for side in _SIDES)
        auc = self.samples.forgotten.mean(lower + upper) / 2
        return (auc - 0.5) / math.sqrt((1 / n + 1 / k) / 12)

    def fit_p(self, random: np.random.Generator) -> float:
        edges = np.unique(self._unseen[self._below[1:].searchsorted(QUANTILES)])
        n, m, k = sizes = [max(round(size), 1) for size in self.sizes]
        f, a, b = (_counts(*each, edges) for each in zip(self.samples, self.ranks, sizes, strict=True))
        misfits = _misfits(f, a, b, sizes)
        rate = _RATES[misfits.argmin()]
        a, b = _smoothed(a, m), _smoothed(b, k)
        shares = ((1 - rate) * a + rate * b, a, b)
        f, a, b = (
            random.multinomial(size, p, (REDRAWS, 1)) for size, p in zip((n, m, k), shares, strict=True)
        )
        return (1 + int((_misfits(f, a, b, sizes).min(-1) >= misfits.min()).sum())) / (1 + REDRAWS)


_SIDES = ("left", "right")


def _counts(sample: Sample, ranks: Floats, size: int, edges: Floats) -> Floats:
    return np.bincount(edges.searchsorted(ranks), sample.weights, len(edges) + 1) * float(size)


def _smoothed(counts: Floats, size: int) -> Floats:
    shares: Floats = (counts + 0.5) / (size + 0.5 * counts.shape[-1])
    return shares


def _misfits(f: Floats, a: Floats, b: Floats, sizes: list[int]) -> Floats:
    """The sum in T for each rate, from counts whose last axis is the bin."""
    n, m, k = sizes
    a, b = _smoothed(a, m), _smoothed(b, k)
    q = a + _RATES * (b - a)
    variance = q / n + (1 - _RATES) ** 2 / m * a + _RATES**2 / k * b
    misfits: Floats = ((f / n - q) ** 2 / variance).sum(-1)
    return misfits
