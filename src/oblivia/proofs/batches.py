"""Rows that are gone through several times, and need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from oblivia.dataset.ordering import gathered

BATCH_BYTES = 8 * 2**20


class RowBatches:
    """Each pass calls `read` for the same `count` rows in the same order, unless they fit in `held_bytes`."""

    def __init__(self, read: Callable[[], Iterable[pa.Table]], count: int, *, held_bytes: int) -> None:
        self._read, self.count, self._held_bytes = read, count, held_bytes
        self._held: list[pa.Table] | None = None

    def __iter__(self) -> Iterator[pa.Table]:
        if self._held is not None:
            yield from self._held
            return
        held, size = [], 0
        for rows in filter(len, map(pa.Table.combine_chunks, gathered(self._read(), BATCH_BYTES))):
            held.append(rows)
            if (size := size + rows.nbytes) > self._held_bytes:
                held.clear()
            yield rows
        if size <= self._held_bytes:
            self._held = held
