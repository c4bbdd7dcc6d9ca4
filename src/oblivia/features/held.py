"""Rows as their source held them, for a user's own training script."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.features.cells import Cells
from oblivia.features.columns import Feature
from oblivia.features.encoder import Encoder
from oblivia.tables.arrow.arrays import Array, keep, matches, strings, table, take, to_arrow, whole
from oblivia.tables.arrow.arrays import replace as replace_cells
from oblivia.tables.arrow.columnar import column_text
from oblivia.tables.cells.ids import canonical_ids
from oblivia.tables.cells.truths import SPELLINGS, spelling_of
from oblivia.tables.cells.values import INFINITY, MISSING, NUMBER, days, numbers
from oblivia.tables.roles import as_amounts
from oblivia.tables.schema import ColumnType, Schema

_TEXT, _WHOLE, _FLOAT, _BOOLEAN = "string", "int64", "double", "bool"


Pieces = Callable[[], Iterator[pa.Array]]
"""Goes through a column, which may not fit in memory, a piece at a time."""


def with_held_types(
    encoder: Encoder, columns: Mapping[str, Pieces], schema: Schema, earlier: Encoder | None
) -> Encoder:
    """The type of each column is settled on the training rows, so that scoring gets the same.

    Only the pieces of a Boolean feature need to repeat a value as often as the rows do.
    """
    if schema.held_types is None:
        return encoder
    known = {one.name: one for one in earlier.features} if earlier else {}
    features = (_settled(one, columns[one.name], schema, known.get(one.name)) for one in encoder.features)
    return replace(encoder, features=tuple(features))


def _settled(feature: Feature, pieces: Pieces, schema: Schema, earlier: Feature | None) -> Feature:
    """Where files spell Booleans in several ways, a script goes on getting them as it did."""
    if not feature.boolean or feature.name in schema.types:
        return replace(feature, held_type=_choose(feature, pieces, schema))
    pairs = np.zeros(len(SPELLINGS) // 2, np.int64)
    for spellings in map(spelling_of, pieces()):
        pairs += np.bincount(spellings[spellings >= 0] // 2, minlength=len(pairs))
    if earlier and earlier.boolean and np.count_nonzero(pairs) > 1:
        return replace(feature, held_type=earlier.held_type, held_truths=earlier.held_truths)

    def spelled(*wanted: int) -> Iterator[pa.Array]:
        return (keep(cells, np.isin(spelling_of(cells), wanted)).unique() for cells in pieces())

    yes = 2 * int(pairs.argmax())
    if not pairs.any() or SPELLINGS[yes] in ("1", "true"):
        usual = partial(spelled, yes, yes + 1) if pairs.any() else pieces
        return replace(feature, held_type=_choose(feature, usual, schema))
    no_text, yes_text = (
        min((text for cells in spelled(own) for text in cells.to_pylist()), default=SPELLINGS[own])
        for own in (yes + 1, yes)
    )
    return replace(feature, held_type=_TEXT, held_truths=(no_text, yes_text))


def exact_types(encoder: Encoder, columns: Mapping[str, Pieces], schema: Schema) -> dict[str, str | None]:
    """For each feature, the type to which every cell of these columns can be cast, if there is one."""
    return {one.name: _exact_type(one, columns[one.name], schema) for one in encoder.features}


def held_table(
    rows: pa.Table,
    schema: Schema,
    encoder: Encoder,
    *,
    labelled: bool,
    with_ids: bool = False,
    exact: Mapping[str, str | None] | None = None,
) -> pa.Table:
    """The features under the source's own names. `labelled` rows also have their label and their weight.

    Args:
        exact: The `exact_types` of a larger table, if these rows are a part of one.
    """
    features, columns = {one.name: one for one in encoder.features}, {}
    if exact is None:
        own = {name: partial(iter, [whole(rows[schema.stored(name)]).unique()]) for name in features}
        exact = exact_types(encoder, own, schema)
    for name in schema.columns:
        cells = schema.stored(name)
        if name in features:
            columns[name] = _column(features[name], whole(rows[cells]), schema, exact[name])
        elif labelled and name in schema.amounts:
            columns[name] = to_arrow(as_amounts(rows[cells]))
        elif with_ids and name == schema.person:
            # Rows to predict keep their file's spelling, and the script knows a person by one only.
            columns[name] = canonical_ids(whole(rows[cells]), schema.id_kind)
        # With no task, the scoring command gives a loss, which may need the label.
        elif name == schema.path_column or (name == schema.label and (labelled or schema.task == "none")):
            columns[name] = whole(rows[cells])
    return table(columns | ({"x": rows["x"]} if schema.shape is not None else {}))


def type_given(feature: Feature) -> ColumnType:
    """The type in which the model gets a column. A script gets `yes` and `$5` as the text that they are."""
    if feature.held_type == _TEXT and feature.kind != "date":
        return "text" if feature.kind == "text" else "category"
    return "number" if feature.boolean and feature.held_type not in (None, _BOOLEAN) else feature.type


def _choose(feature: Feature, pieces: Pieces, schema: Schema) -> str:
    def all_match(pattern: str) -> bool:
        return all(matches(cells, f"{pattern}|{MISSING}").all() for cells in pieces())

    declared, stored = schema.types.get(feature.name), (schema.held_types or {}).get(feature.name)
    if schema.is_literal(feature.name):
        return _TEXT
    if declared == "boolean" or (feature.boolean and stored == _BOOLEAN):
        return _BOOLEAN
    if stored and stored != _TEXT and all(_fits(cells, stored) for cells in pieces()):
        return stored
    if feature.kind not in ("number", "code"):
        return _TEXT
    if not declared and not all_match(NUMBER):
        return _BOOLEAN if all_match("(?i:true|false)") else _TEXT
    if not declared and any(matches(cells, r"0[0-9]+(?:\.[0-9]*)?").any() for cells in pieces()):
        return _TEXT
    if not all_match("-?[0-9]+") or _has_infinity(pieces, schema):
        return _FLOAT
    return _WHOLE if all(_fits(cells, _WHOLE) for cells in pieces()) else _FLOAT if declared else _TEXT


def _exact_type(feature: Feature, pieces: Pieces, schema: Schema) -> str | None:
    kind = feature.held_type
    if kind is None or kind in (_TEXT, _BOOLEAN):
        return None
    if kind == _WHOLE and _has_infinity(pieces, schema):
        kind = _FLOAT
    plain = (_with_plain_infinities(cells, kind, schema) for cells in pieces())
    return kind if all(_cast(cells, kind) is not None for cells in plain) else None


def _column(feature: Feature, cells: pa.Array, schema: Schema, exact: str | None) -> pa.Array:
    """A cell that fits no type is null. One with a fraction turns whole numbers into floats."""
    kind = feature.held_type or (_FLOAT if feature.kind in ("number", "code") else _TEXT)
    if feature.held_truths:
        parsed, known = Cells([cells], len(cells)), spelling_of(strings(feature.held_truths))
        truth = parsed.truth[parsed.codes[0]]
        other = ~np.isnan(truth) & ~np.isin(spelling_of(cells), known)
        return replace_cells(cells, other, take(strings(feature.held_truths), truth[other].astype(np.intp)))
    if kind == _TEXT and feature.kind == "date" and feature.name in schema.types:
        return _without(cells, np.isnan(days(cells)))
    if kind == _TEXT:
        return _without(cells, matches(cells, "")) if feature.name in (schema.held_types or ()) else cells
    cells = _with_plain_infinities(cells, kind, schema)
    if exact:
        return _cast(cells, exact)
    if feature.kind == "date" or kind.startswith(("date", "timestamp")):
        return cells
    parsed = Cells([cells], len(cells))
    values = parsed.truth[parsed.codes[0]] if kind == _BOOLEAN else feature.amounts(parsed, parsed.codes[0])
    return _without(to_arrow(values == 1 if kind == _BOOLEAN else values), np.isnan(values))


def _infinite(cells: pa.Array, schema: Schema) -> Array:
    """However it is spelled. A classifier's script has always got only `inf` among fractions as such."""
    return np.zeros(len(cells), bool) if schema.task == "classification" else matches(cells, INFINITY)


def _has_infinity(pieces: Pieces, schema: Schema) -> bool:
    return any(_infinite(cells, schema).any() for cells in pieces())


def _with_plain_infinities(cells: pa.Array, kind: str, schema: Schema) -> pa.Array:
    if kind not in (_FLOAT, _WHOLE) or not (infinite := _infinite(cells, schema)).any():
        return cells
    plain = take(strings(["inf", "-inf"]), matches(keep(cells, infinite), "-.*").astype(np.intp))
    return replace_cells(cells, infinite, plain)


def _fits(cells: pa.Array, kind: str) -> bool:
    return (cast := _cast(cells, kind)) is not None and (kind != "float" or _same(cast, cells))


def _cast(cells: pa.Array, kind: str) -> pa.Array | None:
    missing = matches(cells, MISSING)
    if kind in (_FLOAT, "float"):
        missing = missing & ~matches(cells, "-?inf")
    with suppress(pa.ArrowInvalid):
        return _without(cells, missing).cast(_arrow_type(kind))
    return None


def _same(floats: pa.Array, cells: pa.Array) -> bool:
    """Rows that were added may need more digits than the first file's type has."""
    return np.array_equal(numbers(column_text(floats)), numbers(cells), equal_nan=True)


def _without(values: pa.Array, missing: Array) -> pa.Array:
    return replace_cells(values, missing, pa.nulls(int(missing.sum()), values.type))


def _arrow_type(name: str) -> pa.DataType:
    if found := re.fullmatch(r"decimal128\((\d+), (-?\d+)\)", name):
        return pa.decimal128(int(found[1]), int(found[2]))
    if found := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
        return pa.timestamp(found[1], found[2])
    return pa.type_for_alias(name)
