"""From a path, standard input, a query or an object to an open table. A file's first bytes say its kind."""

import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from oblivia.core.errors import InputError
from oblivia.core.protected import SQLITE
from oblivia.tables.damage import reading
from oblivia.tables.databases.database import Database
from oblivia.tables.databases.urls import is_url
from oblivia.tables.limits import MAX_FILE_BYTES, MAX_LOADED_BYTES, check_limit, check_unpacked
from oblivia.tables.options import ReadOptions, Source
from oblivia.tables.parquet.commit_logs import refuse_uncommitted
from oblivia.tables.parquet.reader import open_parquet, open_parquet_folder
from oblivia.tables.parquet.versioned import refuse_versioned
from oblivia.tables.raw.frames import open_frame
from oblivia.tables.raw.layout import Block, RawTable, Wanted
from oblivia.tables.raw.typed_tables import TypedTable
from oblivia.tables.text.json_lines import is_json_lines, open_json_lines

GZIP, ZIP, PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook or one with a password",
    b"\xfd7zXZ": "packed with xz",
    b"BZh91AY": "packed with bzip2",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    SQLITE: "a database",
    b"ARROW1": "a Feather file",
    b"\x93NUMPY": "one array, without labels",
    b"\x80\x04\x95": "a pickle, which could run code",
    b"\x80\x05\x95": "a pickle, which could run code",
    b"\x89PNG": "a single picture",
    b"\xff\xd8\xff": "a single picture",
    b"%PDF": "a PDF document",
}


def path_of(source: Source) -> Path | None:
    """The path that a source names, if it does. A URL is none, and never gets into a message as one."""
    if isinstance(source, str | os.PathLike) and is_url(os.fsdecode(source)):
        raise InputError(
            "The table's name is a URL, and no file's. For PostgreSQL or SQLite, pass "
            "oblivia.Database(url, query), with the URL as text."
        )
    return Path(source) if isinstance(source, str | os.PathLike) and str(source) != "-" else None


def other_format(start: bytes) -> str | None:
    """In words, what a file with these first bytes is, if it is known to be no table."""
    return next((kind for mark, kind in _OTHER_FORMATS.items() if start.startswith(mark)), None)


def open_raw(source: Source, options: ReadOptions, wanted: Wanted) -> RawTable:
    if isinstance(source, RawTable):
        return source
    path = path_of(source)
    name = str(path) if path else "Standard input" if isinstance(source, str | os.PathLike) else "The table"
    if isinstance(source, Database):
        name = str(source).replace("the", "The", 1)
    with reading(name), ExitStack() as files:
        if isinstance(source, Database):
            from oblivia.tables.databases.reader import open_database

            raw: RawTable = open_database(source, name, files)
        elif path and path.is_dir():
            raw = open_parquet_folder(path)
        elif isinstance(source, str | os.PathLike):
            file = files.enter_context(path.open("rb")) if path else sys.stdin.buffer
            if on_disk := bool(path and path.is_file()):
                check_limit(
                    os.fstat(file.fileno()).st_size, MAX_FILE_BYTES, name, "bytes", "Add it in parts."
                )
            raw = open_file(file, name, options, wanted, seekable=on_disk)
            if path and isinstance(raw, TypedTable):
                refuse_versioned([path])
                refuse_uncommitted([path])
        else:
            raw = open_frame(source)
        blocks = _guarded(raw.blocks, name, files.pop_all())
        next(blocks)  # From here on, dropping the table unread closes its file.
        return replace(raw, blocks=blocks)


def _guarded(blocks: Iterator[Block], name: str, files: ExitStack) -> Iterator[Any]:
    with files, reading(name):
        yield None
        yield from blocks


def open_file(
    file: IO[bytes], name: str, options: ReadOptions, wanted: Wanted, *, seekable: bool
) -> RawTable:
    stream, packed = unpacked(file, name)
    start = stream.peek(16)
    if start.startswith(SQLITE):
        raise InputError(f"{name} is a database. Give its URL, sqlite:///FILE, with --query SQL.")
    if kind := other_format(start):
        raise InputError(f"{name} is {kind}. Give CSV or JSON Lines (plain or gzip), Parquet, xlsx or .npz.")
    is_text = not start.startswith((ZIP, PARQUET))
    if is_text and not is_json_lines(start, name, options):
        from oblivia.tables.text.delimited import open_delimited

        return open_delimited(stream, name, options, wanted)
    if not seekable or (packed and not is_text):
        file = io.BytesIO()
        while chunk := stream.read(2**20):
            file.write(chunk)
            check_limit(file.tell(), MAX_LOADED_BYTES, name, "bytes", "Name the file itself, unpacked.")
    if is_text:
        return open_json_lines(partial(_from_start, file, name), name, options, wanted)
    if start.startswith(PARQUET):
        return open_parquet(file, name)
    from oblivia.tables.workbooks.reader import open_workbook

    return open_workbook(file, name, options, wanted)


def _from_start(file: IO[bytes], name: str) -> IO[bytes]:
    file.seek(0)
    return unpacked(file, name)[0]


def unpacked(file: IO[bytes], name: str) -> "tuple[io.BufferedReader[Any], bool]":
    """A stream of the file's content, and whether that is being unpacked from gzip."""
    outer = _Counted(file, name)
    stream = io.BufferedReader(outer)
    if not stream.peek(2).startswith(GZIP):
        return stream, False
    return io.BufferedReader(_Counted(gzip.GzipFile(fileobj=stream), name, outer)), True


class _Counted(io.RawIOBase):
    """A stream that stops when it outgrows the one that it is unpacked from. It leaves its file open."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, name: str, packed: "_Counted | None" = None) -> None:
        self._file, self._name, self._packed, self.count = file, name, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        self.count += len(content)
        if self._packed is not None:
            check_unpacked(self.count, self._packed.count, self._name)
        return len(content)
