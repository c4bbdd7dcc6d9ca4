"""The rows in a proof's folder, which are read a batch at a time, and their check against the log."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

from oblivia.core.errors import CheckFailedError
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.folder import REMOVED, ROW_BYTES, ROW_TEXT, Files
from oblivia.proofs.leaves import (
    HASH_BYTES,
    OpenRows,
    Sealed,
    binary_bytes,
    leaf_of,
    roots_of_sorted,
    sorted_leaves_and_owners,
    split,
)
from oblivia.proofs.messages import Roots
from oblivia.proofs.sorting import Sorter, distinct
from oblivia.proofs.terms import RowLayout
from oblivia.store.spill import Spill

READ_BYTES = 2**20
HELD_BYTES = 64 * 2**20
"""Rows up to this size are parsed only once."""


def checked_rows(
    files: Files, layout: RowLayout, committed: Roots, ingested: Roots, spill: Spill
) -> RowBatches:
    """Refuse rows that are not the committed ones, or not the ingested ones less the removed."""
    if files.listed[REMOVED].size != 2 * HASH_BYTES * (ingested.rows - committed.rows):
        raise CheckFailedError(
            "The removed rows and the retained ones do not add up to those logged earlier."
        )
    stored = _StoredRows(files, layout, committed.rows)
    stored.check_count()
    leaves, owners = Sorter(spill), Sorter(spill)
    previous, in_order = b"", True
    for rows in stored:
        for sealed in rows.sealed:
            leaves.add(leaf := leaf_of(sealed))
            owners.add(sealed[0])
            previous, in_order = leaf, in_order and previous < leaf
    removed, their_owners = sorted_leaves_and_owners(_removed(files), spill)
    if roots_of_sorted(leaves, owners) != committed:
        raise CheckFailedError(
            "The rows do not give the committed roots: a row, salt or owner was changed, "
            "or the provider's tree was not sorted."
        )
    if not in_order:
        raise CheckFailedError("The rows are not in the order of their leaves, or one is repeated.")
    if _has_repeats(heapq.merge(leaves, distinct(removed))):
        raise CheckFailedError("A row that is listed as removed is among the training rows.")
    if roots_of_sorted(heapq.merge(leaves, removed), heapq.merge(owners, their_owners)) != ingested:
        raise CheckFailedError(
            "The rows are not those logged earlier less the removed ones: "
            "a row was added, changed or given a new salt."
        )
    return RowBatches(
        lambda: (rows.contents.table() for rows in stored), committed.rows, held_bytes=HELD_BYTES
    )


@dataclass(frozen=True)
class _StoredRows:
    """A file could change between two passes, so each pass ends by checking the hashes of what it gave."""

    files: Files
    layout: RowLayout
    count: int

    def check_count(self) -> None:
        lines, last = 0, b""
        for piece in self.files.pieces(ROW_TEXT, READ_BYTES):
            lines, last = lines + piece.count(b"\n"), piece[-1:]
        size = self.count * binary_bytes(self.layout)
        if lines != self.count or last != b"\n" or self.files.listed[ROW_BYTES].size != size:
            raise self._miscounted()

    def __iter__(self) -> Iterator[OpenRows]:
        width = binary_bytes(self.layout)
        most = 1 + READ_BYTES // width
        with closing(self.files.open(ROW_TEXT)) as text, closing(self.files.open(ROW_BYTES)) as binary:
            while lines := text.lines(READ_BYTES):
                for some in (lines[start : start + most] for start in range(0, len(lines), most)):
                    if len(content := binary.read(len(some) * width)) != len(some) * width:
                        raise self._miscounted()
                    yield OpenRows.from_bytes(some, content, self.layout)
            text.check()
            binary.check()

    def _miscounted(self) -> CheckFailedError:
        return CheckFailedError(f"The proof does not hold the {self.count:,} rows that were committed.")


def _removed(files: Files) -> Iterator[Sealed]:
    for piece in files.pieces(REMOVED, 2 * HASH_BYTES * (1 + READ_BYTES // (2 * HASH_BYTES))):
        hashes = split(piece)
        yield from zip(hashes[::2], hashes[1::2], strict=False)


def _has_repeats(rising: Iterable[bytes]) -> bool:
    return any(first == second for first, second in pairwise(rising))
