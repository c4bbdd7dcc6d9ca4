"""Rows of text, and their x, that are appended and then read in any order, from memory or from the disk."""

from array import array
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.store.spill import Spill
from oblivia.store.spooled_array import SpooledArray
from oblivia.tables.arrow.arrays import Array, binaries, table, take, to_numpy, whole
from oblivia.tables.schema import flat_x, x_column


class SpooledTable:
    """Keeps the columns `names`. Arrow's own files would need a read for each cell, and this has one a row.

    A row's record is the length of each cell, and then the cells. Only its place stays in memory.
    """

    def __init__(self, spill: Spill, names: Sequence[str]) -> None:
        self._names = [name for name in names if name != "x"]
        self._x = SpooledArray(spill) if "x" in names else None
        self._records, self._offsets = spill.spool(), array("q", [0])
        self._head = 4 * len(self._names)

    def append(self, rows: pa.Table) -> None:
        if self._x is not None:
            self._x.append(flat_x(rows))
        if not self._names or not len(rows):
            return
        cells = [whole(rows[name]).view(pa.binary()) for name in self._names]
        lengths = np.stack([to_numpy(pc.binary_length(column)) for column in cells], axis=1)
        heads = pa.Array.from_buffers(pa.binary(self._head), len(rows), [None, pa.py_buffer(lengths)])
        records = pc.binary_join_element_wise(heads.cast(pa.binary()), *cells, binaries([b""])[0])
        ends = np.cumsum(self._head + lengths.sum(1), dtype=np.int64)
        self._offsets.frombytes((self._records.size + ends).tobytes())
        self._records.append(records.buffers()[2][: ends[-1]])

    def take(self, rows: Array) -> pa.Table:
        columns = self._cells(rows) if self._names else {}
        return table(columns if self._x is None else columns | {"x": x_column(self._x.take(rows))})

    def _cells(self, rows: Array) -> dict[str, pa.Array]:
        offsets, count, width = np.frombuffer(self._offsets, np.int64), len(rows), len(self._names)
        sizes = offsets[rows + 1] - offsets[rows]
        content = self._records.read(offsets[rows].tolist(), sizes.tolist())
        heads = np.frombuffer(content, np.uint8)[(np.cumsum(sizes) - sizes)[:, None] + np.arange(self._head)]
        lengths = np.column_stack([np.full(count, self._head), heads.view(np.int32)])
        ends = np.cumsum(np.append(0, lengths), dtype=np.int64)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(content)]
        pieces = pa.Array.from_buffers(pa.large_binary(), lengths.size, buffers)
        by_column = np.arange(lengths.size).reshape(count, 1 + width)[:, 1:].T.ravel()
        cells = take(pieces, by_column).cast(pa.binary()).view(pa.string())
        return {name: cells.slice(place * count, count) for place, name in enumerate(self._names)}
