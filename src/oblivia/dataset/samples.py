"""Fixed samples of the rows, so that calibration, quality and the audit never read the whole table.

A sample is the rows of smallest (`rank`, `key`). Both are hashes of the seed, the person and the content,
so the sample is the same whichever way the workspace came to hold its rows. A reserve is stored behind it,
and is refilled from the parts when requests have used it up.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oblivia.dataset.parts import column
from oblivia.tables.arrow.arrays import Array, keep, take, to_numpy


@dataclass(frozen=True)
class StoredSample:
    file: str
    heldout: bool
    size: int
    reserve: int
    whole_people: bool = False
    """Whether it leaves out everyone who also has rows on the other side."""

    def of_baskets(self) -> "StoredSample":
        """A recommender's quality is a mean over people, each of whom has many rows."""
        return replace(self, size=4 * self.size, reserve=4 * self.reserve) if self.heldout else self

    def candidates(self, rows: pa.Table) -> Array:
        """`rows` must hold all the rows of each of its people."""
        wanted = to_numpy(rows["heldout"]) == self.heldout
        if self.whole_people:
            slots = column(rows, "slot")
            wanted &= ~np.isin(slots, slots[~wanted])
        return np.asarray(wanted)


HELDOUT = StoredSample("sample-heldout.parquet", heldout=True, size=5000, reserve=500)
MEMBERS = StoredSample("sample-members.parquet", heldout=False, size=2000, reserve=200)
SAMPLES = (HELDOUT, MEMBERS)
UNSEEN = StoredSample("sample-unseen.parquet", heldout=True, size=5000, reserve=500, whole_people=True)
"""Stored only for a split by time, which can put one person on both sides."""


class Smallest:
    """Keeps the first rows, in the sample's order, of all that it is offered.

    Args:
        rows: The sample so far.
        complete: Whether `rows` are all the candidates so far. If not, nothing after their last can be
            kept, since a row that was passed over earlier might belong in between.
    """

    def __init__(self, sample: StoredSample, rows: pa.Table, *, complete: bool) -> None:
        self._sample, self._tables, self._count = sample, [rows], len(rows)
        self._last = None if complete else self._position_of_last(rows)

    def offer(self, rows: pa.Table) -> None:
        wanted = self._sample.candidates(rows)
        if self._last is not None:
            (last_rank, last_key), rank = self._last, column(rows, "rank")
            wanted &= (rank < last_rank) | ((rank == last_rank) & (column(rows, "key") <= last_key))
        if wanted.any():
            self._tables.append(keep(rows, wanted))
            self._count += int(wanted.sum())
        if self._count > 2 * self._sample.size:
            self.rows()

    def rows(self) -> pa.Table:
        rows, capacity = pa.concat_tables(self._tables), self._sample.size + self._sample.reserve
        rows = take(rows, np.lexsort((column(rows, "key"), column(rows, "rank")))[:capacity])
        if len(rows) == capacity:
            self._last = self._position_of_last(rows)
        self._tables, self._count = [rows], len(rows)
        return rows

    @staticmethod
    def _position_of_last(rows: pa.Table) -> tuple[np.uint64, np.uint64]:
        return column(rows, "rank")[-1], column(rows, "key")[-1]
