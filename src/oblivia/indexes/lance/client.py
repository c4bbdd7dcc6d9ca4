"""Rows through LanceDB's own client."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from oblivia.core.errors import ObliviaError, WorkspaceError
from oblivia.core.extras import require
from oblivia.tables.limits import BATCH_BYTES, BATCH_ROWS

SUFFIX, ROW_ID = ".lance", "_rowid"
_FIRST_PAGE_ROWS = 64


def open_table(folder: Path) -> Any:
    """Its latest version, at which the handle stays."""
    return require("lancedb", extra="lancedb").connect(folder.parent).open_table(folder.stem)


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """LanceDB's own message may quote a row."""
    try:
        yield
    except ObliviaError:
        raise
    except (OSError, RuntimeError, ValueError, IndexError, struct.error, pa.ArrowException) as cause:
        found = re.search(r"os error (\d+)", str(cause))
        if code := int(found[1]) if found else getattr(cause, "errno", None):
            why, advice = os.strerror(code), "Check the permissions, and that there is room for a copy of it."
        elif "NaN" in str(cause):
            why, advice = "LanceDB writes no vector that holds NaN", "Set such vectors to null."
        else:
            why, advice = f"LanceDB failed with {type(cause).__name__}", "Check that this version reads it."
        raise WorkspaceError(f"Cannot work on {folder}: {why}. The table was not changed. {advice}") from None


def read(table: Any, start: int, count: int, *, row_ids: bool) -> pa.Table:
    return table.search().with_row_id(row_ids).offset(start).limit(count).scan_in_order().to_arrow()


def pages(table: Any, *, row_ids: bool = False) -> Iterator[pa.Table]:
    """In the stored order. Each is a query of its own, since one scan reads ahead by up to gigabytes."""
    start, count, rows = 0, _FIRST_PAGE_ROWS, table.count_rows()
    while start < rows:
        page = read(table, start, count, row_ids=row_ids)
        yield page
        start += count
        count = max(1, min(8 * count, BATCH_ROWS, BATCH_BYTES * count // (1 + page.nbytes)))


def fill(table: Any, rows: Iterator[pa.Table]) -> None:
    """In one commit, and by one writer, which keeps their order."""
    names, failures = table.schema.names, []
    plain = (page.select(names).replace_schema_metadata() for page in rows if len(page))
    if (first := next(plain, None)) is None:
        return

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for page in chain([first], plain):
                yield from page.to_batches()
        except Exception as failure:  # The client would pass on only its text.
            failures.append(failure)

    # Rows have some types in another form than the table's schema does, such as JSON.
    table.add(pa.RecordBatchReader.from_batches(first.schema, batches()), write_parallelism=1)
    if failures:
        raise failures[0]
