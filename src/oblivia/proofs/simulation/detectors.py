"""Detectors for a proof of retraining that has no committed schedule.

They look at how often and when each row was used. An alarm is a reason for suspicion, and silence proves
nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from oblivia.core.errors import InputError
from oblivia.core.records import Record

ALPHA = 1e-3
MIN_DISTANCE = 0.05


class Detection(Record, frozen=True, kw_only=True):
    """`value` is a p-value, except for `equal-counts` (the spread of the uses) and `distance` (the ratio)."""

    detector: str
    value: float
    alarm: bool


def detect(
    batches: Sequence[ArrayLike],
    *,
    retain: ArrayLike,
    neighbours: ArrayLike,
    whole_epochs: bool = True,
    original_batches: Sequence[ArrayLike] | None = None,
    distance: float | None = None,
    alpha: float = ALPHA,
) -> list[Detection]:
    """Run every detector that the arguments allow.

    Args:
        batches: The row numbers of each step.
        retain: The numbers of the retained rows.
        neighbours: The retained rows most like the erased ones, noted before those were erased.
        whole_epochs: Whether each row is claimed to be used once an epoch, and not drawn independently.
        original_batches: The batches of the run before the erasure.
        distance: ‖w′ − w‖ / ‖w − w₀‖, for the new model w′, the original w and its start w₀.
    """
    kept, steps = np.unique(retain), [np.asarray(batch) for batch in batches]
    if not steps or not np.isin(used := np.concatenate(steps), kept).all():
        raise InputError("Give at least one batch, and only retained rows. Any other row fails the proof.")
    places = np.searchsorted(kept, used)
    uses, near = np.bincount(places, minlength=len(kept)), np.isin(kept, neighbours)
    last_use = np.full(len(kept), -1)
    np.maximum.at(last_use, places, np.repeat(np.arange(len(steps)), [len(batch) for batch in steps]))

    p_values = {
        "dispersion": stats.chi2.sf(uses.var() * len(uses) / uses.mean(), len(uses) - 1),
        "neighbour-use": stats.binom.sf(uses[near].sum() - 1, uses.sum(), near.mean()),
    }
    if near.any() and not near.all():
        lateness = stats.mannwhitneyu(last_use[near], last_use[~near], alternative="greater")
        p_values["lateness"] = lateness.pvalue
    if original_batches is not None:
        p_values["batch-overlap"] = _overlap(steps, [np.asarray(batch) for batch in original_batches], kept)
    found = [Detection(detector=name, value=float(p), alarm=bool(p < alpha)) for name, p in p_values.items()]
    if whole_epochs:
        spread = float(np.ptp(uses))
        found.append(Detection(detector="equal-counts", value=spread, alarm=spread > 0))
    if distance is not None:
        found.append(Detection(detector="distance", value=distance, alarm=not distance >= MIN_DISTANCE))
    return found


def _overlap(new: list[NDArray[Any]], old: list[NDArray[Any]], kept: NDArray[Any]) -> float:
    """Rows that are in the same step of both runs, against the Poisson count of independent runs."""
    pairs = list(zip(new, old, strict=False))
    shared = sum(np.isin(mine, theirs).sum() for mine, theirs in pairs)
    expected = sum(len(mine) * np.isin(theirs, kept).sum() for mine, theirs in pairs) / len(kept)
    return float(stats.poisson.sf(shared - 1, expected))
