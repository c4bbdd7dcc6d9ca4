"""Logged episodes: one step a row, read from a table and checked."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.agents.space import MAX_SIZE, Floats, Integers
from oblivia.core.errors import InputError, warn
from oblivia.tables.arrow.arrays import distinct
from oblivia.tables.cells.ids import sound_ids
from oblivia.tables.options import ReadOptions, Source
from oblivia.tables.stream import find_column, numbers, read_table

COLUMNS = ("person", "episode", "step", "state", "action", "reward", "next_state")
TERMINATED = "terminated"
_TRUTH = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", ""), False
)
_PLAIN = ReadOptions()


@dataclass(frozen=True, eq=False)
class StepLog:
    """Steps sorted by person, episode and step, so that the order of the source's rows leaves no mark."""

    people: list[str]
    """Sorted. `person` holds positions in it."""
    person: Integers
    step: NDArray[np.uint16]
    state: NDArray[np.uint16]
    action: NDArray[np.uint16]
    reward: Floats
    next_state: NDArray[np.uint16]
    terminated: NDArray[np.bool_]

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in vars(self).items() if name != "people"}

    def without(self, people: set[str]) -> "StepLog":
        stays = np.array([person not in people for person in self.people], np.bool_)
        rows = stays[self.person]
        kept = StepLog(
            [person for person in self.people if person not in people],
            **{name: array[rows] for name, array in self.arrays().items()},
        )
        return replace(kept, person=(np.cumsum(stays) - 1)[kept.person])


def read_log(source: Source, options: ReadOptions = _PLAIN, *, horizon: int | None = None) -> StepLog:
    """An episode is known by its person and its `episode` cell. Steps count from 0, or all from 1."""
    table = read_table(source, options, expect=COLUMNS, verbatim=("episode",), ids=("person",))
    if not table.num_rows:
        raise InputError("The log has no rows. Give one row for each step of each episode.")
    names = table.column_names
    cells = {name: table[find_column(names, name)] for name in COLUMNS}
    flagged = [name for name in names if name.lower() == TERMINATED]
    terminated = _truths(table[flagged[0]]) if flagged else np.zeros(table.num_rows, np.bool_)
    for name in ("person", "episode"):
        cells[name] = sound_ids(cells[name], partial(_place, name))
    (people, person), (labels, episode) = _ranked(cells["person"]), _ranked(cells["episode"])
    values = {name: numbers(cells[name]) for name in COLUMNS[2:]}
    # Many loggers write no next state for an episode's last step.
    values["next_state"] = np.where(terminated & np.isnan(values["next_state"]), 0, values["next_state"])
    for name, column in values.items():
        _check_numbers(name, column, cells[name])

    order = np.lexsort((values["step"], episode, person))
    person, episode, terminated = person[order], episode[order], terminated[order]
    step, state, action, next_state = (
        values[name][order].astype(np.uint16) for name in ("step", "state", "action", "next_state")
    )
    first = np.append(True, (np.diff(person) != 0) | (np.diff(episode) != 0))
    last = np.append(first[1:], True)
    position = np.arange(len(first)) - np.flatnonzero(first)[np.cumsum(first) - 1]

    def naming(rows: NDArray[np.bool_]) -> str:
        row = rows.argmax()
        return f"episode {labels[episode[row]][:80]!r} of person {people[person[row]][:80]!r}"

    expected = position + min(int(step.min()), 1)
    if (wrong := step != expected).any():
        found, wanted = step[wrong][0], expected[wrong][0]
        if found < wanted:
            raise InputError(f"Step {found} of {naming(wrong)} appears twice. Keep one row for each step.")
        raise InputError(
            f"Step {wanted} of {naming(wrong)} is missing. Add its row, or leave that episode out."
        )
    if horizon is not None and (beyond := position >= horizon).any():
        raise InputError(
            f"The log's {naming(beyond)} is longer than the horizon, {horizon}. "
            f"The longest has {position.max() + 1:,} steps: raise --horizon, or leave it out."
        )
    if (early := terminated & ~last).any():
        raise InputError(
            f"The log's {naming(early)} goes on after it has terminated. Give what follows its own id."
        )
    if (jumps := ~last & (next_state != np.roll(state, -1))).any():
        warn(
            f"In {naming(jumps)}, a step's next_state is not the following step's state. Each row counts as "
            "written."
        )
    if not flagged and (short := last & (position + 1 < (horizon or position.max() + 1))).any():
        warn(
            f"{short.sum():,} of the episodes stop short of the horizon, such as {naming(short)}. They count "
            f"as cut off. If they came to an end, mark their last steps in a column {TERMINATED!r}."
        )
    reward = values["reward"][order] + 0.0  # Adding zero turns −0 into 0.
    return StepLog(people, person, position.astype(np.uint16), state, action, reward, next_state, terminated)


def _place(name: str, row: int) -> str:
    return f"Data row {row + 1:,} of the log, column {name!r}"


def _ranked(cells: pa.ChunkedArray) -> tuple[list[str], Integers]:
    """The distinct cells in sorted order, and each row's position among them."""
    values, codes = distinct(cells)
    names = values.to_pylist()
    order = sorted(range(len(names)), key=names.__getitem__)
    return [names[index] for index in order], np.argsort(order)[codes]


def _truths(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    words, codes = _ranked(cells)
    if odd := [word for word in words if word.lower() not in _TRUTH]:
        raise InputError(
            f"The log's column {TERMINATED!r} holds {odd[0][:80]!r}. Write 1 or 0, or true or false."
        )
    return np.array([_TRUTH[word.lower()] for word in words])[codes]


def _check_numbers(name: str, column: Floats, cells: pa.ChunkedArray) -> None:
    if name == "reward":
        good, advice = np.isfinite(column), "Every step needs a number, if only 0."
    else:
        good = (column >= 0) & (column < MAX_SIZE) & (column == np.floor(column))
        advice = f"It must be a whole number from 0 to {MAX_SIZE - 1:,}."
        if name != "step":
            advice += " Number named values, and group continuous ones into bins."
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"Data row {row + 1:,} of the log has the {name} {cells[row].as_py()[:80]!r}. {advice}"
        )
