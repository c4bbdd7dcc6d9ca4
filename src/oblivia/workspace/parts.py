"""Rows on disk, in small Parquet parts.

A row's `slot` is the start of its person's pseudonym, and a part holds one range of slots. So a person's rows
are all in one part, which is found without an index, and a request rewrites only the parts of its people.
"""

import bisect
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from oblivia.data.arrays import take, to_numpy
from oblivia.workspace.snapshot import Snapshot, StoredFile
from oblivia.workspace.transaction import Transaction

PART_ROWS = 2048
PART_BYTES = 8 * 2**20

_PREFIX = "rows-"
_SLOTS = 2**64


def slot_of(pseudonym: bytes) -> int:
    return int.from_bytes(pseudonym[:8], "big")


def column(rows: pa.Table, name: str) -> NDArray[np.uint64]:
    """One of the hash columns: `slot`, `rank` or `key`."""
    return to_numpy(rows[name])


def read_rows(file: StoredFile, columns: list[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(file.read())).read(columns, use_threads=False)


def put_rows(transaction: Transaction, name: str, rows: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink, compression="zstd", write_statistics=False)
    transaction.put(name, sink.getvalue().to_pybytes())


def part_names(snapshot: Snapshot) -> list[str]:
    return snapshot.names(_PREFIX)


def part_holding(names: list[str], slot: int) -> str:
    return names[bisect.bisect_right(names, _name(slot)) - 1]


def insert(transaction: Transaction, rows: pa.Table) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Merge rows, sorted by slot, into the parts. Yields each touched part's rows before and after."""
    names = part_names(transaction) or [_name(0)]
    starts = [int(name.removeprefix(_PREFIX)[:16], 16) for name in names]
    cuts = [*np.searchsorted(column(rows, "slot"), np.array(starts, np.uint64)).tolist(), len(rows)]
    for name, start, end, first, last in zip(
        names, starts, [*starts[1:], _SLOTS], cuts, cuts[1:], strict=False
    ):
        if first < last:
            old = read_rows(transaction.file(name)) if name in transaction else rows.slice(0, 0)
            new = rows.slice(first, last - first)
            if len(old):
                new = sort_by_slot(pa.concat_tables([old, new]))
            _put_split(transaction, new, start, end)
            yield old, new


def sort_by_slot(rows: pa.Table) -> pa.Table:
    return take(rows, np.argsort(column(rows, "slot"), kind="stable"))


def _put_split(transaction: Transaction, rows: pa.Table, start: int, end: int) -> None:
    slots = column(rows, "slot")
    if (len(rows) <= PART_ROWS and rows.nbytes <= PART_BYTES) or not len(rows) or slots[0] == slots[-1]:
        put_rows(transaction, _name(start), rows)
        return
    middle = (start + end) // 2
    cut = int(np.searchsorted(slots, np.uint64(middle)))
    _put_split(transaction, rows.slice(0, cut), start, middle)
    _put_split(transaction, rows.slice(cut), middle, end)


def _name(start: int) -> str:
    return f"{_PREFIX}{start:016x}.parquet"
