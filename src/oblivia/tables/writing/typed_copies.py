"""`filter` from a table with types into Parquet. Only the ids become text; all else stays as it is stored."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from oblivia.core.errors import InputError
from oblivia.core.files import atomic_file
from oblivia.tables.arrow.arrays import Array, keep
from oblivia.tables.cells.ids import owner_ids
from oblivia.tables.cells.values import find_column
from oblivia.tables.damage import reading
from oblivia.tables.parquet.notes import safe_notes
from oblivia.tables.raw.layout import PADDING, Block, RawTable
from oblivia.tables.raw.typed_tables import TypedTable, check_names, numbered_blocks
from oblivia.tables.schema import Schema
from oblivia.tables.stream import TableStream
from oblivia.tables.writing.parquet_writer import typed_writer


class TypedCopy:
    def __init__(self, source: TypedTable, person: str, target: Path) -> None:
        # Holding the source keeps its file open.
        self._source, self._target = source, target
        check_names(source.header or (), source.name)
        with reading(source.name):
            self._stored = source.stored()
        names = [name.strip(PADDING) for name in self._stored.schema.names]
        check_names(names, source.name)
        person = find_column(names, person)
        self._waiting: deque[pa.Table] = deque()
        self.people = RawTable(source.name, [person], 1, self._blocks(names.index(person)), typed=True)
        """The person column alone."""

    def write(
        self, people: TableStream, roles: Schema, drop: Callable[[pa.Array, Callable[[int], str]], Array]
    ) -> tuple[int, int]:
        """Given `self.people` as a stream, copy the rows that `drop` leaves, and count them and the rest."""
        schema, kept, dropped = self._stored.schema, 0, 0
        schema = schema.with_metadata(safe_notes(schema, self._source.name))
        try:
            with (
                atomic_file(self._target) as draft,
                typed_writer(draft, schema, int96=self._stored.int96) as write,
            ):
                for ids in people:
                    gone = drop(owner_ids(ids.column(0), people.place, roles), people.place)
                    write(keep(self._waiting.popleft(), ~gone))
                    kept, dropped = kept + int((~gone).sum()), dropped + int(gone.sum())
        except pa.ArrowException as cause:
            raise InputError(f"Cannot copy {self._source.name} as Parquet: {cause}. Write CSV.") from None
        return kept, dropped

    def _blocks(self, at: int) -> Iterator[Block]:
        with reading(self._source.name):
            for block in numbered_blocks(self._stored.batches):
                self._waiting.append(block.rows)
                yield Block(block.rows.select([at]), block.lines)
