"""An agent that is planned from a log. There is no noise and no tree, as nothing that it did shaped the log.

It is a function of the log's rows and of what was declared. Sizes that were left to the log are read from it
again after an erasure, so even they hold nothing of the erased people.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oblivia.agents.episodes import count_steps
from oblivia.agents.erasure import Erasure, Promise
from oblivia.agents.logs import StepLog, read_log
from oblivia.agents.people import listed_ids, not_held
from oblivia.agents.planning import recommend
from oblivia.agents.settings import MAX_GIGABYTES, Mode, check_memory
from oblivia.agents.space import END, ActionTable, Floats, Space, check_size
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.tables.options import ReadOptions, Source

_PROMISE = Promise(
    mode="offline",
    guarantee=Guarantee.EXACT,
    statement=(
        "The agent is the one that a log without the erased people gives. If an adaptive agent wrote the "
        "log, other people's later episodes still reflect what it had learned from them."
    ),
)


class LogSettings(Record, frozen=True, kw_only=True):
    """What is declared about a log. A size that is None is the least that holds the log.

    Args:
        per_step: Keep separate sums for each step, for dynamics that change within an episode.
        max_gigabytes: Refuse to build tables larger than this.
    """

    horizon: int | None = None
    states: int | None = None
    actions: int | None = None
    reward_range: tuple[float, float] = (0.0, 1.0)
    per_step: bool = False
    max_gigabytes: float = MAX_GIGABYTES

    def __post_init__(self) -> None:
        for name in ("horizon", "states", "actions"):
            if (size := getattr(self, name)) is not None:
                check_size(name, size)


_UNDECLARED = LogSettings()


class OfflineAgent:
    """Value iteration on the model that a log describes.

    Args:
        log: A table with the columns person, episode, step, state, action, reward and next_state, and
            optionally terminated.
        reading: How to read it, where that cannot be worked out.
    """

    def __init__(
        self,
        log: Source | StepLog,
        settings: LogSettings = _UNDECLARED,
        *,
        reading: ReadOptions | None = None,
    ) -> None:
        self.settings = settings
        if not isinstance(log, StepLog):
            log = read_log(log, reading or ReadOptions(), horizon=settings.horizon)
        self._fit(log)

    @property
    def episodes(self) -> int:
        return int(np.count_nonzero(self._log.step == 0))

    @property
    def people(self) -> int:
        return len(self._people)

    @property
    def names(self) -> list[str]:
        """The ids of its people."""
        return list(self._log.people)

    def __contains__(self, person: str) -> bool:
        return person in self._people

    def sums(self) -> Floats:
        """In the layout of `Space.sums_shape`."""
        return self._sums.copy()

    def policy(self) -> ActionTable:
        """The recommended action for each step and state."""
        return recommend(self._sums, self.space)[0]

    def forget(self, people: Iterable[str]) -> Erasure:
        """Erase every episode of these people."""
        ids = list(dict.fromkeys(listed_ids(people)))
        if unknown := [person for person in ids if person not in self]:
            raise InputError(not_held(unknown, self.names))
        before = self.episodes
        self._fit(self._log.without(set(ids)))
        return Erasure(people=len(ids), episodes=before - self.episodes, promise=_PROMISE)

    def _fit(self, log: StepLog) -> None:
        settings = self.settings
        space = Space(
            states=_size("states", settings.states, np.maximum(log.state, log.next_state)),
            actions=_size("actions", settings.actions, log.action),
            horizon=_size("horizon", settings.horizon, log.step),
            reward_range=settings.reward_range,
            terminal=True,
        )
        shape = space.sums_shape(per_step=settings.per_step)
        advice = (
            f"There are {space.states:,} states and {space.actions:,} actions: number them from 0 without "
            f"gaps, merge states{', drop --per-step' * settings.per_step}"
        )
        # The sums, and the transition probabilities that planning makes of them.
        check_memory(16 * math.prod(shape), settings.max_gigabytes, advice)
        self._sums = count_steps(
            shape,
            step=log.step,
            state=log.state,
            action=log.action,
            reward=space.rescale(log.reward),
            next_state=np.where(log.terminated, END, log.next_state),
        )
        self.space, self._log, self._people = space, log, set(log.people)


def require_offline(mode: Mode | None) -> None:
    if mode not in (None, "offline"):
        raise InputError(
            f"The mode {mode!r} cannot be used with a log, which has no answers to actions that were never "
            "taken. Use --mode offline, or train in a simulator with --env."
        )


def _size(name: str, declared: int | None, numbers: NDArray[Any]) -> int:
    needed = int(numbers.max(initial=0)) + 1
    if declared is not None and declared < needed:
        raise InputError(f"--{name} is {declared}, but the log needs {needed}, counting from 0. Raise it.")
    return declared or needed
