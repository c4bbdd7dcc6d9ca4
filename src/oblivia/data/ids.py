"""People's ids. They are text, and nothing but trimming ever changes one: 007 is not 7."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa

from oblivia.core.errors import InputError, warn
from oblivia.data.arrays import matches
from oblivia.data.layout import Wanted
from oblivia.data.options import DEFAULT_OPTIONS, ReadOptions
from oblivia.data.sources import Source, open_raw
from oblivia.data.tables import TableStream
from oblivia.data.values import UNKNOWN, find_column

_AS_TEXT = "Export the ids again, with their column formatted as text."
_FAULTS = {
    "": "is empty. Every row needs the id of its person.",
    f"{UNKNOWN}|-": "marks a missing value. Every row needs the id of its person.",
    # 4e21337 may be a hexadecimal id; a spreadsheet's exponent comes with a sign or a decimal mark.
    r"[0-9](?:[.,][0-9]*[eE]\+?|[eE]\+)[0-9]+": f"was rounded by a spreadsheet or a float column. {_AS_TEXT}",
    "[1-9][0-9]{0,2}(?:[,\u00a0\u202f][0-9]{3})+": f"was given thousands marks by a spreadsheet. {_AS_TEXT}",
    r"[0-9]+[.,]0": f"was turned into a decimal number by a spreadsheet or a float column. {_AS_TEXT}",
}


def check_ids(cells: pa.Array | pa.ChunkedArray, where: str | Callable[[int], str]) -> None:
    """Refuse empty and damaged ids. `where` names their source, or the place of a given row."""
    if matches(cells, r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+").any():
        # Not refused, since some countries write ids so.
        warn("Some ids have points between their thousands. They are kept as written: 1.000 is not 1000.")
    faulty = matches(cells, "|".join(_FAULTS))
    if faulty.any():
        row = int(faulty.argmax())
        text = cells[row].as_py()
        fault = next(fault for pattern, fault in _FAULTS.items() if matches(cells.slice(row, 1), pattern)[0])
        raise InputError(f"{where if isinstance(where, str) else where(row)}: the id {text!r} {fault}")


def read_ids(source: Source, person_column: str | None, options: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
    """The different ids, in order, of a file with one id a line or of a table that has the person column."""
    # A column that is known by its number has no name to look for, and that number may be an id.
    named = options.header and person_column is not None and not person_column.isdigit()
    wanted = Wanted(None, [person_column]) if named and person_column else Wanted(False, ())
    table = TableStream(open_raw(source, options, wanted), options)
    table.keep_verbatim(*table.columns)
    if len(table.columns) == 1:
        column = table.columns[0]
    elif person_column is not None and (table.raw.header is not None or person_column.isdigit()):
        column = find_column(table.columns, person_column)
    else:
        header = f", or name their column {person_column!r}" if person_column else ""
        raise InputError(f"{table.name} has {len(table.columns)} columns. Give one id a line{header}.")
    ids: dict[str, None] = {}
    for rows in table:
        check_ids(rows[column], table.place)
        ids.update(dict.fromkeys(rows[column].to_pylist()))
    return list(ids)


def explain_unknown_id(person: str, known: Iterable[str]) -> str:
    """A sentence on how an id may have come to differ from a known one, or the empty text."""

    def bare(text: str) -> str:
        return re.sub(r"[,.' ](?=[0-9]{3})", "", text).casefold().lstrip("0")

    wanted = bare(person)
    twin = next((other for other in known if bare(other) == wanted), None)
    if twin is None:
        return ""
    if twin.lstrip("0") == person.lstrip("0"):
        return f"There is {twin!r}: a spreadsheet may have dropped the leading zeros of one. {_AS_TEXT}"
    return f"There is {twin!r}, and ids must match to the letter."
