"""Any table as batches of tidy text.

Cells stay text, so that 007 stays 007 and a column's type can be worked out again after rows are erased.
They are trimmed, numbers and dates get their plain spelling, and rows that hold no data are dropped.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, listing, warn
from oblivia.people.ids import IdKind, canonical
from oblivia.tables.arrow.arrays import Array, matches, pooled, strings, table, take, to_numpy
from oblivia.tables.arrow.columnar import column_text, json_text, with_float_text
from oblivia.tables.cells.ids import id_column_text, stored_kind
from oblivia.tables.cells.spelling import Dialect, Respeller
from oblivia.tables.cells.values import column_key, find_column, numbers
from oblivia.tables.damage import reading
from oblivia.tables.limits import MAX_CELL_CHARACTERS, check_limit
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.raw.layout import PADDING, Block, RawTable, Reformatted, Wanted, numbered
from oblivia.tables.sources import open_raw
from oblivia.tables.stray_rows import StrayRows

__all__ = ["Source", "TableStream", "find_column", "numbers", "open_table", "read_table"]

_RULE = "[-=_]{3,}|"
_TOTAL = "(?i:(?:grand )?totals?:?|sum)"


class TableStream:
    """A table that is read once, in batches of bounded size whose cells are all text and never null."""

    def __init__(self, raw: RawTable, options: ReadOptions, verbatim: Sequence[str] = ()) -> None:
        self.name, self.raw = raw.name, raw
        self._verbatim = {column_key(name) for name in verbatim}
        self._ids: set[str] = set()
        self._written: set[int] = set()
        self._nested = set(raw.nested)
        self._respell = Respeller(options, raw.separator, self.place)
        self._lines: Array = np.zeros(0, np.int64)
        self._first = first = next(raw.blocks, None)
        self._blocks = chain([first] if first else [], raw.blocks)
        self._header = [cell.strip(PADDING) for cell in raw.header or numbered(raw.width)]
        self._strays = StrayRows(raw, self._header)
        # A column with no name and nothing in it is a gap in the layout.
        self._positions = {
            position: name or f"column {position + 1}"
            for position, name in enumerate(self._header)
            if name or (first and not matches(column_text(first.rows.column(position)), r"\s*").all())
        }
        self.columns = tuple(self._positions.values())
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(
                f"{self.name} has several columns named {listing(twice)}. Rename or remove them."
            )

    def keep_verbatim(self, *names: str) -> None:
        """Only trim these columns."""
        self._verbatim.update(map(column_key, names))

    def keep_as_written(self, *names: str) -> None:
        """These columns hold prose. They are only trimmed, and their lists and records become JSON."""
        self.keep_verbatim(*names)
        self._written.update(map(self._position, names))
        self._strays.expect_words(self._written)

    def is_nested(self, name: str) -> bool:
        """Whether a column that is kept as written has had lists or records."""
        return self._position(name) in self._nested

    def follow(self, dialect: Dialect) -> None:
        self._respell.dialect = dialect

    def habits(self) -> ReadOptions:
        """How the rows so far were read, to be remembered for later files."""
        return self.raw.shown(self._respell.habits())

    def first_cells(self) -> Iterator[tuple[str, pa.ChunkedArray, Array | None]]:
        """Each column of the first batch, and any true numbers among its text. Ask before reading."""
        if first := self._first:
            for position, name in self._positions.items():
                yield name, first.rows.column(position), first.numeric.get(position)

    def keep_as_ids(self, *names: str) -> None:
        """Give these columns the text that ids of their type have, and never respell it."""
        self.keep_verbatim(*names)
        self._ids.update(map(column_key, names))

    def expect_people(self, name: str) -> None:
        """This column says whose each row is, so stop at any row that casts doubt on it."""
        if self._position(name) in self.raw.nested:
            raise InputError("The person column holds lists or records. Give each row the id of one person.")
        self._strays.person = self._position(name)
        self._strays.check_above()

    def reformatted_id(self, name: str, kind: IdKind) -> Reformatted | None:
        """The first cell of a column that a spreadsheet shows as another id. Ask before reading."""
        cells = self.raw.reformatted(self._position(name))
        return next((one for one in cells if canonical(one.shown, kind) != canonical(one.stored, kind)), None)

    def note_reformatted_ids(self, name: str, kind: IdKind) -> None:
        """No error, since a workspace must go on reading its workbook as the same people."""
        if cell := self.reformatted_id(name, kind):
            warn(
                f"{self.name}, cell {cell.address}, shows {cell.shown!r} but holds the number {cell.stored}, "
                "which is taken as the id. If the ids are meant as shown, save the sheet as CSV and use that."
            )

    def id_kind(self, name: str) -> IdKind:
        """What the type of a column says about its ids. Ask before reading."""
        if kind := self.raw.id_kinds.get(position := self._position(name)):
            return kind
        return stored_kind(self._first.rows.column(position)) if self._first else "text"

    @property
    def lines(self) -> Array:
        """The numbers that the rows of the latest batch have in the source."""
        return self._lines

    def place(self, row: int) -> str:
        """For a message: the file and line of a row of the latest batch."""
        return self.raw.place(int(self._lines[row]))

    def __iter__(self) -> Iterator[pa.Table]:
        return (tidy for tidy, _ in self.with_originals())

    def with_originals(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Each batch, and the same rows as the source has them."""
        total = self._first = None
        for block in chain.from_iterable(map(Block.pieces, self._blocks)) if self._written else self._blocks:
            with reading(self.name):
                tidy, kept = self._tidy(block)
            if len(tidy):
                total = self.place(-1) if not self.raw.typed and _ends_in_totals(tidy) else None
                yield tidy, block.rows if len(kept) == len(block.rows) else take(block.rows, kept)
        if total:
            raise InputError(f"{total} is a row of totals, not of data. Remove it.")

    def read_all(self) -> pa.Table:
        return pa.concat_tables([table(dict.fromkeys(self.columns, strings([]))), *self])

    def _position(self, name: str) -> int:
        return next(position for position, own in self._positions.items() if own == name)

    def _tidy(self, block: Block) -> tuple[pa.Table, Array]:
        ids = {position for position, name in self._positions.items() if column_key(name) in self._ids}
        dialect = self._respell.dialect
        lists = {at for at in self._written if pa.types.is_nested(block.rows.schema.types[at])}
        self._nested |= lists
        texts = [
            id_column_text(column, self.raw.id_kinds.get(position))
            if position in ids
            else json_text(column)
            if position in lists
            else column_text(column, printed=not dialect.first_rules)
            for position, column in enumerate(block.rows.columns)
        ]
        for position, is_number in block.numeric.items():
            is_exact = self.raw.id_kinds.get(position) == "decimal"
            if self._positions.get(position) in dialect.literal_columns and not is_exact:
                texts[position] = with_float_text(texts[position], is_number)
        values, codes = pooled(texts, len(block.rows))
        values = pc.utf8_trim(values, PADDING)
        kept = np.flatnonzero(self._is_data(values, codes))
        codes, self._lines = codes if len(kept) == len(block.rows) else codes[:, kept], block.lines[kept]
        self._check_cells(values, codes)
        if len(kept) and not self.raw.typed:
            self._strays.check(values, codes, self._lines)
        columns = {name: codes[position] for position, name in self._positions.items()}
        written, types = {}, block.rows.schema.types
        for position, name in self._positions.items():
            kind = types[position]
            if column_key(name) in self._verbatim:
                continue
            if pa.types.is_nested(kind) or position in self.raw.nested:
                raise InputError(
                    f"{self.name}: the column {name!r} holds lists or records. Leave it out with --ignore, "
                    "or give numbers such as embeddings as the array x of an .npz file."
                )
            kind = kind.value_type if pa.types.is_dictionary(kind) else kind
            if name in dialect.date_columns or not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
                written[name] = columns[name]
        # A true number among text is hidden behind an empty cell: it is not respelled, and is no evidence.
        numeric = {self._positions.get(at): cells[kept] for at, cells in block.numeric.items()}
        numeric = {name: cells for name, cells in numeric.items() if name not in dialect.date_columns}
        hidden = {name: np.where(numeric.get(name, False), len(values), own) for name, own in written.items()}
        values, hidden = self._respell(pa.concat_arrays([values, strings([""])]), hidden)
        written = {
            name: np.where(numeric.get(name, False), own, hidden[name]) for name, own in written.items()
        }
        return table({name: take(values, codes) for name, codes in (columns | written).items()}), kept

    def _is_data(self, values: pa.Array, codes: Array) -> Array:
        """Not an empty row, a ruled line, or the header again where files were joined."""
        if self.raw.typed:
            return np.ones(codes.shape[1], bool)
        data = np.asarray(~matches(values, _RULE)[codes].all(axis=0))
        if self.raw.header is not None:
            header = to_numpy(pc.equal(take(values, codes[0]), strings(self._header[:1])[0]))
            for row in np.flatnonzero(header & data):
                data[row] = take(values, codes[:, row]).to_pylist() != self._header
        return data

    def _check_cells(self, values: pa.Array, codes: Array) -> None:
        lengths = to_numpy(pc.utf8_length(values))
        if lengths.max(initial=0) > MAX_CELL_CHARACTERS and codes.size:
            longest = lengths[codes].max(axis=0)
            where = f"{self.place(int(longest.argmax()))}: a cell"
            check_limit(int(longest.max()), MAX_CELL_CHARACTERS, where, "characters", "Shorten it.")
        for position in set(range(len(codes))) - set(self._positions):
            if (filled := lengths[codes[position]]).any():
                raise InputError(
                    f"{self.place(int(filled.argmax()))} has a value in column {position + 1}, which has no "
                    "name. Name the column, or remove it."
                )


def _ends_in_totals(rows: pa.Table) -> bool:
    filled = [column for column in rows.columns if column[-1].as_py()]
    if len(filled) < 2 or not matches(filled[0], _TOTAL)[-1] or matches(filled[0], _TOTAL).sum() > 1:
        return False
    return not np.isnan(numbers(strings([column[-1].as_py() for column in filled[1:]]))).any()


def open_table(
    source: Source,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    expect: Sequence[str] = (),
    verbatim: Sequence[str] = (),
    ids: Sequence[str] = (),
    prose: bool = False,
) -> TableStream:
    """Open a CSV, Parquet or xlsx file, a Parquet folder, "-" for standard input, a query or a DataFrame.

    Args:
        expect: Names of columns, which help to find the header under a title. They need not all be there.
        verbatim: Columns that are trimmed but never respelled.
        ids: Columns of ids.
        prose: Whether some column holds free text.
    """
    stream = TableStream(
        open_raw(source, options, Wanted(options.header, expect, prose=prose)), options, verbatim
    )
    stream.keep_as_ids(*ids)
    return stream


def read_table(
    source: Source,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    expect: Sequence[str] = (),
    verbatim: Sequence[str] = (),
    ids: Sequence[str] = (),
) -> pa.Table:
    """The whole of `open_table`, in memory."""
    return open_table(source, options, expect=expect, verbatim=verbatim, ids=ids).read_all()
