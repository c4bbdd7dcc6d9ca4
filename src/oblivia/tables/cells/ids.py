"""Columns of ids. `oblivia.people` has the rules; this applies them to tables, and refuses damaged ids."""

from collections.abc import Callable
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, warn
from oblivia.people.ids import SPACES, UUID_BYTES, IdKind, as_uuid, canonical, id_text, packed_text
from oblivia.tables.arrow.arrays import Array, distinct, keep, matches, strings, take, whole
from oblivia.tables.arrow.arrow_types import is_bytes
from oblivia.tables.arrow.columnar import column_text, decoded
from oblivia.tables.cells.values import BLANK, UNKNOWN
from oblivia.tables.schema import Schema

Column: TypeAlias = pa.Array | pa.ChunkedArray
Where = str | Callable[[int], str]
"""The name of a source, or the place of a given row in it."""

_AS_TEXT = "Export the ids again, with their column formatted as text."
_FAULTS = {
    "": "is empty. Every row needs the id of its person.",
    f"{UNKNOWN}|-": "marks a missing value. Every row needs the id of its person.",
    # 4e21337 may be a hexadecimal id; a spreadsheet's exponent comes with a sign or a decimal mark.
    r"[0-9](?:[.,][0-9]*[eE]\+?|[eE]\+)[0-9]+": f"was rounded by a spreadsheet or a float column. {_AS_TEXT}",
    "[1-9][0-9]{0,2}(?:[,\u00a0\u202f][0-9]{3})+": f"was given thousands marks by a spreadsheet. {_AS_TEXT}",
    r"[0-9]+[.,]0": f"was turned into a decimal number by a spreadsheet or a float column. {_AS_TEXT}",
}


def id_column_text(column: Column, stands_for: IdKind | None = None) -> pa.Array:
    """`column_text` for ids, whose stored type decides their text, or else the one that text `stands_for`."""
    column = _stored(column)
    kind, values = column.type, column.to_pylist
    if stands_for == "decimal" and pa.types.is_string(kind):
        return strings([id_text(value and Decimal(value)) for value in values()])
    if pa.types.is_nested(kind):
        raise InputError("The person column holds lists or records. Give each row the id of one person.")
    if pa.types.is_fixed_size_binary(kind) and kind.byte_width == UUID_BYTES:
        return strings(["" if value is None else packed_text(value) for value in values()])
    if pa.types.is_decimal(kind) or is_bytes(kind):
        return strings(list(map(id_text, values())))
    return column_text(column, printed=False)  # The text of an id never changes.


def stored_kind(column: Column) -> IdKind:
    """The kind that a column's type implies, so that a request may spell an id as its file does."""
    column = _stored(column)
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return "decimal"
    if is_bytes(column.type) and len(column):
        packed = all(len(value or b"") == UUID_BYTES for value in column.to_pylist())
        if packed and all(map(as_uuid, id_column_text(column).to_pylist())):
            return "uuid"
    return "text"


def canonical_ids(cells: Column, kind: IdKind) -> pa.Array:
    cells = pc.utf8_trim(whole(cells), SPACES)
    if kind in ("text", "row"):
        return cells
    values, codes = distinct(cells)
    return take(strings([canonical(text, kind) for text in values.to_pylist()]), codes)


def sound_ids(cells: Column, where: Where, kind: IdKind = "text") -> pa.Array:
    """`canonical_ids`, or an error for the first that is empty or damaged."""
    ids = canonical_ids(cells, kind)
    if matches(ids, r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+").any():
        # Not refused, since some countries write ids so.
        warn("Some ids have points between their thousands. They are kept as written: 1.000 is not 1000.")
    faulty = matches(ids, "|".join(_FAULTS))
    if faulty.any():
        row = int(faulty.argmax())
        fault = next(fault for pattern, fault in _FAULTS.items() if matches(ids.slice(row, 1), pattern)[0])
        place = where if isinstance(where, str) else where(row)
        raise InputError(f"{place}: the id {cells[row].as_py()!r} {fault}")
    return ids


def is_anonymous(ids: Column) -> Array:
    """Which rows of a recommender's data name nobody. R writes NA for those."""
    return matches(ids, f"{BLANK}|-")


def owner_ids(cells: Column, place: Callable[[int], str], schema: Schema) -> pa.Array:
    """`sound_ids` for a table's person column. Under `--anonymous skip`, a row need not name anyone."""
    if schema.item is None:
        return sound_ids(cells, place, schema.id_kind)
    ids = canonical_ids(cells, schema.id_kind)
    if (nobody := is_anonymous(ids)).any() and not schema.anonymous:
        raise InputError(
            f"{place(int(nobody.argmax()))} names no person under {schema.person!r}, so no request could "
            "ever erase it. Remove such rows, or train with --anonymous skip to leave them out."
        )
    named = np.flatnonzero(~nobody)
    sound_ids(take(whole(cells), named), lambda row: place(int(named[row])), schema.id_kind)
    return ids


def item_ids(cells: Column, owners: Column, place: Callable[[int], str], column: str) -> pa.Array:
    """An id that looks damaged is no error, since no erasure hangs on it, and 2.0 may well be a title."""
    ids, named = canonical_ids(cells, "text"), ~is_anonymous(owners)
    if (empty := matches(ids, "") & named).any():
        raise InputError(
            f"{place(int(empty.argmax()))} has no item under {column!r}. Fill it in, or remove the row."
        )
    if matches(keep(ids, named).unique(), "|".join([BLANK, *_FAULTS])).any():
        warn(
            f"Some cells under {column!r} look like marks for a missing value, or like ids that were turned "
            "into numbers. Each is taken as an item, as it is written: NULL is one, and 7.0 is not 7."
        )
    return ids


def _stored(column: Column) -> pa.Array:
    column = decoded(column)
    return column.storage if isinstance(column.type, pa.UuidType) else column
