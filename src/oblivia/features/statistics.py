"""The sums from which preprocessing is worked out.

They are exact, so they do not depend on the order or the batches of the rows, and subtracting some rows'
statistics gives those of the remaining rows, byte for byte. Like all sums they are personal data: two
versions differ by the rows in between.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from oblivia.core.errors import WorkspaceError
from oblivia.core.records import Record
from oblivia.features.cells import Cells, in_batches
from oblivia.features.exact import power_sums
from oblivia.tables.arrow.arrays import Array, distinct, strings, to_numpy
from oblivia.tables.cells.truths import Truths, spelling_of
from oblivia.tables.cells.units import as_integer, from_integer
from oblivia.tables.cells.values import NUMBER, label_key, words
from oblivia.tables.schema import Schema, flat_x

LARGEST_CODE = 99
"""Whole numbers from 0 to this may be codes rather than amounts."""


class Moments(Record, frozen=True, kw_only=True):
    """How many values there are, their sum and the sum of their squares, as fractions in lowest terms."""

    count: int = 0
    total: str = "0"
    squares: str = "0"

    @classmethod
    def of(cls, values: Array) -> "Moments":
        total, squares = power_sums(values)
        return cls(count=values.size, total=str(total), squares=str(squares))

    @property
    def varies(self) -> bool:
        return Fraction(self.total) ** 2 != self.count * Fraction(self.squares)

    def plus(self, other: "Moments", sign: int) -> "Moments":
        if not other.count:
            return self
        if not self.count and sign > 0:
            return other
        return Moments(
            count=self.count + sign * other.count,
            total=str(Fraction(self.total) + sign * Fraction(other.total)),
            squares=str(Fraction(self.squares) + sign * Fraction(other.squares)),
        )


class ColumnStatistics(Record, frozen=True, kw_only=True):
    """Cells that are neither numbers, dates nor texts are missing.

    Every field is stored, since one that was left out until it changed would show that it once had.
    """

    numbers: Moments = Moments()
    dates: Moments = Moments()
    codes: int = 0
    """The numbers that could be codes."""
    texts: int = 0
    words: int = 0
    """The words in those texts."""
    truths: Truths = Truths()
    amounts: Moments = Moments()
    """Of the texts that are numbers with a unit. The first rules count neither these nor truths."""
    units: Moments = Moments()
    """Of their units, each read as one whole number."""

    @property
    def filled(self) -> int:
        return self.numbers.count + self.dates.count + self.texts

    @property
    def moments(self) -> Moments:
        """Of the numbers, with a unit or without."""
        return self.numbers.plus(self.amounts, 1)

    @property
    def unit(self) -> str | None:
        """The unit of all the amounts: "" if there are none, and None if they differ."""
        count, total = self.units.count, int(self.units.total)
        if not count:
            return ""
        return from_integer(total // count) if total**2 == count * int(self.units.squares) else None

    def plus(self, other: "ColumnStatistics", sign: int) -> "ColumnStatistics":
        return ColumnStatistics(
            numbers=self.numbers.plus(other.numbers, sign),
            dates=self.dates.plus(other.dates, sign),
            codes=self.codes + sign * other.codes,
            texts=self.texts + sign * other.texts,
            words=self.words + sign * other.words,
            truths=self.truths.plus(other.truths, sign),
            amounts=self.amounts.plus(other.amounts, sign),
            units=self.units.plus(other.units, sign),
        )


NO_CELLS = ColumnStatistics()


class Statistics(Record, frozen=True, kw_only=True):
    """`Statistics()` is that of no rows."""

    rows: int = 0
    labels: dict[str, int] = {}  # noqa: RUF012 - msgspec copies an empty default.
    """How often each spelling of a class occurs."""
    label_truths: Truths = Truths()
    columns: dict[str, ColumnStatistics] = {}  # noqa: RUF012
    """Of the features, of a label that is a number, and of the rows' weights."""
    x: Moments = Moments()

    @classmethod
    def of(cls, rows: pa.Table, schema: Schema) -> "Statistics":
        parts = in_batches(rows, len(schema.features) + schema.x_size)
        return sum((_of_batch(part, schema) for _, part in parts), cls())

    def __add__(self, other: "Statistics") -> "Statistics":
        return self._plus(other, 1)

    def __sub__(self, other: "Statistics") -> "Statistics":
        return self._plus(other, -1)

    def moments(self, column: str | None) -> Moments:
        return self.columns.get(column or "", NO_CELLS).moments

    @property
    def has_boolean_label(self) -> bool:
        return self.label_truths.are_all(self.rows)

    @property
    def spellings(self) -> dict[str, list[str]]:
        """The spellings of each class, under the commonest. Classes that are numbers come in their order."""
        groups = defaultdict(list)
        labels = sorted(self.labels, key=lambda label: (-self.labels[label], label))
        for label, key in zip(labels, class_keys(labels, boolean=self.has_boolean_label), strict=True):
            groups[key].append(label)
        order = sorted(groups, key=lambda key: (float(key) if re.fullmatch(NUMBER, key) else np.inf, key))
        return {groups[key][0]: groups[key] for key in order}

    @property
    def classes(self) -> dict[str, int]:
        """The number of rows of each class."""
        return {name: sum(self.labels[label] for label in group) for name, group in self.spellings.items()}

    def _plus(self, other: "Statistics", sign: int) -> "Statistics":
        labels = Counter(self.labels)
        labels.update({label: sign * count for label, count in other.labels.items()})
        if min(labels.values(), default=0) < 0:
            raise WorkspaceError(
                "The statistics do not hold the rows to be taken from them. Run oblivia scan."
            )
        columns = {
            name: self.columns.get(name, NO_CELLS).plus(other.columns.get(name, NO_CELLS), sign)
            for name in sorted({*self.columns, *other.columns})
        }
        return Statistics(
            rows=self.rows + sign * other.rows,
            labels={label: count for label, count in sorted(labels.items()) if count},
            label_truths=self.label_truths.plus(other.label_truths, sign),
            columns={name: column for name, column in columns.items() if column != NO_CELLS},
            x=self.x.plus(other.x, sign),
        )


NO_ROWS = Statistics()


def class_keys(labels: Iterable[str], *, boolean: bool) -> list[str]:
    """Labels with the same key are one class. With `boolean`, True and yes are 1."""
    keys = [label_key(label) for label in labels]
    if not boolean:
        return keys
    spellings = spelling_of(strings(keys)).tolist()
    return [key if own < 0 else "10"[own % 2] for key, own in zip(keys, spellings, strict=True)]


def is_code(numbers: Array) -> Array:
    return np.asarray((numbers >= 0) & (numbers <= LARGEST_CODE) & (numbers == np.rint(numbers)))


def _of_batch(rows: pa.Table, schema: Schema) -> Statistics:
    # Prose or an id has no type to work out, and the sum of its units would spell out the word in "5 apples".
    names = (*(() if schema.untyped else schema.features), *schema.amounts)
    cells = Cells([rows[schema.stored(name)] for name in names], len(rows))
    codes, lengths = is_code(cells.number), np.zeros(len(cells.values), np.int64)
    lengths[cells.is_text] = [len(words(text)) for text in cells.texts(np.flatnonzero(cells.is_text))]
    columns = {
        name: ColumnStatistics(
            numbers=Moments.of(cells.number[column[cells.is_number[column]]]),
            dates=Moments.of(cells.day[column[cells.is_date[column]]]),
            codes=int(codes[column].sum()),
            texts=int(cells.is_text[column].sum()),
            words=int(lengths[column].sum()),
        )
        for name, column in zip(names, cells.codes, strict=True)
    }
    labels, positions = distinct(rows["label"] if schema.task == "classification" else strings([]))
    label_truths = Truths()
    if schema.rules > 1:
        label_truths = Truths.of(spelling_of(strings(list(map(label_key, labels.to_pylist()))))[positions])
        for name, column in zip(names, cells.codes, strict=True):
            columns[name] = _with_truths_and_amounts(columns[name], cells, column)
    for name in schema.texts:
        filled = to_numpy(pc.binary_length(rows[schema.cell(name)])) > 0
        columns[name] = ColumnStatistics(texts=int(filled.sum()))
    return Statistics(
        rows=len(rows),
        labels=dict(zip(labels.to_pylist(), np.bincount(positions).tolist(), strict=True)),
        label_truths=label_truths,
        columns=columns,
        x=Moments() if schema.shape is None else Moments.of(flat_x(rows)),
    )


def _with_truths_and_amounts(column: ColumnStatistics, cells: Cells, codes: Array) -> ColumnStatistics:
    column = replace(column, truths=Truths.of(cells.truth_spelling[codes]))
    number, unit, units = cells.amounts
    if not (column.texts and (codes := codes[unit[codes] > 0]).size):
        return column
    used, counts = np.unique(unit[codes], return_counts=True)
    pairs = [(as_integer(units[one]), count) for one, count in zip(used, counts.tolist(), strict=True)]
    total, squares = (str(sum(count * value**power for value, count in pairs)) for power in (1, 2))
    return replace(
        column,
        codes=column.codes + int(is_code(number[codes]).sum()),
        amounts=Moments.of(number[codes]),
        units=Moments(count=len(codes), total=total, squares=squares),
    )
