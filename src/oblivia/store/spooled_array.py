"""Rows of one shape and type that are appended and then read in any order, from memory or from the disk."""

from itertools import repeat
from math import prod

import numpy as np

from oblivia.store.spill import Spill
from oblivia.tables.arrow.arrays import Array


class SpooledArray:
    """The first `append`, even of no rows, sets the shape and the type."""

    def __init__(self, spill: Spill) -> None:
        self._spool, self._rows = spill.spool(), 0
        self._like: Array | None = None

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: Array) -> None:
        if self._like is None:
            self._like = rows[:0].copy()
        assert (rows.dtype, rows.shape[1:]) == (self._like.dtype, self._like.shape[1:])
        self._spool.append(np.ascontiguousarray(rows).reshape(-1).view(np.uint8))
        self._rows += len(rows)

    def held(self) -> Array | None:
        """All the rows without a copy, unless they are on the disk. Nothing can be appended afterwards."""
        return None if self._spool.held is None else self._shaped(self._spool.held, self._rows)

    def take(self, rows: Array) -> Array:
        """A read-only copy of these rows."""
        assert self._like is not None
        if len(rows) and not 0 <= rows.min() <= rows.max() < self._rows:
            raise IndexError(f"There are only {self._rows:,} rows.")
        width = self._like.itemsize * prod(self._like.shape[1:])
        starts = (rows.astype(np.int64) * width).tolist()
        return self._shaped(self._spool.read(starts, repeat(width)), len(rows))

    def _shaped(self, content: bytes | bytearray, count: int) -> Array:
        assert self._like is not None
        return np.frombuffer(content, self._like.dtype).reshape(count, *self._like.shape[1:])
