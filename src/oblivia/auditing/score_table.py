"""A table of scores: `set`, `label`, optionally `person`, and each `logit_<class>` or `prob_<class>`.

In place of the label and the classes' columns, it may have `loss`. A shadow model's table also has
`role`. Other columns are ignored.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError, listing
from oblivia.tables.arrow.arrays import distinct, matches
from oblivia.tables.cells.ids import sound_ids
from oblivia.tables.cells.losses import parse_losses
from oblivia.tables.cells.values import find_column, label_key, match_column, numbers
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.stream import open_table
from oblivia.targets.scores import (
    Floats,
    Indices,
    Role,
    RowError,
    Scores,
    ScoreSets,
    Shadows,
    log_probabilities,
    refuse_rows,
    widened,
)

SETS = ("forgotten", "member", "unseen")

_SCORE_COLUMN = re.compile(r"(logit|prob)[_\s](.+)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class ScoreTable:
    """One model's table.

    Attributes:
        classes: The class of each column of `scores`, without the spelling that does not count. Losses
            have none.
        sets: Each row's set, as its position in `SETS`.
        places: Each row's file and line, for messages.
    """

    name: str
    classes: list[str]
    scores: Scores
    sets: Indices
    roles: Indices | None
    places: list[str]

    @classmethod
    def read(
        cls, source: Source, options: ReadOptions = DEFAULT_OPTIONS, *, shadow: bool = False
    ) -> "ScoreTable":
        texts = ("set", "label", "person")
        stream = open_table(source, options, expect=texts, verbatim=texts, ids=("person",))
        loss = _loss_column(stream.columns)
        try:
            sets, label = find_column(stream.columns, "set"), loss or find_column(stream.columns, "label")
        except InputError as cause:
            raise InputError(
                f"{cause} Scores need set, label, and logit_<class> or prob_<class>, or else set and loss."
            ) from None
        person = match_column(stream.columns, "person")
        role = find_column(stream.columns, "role") if shadow else None
        kind, columns = ("loss", {}) if loss else _score_columns(stream.columns, stream.name)
        batches: list[pa.Table] = []
        places: list[str] = []
        for batch in stream:
            batches.append(batch)
            places += map(stream.place, range(len(batch)))
        if not batches:
            raise InputError(
                f"{stream.name} has no rows. Give one for each forgotten, member and unseen row."
            )
        rows = pa.concat_tables(batches)
        people = sound_ids(rows[person], places.__getitem__) if person else None
        owners = None if people is None else np.array(people.to_pylist())
        with _located(places):
            if loss:
                scores = Scores.from_losses(_refusing_nan(parse_losses(rows[loss]), rows[loss], loss), owners)
            else:
                values = np.column_stack([_numbers(rows[column], column) for column in columns.values()])
                scores = Scores(
                    values if kind == "logit" else log_probabilities(values),
                    _choices(rows[label], list(columns), "label", f"has no column {kind}_<label>"),
                    owners,
                )
            roles = _choices(rows[role], [each.name.lower() for each in Role], "role") if role else None
            # The set is `members` in Python, so that spelling is taken too.
            names = pc.replace_substring_regex(rows[sets], "(?i)^members$", "member")
            return cls(stream.name, list(columns), scores, _choices(names, SETS, "set"), roles, places)

    def split(self, classes: list[str], shadows: Shadows | None = None) -> ScoreSets:
        """The three sets, with a column for each of `classes`."""
        if self.scores.are_losses:
            scores = Scores.from_losses(-self.scores.margins, self.scores.people, shadows=shadows)
        else:
            labels = np.array([classes.index(label) for label in self.classes])[self.scores.labels]
            logits = widened(self.scores.logits, self.classes, classes)
            scores = Scores(logits, labels, self.scores.people, shadows=shadows)
        return ScoreSets(*(scores.take(self.sets == position) for position in range(len(SETS))))

    def check_same_rows(self, other: "ScoreTable") -> None:
        advice = "Score the same rows with every model, in the same order."
        if other.scores.are_losses != self.scores.are_losses:
            losses, classes = (self, other) if self.scores.are_losses else (other, self)
            raise InputError(
                f"{losses.name} has losses, and {classes.name} the scores of classes. Give both in one form."
            )
        if len(other.sets) != len(self.sets):
            raise InputError(
                f"{other.name} has {len(other.sets):,} rows, and the audited scores {len(self.sets):,}. "
                f"{advice}"
            )
        own, theirs = (np.array(table.classes or [""])[table.scores.labels] for table in (self, other))
        differs = (self.sets != other.sets) | (own != theirs)
        if self.scores.people is not None and other.scores.people is not None:
            differs |= self.scores.people != other.scores.people
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"{other.places[row]} has another set, label or person than {self.places[row]}. {advice}"
            )

    def located(self) -> AbstractContextManager[None]:
        """Let errors about rows of the split sets name their lines."""
        return _located(self.places, self.sets)


@contextmanager
def _located(places: list[str], sets: Indices | None = None) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        rows = [
            row if sets is None else int(np.flatnonzero(sets == ScoreSets._fields.index(name))[row])
            for name, row in error.places
        ]
        raise InputError(f"{' and '.join(places[row] for row in rows)}: {error.problem}") from None


def _loss_column(names: Sequence[str]) -> str | None:
    """A label with its classes' scores says more, so beside those a loss is ignored like any other column."""
    if match_column(names, "label") and sum(bool(_SCORE_COLUMN.fullmatch(name)) for name in names) > 1:
        return None
    return match_column(names, "loss")


def _score_columns(names: Sequence[str], table: str) -> tuple[str, dict[str, str]]:
    """Whether the table holds logits or probabilities, and each class's column, in a fixed order."""
    found = [match for name in names if (match := _SCORE_COLUMN.fullmatch(name))]
    kinds = {match[1].lower() for match in found}
    if len(kinds) > 1:
        raise InputError(f"{table} has both logit_ and prob_ columns. Keep one kind, the logits if you can.")
    if len(found) < 2:
        raise InputError(
            f"{table} needs a column logit_<class> or prob_<class> for each class, also where there are only "
            f"two, or else a column loss. Its columns are {listing(names, most=12)}."
        )
    columns: dict[str, str] = {}
    for match in found:
        if (first := columns.setdefault(label_key(match[2]), match[0])) != match[0]:
            raise InputError(f"The columns {first!r} and {match[0]!r} of {table} name one class. Remove one.")
    return kinds.pop(), dict(sorted(columns.items()))


def _numbers(cells: pa.ChunkedArray, column: str) -> Floats:
    values: Floats = numbers(cells)
    if np.isnan(values).any():
        values[matches(cells, "(?i:-inf(?:inity)?)")] = -np.inf
    return _refusing_nan(values, cells, column)


def _refusing_nan(values: Floats, cells: pa.ChunkedArray, column: str) -> Floats:
    if (bad := np.isnan(values)).any():
        text = cells[int(bad.argmax())].as_py()
        refuse_rows(
            bad, f"the column {column!r} holds {text[:80]!r}, which is no score. Check the model's outputs."
        )
    return values


def _choices(cells: pa.ChunkedArray, choices: Sequence[str], what: str, fault: str = "is unknown") -> Indices:
    """Each cell's position among the choices."""
    values, codes = distinct(cells)
    positions = {choice: position for position, choice in enumerate(choices)}
    chosen: Indices = np.array([positions.get(label_key(text), -1) for text in values.to_pylist()])[codes]
    text = cells[int((chosen < 0).argmax())].as_py()
    problem = f"the {what} {text[:80]!r} {fault}" if text else f"the column {what!r} is empty"
    refuse_rows(chosen < 0, f"{problem}. It must be one of {listing(choices, most=12)}.")
    return chosen
