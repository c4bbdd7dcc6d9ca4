"""Rows that are chosen by a value and not by a person, and the keys by which a backup finds them."""

import pyarrow as pa

from oblivia.assets.model.change import Change
from oblivia.core.errors import InputError, listing, warn
from oblivia.core.hashing import digest
from oblivia.features.keys import content_keys
from oblivia.features.where import where_mask
from oblivia.people.twins import near
from oblivia.store.snapshot import Snapshot
from oblivia.tables.options import DEFAULT_OPTIONS
from oblivia.tables.schema import Schema


def row_keys(snapshot: Snapshot, rows: pa.Table, schema: Schema, *, with_person: bool = True) -> list[str]:
    """Opaque names by which a backup finds the same rows. Rows that share one match the same requests."""
    names = [*["person"] * with_person, *map(schema.cell, schema.ignore)]
    cells = zip(content_keys(rows, schema), *(rows[name].to_pylist() for name in names), strict=True)
    return [snapshot.keyed("row", digest("row", *row)).hex() for row in cells]


def remove_where(change: Change, name: str, value: str) -> pa.Table:
    from oblivia.tables.dialects import plain_spelling

    schema = change.settings.schema
    if name == schema.person:
        raise InputError(
            f"{name!r} is the person column. Use --person, which also keeps the person out later."
        )
    plain = plain_spelling(value, name, schema, change.settings.remembered(DEFAULT_OPTIONS))
    statistics = change.rows.statistics
    rows = change.rows.remove(lambda table: where_mask(table, schema, name, plain, statistics))
    hint = _values_like(change, name, value) if name in (*schema.ignore, schema.item) else ""
    if rows is None:
        if name == schema.label and schema.task == "classification":
            hint = f"The classes are {listing(change.rows.statistics.classes, 20)}."
        advice = f"Check it, unless it was erased before. {hint}".strip()
        raise InputError(f"No row has {value!r} in the column {name!r}. {advice}")
    if hint:
        warn(hint)
    return rows


def _values_like(change: Change, name: str, value: str) -> str:
    """An ignored column may name people, so it matches to the letter, and its twins are told."""
    cell = Schema.cell(name)
    held = (text for rows in change.rows.tables([cell]) for text in rows[cell].unique().to_pylist() if text)
    if not (twins := near([value], held)[value]):
        return ""
    return (
        f"Rows stay that have {listing(sorted(twins))} there. If they are meant too, erase them the same way."
    )
