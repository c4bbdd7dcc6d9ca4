"""What a cell's text means: a number, a date, a mark for a missing value, or words.

Each function looks at one cell at a time, so no row's meaning depends on another row. Cells arrive here
in their plain spelling (1234.5, 2024-01-31); `spelling` turns the others into it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, listing, unknown
from oblivia.tables.arrow.arrays import Array, keep, matches, to_numpy

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
INFINITY = r"(?i:[+-]?inf(?:inity)?)"
UNKNOWN = r"(?i:\?|n/a|nan|null|<na>|\\N|#n/a|#div/0!|#value!|#ref!|#name\?|#num!|#null!)"
"""Marks that never mean anything else."""
BLANK = f"|{UNKNOWN}|(?i:na)"
"""Marks that programs write for an empty cell, and that a model sees as one."""
MISSING = rf"{BLANK}|{INFINITY}|(?i:n\.a\.|nat|none|-+|–|—|\.)"
"""Marks that leave a column of numbers or dates what it is. Among categories, None is a category."""
MOMENT = (
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"
    r"(?:[T ](?P<hour>[01]\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
LARGEST = 1e100
"""Numbers are clipped to this size, so that their squares stay finite."""

_TYPESET = str.maketrans("‘’“”–—", "''\"\"--")
# Chinese and Japanese put no spaces between words, so each character counts as one.
_WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+|[!?$£€%@]"  # Slow to compile.
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0{1,2}")


def numbers(cells: pa.Array | pa.ChunkedArray) -> Array:
    """Cells as float64, with NaN for those that are missing or are no numbers."""
    result = np.full(len(cells), np.nan)
    found = matches(cells, NUMBER)
    # Adding zero turns −0 into 0.
    result[found] = to_numpy(keep(cells, found).cast(pa.float64())).clip(-LARGEST, LARGEST) + 0.0
    return result


def days(cells: pa.Array) -> Array:
    """Cells as days since 1970 in UTC, with NaN for those that are no dates."""
    result = np.full(len(cells), np.nan)
    found = matches(cells, MOMENT)
    if not found.any():
        return result
    parts = pc.extract_regex(keep(cells, found), f"^{MOMENT}$")
    names = ("year", "month", "day", "hour", "minute", "second", "zone_hour", "zone_minute")
    year, month, day, hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(numbers(parts.field(name))) for name in names
    )
    months = (12 * (year - 1970) + month - 1).astype(np.int64)
    first, following = ((months + step).astype("M8[M]").astype("M8[D]").astype(np.int64) for step in (0, 1))
    zone = np.where(matches(parts.field("sign"), "-"), -1, 1) * (60 * zone_hour + zone_minute)
    seconds = 86400 * (first + day - 1) + 60 * (60 * hour + minute - zone) + second
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    result[found] = np.where(real, seconds / 86400, np.nan)
    return result


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing, Unicode forms, a final dot."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPESET)
    return " ".join(text.casefold().split()).removesuffix(".")


def words(text: str) -> list[str]:
    return re.findall(_WORD, fold(text))


def plain_label(label: str) -> str:
    """1.0 is the class 1."""
    return found[1] if (found := _WHOLE.fullmatch(label)) else label


def label_key(label: str) -> str:
    """Labels with the same key are one class."""
    return plain_label(fold(label))


def column_key(name: str) -> str:
    """Names with the same key are one column: `Patient Nbr` is `patient_nbr`."""
    return "_".join(fold(name).replace("_", " ").split())


def match_column(columns: Iterable[str], name: str) -> str | None:
    """The column that `name` means, whatever its case and spacing."""
    columns = list(columns)
    return name if name in columns else match_columns(columns, [name]).get(name)


def match_columns(columns: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """`match_column` for many names. Those that mean no column are left out."""
    by_key, matched = defaultdict(list), {}
    for column in columns:
        by_key[column_key(column)].append(column)
    for name in names:
        found = by_key[column_key(name)]
        if len(found) > 1 and name not in found:
            raise InputError(
                f"{name!r} could be any of the columns {listing(found)}. Spell it as the file does."
            )
        if found:
            matched[name] = name if name in found else found[0]
    return matched


def find_column(columns: Iterable[str], name: str) -> str:
    """`match_column`, with an error that suggests the nearest column."""
    columns = list(columns)
    if (found := match_column(columns, name)) is None:
        raise unknown("column", name, columns)
    return found


def find_columns(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    found = match_columns(columns, names)
    return [found[name] if name in found else find_column(columns, name) for name in names]
