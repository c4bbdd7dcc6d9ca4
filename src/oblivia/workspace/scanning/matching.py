"""Judging the pieces of a file: which of them belong to someone who was erased."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from oblivia.assets.asset import AnyAsset
from oblivia.core.errors import InputError, UnreachableError
from oblivia.people.ids import IdKind, canonical, id_text
from oblivia.people.twins import loose_forms
from oblivia.standings.screening import LaterTwins, Screen
from oblivia.tables.arrow.arrays import keep, matches
from oblivia.tables.cells.ids import canonical_ids, sound_ids
from oblivia.tables.cells.values import UNKNOWN
from oblivia.tables.options import ReadOptions
from oblivia.tables.raw.decoding import codec_name
from oblivia.tables.searching.pieces import Gap, Ids, Leftovers, Name, Piece, Table, Text
from oblivia.workspace.scanning.results import UnreadKind
from oblivia.workspace.scanning.words import SHORTEST_TELLING_ID, unwrapped, word_parts, words

_SHOWN_GAPS = 2
_SHORTEST_AMONG_MEASURES = 5
_AMOUNT = re.compile(r"-?[0-9]{1,4}(?:\.[0-9]+(?:[eE][-+]?[0-9]+)?)?")
_FRACTION = re.compile(r"0\.[0-9]+|[0-9]+\.[0-9]{3,}[1-9][0-9]*")
"""Its point is no thousands mark, though the rule for twins takes it for one."""
_REMEMBERED_IDS = 2**14


class ErasedMatcher:
    """What a workspace can recognise in other files."""

    def __init__(self, asset: AnyAsset, keys: set[str], reading: ReadOptions, twins: LaterTwins) -> None:
        self._asset, self._holder, self._keys = asset, asset.holder, keys
        self.barred, self.twins = self._holder.barred().load(), twins
        self.screen = Screen(self.barred, twins)
        self.standing = lru_cache(_REMEMBERED_IDS)(self._standing)
        codec_name(reading.encoding or "utf-8")
        self.id_kind: IdKind = "text" if self._holder.numbered else self._holder.id_kind
        self.sought = asset.sought(reading)

    @cached_property
    def held(self) -> set[str]:
        """Each of these is someone else's id, even if an erased one is a part of it."""
        try:
            return set(self._holder.people())
        except UnreachableError:  # The search says so, and is only the more suspicious.
            return set()

    def selected_rows(self, table: Table) -> int:
        """How many rows were erased by `--class`, `--where` or `--containing`, which bar nobody."""
        keys = self._asset.row_keys_in(table, self.sought.options) if self._keys else ()
        return sum(key in self._keys for key in keys)

    def canonical(self, text: str) -> str:
        return canonical(id_text(text).encode(errors="replace").decode(), self.id_kind)

    def _standing(self, person: str) -> str | None:
        if person in self.barred:
            return "erased"
        if person and not _FRACTION.fullmatch(person) and self.barred.has_twin_of(person):
            return "erased" if self.twins else "twin"
        return None


class Findings:
    """What one file holds."""

    def __init__(self, erased: ErasedMatcher) -> None:
        self._erased = erased
        self._counts: Counter[str] = Counter()
        self._in_rows: set[str] = set()
        self._elsewhere: dict[tuple[str, bool], str] = {}
        """For an id and whether it is surely meant as one, the first place outside a row."""
        self._gaps: list[Gap] = []

    def take(self, piece: Piece) -> None:
        match piece:
            case Ids():
                self._take_ids(piece)
            case Leftovers():
                self._note(piece.cells, piece.place, sure=True)
            case Text():
                self._take_text(piece)
            case Name():
                names = piece.text.split("/")
                spaced = (re.sub("[-_.]", " ", name) for name in names if name not in self._erased.held)
                self._take_text(Text([*names, *spaced], piece.place))
            case Table():
                try:
                    self._counts["erased by --class or --where, or by --containing"] += (
                        self._erased.selected_rows(piece)
                    )
                except (InputError, OSError) as cause:
                    self.take(
                        Gap(
                            "Not searched for the rows erased by --class or --where, or by --containing: "
                            f"{cause}"
                        )
                    )
            case Gap() if len(self._gaps) < _SHOWN_GAPS:
                self._gaps.append(piece)

    def details(self) -> list[str]:
        """A sentence for each kind of trace."""
        rows = [f"{count:,} row(s) {kind}" for kind, count in sorted(self._counts.items())[::-1] if count]
        places = self._places(sure=True)
        return rows + [
            f"{len(places):,} erased id(s) outside its rows, as in {place}" for place in places[:1]
        ]

    def unread(self) -> tuple[UnreadKind, str] | None:
        """Why the file cannot be called searched, if it cannot."""
        doubts = [f"What may be an erased id stands in {place}." for place in self._places(sure=False)[:1]]
        if not (reason := " ".join([*dict.fromkeys(gap.reason for gap in self._gaps), *doubts])):
            return None
        return "doubt" if doubts else self._gaps[0].kind, reason

    def _take_text(self, piece: Text) -> None:
        erased = self._erased
        for cell in dict.fromkeys(piece.cells) if erased.barred and erased.sought.person else ():
            if not cell or (piece.measured and _AMOUNT.fullmatch(cell)) or cell in erased.held:
                continue
            whole = words(cell)
            self._note(whole, piece.place, sure=None, measured=piece.measured)
            self._note(word_parts(cell) - whole, piece.place, sure=False, measured=piece.measured)

    def _take_odd_ids(self, ids: list[str], place: Callable[[int], str]) -> None:
        """A cell of the person column may wrap an erased id, or be another id of which that is a part."""
        for cell, row in {cell: row for row, cell in reversed(list(enumerate(ids)))}.items():
            if not cell.isalnum() and cell not in self._erased.held and not self._erased.standing(cell):
                self._note([unwrapped(cell)], place(row), sure=None)
                self._note(words(cell), place(row), sure=False)

    def _take_ids(self, piece: Ids) -> None:
        ids = canonical_ids(piece.cells, self._erased.id_kind)
        gone = self._erased.screen.mark(ids, piece.place)
        self._counts["of erased people"] += int(gone.sum())
        self._in_rows.update(keep(ids, gone).unique().to_pylist())
        if self._erased.barred:
            self._take_odd_ids(ids.to_pylist(), piece.place)
        named = ~gone & ~matches(ids, f"|{UNKNOWN}|-")
        try:
            sound_ids(keep(ids, named), lambda row: piece.place(int(named.nonzero()[0][row])))
        except InputError as cause:
            self.take(Gap(str(cause)))

    def _note(self, texts: Iterable[str], place: str, *, sure: bool | None, measured: bool = False) -> None:
        """`sure` says whether the texts are meant as ids. With None, the look of each decides."""
        for person in map(self._erased.canonical, texts if self._erased.barred else ()):
            if standing := self._erased.standing(person):
                # A number or a few letters may stand anywhere by chance.
                telling = len(person) >= SHORTEST_TELLING_ID and any(map(str.isalpha, person))
                if telling or not measured or len(person.lstrip("0")) >= _SHORTEST_AMONG_MEASURES:
                    meant = telling if sure is None else sure
                    self._elsewhere.setdefault((person, standing == "erased" and meant), place)

    def _places(self, *, sure: bool) -> list[str]:
        places = self._elsewhere.items()
        # Another spelling of an id that is a trace already adds no doubt.
        traced = {loose_forms(person) for person, own in self._elsewhere if own and not sure}
        return [
            place
            for (person, own), place in places
            if own == sure and person not in self._in_rows and loose_forms(person) not in traced
        ]
