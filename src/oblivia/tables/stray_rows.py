"""Rows that have the table's width and yet are none of its data: a further header, or a row in a comment.

Below a further header the ids may stand in any column, so an erased person would go unrecognised.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError
from oblivia.tables.arrow.arrays import Array, keep, matches, strings, take, to_numpy
from oblivia.tables.cells.values import MISSING, column_key
from oblivia.tables.raw.layout import RawTable, is_number


class StrayRows:
    """Checks the batches of one text file or sheet in turn. `person` is the position of its ids, if known."""

    def __init__(self, raw: RawTable, header: Sequence[str]) -> None:
        self._raw, self._header = raw, header
        self._names = [name for name in header if name and not is_number(name)]
        self._keys = set(map(column_key, self._names))
        self.person: int | None = None
        self._had_digits, self._had_words = np.zeros((2, raw.width), bool)
        self._last_line: int | None = None
        self._commented: int | None = None
        self._uncommented = False

    def expect_words(self, positions: Iterable[int]) -> None:
        """In prose, a cell without digits under cells that had some is no sign of a header."""
        self._had_words[list(positions)] = True

    def check_above(self) -> None:
        """The header that was found may be that of a second, wider table."""
        for number, cells in self._raw.above[:-1]:
            keys = set(map(column_key, cells))
            if self._person_key in keys and len(keys & self._keys) > 1:
                raise self._another_table(number)

    def check(self, values: pa.Array, codes: Array, lines: Array) -> None:
        """`codes` gives the position of each cell in `values`, by column and row."""
        if self.person == 0:
            self._check_comments(take(values, codes[0]), lines)
        if self._raw.width > 1:
            self._check_headers(values, codes, lines)
        self._last_line = int(lines[-1])

    @property
    def _person_key(self) -> str | None:
        key = None if self.person is None else column_key(self._header[self.person])
        return key if key in self._keys else None

    def _check_comments(self, ids: pa.Array, lines: Array) -> None:
        """If every id starts so, that is how they are written."""
        commented = matches(ids, r"(?s)#\s.*")
        if commented.any():
            self._commented = self._commented or int(lines[commented.argmax()])
        self._uncommented |= not commented.all()
        if self._commented and self._uncommented:
            raise InputError(
                f"{self._raw.place(self._commented)} starts like a comment, but has the cells of a row. "
                "Remove the line, or the # before its id."
            )

    def _check_headers(self, values: pa.Array, codes: Array, lines: Array) -> None:
        empty = to_numpy(pc.binary_length(values)) == 0
        names = _among(values, self._names)
        only_names = (names | empty)[codes].all(axis=0)
        suspects, first_words = only_names.copy(), np.zeros(len(lines), int)
        if self.person is not None:
            first_words = self._first_words(values, codes)
            suspects |= (first_words > 0) | names[codes[self.person]]
            named = names.copy()
            named[names] = _among(keep(values, names), [self._header[self.person]])
            named = named[codes]
            suspects[named.argmax(axis=1)[named.any(axis=1)]] = True
        for row in np.flatnonzero(suspects).tolist():
            cells = take(values, codes[:, row]).to_pylist()
            keys = [column_key(cell) for cell in cells if cell]
            if not 1 < len(keys) == len(set(keys)):
                continue
            before = int(lines[row - 1]) if row else self._last_line
            under_title = row > 0 and (~empty[codes[:, row - 1]]).sum() == 1
            apart = before is not None and (lines[row] > before + 1 or under_title)
            if only_names[row]:
                is_header = True
            elif self.person is not None and self._person_key in keys:
                signs = apart or first_words[row] or len(self._keys.intersection(keys)) > 1
                is_header = (apart or not any(map(is_number, cells))) and (
                    names[codes[self.person, row]] or (signs and _is_unlike_the_rest(values, codes, row))
                )
            else:
                is_header = (
                    first_words[row] >= (1 if apart else 2)
                    and not re.search("[0-9]", "".join(cells))
                    and _is_unlike_the_rest(values, codes, row)
                )
            if is_header:
                raise self._another_table(int(lines[row]))

    def _first_words(self, values: pa.Array, codes: Array) -> Array:
        """For each row, in how many columns it has the first word under cells that all had digits."""
        digits = to_numpy(pc.match_substring_regex(values, "[0-9]"))
        words = ~digits
        words[~digits] = ~matches(keep(values, ~digits), MISSING)
        counts = np.zeros(codes.shape[1], int)
        for column in np.flatnonzero(~self._had_words):
            found = words[codes[column]]
            end = int(found.argmax()) if found.any() else len(found)
            self._had_digits[column] |= digits[codes[column, :end]].any()
            self._had_words[column] = end < len(found)
            counts[end : end + 1] += self._had_digits[column]
        return counts

    def _another_table(self, line: int) -> InputError:
        return InputError(
            f"{self._raw.place(line)} looks like the header of another table, whose columns differ. Put each "
            "table in a file of its own, or give them the same header."
        )


def refuse_commented(
    ids: pa.Array | pa.ChunkedArray, is_erased: Callable[[str], bool], place: Callable[[int], str]
) -> None:
    """Stop at an erased id behind a #."""
    rows = np.flatnonzero(to_numpy(pc.starts_with(ids, "#")))
    for row, person in zip(rows.tolist(), take(ids, rows).to_pylist(), strict=True):
        if is_erased(person.lstrip("#").lstrip()) and not is_erased(person):
            raise InputError(f"{place(row)} has the id of an erased person behind a #. Remove the line.")


def _among(values: pa.Array, names: Iterable[str]) -> Array:
    """Which values are one of these names, as they are or as `column_key` spells them."""
    spellings = strings(
        [text for name in names for text in (name, column_key(name).replace("_", " "), column_key(name))]
    )
    return to_numpy(pc.is_in(pc.utf8_lower(values), pc.utf8_lower(spellings)))


def _is_unlike_the_rest(values: pa.Array, codes: Array, row: int) -> bool:
    """Whether no other row shares a cell with this one, but for copies of it."""
    columns = [take(values, column) for column in codes]
    same = np.array([to_numpy(pc.equal(cells, cells[row])) for cells in columns if cells[row].as_py()])
    return bool((same.any(axis=0) == same.all(axis=0)).all())
