"""What the columns of a table hold: its people, and the vectors and texts to search for."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError
from oblivia.indexes.files.traces import Content, Vector
from oblivia.indexes.store import Address
from oblivia.tables.arrow.arrays import whole
from oblivia.tables.arrow.arrow_types import is_bytes, is_extension, is_list, is_text
from oblivia.tables.arrow.columnar import decoded
from oblivia.tables.arrow.compacting import compact
from oblivia.tables.cells.ids import id_column_text

FieldPath = tuple[str, ...]
"""A column, and the way through its records. LangChain keeps ids in one named `metadata`."""


def person_path(schema: pa.Schema, address: Address) -> FieldPath:
    fields = {".".join(path): (path, kind) for path, kind in _fields(schema, ())}
    path, kind = fields[address.field_among(fields)]
    if pa.types.is_nested(kind) or (is_extension(kind) and not isinstance(kind, pa.UuidType)):
        raise InputError(
            f"The field {address.person!r} of {address.collection!r} holds lists, records or JSON. Name a "
            "field that holds one id, such as COLUMN.FIELD inside a record."
        )
    return path


def owners(rows: pa.Table | pa.RecordBatch, path: FieldPath, address: Address) -> list[str]:
    column = rows[path[0]]
    for name in path[1:]:
        column = pc.struct_field(column, [name])
    texts = id_column_text(column).to_pylist()
    known = {text: address.owner(text) for text in set(texts)}
    return [known[text] for text in texts]


def content_of(rows: pa.Table, person: FieldPath, *, joined: bool = False) -> Content:
    """`joined` gives one value for each column, which stands for all of its own."""
    vectors: list[Vector] = []
    texts: list[bytes] = []
    for name in rows.column_names:
        for leaf in _leaves(whole(rows[name]), (name,), person):
            if is_list(leaf.type):
                numbers = [leaf.flatten()] if joined else [cell.values for cell in leaf]
                vectors += [one.drop_null().to_numpy() for one in numbers]
            else:
                cells = leaf.cast(pa.large_binary()).to_pylist()
                texts += [b"\0".join(cells)] if joined else cells
    return Content(vectors, texts)


def compacted(rows: pa.Table) -> pa.Table:
    """A filtered column keeps its whole dictionary, which Lance would write, and compress past any search."""
    own = [compact(whole(one), one.type) if _has_dictionary(one.type) else one for one in rows.columns]
    return pa.table(own, schema=rows.schema)


def is_same(one: pa.Table, other: pa.Table) -> bool:
    return one.column_names == other.column_names and all(
        # To Arrow, NaN differs from itself, and so do the same values with another dictionary.
        left.equals(right) or (left.type == right.type and repr(left.to_pylist()) == repr(right.to_pylist()))
        for left, right in zip(one.columns, other.columns, strict=True)
    )


def _has_dictionary(kind: pa.DataType) -> bool:
    kind = kind.storage_type if is_extension(kind) else kind
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return pa.types.is_dictionary(kind) or any(map(_has_dictionary, inner))


def _fields(fields: Iterable[pa.Field], outer: FieldPath) -> Iterator[tuple[FieldPath, pa.DataType]]:
    for field in fields:
        yield (path := (*outer, field.name)), field.type
        if pa.types.is_struct(field.type):
            yield from _fields(field.type, path)


def _leaves(values: pa.Array, path: FieldPath, person: FieldPath) -> Iterator[pa.Array]:
    """Arrays of vectors, texts or bytes, without nulls."""
    if path == person:
        return
    values = decoded(values.storage if is_extension(values.type) else values)
    kind = values.type
    if pa.types.is_map(kind):
        values = values.cast(kind := pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if pa.types.is_struct(kind):
        for field, inner in zip(kind, values.flatten(), strict=True):
            yield from _leaves(inner, (*path, field.name), person)
    elif is_list(kind) and not (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    ):
        yield from _leaves(values.flatten(), path, person)
    elif is_list(kind) or is_text(kind) or is_bytes(kind):
        yield values.drop_null()
