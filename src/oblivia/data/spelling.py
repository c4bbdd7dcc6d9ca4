"""Numbers and dates as people write them, turned into one plain spelling.

Most cells say by themselves how they are meant: 1,5 and 1.234,5 have a decimal comma, and 31/01/2024 has
the day first. A cell that does not (1,234 or 01/02/2024) follows those that do, in its column or else in
its file. With no such evidence, or with evidence both ways, reading stops and the message names the flag.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, warn
from oblivia.data.arrays import Array, keep, matches, replace, strings, to_numpy
from oblivia.data.options import ReadOptions

_GAP = "[ '’\u00a0\u202f\u2009]"
_LEAD = "[1-9][0-9]{0,2}"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_SPACED = f"(?:{_GAP}[0-9]{{3}})+"
_COMMAS = "(?:,[0-9]{2})*(?:,[0-9]{3})+"  # In India, all groups but the last have two digits.
_WITH_POINT = rf"-?(?:[0-9]*\.[0-9]+{_EXPONENT}|{_LEAD}(?:{_COMMAS}|{_SPACED})(?:\.[0-9]+)?)"
_WITH_COMMA = rf"-?(?:[0-9]+,[0-9]+{_EXPONENT}|{_LEAD}(?:(?:\.[0-9]{{3}})+|{_SPACED})(?:,[0-9]+)?)"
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

    def __init__(self, flag: str, given: str | None, answers: tuple[str, str]) -> None:
        self.flag, self.given, self.answers = flag, given, answers
        self._shown: defaultdict[str, set[str]] = defaultdict(set)
        self._used: dict[str, tuple[str, str]] = {}

    def observe(self, column: str, answer: str) -> None:
        self._shown[column].add(answer)
        used, cell = self._used.get(column, (answer, ""))
        if used != answer:
            raise self._ambiguous(cell)

    def settle(self, column: str, cell: str, presumed: set[str], fallback: set[str]) -> str:
        """The answer for a cell that allows both.

        `presumed` counts as evidence from the column, and `fallback` holds where the file has none.
        """
        shown = self._shown[column] | presumed or set().union(*self._shown.values()) or fallback
        if len(shown) != 1:
            raise self._ambiguous(cell)
        (answer,) = shown
        if self._used.setdefault(column, (answer, cell))[0] != answer:
            raise self._ambiguous(cell)
        return answer

    def _ambiguous(self, cell: str) -> InputError:
        first, second = (f"{self.flag} {answer!r}" for answer in self.answers)
        return InputError(f"{cell} can be read in two ways. Add {first} or {second}.")


class Respeller:
    """Respells the batches of one file, and remembers the evidence from one to the next."""

    def __init__(self, options: ReadOptions, separator: str | None, place: Callable[[int], str]) -> None:
        self._separator, self._place = separator, place
        self._decimal = _Choice("--decimal", options.decimal, (".", ","))
        self._order = _Choice("--date-order", options.date_order, ("dmy", "mdy"))
        self._warned: set[str] = set()

    def __call__(self, values: pa.Array, columns: Mapping[str, Array]) -> tuple[pa.Array, dict[str, Array]]:
        """Each column is given as positions in `values`. So is the result, in a longer list of values."""
        chosen, parts = dict(columns), [values]
        for choice, read in ((self._decimal, _number_readings), (self._order, _date_readings)):
            readings, valid = read(values)
            if valid.any():
                for name, reading in self._choose(choice, values, readings, valid, columns):
                    moved = columns[name] + len(values) * (len(parts) + reading)
                    chosen[name] = np.where(reading < 0, chosen[name], moved)
                parts += readings
        return pa.concat_arrays(parts), chosen

    def _choose(
        self,
        choice: _Choice,
        values: pa.Array,
        readings: Sequence[pa.Array],
        valid: Array,
        columns: Mapping[str, Array],
    ) -> Iterator[tuple[str, Array]]:
        """For each column, which reading holds for each cell, or −1 for neither."""
        either = valid[0] | valid[1]
        columns = {name: codes for name, codes in columns.items() if either[codes].any()}
        telling = valid & ~valid[::-1]
        if choice.given is not None:
            side = choice.answers.index(choice.given)
            at_odds = telling[1 - side] & ~to_numpy(pc.equal(readings[1 - side], values))
            for name, codes in columns.items():
                if name not in self._warned and at_odds[codes].any():
                    self._warned.add(name)
                    cell = self._first(values, name, codes, at_odds)[1]
                    warn(f"{cell} does not fit {choice.flag} {choice.given!r}, and is read as text.")
                yield name, np.where(valid[side, codes], side, -1)
            return
        for name, codes in columns.items():
            for answer, tells in zip(choice.answers, telling, strict=True):
                if tells[codes].any():
                    choice.observe(name, answer)
        undecided = valid.all(axis=0) & ~to_numpy(pc.equal(*readings))
        usual = np.where(either, valid.argmax(axis=0), -1)
        for name, codes in columns.items():
            reading = usual[codes]
            if undecided[codes].any():
                text, cell = self._first(values, name, codes, undecided)
                answer = choice.settle(name, cell, *self._customs(choice, text))
                reading[undecided[codes]] = choice.answers.index(answer)
            yield name, reading

    def _first(self, values: pa.Array, name: str, codes: Array, marked: Array) -> tuple[str, str]:
        """A column's first marked cell, and words that name it."""
        row = int(marked[codes].argmax())
        text = values[codes[row]].as_py()
        return text, f"{self._place(row)}: {text!r} in the column {name!r}"

    def _customs(self, choice: _Choice, text: str) -> tuple[set[str], set[str]]:
        """What is presumed of an ambiguous cell, and what holds if nothing else speaks."""
        if choice is self._order:
            return set(), {"dmy"} if "." in text[:3] else set()
        # Files with semicolons come from places where 1.234 may well be a thousand and more.
        if "." not in text or self._separator == ";":
            return set(), set()
        return {"."} if self._separator in (",", None) else set(), {"."}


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
    return day_first, month_first


def _date(year: str, month: str, day: str, time: str) -> str:
    number = int(month) if month.isdigit() else _MONTH_NUMBERS.get(month, 0)
    if not (day.isdigit() and 1 <= int(day) <= 31 and 1 <= number <= 12 and len(year) in (2, 4)):
        return ""
    if len(year) == 2:
        warn(f"Years of two digits are read as 19{_CENTURY_TURNS} to 20{_CENTURY_TURNS - 1}.")
        year = ("19" if int(year) >= _CENTURY_TURNS else "20") + year
    return f"{year}-{number:02}-{day:0>2}{time}"
