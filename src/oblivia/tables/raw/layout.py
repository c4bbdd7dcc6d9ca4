"""Where the table lies among the rows of a file: under a title, with or without a header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from oblivia.core.errors import InputError, warn
from oblivia.people.ids import IdKind
from oblivia.tables.arrow.arrays import Array, strings
from oblivia.tables.cells.values import NUMBER, column_key
from oblivia.tables.limits import BATCH_BYTES, check_columns
from oblivia.tables.options import ReadOptions
from oblivia.tables.raw.decoding import Verbatim, count_lines

SAMPLE_ROWS = 100
PADDING = " \t\n\r\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"

Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""
Purpose = Literal["rows", "ids", "copy"]
"""Whoever reads a list of ids or makes a copy answers for every line, and is given those that are no rows."""


class Reformatted(NamedTuple):
    """A cell of a sheet that shows other digits than it holds."""

    address: str
    stored: str
    shown: str


_FRAME = re.compile(r"-{3}[-+]*|\(\d+ rows?\)")
"""What a database's shell prints under the header and under the rows."""


class Block(NamedTuple):
    """Some rows with their cells as the source has them, and their numbers in the source."""

    rows: pa.Table
    lines: Array
    numeric: Mapping[int, Array] = {}
    """For the positions of columns of text: the cells that the source holds as numbers, and so are plain."""

    def pieces(self) -> Iterator["Block"]:
        """The same rows in blocks of bounded bytes. A table in memory is batched by its rows alone."""
        size = max(1, len(self.rows) * BATCH_BYTES // max(BATCH_BYTES, self.rows.nbytes))
        for start in range(0, len(self.rows), size):
            part = slice(start, start + size)
            numeric = {at: cells[part] for at, cells in self.numeric.items()}
            yield Block(self.rows.slice(start, size), self.lines[part], numeric)


@dataclass(frozen=True)
class RawTable:
    """A source that is open but not yet tidied. `header` is None if it has none."""

    name: str
    header: Sequence[str] | None
    width: int
    blocks: Iterator[Block]
    separator: str | None = None
    typed: bool = False
    """Whether a program wrote it as a table, so that every row is data."""
    above: Sequence[Line] = ()
    """The lines above the table that were left out, comments aside."""
    comments: Sequence[Line] = ()
    """Those met so far, unless only rows are wanted."""
    reformatted: Callable[[int], Iterable[Reformatted]] = lambda _: ()
    """Such cells in the column at a position."""
    hidden_rows: Callable[[], list[int]] = list
    """The numbers of the filled rows that a spreadsheet does not show."""
    json_lines: bool = False
    nested: frozenset[int] = frozenset()
    """The positions of the columns whose text stands for lists or records."""
    id_kinds: Mapping[int, IdKind] = field(default_factory=dict)
    """For the positions of columns of a database's UUIDs or decimals, which may come as text."""
    verbatim: Verbatim | None = None
    """Where a text file is read for a copy."""
    shown: Callable[[ReadOptions], ReadOptions] = lambda options: options
    """Adds to some options what the file's form has shown so far, for later files to fall back on."""

    def place(self, line: int) -> str:
        return f"{self.name}, {'line' if self.separator or self.json_lines else 'row'} {line}"


@dataclass(frozen=True)
class Wanted:
    """What the caller knows of the header. None means: there is one only if it has an expected name."""

    header: bool | None
    expect: Sequence[str]
    purpose: Purpose = "rows"
    prose: bool = False
    """Whether a column holds free text, which may start with a # and have any number of lines."""

    def count_in(self, cells: Iterable[str]) -> int:
        keys = {column_key(cell.strip(PADDING)) for cell in cells}
        return sum(column_key(name) in keys for name in self.expect)

    def evidence_in(self, cells: list[str]) -> int:
        """`count_in`, but 0 where data could match by chance: a few numbers, or a file without a header."""
        if self.header is False or not (count := self.count_in(cells)):
            return 0
        named = count >= count_filled(cells) or self.count_in(cell for cell in cells if not is_number(cell))
        return count if named else 0


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_line: int
    """Rows with a lower number are no data."""
    width: int
    lengths: frozenset[int]
    """How many cells a row may have, counting empty ones after a trailing separator."""
    above: Sequence[Line]
    comments: list[Line] | None
    """It grows as blocks are read. None if nobody wants them."""
    header_line: int | None = None
    prose: bool = False

    def table(self, name: str, blocks: Iterator[Block], separator: str | None = None) -> RawTable:
        comments = () if self.comments is None else self.comments
        return RawTable(name, self.header, self.width, blocks, separator, above=self.above, comments=comments)

    def block(self, lines: Iterable[Line], where: str, advice: str | None = None) -> Block:
        """The rows among `lines`. `where` is followed by a number in errors."""
        rows, numbers = [], []
        for number, cells in lines:
            if number < self.first_line:
                continue
            fits = len(cells) in self.lengths and (
                len(cells) == self.width or not _extent(cells[self.width :])
            )
            if fits and not (self.width == 1 and not self.prose and cells[0].startswith("# ")):
                rows.append(cells)
                numbers.append(number)
            elif _is_comment(cells):
                if self.comments is not None:
                    self.comments.append((number, cells))
            elif _extent(cells) and not (len(cells) == 1 and _FRAME.fullmatch(cells[0].strip())):
                raise InputError(
                    f"{where} {number} has {len(cells)} cell{'s' * (len(cells) != 1)}, but the table has "
                    f"{self.width} columns. {f'{advice} Or mend' if advice else 'Mend'} or remove it; a cell "
                    "that holds the separator needs quotes."
                )
        columns = [strings([cells[index] for cells in rows]) for index in range(self.width)]
        return Block(pa.Table.from_arrays(columns, names=numbered(self.width)), np.array(numbers, np.int64))


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def find_layout(sample: Sequence[Line], wanted: Wanted, name: str) -> Layout:
    """The layout that the first rows of a file show."""
    filled = [line for line in sample if _extent(line[1])]
    if not filled:
        raise InputError(f"{name} is empty. Check the path, or the export that made it.")
    lengths = Counter(len(cells) for _, cells in reversed(filled))
    usual = max(lengths, key=lengths.__getitem__)
    # A column may be named "# of visits".
    rows = [
        line for line in filled if not _is_comment(line[1]) or 1 < count_filled(line[1]) >= usual - 1
    ] or filled
    if wanted.prose and wanted.header is False and usual == 1:
        rows = filled
    widest = max((_extent(cells) for _, cells in rows if len(cells) == usual), default=usual)
    found = [wanted.evidence_in(cells) for _, cells in rows]
    if max(found):
        top = max(range(len(rows)), key=lambda at: (found[at], _extent(rows[at][1]) >= widest))
    else:
        titles = [_is_title(cells, usual, widest, headed=bool(wanted.header)) for _, cells in rows]
        top = titles.index(False) if False in titles else 0
    number, cells = rows[top]
    check_columns(max(usual, len(cells)), name)
    headed = bool(wanted.header or max(found))
    doubtful = [line for line in rows[:top] if not headed or count_filled(line[1]) >= widest]
    header = cells[: _extent(cells)]
    if headed and (doubtful or not max(found)):
        _check_is_header(header, [below for _, below in rows[top + 1 :]], f"{name}, line {number},")
    comments = None
    if wanted.purpose == "rows":
        # A line that starts with | is a comment, in the format of C4.5.
        note_left_out([line for line in doubtful if not line[1][0].startswith("|")], name)
    else:
        comments = [line for line in filled if line[0] < number and line not in rows]
    if not headed:
        return Layout(
            None, number, widest, frozenset({usual, widest}), rows[:top], comments, prose=wanted.prose
        )
    # A name may hold line breaks.
    after = next((line for line, _ in sample if line > number), number + 1 + count_lines(" ".join(cells)))
    allowed = frozenset({len(header), len(cells), max(usual, len(header))})
    return Layout(header, after, len(header), allowed, rows[:top], comments, number, wanted.prose)


def note_left_out(above: Iterable[Line], name: str) -> None:
    for line in above:
        warn(f"{name}: line {line[0]}, {opening(line)!r}, stands above the table and is left out.")


def opening(line: Line) -> str:
    """For a message: how a line starts."""
    return next(cell for cell in line[1] if cell.strip(PADDING))[:60]


def is_phrase(cell: str) -> bool:
    """Whether a cell has several words, as a title has and an id seldom does."""
    return " " in cell.strip() and not cell.replace(" ", "").isdigit()


def _check_is_header(header: list[str], below: list[list[str]], where: str) -> None:
    numeric = [float(cell.strip(PADDING)) for cell in header if is_number(cell)]
    counts_up = len(numeric) > 2 and (np.diff(numeric) == 1).all()
    others = [cells for cells in below if cells[: len(header)] != header]
    recurs = any(
        cell.strip() and sum(cells[index : index + 1] == [cell] for cells in others) > 1
        for index, cell in enumerate(header)
    )
    if recurs or (numeric and not counts_up):
        raise InputError(
            f"{where} looks like data, not like the names of columns. If the file has no header, add "
            "--no-header: the columns are then named 1, 2, ... Otherwise give the columns names that are "
            "unlike their values or, in training, name the label with --label."
        )


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell.strip(PADDING)) is not None


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].startswith("#") and len(cells) == 1 and " " in cells[0])


def _is_title(cells: list[str], usual: int, widest: int, *, headed: bool) -> bool:
    if headed:
        return _extent(cells) < widest and count_filled(cells) <= 2
    return len(cells) < usual and count_filled(cells) == 1 < widest


def count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip(PADDING)) for cell in cells)


def _extent(cells: list[str]) -> int:
    """How many cells there are up to the last that holds something."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip(PADDING)), 0)
