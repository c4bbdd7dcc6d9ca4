"""CSV and its kin, as a stream.

A block of well-formed lines goes to Arrow's parser. Any other block is split here, row by row, which
knows each row's line number and takes a stray quote for text. No general parser does that: they join such
a row to those after it, in silence.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from oblivia.core.errors import InputError, warn
from oblivia.tables.arrow.arrays import matches, strings
from oblivia.tables.limits import MAX_CELL_CHARACTERS, rows_per_batch
from oblivia.tables.options import ReadOptions
from oblivia.tables.raw.decoding import LINE_END, Decoded, Verbatim, count_lines, split_lines
from oblivia.tables.raw.layout import (
    SAMPLE_ROWS,
    Block,
    Layout,
    Line,
    RawTable,
    Wanted,
    find_layout,
    numbered,
)
from oblivia.tables.text.quoting import ESCAPE_ADVICE, Escapes, Quoting

BLOCK_CHARACTERS = 4 * 2**20
SEPARATORS = "\t;|,"
"""On a tie the first wins, since commas also stand inside numbers and sentences."""
_BLANK = re.compile(r"[\r\n]+")


def open_delimited(stream: IO[bytes], name: str, options: ReadOptions, wanted: Wanted) -> RawTable:
    text = _Text(Decoded(stream, name, options), prose=wanted.prose)
    hint = re.match(rf'"?sep=([^"\r\n])"?(?:{LINE_END.pattern})', text.buffer)
    if hint:
        text.advance(hint.end())
    separator = options.delimiter or (hint[1] if hint else _find_separator(text, options, wanted))
    escapes = Escapes(name, separator, _usual_width(text, separator), options)
    top = Verbatim(text.source)
    sample = _Splitter(text, escapes.settle(text.buffer, text.end, text.line), verbatim=top)
    layout = find_layout(list(islice(sample, SAMPLE_ROWS)), wanted, name)
    if hint and layout.comments is not None:
        layout.comments.insert(0, (1, [hint[0].strip()]))
    verbatim = None
    if wanted.purpose == "copy":
        verbatim = Verbatim(text.source, top.rows[layout.header_line] if layout.header_line else "")
    blocks = _blocks(text, escapes, layout, verbatim, strict=wanted.purpose == "ids")
    return replace(layout.table(name, blocks, separator), verbatim=verbatim, shown=escapes.shown)


class _Text:
    """A window on the file that starts at a row, and reaches a whole row past `end`."""

    def __init__(self, source: Decoded, *, prose: bool) -> None:
        self.prose, self.doubted = prose, False
        self.source, self.name, self.buffer, self.end, self.line = source, source.name, "", 0, 1
        self.advance(0)

    def advance(self, position: int) -> None:
        self.line += count_lines(self.buffer, 0, position)
        self.buffer = self.buffer[position:]
        size = BLOCK_CHARACTERS + MAX_CELL_CHARACTERS + len("\r\n")
        self.buffer += self.source.read(max(0, size - len(self.buffer)))
        if len(self.buffer) == size and self.source.has_more():
            last = max(self.buffer.rfind(end, 0, BLOCK_CHARACTERS) for end in "\r\n")
            self.source.check_row(self.line, size if last < 0 else 0)
            self.end = self.after_line(last)
            return
        if self.buffer and not self.buffer.endswith(("\r", "\n")):
            self.buffer += found[0] if (found := LINE_END.search(self.buffer)) else "\n"
        self.end = len(self.buffer)

    def after_line(self, position: int) -> int:
        found = LINE_END.search(self.buffer, position)
        return found.end() if found else len(self.buffer)


class _Splitter:
    """The rows that start before the window's end. `position` is where the next one starts.

    Args:
        strict: Whether to stop where quotes may have joined rows.
        verbatim: Gets the text of each row.
    """

    def __init__(
        self,
        text: _Text,
        quoting: Quoting,
        width: int | None = None,
        *,
        strict: bool = False,
        verbatim: Verbatim | None = None,
    ) -> None:
        self._text, self._quoting, self._width = text, quoting, width
        self._strict, self._verbatim, self.position = strict, verbatim, 0

    def __iter__(self) -> Iterator[Line]:
        text, buffer, number = self._text, self._text.buffer, self._text.line
        while self.position < text.end:
            start = self.position
            if blank := _BLANK.match(buffer, start, text.end):
                self.position, number = blank.end(), number + count_lines(blank[0])
                continue
            cells, end = self._quoting.row(buffer, start)
            text.source.check_row(number, end - start)
            breaks = count_lines(buffer, start, end)
            if breaks and (first := self._if_joined(LINE_END.split(buffer[start:end]), number)):
                cells, end, breaks = first.split("\t"), start + len(first), 0
            self.position = text.after_line(end)
            if self._verbatim:
                self._verbatim.rows[number] = buffer[start : self.position]
            yield number, cells
            number += breaks + 1

    def _if_joined(self, lines: list[str], number: int) -> str | None:
        """The first line of a row, if it is to be a row by itself."""
        separator = self._quoting.separator
        if not all(line.count(separator) + 1 == self._width for line in lines if line):
            return None
        if self._text.prose and (self._width == 1 or self._text.doubted):
            return None  # Lines of prose often have as many commas as a row, so one warning is enough.
        # Two stray quotes enclose what are whole rows. Files with tabs seldom quote at all.
        if separator == "\t":
            return lines[0]
        doubt = (
            f"{self._text.name}: quotes make one row of lines {number} to {number + len(lines) - 1}, "
            "though each looks like a row of its own. If they are, remove the quotes."
        )
        if self._strict:
            raise InputError(f"{doubt} If not, join them into one line.")
        warn(doubt)
        self._text.doubted = True
        return None


def _sample(text: _Text, separator: str) -> list[list[str]]:
    return [cells for _, cells in islice(_Splitter(text, Quoting(separator)), SAMPLE_ROWS)]


def _usual_width(text: _Text, separator: str) -> int | None:
    """Among the first rows that backslashes have no part in."""
    widths = Counter(len(cells) for cells in _sample(text, separator) if "\\" not in "".join(cells))
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=None)


def _find_separator(text: _Text, options: ReadOptions, wanted: Wanted) -> str:
    """The separator that reveals the expected names, and then splits the most rows evenly."""
    remembered = options.remembered.delimiter if options.remembered else None
    merits = {}
    for separator in dict.fromkeys((remembered or "") + SEPARATORS):
        rows = _sample(text, separator)
        lengths = Counter(len(cells) for cells in rows if len(cells) > 1)
        header = max(rows, key=wanted.evidence_in, default=[])
        named = wanted.evidence_in(header)
        if separator not in ",;\t" and wanted.header is None and not named:
            continue  # A list of ids such as auth0|123.
        if separator not in ("," if wanted.prose else SEPARATORS) and named and len(header) == 1:
            continue  # A single column, whose cells may hold anything.
        merits[separator] = named, lengths[len(header)] if named else 0, max(lengths.values(), default=0)
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][-1] else ","


def _blocks(
    text: _Text, escapes: Escapes, layout: Layout, verbatim: Verbatim | None, *, strict: bool
) -> Iterator[Block]:
    start = 0
    for _ in range(layout.first_line - text.line):
        start = text.after_line(start)
    text.advance(start)
    size = rows_per_batch(layout.width)
    while text.buffer:
        block, quoting = text.buffer[: text.end], escapes.settle(text.buffer, text.end, text.line)
        if (rows := _parse_well_formed(block, quoting, layout.width)) is not None:
            spelled = split_lines(block) if verbatim else []
            for start in range(0, len(rows), size):
                part = rows.slice(start, size)
                if verbatim:
                    verbatim.rows.update(enumerate(spelled[start : start + size], text.line + start))
                yield Block(part, text.line + start + np.arange(len(part)))
            text.advance(text.end)
            continue
        splitter = _Splitter(text, quoting, layout.width, strict=strict, verbatim=verbatim)
        advice = ESCAPE_ADVICE if quoting.escapes.search(block) else None
        lines = iter(splitter)
        while batch := list(islice(lines, size)):
            yield layout.block(batch, f"{text.name}, line", advice)
        text.advance(splitter.position)


def _parse_well_formed(block: str, quoting: Quoting, width: int) -> pa.Table | None:
    """The rows of a block in which every line is one row and every quote is in its place, or else None."""
    separator = quoting.separator
    if width == 1 or not separator.isascii() or separator in " \0":
        return None
    if quoting.escape == "backslash" and quoting.escapes.search(block):
        return None
    ends = rf"\x{ord(separator):02x}\r\n"
    if '"' in block and not matches(strings([block]), rf'(?:(?:"(?:[^"\r\n]|"")*"|[^"{ends}]*)[{ends}])*')[0]:
        return None
    names, content = numbered(width), block.encode(errors="backslashreplace")
    try:
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return rows if len(rows) == count_lines(block) else None
