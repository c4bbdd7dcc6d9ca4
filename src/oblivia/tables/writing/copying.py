"""The table that `filter` copies, and the checks that the copy costs nothing but the rows it is to drop."""

import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from oblivia.core.errors import InputError
from oblivia.core.streams import is_stream
from oblivia.tables.arrow.columnar import PARQUET_SUFFIXES
from oblivia.tables.cells.spelling import Dialect
from oblivia.tables.cells.values import column_key, find_column
from oblivia.tables.options import ReadOptions, Source
from oblivia.tables.parquet.folders import partition_keys, would_be_part
from oblivia.tables.raw.layout import Wanted, count_filled, is_phrase, note_left_out, opening
from oblivia.tables.raw.typed_tables import TypedTable
from oblivia.tables.schema import Schema
from oblivia.tables.sources import open_raw, path_of
from oblivia.tables.stream import TableStream
from oblivia.tables.writing.typed_copies import TypedCopy

_ELSEWHERE = "Write the copy to another file."


class Original:
    """A table that needs only the person column, with nothing respelled. No `target` is standard output."""

    def __init__(self, source: Source, target: Path | None, schema: Schema, options: ReadOptions) -> None:
        assert schema.person is not None
        raw = open_raw(source, options, Wanted(options.header, [schema.person], "copy", bool(schema.texts)))
        parts = raw.parts if isinstance(raw, TypedTable) else ()
        self.typed_copy = None
        """Set where both ends have types. `stream` then has the person column alone."""
        if isinstance(raw, TypedTable) and target and target.suffix.lower() in PARQUET_SUFFIXES:
            self.typed_copy = TypedCopy(raw, schema.person, target)
            raw = self.typed_copy.people
        self.stream = stream = TableStream(raw, options)
        self.person = find_column(stream.columns, schema.person)
        stream.keep_verbatim(*stream.columns)
        stream.follow(Dialect(first_rules=True))  # Only ids are read here, and their text never changes.
        if schema.typed_ids:
            stream.keep_as_ids(self.person)
        stream.expect_people(self.person)
        for line in raw.above:
            if self._may_be_row(line[1]):
                raise InputError(
                    f"{raw.place(line[0])}, {opening(line)!r}, stands above the header, but looks like a row "
                    "of a table. Move the header to the top, or remove that line."
                )
        target = None if str(target) == "-" else target
        path, self._in_place = path_of(source), False
        if path and path.is_dir():
            _check_beside_parts(path, parts, target)
        elif isinstance(source, str | os.PathLike) and _is_same(path or sys.stdin, target or sys.stdout):
            self._in_place = True
            self._check_form_stays(target)
            self.check_nothing_lost()
        note_left_out(raw.above, raw.name)
        stream.note_reformatted_ids(self.person, schema.id_kind)

    def check_nothing_lost(self) -> None:
        """Ask once every row is read, before the copy takes its place."""
        raw = self.stream.raw
        if self._in_place and (lost := [*raw.above, *raw.comments]):
            raise InputError(
                f"{raw.place(min(lost)[0])}, {opening(min(lost))!r}, is no row of the table, and would be "
                f"lost if the copy replaced its source. {_ELSEWHERE}"
            )

    def _may_be_row(self, cells: list[str]) -> bool:
        """A title fills at most half of the columns, or names a field, as in "Exported:"."""
        width, filled = len(self.stream.columns), count_filled(cells)
        if filled == 1:
            return width == 1 and not any(map(is_phrase, cells))
        if self.stream.raw.header is not None and column_key(self.person) in map(column_key, cells):
            return True
        return len(cells) >= width and 2 * filled > width and not cells[0].rstrip().endswith(":")

    def _check_form_stays(self, target: Path | None) -> None:
        raw = self.stream.raw
        if target is None or is_stream(target):
            raise InputError(
                f"The output goes into {raw.name} itself, which would double its rows. {_ELSEWHERE}"
            )
        if raw.json_lines and target.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
            raise InputError(f"{raw.name} is JSON Lines, and would lose its types as CSV. {_ELSEWHERE}")
        if raw.typed and not raw.json_lines and target.suffix.lower() not in PARQUET_SUFFIXES:
            raise InputError(f"{raw.name} is Parquet, and would lose its types under that name. {_ELSEWHERE}")
        if not raw.typed and raw.separator is None:
            raise InputError(
                f"{raw.name} is a workbook, of which only one sheet's values would stay. {_ELSEWHERE}"
            )


def _check_beside_parts(folder: Path, parts: Sequence[Path], target: Path | None) -> None:
    if any(_is_same(part, target or sys.stdout) for part in parts):
        is_whole = len(parts) == 1 and not partition_keys(parts[0].relative_to(folder).parent)
        clashes = not (is_whole and target and target.suffix.lower() in PARQUET_SUFFIXES)
    else:
        root, place = os.path.realpath(folder), Path(os.path.realpath(target or folder))
        clashes = place.is_relative_to(root) and would_be_part(place.relative_to(root))
    if clashes:
        raise InputError(
            f"{target or 'The output'} would be a part of {folder}, and hold the rows of its other parts "
            "again. Write the copy outside that folder, or filter each part by itself."
        )


def _is_same(one: Path | IO[str], other: Path | IO[str]) -> bool:
    """Whether both are one plain file, by whatever name or link."""
    try:
        first, second = (
            end.stat() if isinstance(end, Path) else os.fstat(end.fileno()) for end in (one, other)
        )
        return stat.S_ISREG(first.st_mode) and os.path.samestat(first, second)
    except (OSError, ValueError):  # There is no such file yet, or a stream has none behind it.
        return False
