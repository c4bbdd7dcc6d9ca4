"""Tables out: written as a stream, and wholly or not at all."""

import codecs
import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from oblivia.core.errors import InputError
from oblivia.core.files import atomic_file
from oblivia.tables.arrow.arrays import Array, keep, strings, table
from oblivia.tables.arrow.columnar import PARQUET_SUFFIXES
from oblivia.tables.cells.ids import owner_ids
from oblivia.tables.databases.urls import has_database_scheme
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.raw.decoding import codec_name
from oblivia.tables.raw.layout import RawTable
from oblivia.tables.schema import Schema
from oblivia.tables.writing.copying import Original
from oblivia.tables.writing.parquet_writer import parquet_writer
from oblivia.tables.writing.text_writers import delimited_lines, json_lines

Write = Callable[[pa.Table], None]
_Format = Literal["csv", "tsv", "json lines", "parquet"]

_TEXT_FORMATS: dict[str, _Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "json lines",
    ".ndjson": "json lines",
}
_NOT_WRITTEN = (".xlsx", ".xls", ".npz", ".json", ".zip", ".bz2", ".xz", ".zst", *PARQUET_SUFFIXES)


@dataclass(frozen=True)
class _Encoding:
    """That of a source is known only as far as it has been read, so it is asked for at each write."""

    name: Callable[[], str] = lambda: "utf-8"
    marked: bool = False


_UTF_8 = _Encoding()


@contextmanager
def table_writer(path: Path | None, *, header: bool = True) -> Iterator[Write]:
    """Yield a function that appends a batch. The name's ending chooses the format, which is else CSV.

    With no path, CSV goes to standard output. Write an empty batch to get the header of an empty table.
    """
    _spare_database(path)
    kind = _format(path) or "csv"
    lines = delimited_lines("\t" if kind == "tsv" else ",", header=header, guarded=True)
    with _writer(path, kind, lines, _UTF_8) as write:
        yield write


def copy_without(
    source: Source,
    target: Path | None,
    schema: Schema,
    drop: Callable[[pa.Array, Callable[[int], str]], Array],
    options: ReadOptions = DEFAULT_OPTIONS,
) -> tuple[int, int]:
    """Copy a table's cells as they are, but for the rows that `drop` marks, given their ids and places.

    Returns:
        How many rows were kept, and how many dropped.
    """
    _spare_database(target)
    original = Original(source, target, schema, options)
    if original.typed_copy:
        return original.typed_copy.write(original.stream, schema, drop)
    stream, person, raw = original.stream, original.person, original.stream.raw
    kept = dropped = 0
    with _copier(raw, target, options) as write:
        for tidy, rows in stream.with_originals():
            gone = drop(owner_ids(tidy[person], stream.place, schema), stream.place)
            write(rows.rename_columns(list(raw.header or rows.column_names)), stream.lines, ~gone)
            kept, dropped = kept + int((~gone).sum()), dropped + int(gone.sum())
        original.check_nothing_lost()
        if not kept + dropped:
            write(table(dict.fromkeys(stream.columns, strings([]))), stream.lines[:0], np.zeros(0, bool))
    return kept, dropped


def _spare_database(target: Path | None) -> None:
    """It may be the one that is being read, and holds more than this table."""
    if has_database_scheme(str(target)):
        raise InputError("The output is a URL, and Oblivia never writes to a database. Name a file.")


def _keeps_lines(raw: RawTable, target: Path | None) -> bool:
    """Whether a copy under this name has the form of its source, a text file, and so gets its very lines."""
    if raw.json_lines:
        return _suffix(target) == ".json" or _format(target) in (None, "json lines")
    return raw.separator is not None and _format(target) in (None, "csv", *["tsv"] * (raw.separator == "\t"))


@contextmanager
def _copier(
    raw: RawTable, target: Path | None, options: ReadOptions
) -> Iterator[Callable[[pa.Table, Array, Array], None]]:
    """Yield a function of some rows, their numbers in the source, and which of them to write."""
    if verbatim := raw.verbatim:
        encoding = _Encoding(lambda: verbatim.text.encoding, verbatim.text.marked)
    else:
        named = codec_name(options.encoding or "utf-8")
        encoding = _Encoding(lambda: named)
    if verbatim and _keeps_lines(raw, target):
        with _text_file(target, encoding) as put:
            header = [verbatim.header]  # It waits for the first rows, so that an early error writes nothing.

            def copy(_: pa.Table, lines: Array, kept: Array) -> None:
                put("".join([*header, *compress(verbatim.take(lines.tolist()), kept)]))
                header.clear()

            yield copy
        return
    kind = _format(target) or "csv"
    separator = "\t" if kind == "tsv" else raw.separator or ","
    lines = delimited_lines(separator, header=raw.header is not None, guarded=False)
    with _writer(target, kind, lines, encoding) as write:
        yield lambda rows, _, kept: write(keep(rows, kept))


def _suffix(path: Path | None) -> str:
    """Of the content, which may be packed."""
    return "" if path is None else Path(path.name.lower().removesuffix(".gz")).suffix


def _format(path: Path | None) -> _Format | None:
    if path and path.suffix.lower() in PARQUET_SUFFIXES:
        return "parquet"
    if path and _suffix(path) in _NOT_WRITTEN:
        ending = path.name[path.name.lower().rindex(_suffix(path)) :]
        raise InputError(
            f"Cannot write a table as {ending}. End the name in .csv, .tsv or .jsonl, any of them with .gz, "
            "or in .parquet."
        )
    return _TEXT_FORMATS.get(_suffix(path))


@contextmanager
def _writer(
    path: Path | None, kind: _Format, delimited: Callable[[pa.Table], str], encoding: _Encoding
) -> Iterator[Write]:
    if path and kind == "parquet":
        with atomic_file(path) as draft, parquet_writer(draft) as write:
            yield write
        return
    lines, encoding = (json_lines, _UTF_8) if kind == "json lines" else (delimited, encoding)
    with _text_file(path, encoding) as put:
        yield lambda rows: put(lines(rows))


@contextmanager
def _text_file(path: Path | None, encoding: _Encoding) -> Iterator[Callable[[str], None]]:
    """Standard output has its own encoding."""
    if path is None or str(path) == "-":
        try:
            yield lambda text: print(text, end="", file=sys.stdout)
        except UnicodeEncodeError as cause:
            raise _unwritable(cause, sys.stdout.encoding, "standard output. Name a file with -o.") from None
        return
    try:
        with atomic_file(path) as draft, ExitStack() as files:
            packed = path.suffix.lower() == ".gz"
            file = files.enter_context(gzip.GzipFile(draft, "wb", 6) if packed else draft.open("wb"))
            encoder = cache(lambda name: codecs.getincrementalencoder(name)())

            def put(text: str) -> None:
                file.write(encoder(encoding.name()).encode(text))

            put("\ufeff" * encoding.marked)
            yield put
    except UnicodeEncodeError as cause:
        advice = "Write Parquet or JSON Lines, or leave out --encoding."
        raise _unwritable(cause, encoding.name(), f"{path}. {advice}") from None


def _unwritable(cause: UnicodeEncodeError, encoding: str, where: str) -> InputError:
    text = cause.object[cause.start : cause.end][:20]
    return InputError(f"Cannot write {text!r} as {encoding} text to {where}")
