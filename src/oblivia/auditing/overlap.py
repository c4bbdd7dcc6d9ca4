"""The three sets must be disjoint, or the audit compares rows with themselves."""

import itertools

import numpy as np

from oblivia.auditing.scores import Floats, ScoreSets
from oblivia.core.errors import InputError, warn

# Rows are told apart by their scores only where fewer than this share of a set's own scores repeat.
MAX_REPEATS = 0.05
MIN_ROWS = 20


class OverlapError(InputError):
    """Two sets share a person or their rows. `places` holds one instance: each set's name, and its row."""

    def __init__(self, what: str, *places: tuple[str, int]) -> None:
        super().__init__(what, *places)
        self.what, self.places = what, places

    def __str__(self) -> str:
        return self.located([f"index {row} of {name}" for name, row in self.places])

    def located(self, places: list[str]) -> str:
        return f"The sets overlap: {self.what}, at {' and '.join(places)}. Put each person in one set only."


def refuse_overlap(sets: ScoreSets) -> None:
    for (name, first), (other, second) in itertools.combinations(zip(sets._fields, sets, strict=True), 2):
        if first.people is not None and second.people is not None:
            shared, here, there = np.intersect1d(first.people, second.people, return_indices=True)
            if len(shared):
                what = f"the person {str(shared[0])[:80]!r} is in two"
                raise OverlapError(what, (name, int(here[0])), (other, int(there[0])))
        if max(len(first), len(second)) < MIN_ROWS or _coarse(first.margins) or _coarse(second.margins):
            continue
        # Real tables hold a few identical rows of different people, so only a wholesale match is refused.
        shared, here, there = np.intersect1d(first.margins, second.margins, return_indices=True)
        share = np.isfinite(shared).sum() / min(len(first), len(second))
        if share > 0.5 and len(shared) > 2:
            what = f"{len(shared):,} rows have the very same scores in two"
            raise OverlapError(what, (name, int(here[0])), (other, int(there[0])))
        if share > MAX_REPEATS:
            warn(f"{len(shared):,} rows have the very same scores in {name} and {other}. Check for copies.")


def _coarse(margins: Floats) -> bool:
    return len(np.unique(margins)) < (1 - MAX_REPEATS) * len(margins)
