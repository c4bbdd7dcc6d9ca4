"""Warnings about features that will not be read as the user may expect, or that no model should see."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa

from oblivia.core.errors import listing, warn
from oblivia.features.cells import Cells, column_groups
from oblivia.features.columns import Feature, cells_of_type, has_doubtful_bare_numbers
from oblivia.features.statistics import NO_CELLS, ColumnStatistics, Statistics, class_keys
from oblivia.tables.arrow.arrays import Array, distinct, matches
from oblivia.tables.cells.dates import SHORT_DATE
from oblivia.tables.cells.units import PERCENT
from oblivia.tables.cells.values import INFINITY, UNKNOWN
from oblivia.tables.roles import as_amounts
from oblivia.tables.schema import ColumnType, Schema

_SAMPLE_ROWS = 20_000
_ENOUGH_ROWS = 20
_FEW_VALUES = 5
_LOG_CHANCE = np.log(1e-9)
_SERIAL_DAYS = (7_000, 60_000)  # 1919 to 2064.
_DATE_NAME = re.compile(r"date|day|time|when|born|birth|dob|visit|admit|created|_(at|on)$", re.IGNORECASE)
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|nbr|no|number|ssn|mrn|index|phone)$)|[a-z]I[Dd]$|^column 1$"
)
_CODE = "[A-Z]{1,2}[0-9][0-9.]*"
_PADDED = "0[0-9]{3,}"
_PLURALS: dict[ColumnType, str] = {"number": "numbers", "date": "dates", "boolean": "Booleans"}


def warn_about_features(
    rows: pa.Table, schema: Schema, statistics: Statistics | None = None, *, declarable: bool = False
) -> None:
    """Warn of ids among the features, cells that change a column's type, and doubtful labels.

    Args:
        rows: These may be a sample. With the `statistics` of all the rows, a stray outside it is found too.
        declarable: Whether the command at hand has `--type`.
    """
    rows = rows.slice(0, _SAMPLE_ROWS)
    statistics = statistics or Statistics.of(rows, schema)
    if schema.task == "classification":
        warn_about_labels(statistics)
    if schema.untyped:
        return
    labels, positions = distinct(rows["label"])
    keys = class_keys(labels.to_pylist(), boolean=statistics.has_boolean_label)
    numeric = schema.task == "regression"
    classes = np.unique(as_amounts(labels) if numeric else keys, return_inverse=True)[1][positions]
    for names, cells in column_groups(rows, schema.features):
        pattern = cache(partial(matches, cells.values))
        for name, codes in zip(names, cells.codes, strict=True):
            totals = statistics.columns.get(name, NO_CELLS)
            column = _Column(Feature.fit(name, statistics, schema), totals, cells, codes, pattern)
            remarks = [*column.misreadings(schema, declarable=declarable)]
            if not remarks and name not in schema.types and column.is_identifier():
                remarks += _about_identifier(schema)
            if schema.task != "none" and column.gives_away(classes, ordered=numeric):
                remarks.append(
                    f"alone predicts the label perfectly in the {len(rows):,} rows that were checked. "
                    "If it is not known before the label is, leave it out with --ignore."
                )
            for remark in remarks:
                warn(f"The column {name!r} {remark}")


def _about_identifier(schema: Schema) -> list[str]:
    if schema.task != "none":
        return [
            "looks like an identifier, which a model can only memorise. "
            "Name it with --person if it says whose a row is, or else leave it out with --ignore."
        ]
    # The ids of items are what a recommender learns from.
    if schema.person is not None:
        return []
    return ["looks like an identifier. If it says whose a row is, name it with --person."]


@dataclass(frozen=True)
class _Column:
    feature: Feature
    totals: ColumnStatistics
    cells: Cells
    codes: Array
    matching: Callable[[str], Array]
    """Which of the cells' values match a pattern."""

    def misreadings(self, schema: Schema, *, declarable: bool) -> Iterator[str]:
        feature, cells, codes = self.feature, self.cells, self.codes
        if feature.name in schema.types and feature.is_amount:
            kind = schema.types[feature.name]
            if strays := self.totals.filled - cells_of_type(self.totals, kind):
                yield f"is read as {_PLURALS[kind]}, so {self._strays(kind, strays)} counts as missing."
        elif not (feature.is_amount or feature.literal):
            yield from self._lost_type(schema, declarable=declarable)
        # Only its script knows what a number means, and that gets units and infinity as they are.
        if feature.kind in ("number", "code") and (schema.task != "none" or feature.name in schema.types):
            if has_doubtful_bare_numbers(self.totals):
                meant = "fractions, so that 0.05 is 5%" if feature.unit == PERCENT else f"in {feature.unit}"
                yield f"has {self.totals.numbers.count:,} number(s) with no unit, taken to be {meant}."
            padded = codes[self.matching(_PADDED)[codes]]
            guessed = declarable and feature.name not in schema.types and schema.held_types is None
            if guessed and len(padded) and not self.is_identifier():
                yield (
                    f"is read as numbers, though {listing(cells.texts(padded[:1]))} looks like a code. "
                    f"If it is one, give --type {shlex.quote(f'{feature.name}=category')}."
                )
            gets_infinity = schema.held_types is not None and schema.task != "classification"
            if self.matching(INFINITY)[codes].any() and not gets_infinity:
                yield "holds infinity, which is read as a missing value."
            serial = (cells.number[codes] > _SERIAL_DAYS[0]) & (cells.number[codes] < _SERIAL_DAYS[1])
            named = feature.name not in schema.types and _DATE_NAME.search(feature.name)
            if named and serial.any() and (serial | cells.is_missing[codes]).all():
                yield "seems to hold a spreadsheet's day numbers, read here as numbers. Save it as dates."

    def is_identifier(self) -> bool:
        cells, codes = self.cells, self.codes[~self.cells.is_missing[self.codes]]
        different = len(np.unique(cells.identity[codes]))
        share = different / max(len(codes), _ENOUGH_ROWS)
        if _ID_NAME.search(self.feature.name) and different >= _ENOUGH_ROWS and share > 0.2:
            return True
        if share < 0.98 or self.feature.unit:
            return False
        if cells.is_number[codes].all():
            # Amounts can all differ too, but are neither a run nor all of one great length.
            values = cells.number[codes]
            dense = np.ptp(values) < 1.1 * len(values)
            long = values.min() >= 1e6 and len(str(int(values.min()))) == len(str(int(values.max())))
            return bool((values == np.rint(values)).all() and (dense or long))
        return bool((cells.is_text[codes] & self.matching(r"\S+(?: \S+)?")[codes]).mean() > 0.9)

    def gives_away(self, classes: Array, *, ordered: bool) -> bool:
        """Whether each value, or each of a few ranges, has one class, in a way that chance would not give.

        `ordered` classes are the ranks of a numeric label, which must then rise or fall with the column.
        """
        if self.feature.is_amount:
            values = np.nan_to_num(self.feature.amounts(self.cells, self.codes), nan=np.inf, posinf=np.inf)
        else:
            values = self.feature.identities(self.cells, self.codes)
        order = np.argsort(values, kind="stable")
        repeats, changes = values[order][1:] == values[order][:-1], np.diff(classes[order]) != 0
        if not changes.any() or (repeats & changes).any():
            return False
        # Of a row's having its class by luck.
        log_chances = np.log(np.bincount(classes) / len(classes))[classes[order]]
        if repeats.mean() > 0.5 and log_chances[1:][repeats].sum() < _LOG_CHANCE:
            return True
        cuts = int(changes.sum())
        if ordered:
            steps = np.diff(classes[order])
            steady = self.feature.is_amount and ((steps >= 0).all() or (steps <= 0).all())
            return bool(steady and log_chances.sum() < _LOG_CHANCE and len(classes) >= _ENOUGH_ROWS)
        in_ranges = self.feature.is_amount and cuts <= classes.max() + 1
        return in_ranges and log_chances.sum() + cuts * np.log(len(classes)) < _LOG_CHANCE

    def _lost_type(self, schema: Schema, *, declarable: bool) -> Iterator[str]:
        """A column that is mostly of one type, and is read as categories for the sake of the rest."""
        cells, totals = self.cells, self.totals
        filled = self.codes[~cells.is_missing[self.codes]]
        with_unit = filled[cells.amounts.unit[filled] > 0]
        short = filled[self.matching(SHORT_DATE)[filled]]

        def advice(kind: ColumnType, otherwise: str) -> str:
            flag, keep = (f"--type {shlex.quote(f'{self.feature.name}={one}')}" for one in (kind, "category"))
            usable = declarable and schema.rules > 1
            return (
                f"Give {flag} to `train` or `add --replace`, or {keep} if that is right."
                if usable
                else otherwise
            )

        def because(cause: str, remedy: str) -> str:
            how = "is read as categories" if schema.held_types is None else "reaches your script as text"
            return f"{how}, since {cause}. {remedy}"

        if 2 * len(with_unit) > len(filled) and schema.rules == 1:
            if len(np.unique(with_unit)) > _FEW_VALUES:
                yield because(
                    f"{listing(cells.texts(with_unit[:1]))} has a unit", "Remove it to get numbers."
                )
        elif 2 * len(short) > len(filled):
            cause = f"{listing(cells.texts(short[:1]))} may be a date or a code"
            yield because(cause, advice("date", "If it is a date, give --date-order."))
        elif (kind := self._likely_type()) is None or self._is_coded(filled):
            return
        elif kind == "number" and totals.unit is None:
            firsts = with_unit[np.unique(cells.amounts.unit[with_unit], return_index=True)[1]]
            shown = f", as in {listing(cells.texts(firsts[:2]))}" if len(firsts) > 1 else ""
            keep = " Codes take --type COL=category." if declarable else ""
            yield because(f"its numbers have several units{shown}", f"Convert them to one.{keep}")
        elif strays := totals.filled - cells_of_type(totals, kind):
            cause = f"it holds {_PLURALS[kind]} but also {self._strays(kind, strays)}"
            yield because(cause, advice(kind, "Mend those cells."))
        else:
            shown = f", such as {listing(cells.texts(with_unit[:1]))}," if len(with_unit) else ""
            cause = f"only some of its numbers{shown} have a unit"
            yield because(cause, advice(kind, "Give it to all of them, or to none."))

    def _is_coded(self, filled: Array) -> bool:
        """Whether V57 and its like, too many to be slips, are all that stands among the numbers."""
        texts = self.matching(_CODE)[filled[self.cells.is_text[filled]]]
        return bool(
            len(texts) > max(_FEW_VALUES, 0.01 * len(filled))
            and texts.all()
            and not self.totals.amounts.count
        )

    def _likely_type(self) -> ColumnType | None:
        totals = self.totals
        # Yes, no and maybe are three categories, and letters may stand for anything.
        truths = totals.truths
        worded = 0 < truths.true < truths.count and not (any(truths.letters) or totals.numbers.count)
        least: dict[ColumnType, float] = {"number": 0.5, "date": 0.5, "boolean": 0.95 if worded else 1}
        return next((one for one in least if cells_of_type(totals, one) > least[one] * totals.filled), None)

    def _strays(self, kind: ColumnType, count: int) -> str:
        cells, codes = self.cells, self.codes
        values = {"number": cells.amounts.number, "date": cells.day, "boolean": cells.truth}[kind]
        odd = codes[np.isnan(values[codes]) & ~cells.is_missing[codes]]
        seen = list(dict.fromkeys(cells.texts(odd)))
        return f"{listing(seen, most=3) if seen else 'other text'} ({count:,} of its training cells)"


def warn_about_labels(statistics: Statistics) -> None:
    for name, spellings in statistics.spellings.items():
        if len(spellings) > 1:
            warn(f"The labels {listing(spellings)} are one class, {name!r}. If they differ, rename them.")
        if re.fullmatch(UNKNOWN, name):
            warn(f"The label {name!r} is a class of its own. If it marks a missing label, remove those rows.")
