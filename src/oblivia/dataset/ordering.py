"""The order in which rows are trained on, for any number of them. Three words a row stay in memory."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from oblivia.dataset.parts import column
from oblivia.store.spill import Spill
from oblivia.tables.arrow.arrays import Array, take

RUN_BYTES = 32 * 2**20
"""How much is sorted at once, and about the size of each table that comes out, up to 128 of them."""
_BLOCKS_PER_RUN = 128


def training_order(keys: Array, ranks: Array) -> Array:
    """It depends only on the seed, people and content. Rows that tie stay as they came."""
    return np.lexsort((ranks, keys))


def in_training_order(rows: pa.Table) -> pa.Table:
    return take(rows, training_order(column(rows, "key"), column(rows, "rank")))


def gathered(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """The same rows in tables of `size` bytes or a little more. Without rows, there is one empty table."""
    waiting: list[pa.Table] = []
    held, empty, has_rows = 0, None, False
    for table in tables:
        if not len(table):
            empty = table
            continue
        waiting.append(table)
        held, has_rows = held + table.get_total_buffer_size(), True
        if held >= size:
            yield pa.concat_tables(waiting)
            waiting, held = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
    elif not has_rows and empty is not None:
        yield empty


class OrderedRows:
    """Iterating gives the rows of `tables` in the training order, in one table or more, as often as needed.

    Sorted runs lie in small blocks. Each stretch of the whole order then needs a few blocks of each run.
    """

    def __init__(self, tables: Iterable[pa.Table], spill: Spill) -> None:
        self._spool = spill.spool(held_bytes=0)
        self._only: pa.Table | None = None
        self._first_rows, self._offsets = [0], [0]
        keys, ranks = [], []
        for run in map(in_training_order, gathered(tables, RUN_BYTES)):
            keys.append(column(run, "key").copy())
            ranks.append(column(run, "rank").copy())
            if len(keys) == 1:
                self._only, self._schema = run, run.schema
                continue
            if self._only is not None:
                self._write(self._only)
                self._only = None
            self._write(run)
        self._order = training_order(np.concatenate(keys), np.concatenate(ranks))

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[pa.Table]:
        if self._only is not None:
            yield self._only
            return
        # A shorter stretch would read a block of every run for only a few of its rows.
        step = max(1, len(self) * RUN_BYTES // self._spool.size, len(self) // _BLOCKS_PER_RUN)
        for start in range(0, len(self), step):
            yield self._take(self._order[start : start + step])

    def _write(self, run: pa.Table) -> None:
        for block in run.combine_chunks().to_batches(max_chunksize=1 + len(run) // _BLOCKS_PER_RUN):
            self._spool.append(block.serialize())
            self._first_rows.append(self._first_rows[-1] + len(block))
            self._offsets.append(self._spool.size)

    def _take(self, rows: Array) -> pa.Table:
        first_rows = np.array(self._first_rows)
        blocks, homes = np.unique(np.searchsorted(first_rows, rows, side="right") - 1, return_inverse=True)
        sizes = np.diff(first_rows)[blocks]
        shifts = np.cumsum(sizes) - sizes - first_rows[blocks]
        return take(pa.Table.from_batches(map(self._block, blocks.tolist())), rows + shifts[homes])

    def _block(self, block: int) -> pa.RecordBatch:
        start, end = self._offsets[block : block + 2]
        return pa.ipc.read_record_batch(pa.py_buffer(self._spool.read([start], [end - start])), self._schema)
