"""Files that name people: one id a line, or a table. Every id in one is read, or reading stops."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

import pyarrow as pa

from oblivia.core.errors import InputError, listing
from oblivia.people.ids import IdKind
from oblivia.tables.cells.ids import canonical_ids, sound_ids
from oblivia.tables.cells.values import find_column
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.raw.layout import Line, Wanted, is_phrase, note_left_out, opening
from oblivia.tables.sources import open_raw
from oblivia.tables.stream import TableStream

_SHOWN_ROWS = 20
_MOST_WORDS = 4
_MOMENT = re.compile(r"\b(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?:\d\d(?::\d\d)?)\b")


class IdList:
    """
    Args:
        held_among: Those of some texts that are the id of someone who has rows, or a twin of it.
    """

    def __init__(
        self,
        source: Source,
        person_column: str | None,
        options: ReadOptions = DEFAULT_OPTIONS,
        kind: IdKind = "text",
        held_among: Callable[[Collection[str]], Collection[str]] = lambda _: (),
    ) -> None:
        # A column that is known by its number has no name to look for, and that number may be an id.
        named = options.header and person_column is not None and not person_column.isdigit()
        wanted = Wanted(None, [person_column], "ids") if named and person_column else Wanted(False, (), "ids")
        self.table = table = TableStream(open_raw(source, options, wanted), options)
        if len(table.columns) == 1:
            self.column = table.columns[0]
        elif person_column is not None and (table.raw.header is not None or person_column.isdigit()):
            self.column = find_column(table.columns, person_column)
        else:
            header = f", or name their column {person_column!r}" if person_column else ""
            raise InputError(f"{table.name} has {len(table.columns)} columns. Give one id a line{header}.")
        table.keep_as_ids(self.column)
        table.expect_people(self.column)
        self._kind, self._held_among = kind, held_among
        self._refuse_hidden_rows()
        self._refuse_reformatted_ids()
        self._refuse_ids_above()

    def batches(self, respell: Sequence[str] = ()) -> Iterator[tuple[list[str], pa.Table]]:
        """Ids as the file spells them, and their rows. Only the columns `respell` are read as dates."""
        self.table.keep_verbatim(*(name for name in self.table.columns if name not in respell))
        for rows in self.table:
            sound_ids(rows[self.column], self.table.place, self._kind)
            people = canonical_ids(rows[self.column], "text").to_pylist()
            self._refuse_broken_ids(people)
            yield people, rows
        if line := self._naming_someone(self.table.raw.comments):
            raise InputError(
                f"{self.table.raw.place(line[0])}, {opening(line)!r}, is a comment, but may name a person. "
                "Give that id a line of its own, or remove the comment."
            )

    def ids(self) -> list[str]:
        """The different ids, in order."""
        return list(dict.fromkeys(person for people, _ in self.batches() for person in people))

    def _refuse_hidden_rows(self) -> None:
        if hidden := self.table.raw.hidden_rows():
            raise InputError(
                f"{self.table.name} has {len(hidden):,} hidden row(s): "
                f"{listing(map(str, hidden), _SHOWN_ROWS)}. Whether they are meant cannot be told. Clear "
                "the filter to include them, or copy the visible rows to a new file."
            )

    def _refuse_reformatted_ids(self) -> None:
        if cell := self.table.reformatted_id(self.column, self._kind):
            raise InputError(
                f"{self.table.name}, cell {cell.address}, shows {cell.shown!r} but holds the number "
                f"{cell.stored}. Which is meant cannot be told. Save the sheet as CSV for the ids as they "
                "are shown, or clear their format for the numbers."
            )

    def _refuse_broken_ids(self, people: list[str]) -> None:
        odd = {
            person: row
            for row, person in enumerate(people)
            if len(person.splitlines()) > 1 or (person.count('"') % 2 and '"' in (person[0], person[-1]))
        }
        if odd and (broken := odd.keys() - self._held_among(odd)):
            row = min(odd[person] for person in broken)
            raise InputError(
                f"{self.table.place(row)}: the id {people[row][:60]!r} has a line break or a stray quote. "
                "Give each id a line of its own, without quotes."
            )

    def _refuse_ids_above(self) -> None:
        above = self.table.raw.above
        if line := next((line for line in above if not self._is_title(line)), None) or self._naming_someone(
            above
        ):
            raise InputError(
                f"{self.table.raw.place(line[0])}, {opening(line)!r}, stands above the header, and may "
                "name a person. Move the header to the top, or remove that line."
            )
        note_left_out(above, self.table.name)

    def _is_title(self, line: Line) -> bool:
        """Several words can be a title, and so can one above a wider table. A number or address cannot."""
        filled = [cell.strip() for cell in line[1] if cell.strip()]
        if len(self.table.columns) == 1:
            return is_phrase(filled[0])
        return len(filled) < len(self.table.columns) and (" " in filled[0] or filled[0].rstrip(":").isalpha())

    def _naming_someone(self, lines: Sequence[Line]) -> Line | None:
        texts = [{text for cell in cells for text in _possible_ids(cell)} for _, cells in lines]
        held = set(self._held_among(set().union(*texts))) if texts else set()
        return next((line for line, own in zip(lines, texts, strict=True) if own & held), None)


def _possible_ids(cell: str) -> Iterator[str]:
    """A cell, its words and their parts, and short runs of words. The parts of a date or time are none."""
    words = cell.split()
    runs = (
        " ".join(words[at : at + count]) for at in range(len(words)) for count in range(1, _MOST_WORDS + 1)
    )
    undated = _MOMENT.sub(" ", cell)
    parts = (*re.findall(r"[^\W_]+", undated), *re.findall(r"[\w.@+-]+", undated))
    for text in (cell.strip(), *runs, *parts):
        yield from filter(None, (text, re.sub(r"^\W+|(?<=\w)\W+$", "", text)))


def read_ids(source: Source, person_column: str | None, options: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
    return IdList(source, person_column, options).ids()
