"""Which columns of a schema are respelled as numbers and dates, and by which rules."""

from collections.abc import Mapping

import numpy as np

from oblivia.core.errors import InputError
from oblivia.tables.arrow.arrays import strings
from oblivia.tables.cells.spelling import Dialect, Respeller
from oblivia.tables.options import ReadOptions
from oblivia.tables.schema import ColumnType, Schema


def dialect_of(schema: Schema, found: Mapping[str, str]) -> Dialect:
    """`found` gives a file's name for the columns of the schema that it has."""

    def declared(kind: ColumnType) -> set[str]:
        return {found[name] for name, own in schema.types.items() if own == kind and name in found}

    amounts = {found[name] for name in schema.amounts if name in found}
    everywhere = schema.rules > 1 and schema.held_types is None
    return Dialect(
        first_rules=schema.rules == 1,
        short_dates=schema.short_dates,
        date_columns=declared("date"),
        unit_columns=None if everywhere else declared("number") | amounts,
        literal_columns={
            found[name] for name in schema.features if schema.is_literal(name) and name in found
        },
    )


def plain_spelling(value: str, column: str, schema: Schema, options: ReadOptions) -> str:
    """A value that a user typed, as it would be stored had a file held it in this column."""
    if column not in respelled_columns(schema):
        return value
    respell = Respeller(options, "\t", lambda _: "--where")
    respell.dialect = dialect_of(schema, {column: column})
    try:
        values, codes = respell(strings([value.strip()]), {column: np.zeros(1, np.intp)})
    except InputError:
        raise InputError(
            f"{value!r} can be read in two ways. Write a number as 1234.5, and a date as 2024-01-31."
        ) from None
    return str(values[codes[column][0]].as_py())


def respelled_columns(schema: Schema) -> set[str]:
    names = {*schema.features, *schema.training_needs}
    return {name for name in names if name != schema.item and not schema.is_literal(name)}
