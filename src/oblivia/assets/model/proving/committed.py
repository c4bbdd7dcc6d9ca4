"""The training rows of a workspace, matched with their leaves and put in the order of those."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from oblivia.assets.model.proving.stored import EditableLeaves, Leaf
from oblivia.dataset.parts import PART_ROWS
from oblivia.models.learner import Job
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.leaves import HASH_BYTES, Contents, OpenRows, binary_bytes, leaf_of, roots_of_sorted
from oblivia.proofs.sorting import Sorter
from oblivia.proofs.terms import RowLayout
from oblivia.store.transaction import Transaction
from oblivia.tables.arrow.arrays import Array

WRITE_BYTES = 2**20
HELD_BYTES = 8 * 2**20
"""Rows up to this size are read from their parts only once."""
_PLACE_BYTES = 4
_OPENING = HASH_BYTES + _PLACE_BYTES


class CommittedRows:
    """Making one brings the register up to the message `index`.

    Each row is sorted as one string: its leaf, its place in `batches` and, only if a proof is to be written,
    its owner, salt, x and line.
    """

    def __init__(self, job: Job, layout: RowLayout, index: int) -> None:
        self.batches, self._layout = training_batches(job), layout
        self._sorted, leaves, opened = Sorter(job.files.spill), EditableLeaves(job.files), bool(job.proof)

        def found(leaf: Leaf, rest: bytes) -> None:
            if opened:
                rest = b"".join((rest[:_PLACE_BYTES], leaf.owner, leaf.salt, rest[_PLACE_BYTES:]))
            self._sorted.add(leaf_of(leaf.sealed) + rest)

        self.new = leaves.follow(owned(job.files, self.batches, layout, opened=opened), index, found)
        self.roots = roots_of_sorted((row[:HASH_BYTES] for row in self._sorted), leaves.people_at(index))

    def order(self) -> Array:
        """The places of the rows, by rising leaf."""
        places = (int.from_bytes(row[HASH_BYTES:_OPENING]) for row in self._sorted)
        return np.fromiter(places, np.int64, self.batches.count)

    def opened(self) -> Iterator[OpenRows]:
        waiting, size = [], 0
        for row in self._sorted:
            waiting.append(row)
            if (size := size + len(row)) >= WRITE_BYTES:
                yield self._open(waiting)
                waiting, size = [], 0
        if waiting:
            yield self._open(waiting)

    def _open(self, rows: list[bytes]) -> OpenRows:
        line = _OPENING + binary_bytes(self._layout)
        binary = b"".join(row[_OPENING:line] for row in rows)
        return OpenRows.from_bytes([row[line:] for row in rows], binary, self._layout)


def training_batches(job: Job) -> RowBatches:
    return RowBatches(job.rows.training_parts, job.rows.statistics.rows, held_bytes=HELD_BYTES)


def owned(files: Transaction, batches: RowBatches, layout: RowLayout, *, opened: bool) -> Iterator[bytes]:
    """For each row its owner, its content's hash and its place. If `opened`, its x and its line follow."""
    place = 0
    for batch in batches:
        for rows in (batch.slice(start, PART_ROWS) for start in range(0, len(batch), PART_ROWS)):
            contents = Contents.of(rows, layout)
            owners = map(cache(files.pseudonym), rows["person"].to_pylist())
            for row, (owner, content) in enumerate(zip(owners, contents.hashes(), strict=True)):
                rest = contents.x[row].tobytes() + contents.lines[row] if opened else b""
                yield b"".join((owner, content, (place + row).to_bytes(_PLACE_BYTES), rest))
            place += len(rows)
