"""Tables out: written as a stream, and wholly or not at all."""

import csv
import gzip
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError
from oblivia.core.files import atomic_file
from oblivia.data.arrays import Array, keep, matches, replace, strings, table
from oblivia.data.columnar import column_text
from oblivia.data.ids import check_ids
from oblivia.data.options import DEFAULT_OPTIONS, ReadOptions
from oblivia.data.sources import Source
from oblivia.data.tables import open_table
from oblivia.data.values import NUMBER, find_column

Write = Callable[[pa.Table], None]

_FORMULA = r"(?s)(?:\s*[=+@＝＋－＠-]|[\t\r]).*"


def as_text(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula. Numbers stay."""
    risky = matches(cells, _FORMULA) & ~matches(cells, NUMBER + "|-+")
    return replace(cells, risky, pc.utf8_replace_slice(keep(cells, risky), 0, 0, "'"))


@contextmanager
def table_writer(path: Path | None) -> Iterator[Write]:
    """Yield a function that appends a batch. The name's ending chooses Parquet, TSV, gzip or plain CSV.

    With no path, CSV goes to standard output. Write an empty batch to get the header of an empty table.
    """
    with _writer(path, _TextForm(separator=_separator(path) or ",", escape=True)) as write:
        yield write


def copy_without(
    source: Source,
    target: Path | None,
    person_column: str,
    drop: Callable[[list[str]], Sequence[bool] | Array],
    options: ReadOptions = DEFAULT_OPTIONS,
) -> tuple[int, int]:
    """Copy a table's cells as they are, but for the rows whose ids `drop` marks.

    Returns:
        How many rows were kept, and how many dropped.
    """
    stream = open_table(source, options, expect=[person_column])
    stream.keep_verbatim(*stream.columns)
    person, raw = find_column(stream.columns, person_column), stream.raw
    form = _TextForm(
        separator=_separator(target) or raw.separator or ",",
        header=raw.header is not None,
        encoding=options.encoding or "utf-8",
    )
    kept = dropped = 0
    with _writer(target, form) as write:
        for tidy, rows in stream.with_originals():
            check_ids(tidy[person], stream.place)
            gone = np.asarray(drop(tidy[person].to_pylist()), bool)
            write(keep(rows, ~gone).rename_columns(list(raw.header or rows.column_names)))
            kept, dropped = kept + int((~gone).sum()), dropped + int(gone.sum())
        if not kept + dropped:
            write(table(dict.fromkeys(stream.columns, strings([]))))
    return kept, dropped


def _separator(path: Path | None) -> str | None:
    return "\t" if path and path.name.lower().endswith((".tsv", ".tsv.gz")) else None


@dataclass(frozen=True, kw_only=True)
class _TextForm:
    separator: str
    header: bool = True
    escape: bool = False
    encoding: str = "utf-8"


@contextmanager
def _writer(path: Path | None, form: _TextForm) -> Iterator[Write]:
    if path is None or str(path) == "-":
        yield _text_writer(sys.stdout, form)
        return
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".npz", ".json"):
        raise InputError(
            f"Cannot write a table as {suffix}. End the name in .csv, .tsv, .csv.gz or .parquet."
        )
    with atomic_file(path) as draft, ExitStack() as files:
        if suffix in (".parquet", ".pq"):
            yield files.enter_context(_parquet_writer(draft))
            return
        file = files.enter_context(
            gzip.GzipFile(draft, "wb", 6, mtime=0) if suffix == ".gz" else draft.open("wb")
        )
        yield _text_writer(files.enter_context(io.TextIOWrapper(file, form.encoding, newline="")), form)


def _text_writer(file: IO[str], form: _TextForm) -> Write:
    lines = csv.writer(file, delimiter=form.separator, lineterminator="\n")
    header_due = form.header

    def texts(cells: pa.Array) -> list[str]:
        found: list[str] = (as_text(cells) if form.escape else cells).to_pylist()
        return found

    def write(rows: pa.Table) -> None:
        nonlocal header_due
        if header_due:
            lines.writerow(texts(strings(rows.column_names)))
            header_due = False
        lines.writerows(zip(*(texts(column_text(column)) for column in rows.columns), strict=True))

    return write


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Write]:
    import pyarrow.parquet

    with ExitStack() as files:
        writer = None

        def write(rows: pa.Table) -> None:
            nonlocal writer
            writer = writer or files.enter_context(pyarrow.parquet.ParquetWriter(path, rows.schema))
            writer.write_table(rows.cast(writer.schema))

        yield write
        if writer is None:
            write(table({}))
