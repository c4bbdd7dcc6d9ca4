"""Numbers and dates as people write them, turned into one plain spelling.

Most cells say by themselves how they are meant: 1,5 and 1.234,5 have a decimal comma, and 31/01/2024 has
the day first. A cell that does not (1,234 or 01/02/2024) follows those that do, in its column or else in
its file. With no such evidence, or with evidence both ways, reading stops and the message names the flag.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, warn
from oblivia.data.arrays import Array, keep, matches, replace, strings, to_numpy
from oblivia.data.options import ReadOptions

_GAP = "[ '’\u00a0\u202f\u2009]"
_LEAD = "[1-9][0-9]{0,2}"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = rf"-?(?:[0-9]*\.[0-9]+{_EXPONENT}|{_LEAD}(?:(?:,[0-9][0-9])*(?:,[0-9]{{3}})+|(?:{_GAP}[0-9]{{3}})+)(?:\.[0-9]+)?)"
_WITH_COMMA = (
    rf"-?(?:[0-9]+,[0-9]+{_EXPONENT}|{_LEAD}(?:(?:\.[0-9]{{3}})+|(?:{_GAP}[0-9]{{3}})+)(?:,[0-9]+)?)"
)
_ADDRESS = r"[0-9]+(?:\.[0-9]+){3}"
_DIGITS = f"[0-9０-９][0-9０-９.,．，]*(?:{_GAP}[0-9.,]+)*"
_ODD_SIGN = rf"[−–－+]{_DIGITS}|\({_DIGITS}\)|{_DIGITS}-|-?[0-9.,]*[０-９][0-9０-９.,．，]*"
_TO_ASCII = str.maketrans("０１２３４５６７８９．，−–－(", "0123456789.,----", "+)")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_DATE = (
    r"(?i:(\d{4}|\d\d?|[a-z]{3,9})([/. -])(\d\d?|[a-z]{3,9})(?:[/.-]|,? )(\d{4}|\d\d?)"
    r"(?:(?:,? |T)(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)?(Z|UTC|GMT|[+-]\d\d:?\d\d)?)?)"
)
_DATE_PARTS = re.compile(_DATE, re.ASCII)
_PLAIN_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[^mM]*)?"
_CENTURY_TURNS = 69


class _Choice:
    """One question that a file may leave open, and what its cells have shown so far."""

    def __init__(self, given: str | None, answers: tuple[str, str], advice: str) -> None:
        self.given, self.answers, self.advice = given, answers, advice
        self._shown: defaultdict[str, set[str]] = defaultdict(set)
        self._used: dict[str, tuple[str, str]] = {}

    def observe(self, column: str, answer: str) -> None:
        self._shown[column].add(answer)
        used, cell = self._used.get(column, (answer, ""))
        if used != answer:
            raise self._ambiguous(cell)

    def settle(self, column: str, cell: str, *, presumed: str | None, fallback: str | None) -> str:
        """The answer for a cell that allows both. `presumed` counts as evidence, `fallback` stands in for it."""
        shown = self._shown[column] | ({presumed} if presumed else set())
        shown = shown or set().union(*self._shown.values()) or ({fallback} if fallback else set())
        if len(shown) != 1:
            raise self._ambiguous(cell)
        (answer,) = shown
        if self._used.setdefault(column, (answer, cell))[0] != answer:
            raise self._ambiguous(cell)
        return answer

    def _ambiguous(self, cell: str) -> InputError:
        return InputError(f"{cell} can be read in two ways. {self.advice}")


class Respeller:
    """Respells the batches of one file, and remembers the evidence from one to the next."""

    def __init__(self, options: ReadOptions, separator: str | None, place: Callable[[int], str]) -> None:
        self._separator, self._place = separator, place
        self._decimal = _Choice(
            options.decimal, (".", ","), "Name the decimal mark: --decimal . or --decimal ,"
        )
        self._order = _Choice(
            options.date_order, ("dmy", "mdy"), "Add --date-order dmy (day first) or --date-order mdy."
        )

    def __call__(self, values: pa.Array, columns: Mapping[str, Array]) -> tuple[pa.Array, dict[str, Array]]:
        """Each column is given as positions in `values`. So is the result, in a longer list of values."""
        columns = dict(columns)
        for choice, read in ((self._decimal, _number_readings), (self._order, _date_readings)):
            readings, valid = read(values)
            if choice.given is not None:
                valid[1 - choice.answers.index(choice.given)] = False
            if valid.any():
                self._choose(choice, values, readings, valid, columns)
                values = pa.concat_arrays([values, *readings])
        return values, columns

    def _choose(
        self,
        choice: _Choice,
        values: pa.Array,
        readings: Sequence[pa.Array],
        valid: Array,
        columns: dict[str, Array],
    ) -> None:
        same = to_numpy(pc.equal(*readings))
        open_question, only = valid.all(axis=0) & ~same, valid & ~valid[::-1]
        for name, codes in columns.items():
            for answer, telling in zip(choice.answers, only, strict=True):
                if telling[codes].any():
                    choice.observe(name, answer)
        reading = np.where(valid[0], 1, np.where(valid[1], 2, 0))
        for name, codes in columns.items():
            chosen, asked = reading[codes], open_question[codes]
            if asked.any():
                row = int(asked.argmax())
                text = values[codes[row]].as_py()
                # Files with semicolons come from places where 1.234 may well be a thousand and more.
                dotted = choice is self._decimal and "." in text
                answer = choice.settle(
                    name,
                    f"{self._place(row)}: {text!r} in the column {name!r}",
                    presumed="." if dotted and self._separator in (",", None) else None,
                    fallback="." if dotted and self._separator != ";" else None,
                )
                chosen[asked] = 1 + choice.answers.index(answer)
            columns[name] = codes + len(values) * chosen


def _number_readings(values: pa.Array) -> tuple[list[pa.Array], Array]:
    """The values as read with a decimal point and with a decimal comma, and where each reading holds."""
    odd = matches(values, _ODD_SIGN)
    if odd.any():
        signed = [text.translate(_TO_ASCII) for text in keep(values, odd).to_pylist()]
        values = replace(
            values, odd, strings([f"-{text[:-1]}" if text[-1] == "-" else text for text in signed])
        )
        odd = odd & matches(values, "-?[0-9]+")
    point, comma = matches(values, _WITH_POINT), matches(values, _WITH_COMMA)
    if comma.any():
        comma = comma & ~matches(values, _ADDRESS)
    marked = matches(values, f".*(?:,|{_GAP}).*") & point
    with_point = pc.replace_substring_regex(keep(values, marked), f",|{_GAP}", "")
    with_comma = pc.replace_substring(
        pc.replace_substring_regex(keep(values, comma), rf"\.|{_GAP}", ""), ",", "."
    )
    readings = [replace(values, marked, with_point), replace(values, comma, with_comma)]
    # A cell without either mark, such as 1 234, reads the same under both.
    return readings, np.stack([point | odd, comma | odd])


def _date_readings(values: pa.Array) -> tuple[list[pa.Array], Array]:
    """The values as read with the day first and with the month first, and where each reading holds."""
    valid = np.zeros((2, len(values)), bool)
    found = matches(values, _DATE)
    if not found.any():
        return [], valid
    found = found & ~matches(values, _PLAIN_DATE)
    both = [_dates(text) for text in keep(values, found).to_pylist()]
    valid[:, found] = [[bool(pair[side]) for pair in both] for side in (0, 1)]
    return [replace(values, found, strings([pair[side] for pair in both])) for side in (0, 1)], valid


def _dates(text: str) -> tuple[str, str]:
    parts = _DATE_PARTS.fullmatch(text.lower())
    if parts is None:
        return "", ""
    first, mark, second, third, hour, minutes, half, zone = parts.groups("")
    if len(first) == 4 and first.isdigit():
        year, orders = first, [(third, second)] * 2
    elif not first.isdigit():
        year, orders = third, [(second, first)] * 2
    elif not second.isdigit():
        year, orders = third, [(first, second)] * 2
    elif len(third) == 4 or mark == "/":
        year, orders = third, [(first, second), (second, first)]
    else:
        return "", ""  # 1.2.10 and 10-20-30 are more often codes than dates.
    if half:
        hour = str(int(hour) % 12 + 12 * (half == "pm"))
    time = f" {hour:0>2}{minutes}{zone.upper()}" if hour else ""
    day_first, month_first = (_date(year, month, day, time) for day, month in orders)
    # Only the day comes first in dates with dots.
    return day_first, "" if mark == "." and day_first and orders[0] != orders[1] else month_first


def _date(year: str, month: str, day: str, time: str) -> str:
    number = int(month) if month.isdigit() else _MONTH_NUMBERS.get(month, 0)
    if not (day.isdigit() and 1 <= int(day) <= 31 and 1 <= number <= 12 and len(year) in (2, 4)):
        return ""
    if len(year) == 2:
        warn(f"Years of two digits are read as 19{_CENTURY_TURNS} to 20{_CENTURY_TURNS - 1}.")
        year = ("19" if int(year) >= _CENTURY_TURNS else "20") + year
    return f"{year}-{number:02}-{day:0>2}{time}"
