"""Recognising erased people, and their twins, in a file that comes later."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.bookkeeping.barring import Barred
from oblivia.core.errors import InputError, warn
from oblivia.tables.arrow.arrays import distinct

LaterTwins = Literal["erase"] | None

_SHOWN_PLACES = 5


class Screen:
    """Marks the rows to leave out of one source, a batch at a time, and counts those of twins.

    Args:
        twins: With `erase`, the twin of an erased person is left out too.
    """

    def __init__(self, barred: Barred, twins: LaterTwins = None) -> None:
        if twins not in (None, "erase"):
            raise InputError(f"--twins is {twins!r}. Here it can only be erase.")
        self._barred, self._twins = barred, twins
        self.twin_rows = 0
        self._places: list[str] = []

    def __call__(self, ids: pa.Array | pa.ChunkedArray, place: Callable[[int], str]) -> NDArray[np.bool_]:
        """`mark`, for rows that are to be kept, among which no erased id may hide behind a #."""
        from oblivia.tables.stray_rows import refuse_commented

        refuse_commented(ids, self._barred.__contains__, place)
        return self.mark(ids, place)

    def mark(self, ids: pa.Array | pa.ChunkedArray, place: Callable[[int], str]) -> NDArray[np.bool_]:
        """`ids` are canonical, and `place` names a row of this batch."""
        if not self._barred:
            return np.zeros(len(ids), bool)
        values, codes = distinct(ids)
        people = values.to_pylist()
        erased = np.array([person in self._barred for person in people], bool)[codes]
        twins = np.array(list(map(self._barred.has_twin_of, people)), bool)[codes] & ~erased
        self.twin_rows += int(twins.sum())
        self._places += map(place, np.flatnonzero(twins)[: _SHOWN_PLACES - len(self._places)].tolist())
        return np.asarray(erased | twins if self._twins else erased)

    def warn(self) -> None:
        if not self.twin_rows:
            return
        more = " and more" * (self.twin_rows > len(self._places))
        fate = (
            "They are treated as erased."
            if self._twins
            else "They may be the same person's. To treat them as erased, add --twins erase."
        )
        warn(
            f"{self.twin_rows:,} row(s) have an id that is a twin of an erased one, loosely equal but not "
            f"the same: {'; '.join(self._places)}{more}. {fate}"
        )
