"""Words in the rows' free text: the rows that `--containing` takes, and those that mention the erased."""

import shlex
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.assets.model.change import Change
from oblivia.core.errors import InputError, listing, warn
from oblivia.core.progress import track
from oblivia.features.columns import Feature
from oblivia.people.mentions import is_telling
from oblivia.people.phrases import Phrases, words_in
from oblivia.people.twins import fold, loose_forms
from oblivia.standings.resolving import Resolution
from oblivia.tables.cells.chats import passages_of
from oblivia.tables.schema import Schema

LARGE_SHARE = 0.2
_BEFORE_COMMAND = "which chooses rows by their words."


class TextSearch:
    """Make one before any row is taken out, since the rows decide which columns are free text."""

    def __init__(self, change: Change) -> None:
        self._change, self._columns = change, _text_columns(change)

    def remove(self, phrases: Sequence[str]) -> pa.Table:
        """Take out the rows that hold any of the phrases, and return them."""
        if not self._columns:
            raise InputError(
                "This model reads no column of free text, so --containing has nothing to search. "
                "Use --where COL=VALUE."
            )
        rows, matcher = self._change.rows, _Matcher(phrases, self._columns)
        before, erased = rows.counts.rows, rows.remove(matcher)
        absent = f"No row has {listing(one for one in phrases if one not in matcher.found)} as whole words"
        advice = f"under {listing(self._columns)}. Check the spelling, unless those rows were erased before."
        if erased is None:
            raise InputError(f"{absent} {advice}")
        if not matcher.found.issuperset(phrases):
            warn(f"{absent} {advice}")
        if len(erased) > max(1, LARGE_SHARE * before):
            warn(
                f"The words are in {len(erased):,} of the {before:,} rows ({len(erased) / before:.0%}), so "
                "they may be commoner than you meant."
            )
        return erased

    def warn_about_mentions(self, named: Resolution) -> bool:
        """Whether the rows that remain mention any of these people."""
        if not self._columns or self._change.settings.numbered:
            return False
        if not (spellings := sorted(filter(is_telling, _spellings(named)))):
            return False
        matcher = _Matcher(spellings, self._columns)
        tables = self._change.rows.tables(list(map(Schema.cell, self._columns)))
        if count := sum(int(matcher(rows).sum()) for rows in track(tables, "Looking for mentions")):
            shown = {fold(one): one if one.isprintable() else fold(one) for one in sorted(matcher.found)}
            # A word that starts with a hyphen would be taken for a flag.
            ids = " --containing ".join(shlex.quote(one.lstrip("-")) for one in shown.values())
            warn(
                f"{count:,} remaining row(s) mention an erased id in their text, so the model can still "
                f"learn about that person. Erase them with --containing, {_BEFORE_COMMAND} "
                f"Run `oblivia forget --containing {ids}` on this workspace."
            )
        return count > 0


def phrases_of(containing: str | Iterable[str]) -> list[str]:
    phrases = (
        list(containing)
        if isinstance(containing, Iterable) and not isinstance(containing, str)
        else [containing]
    )
    if not phrases or not all(isinstance(one, str) and words_in(one) for one in phrases):
        raise InputError("--containing needs text with at least one word in it. Nothing was erased.")
    return phrases


def without_command(warning: str) -> str:
    """For whoever stores warnings. The command about mentions spells out ids, as a shell needs them."""
    return "".join(warning.partition(_BEFORE_COMMAND)[:2])


class _Matcher:
    """Marks the rows that hold any of some phrases, and remembers which it has `found`."""

    def __init__(self, phrases: Iterable[str], columns: Sequence[str]) -> None:
        self._phrases, self._columns = Phrases(phrases), columns
        self.found: set[str] = set()

    def __call__(self, rows: pa.Table) -> NDArray[np.bool_]:
        marked = np.zeros(len(rows), bool)
        for name in self._columns:
            for row, cell in enumerate(rows[Schema.cell(name)].to_pylist()):
                for passage in passages_of(cell):
                    if found := self._phrases.found_in(passage):
                        marked[row] = True
                        self.found |= found
        return marked


def _text_columns(change: Change) -> list[str]:
    """A pretrained model reads the words of every column, however few they are."""
    settings, statistics = change.settings, change.rows.statistics
    schema = settings.source
    kinds = ("text", "category") if settings.embed or settings.base_model else ("text",)
    worded = {name for name, column in statistics.columns.items() if column.texts} | set(schema.types)
    return [
        name
        for name in schema.features
        if name in worded and Feature.fit(name, statistics, schema).kind in kinds
    ]


def _spellings(named: Resolution) -> set[str]:
    """Each id, and also its plainest form unless that may be someone else's."""
    people = {*named.erased, *named.not_found, *named.earlier}
    sure = people - {*named.twins, *named.settled}
    return people | {form for person in sure for form in loose_forms(person) if form != fold(person)}
