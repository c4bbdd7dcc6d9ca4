"""What is wrong, or likely to be, with data that could be read."""

import re

import numpy as np
import pyarrow as pa

from oblivia.core.errors import InputError, listing, warn
from oblivia.data.arrays import distinct, matches, strings
from oblivia.data.cells import Cells
from oblivia.data.limits import MAX_CLASSES, check_limit
from oblivia.data.schema import Schema
from oblivia.data.statistics import Statistics
from oblivia.data.values import INFINITY, NUMBER, UNKNOWN

FEW_CLASSES = 20
"""Up to this many different numbers may be grades or codes, whatever they look like."""
_SAMPLE_ROWS = 20_000
_ENOUGH_ROWS = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|nbr|no|number|ssn|mrn|index|phone)$)|[a-z]I[Dd]$|^column 1$"
)
_WITH_UNIT = r"[$£€¥] ?-?[0-9][0-9.,]*|-?[0-9][0-9.,]* ?(?:[%$£€¥]|°[CF]?)|-?[0-9][0-9.,]* [A-Za-z]{1,5}"


def check_trainable(statistics: Statistics) -> None:
    """Refuse labels from which no classifier can be learnt."""
    classes = statistics.classes
    if not classes:
        raise InputError("There are no rows to train on. Give data with at least two classes.")
    if len(classes) == 1:
        raise InputError(f"Every row has the class {listing(classes)}. A classifier needs at least two.")
    names = strings([name.replace(",", ".") for name in classes])
    sparse = len(classes) > statistics.rows / 2
    if matches(names, NUMBER).all():
        fractional = not matches(names, "[+-]?[0-9]+").all()
        if (len(classes) > FEW_CLASSES and (fractional or sparse)) or (
            fractional and sparse and len(classes) > 2
        ):
            raise InputError(
                f"The label looks continuous: {len(classes):,} different numbers, such as "
                f"{listing(list(classes)[:3])}. Oblivia classifies; group them into ranges, or check --label."
            )
    check_limit(len(classes), MAX_CLASSES, "The label", "classes", "Check --label, or merge rare classes.")
    if sparse and len(classes) > FEW_CLASSES:
        raise InputError(
            f"The label has {len(classes):,} classes in {statistics.rows:,} rows. Check --label."
        )


def warn_about_labels(statistics: Statistics) -> None:
    for name, spellings in statistics.spellings.items():
        if len(spellings) > 1:
            warn(f"The labels {listing(spellings)} are one class, {name!r}. If they differ, rename them.")
        if re.fullmatch(UNKNOWN, name):
            warn(f"The label {name!r} is a class of its own. If it marks a missing label, remove those rows.")


def warn_about_features(rows: pa.Table, schema: Schema) -> None:
    """Warn of what a sample of the rows shows: ids among the features, and numbers that will not be read."""
    rows = rows.slice(0, _SAMPLE_ROWS)
    if "label" in rows.column_names:
        labels, codes = distinct(rows["label"])
        warn_about_labels(
            Statistics(labels=dict(zip(labels.to_pylist(), np.bincount(codes).tolist(), strict=True)))
        )
    for name in schema.features:
        cells = Cells.of(rows, [name])
        if len(rows) >= _ENOUGH_ROWS and _is_identifier(name, cells):
            warn(
                f"The column {name!r} looks like an identifier, which a model can only memorise. "
                "Name it with --person if it says whose a row is, or else leave it out with --ignore."
            )
        elif len(rows):
            _warn_about_type(name, cells)


def _is_identifier(name: str, cells: Cells) -> bool:
    filled = ~cells.is_missing
    count = filled[cells.codes[0]].sum()
    share = filled.sum() / max(count, _ENOUGH_ROWS)
    if _ID_NAME.search(name) and filled.sum() >= _ENOUGH_ROWS and share > 0.2:
        return True
    if share < 0.98:
        return False
    if cells.is_number[filled].all():
        # Amounts can all differ too, but are neither a run nor all of one great length.
        values = cells.number[filled]
        dense = np.ptp(values) < 1.1 * len(values)
        long = values.min() >= 1e6 and len(str(int(values.min()))) == len(str(int(values.max())))
        return bool((values == np.rint(values)).all() and (dense or long))
    return bool((cells.is_text & matches(cells.values, r"\S+(?: \S+)?"))[filled].mean() > 0.9)


def _warn_about_type(name: str, cells: Cells) -> None:
    codes = cells.codes[0]
    filled = (~cells.is_missing)[codes].sum()
    for kind, fits in (("numbers", cells.is_number), ("dates", cells.is_date)):
        odd = ~fits & ~cells.is_missing
        if odd.any() and odd[codes].sum() <= max(0.01 * filled, min(2, filled / 4)):
            warn(
                f"The column {name!r} holds {kind} but also {listing(cells.texts(np.flatnonzero(odd)), most=3)}, "
                "so all of it is read as categories. If those mark missing values, make the cells empty."
            )
    if (with_unit := matches(cells.values, _WITH_UNIT))[codes].sum() > filled / 2 and with_unit.sum() > 2:
        example = cells.texts(np.flatnonzero(with_unit)[:1])[0]
        warn(
            f"The column {name!r} is read as categories, as {example!r} has a unit. Remove it to get numbers."
        )
    if cells.is_number.any() and matches(cells.values, INFINITY).any():
        warn(f"The column {name!r} holds infinity, which is read as a missing value.")
