"""Rows as the leaves of a commitment.

    content = SHA-256(the JSON list of the label, the features' cells and any weight ‖ the bytes of x)
    seal    = H("row", salt, content)
    leaf    = H("leaf", owner, seal)

The salt is 32 random bytes, and the owner is the person's pseudonym. Once a row's salt is erased with it, its
seal says nothing about it, and can stay in the log's trees.
"""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from oblivia.core.errors import CheckFailedError
from oblivia.core.hashing import digest
from oblivia.core.records import from_json
from oblivia.ledger.absence import SortedStream
from oblivia.proofs.messages import Roots
from oblivia.proofs.sorting import Sorter, distinct
from oblivia.proofs.terms import RowLayout, check_size
from oblivia.store.spill import Spill
from oblivia.tables.arrow.arrays import Array, strings, table
from oblivia.tables.limits import MAX_CELL_CHARACTERS, MAX_ROW_VALUES
from oblivia.tables.schema import Schema, flat_x, x_column

HASH_BYTES = 32

Sealed = tuple[bytes, bytes]
"""An owner and a seal."""


def seal_of(salt: bytes, content: bytes) -> bytes:
    return digest("row", salt, content)


def leaf_of(sealed: Sealed) -> bytes:
    return digest("leaf", *sealed)


def roots_of(rows: Iterable[Sealed], spill: Spill) -> Roots:
    return roots_of_sorted(*sorted_leaves_and_owners(rows, spill))


def sorted_leaves_and_owners(rows: Iterable[Sealed], spill: Spill) -> tuple[Sorter, Sorter]:
    leaves, owners = Sorter(spill), Sorter(spill)
    for sealed in rows:
        leaves.add(leaf_of(sealed))
        owners.add(sealed[0])
    return leaves, owners


def roots_of_sorted(leaves: Iterable[bytes], owners: Iterable[bytes]) -> Roots:
    """Both rise, and an owner may come more than once."""
    rows, rows_root = SortedStream(lambda: leaves).count_and_root()
    people, people_root = SortedStream(lambda: distinct(owners)).count_and_root()
    return Roots(rows=rows, rows_root=rows_root, people=people, people_root=people_root)


def schema_of(layout: RowLayout) -> Schema:
    """The label's own name is of no use to a verifier, and no column can have the empty one."""
    return Schema(
        columns=("", *layout.cells),
        label="",
        features=layout.features,
        shape=layout.shape,
        dtype=layout.dtype,
        picture_size=layout.picture_size,
        rules=layout.rules or 1,
        types=layout.types or {},
        task=layout.task or "classification",
        row_weight=layout.row_weight or None,
    )


@dataclass(frozen=True)
class Contents:
    """Rows in the one spelling that is hashed: a line of JSON each, and the little-endian bytes of x."""

    layout: RowLayout
    lines: list[bytes]
    x: Array

    @classmethod
    def of(cls, rows: pa.Table, layout: RowLayout) -> "Contents":
        columns = (rows[name].to_pylist() for name in _text_columns(layout))
        lines = list(map(msgspec.json.encode, zip(*columns, strict=True)))
        if layout.shape is None:
            return cls(layout, lines, np.zeros((len(rows), 0), np.uint8))
        return cls(layout, lines, np.ascontiguousarray(flat_x(rows), _dtype(layout)).view(np.uint8))

    def hashes(self) -> list[bytes]:
        pairs = zip(self.lines, self.x, strict=True)
        return [hashlib.sha256(line + values.tobytes()).digest() for line, values in pairs]

    def table(self) -> pa.Table:
        names = _text_columns(self.layout)
        cells = [from_json(line, tuple[str, ...], "a row of the proof") for line in self.lines]
        if any(len(row) != len(names) for row in cells):
            raise CheckFailedError(f"A row does not have the {len(names)} cells that the terms give it.")
        check_size(max(map(len, self.lines)), 8 * MAX_CELL_CHARACTERS, "bytes of text in a row")
        columns = dict(zip(names, map(strings, zip(*cells, strict=True)), strict=True))
        if self.layout.shape is not None:
            x = np.ascontiguousarray(self.x).view(_dtype(self.layout))
            if not np.isfinite(x).all():
                raise CheckFailedError("A row holds NaN or infinity.")
            columns["x"] = x_column(x)
        return table(columns)


@dataclass(frozen=True)
class OpenRows:
    """Some rows of a proof, with all that it takes to recompute their leaves."""

    contents: Contents
    owners: list[bytes]
    salts: list[bytes]

    @classmethod
    def from_bytes(cls, lines: list[bytes], binary: bytes, layout: RowLayout) -> "OpenRows":
        matrix = np.frombuffer(binary, np.uint8).reshape(len(lines), binary_bytes(layout))
        owners, salts = (split(matrix[:, start : start + HASH_BYTES].tobytes()) for start in (0, HASH_BYTES))
        return cls(Contents(layout, lines, matrix[:, 2 * HASH_BYTES :]), owners, salts)

    def to_bytes(self) -> tuple[bytes, bytes]:
        """The lines, and for each row its owner, salt and x."""
        fronts = (
            np.frombuffer(b"".join(part), np.uint8).reshape(-1, HASH_BYTES)
            for part in (self.owners, self.salts)
        )
        return b"\n".join([*self.contents.lines, b""]), np.hstack([*fronts, self.contents.x]).tobytes()

    @property
    def sealed(self) -> list[Sealed]:
        return list(zip(self.owners, map(seal_of, self.salts, self.contents.hashes()), strict=True))


def binary_bytes(layout: RowLayout) -> int:
    """Of one row's owner, salt and x."""
    return 2 * HASH_BYTES + x_bytes(layout)


def x_bytes(layout: RowLayout) -> int:
    if layout.shape is None:
        return 0
    check_size(math.prod(layout.shape), MAX_ROW_VALUES, "numbers in a row")
    return math.prod(layout.shape) * _dtype(layout).itemsize


def split(content: bytes) -> list[bytes]:
    return [content[start : start + HASH_BYTES] for start in range(0, len(content), HASH_BYTES)]


def _text_columns(layout: RowLayout) -> list[str]:
    return ["label", *map(Schema.cell, layout.cells)]


def _dtype(layout: RowLayout) -> np.dtype[np.generic]:
    return np.dtype(str(layout.dtype)).newbyteorder("<")
