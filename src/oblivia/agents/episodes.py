"""Trajectories as arrays, and the sums that are all a planner reads of them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oblivia.agents.space import END, Floats, Integers, Space
from oblivia.core.errors import InputError


class Step(NamedTuple):
    """One step of an episode, with its reward in the problem's own units."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool = False


class Episodes(NamedTuple):
    """One episode a row, with rescaled rewards. Cells past its length are zero, as is all of a dummy."""

    states: NDArray[np.uint16]
    """One longer than the horizon: step h leads from column h to column h + 1, which may hold END."""
    actions: NDArray[np.uint16]
    rewards: NDArray[np.float32]
    lengths: NDArray[np.uint16]

    @classmethod
    def empty(cls, count: int, horizon: int) -> Self:
        return cls(
            np.zeros((count, horizon + 1), np.uint16),
            np.zeros((count, horizon), np.uint16),
            np.zeros((count, horizon), np.float32),
            np.zeros(count, np.uint16),
        )

    @classmethod
    def of(cls, trajectories: Sequence[Sequence[Step]], space: Space) -> Self:
        """From steps that have passed `check_step`."""
        episodes = cls.empty(len(trajectories), space.horizon)
        for row, steps in enumerate(trajectories):
            if length := len(steps):
                states, actions, rewards, _, _ = zip(*steps, strict=True)
                last = END if steps[-1].terminated else steps[-1].next_state
                episodes.states[row, : length + 1] = (*states, last)
                episodes.actions[row, :length] = actions
                episodes.rewards[row, :length] = space.rescale(rewards)
                episodes.lengths[row] = length
        return episodes

    def take(self, rows: Integers | slice) -> "Episodes":
        return Episodes(self.states[rows], self.actions[rows], self.rewards[rows], self.lengths[rows])

    def put(self, rows: Integers, episodes: "Episodes") -> None:
        self.states[rows], self.actions[rows], self.rewards[rows], self.lengths[rows] = episodes

    def equals(self, other: "Episodes") -> bool:
        return all(np.array_equal(self[field], other[field]) for field in range(len(self)))

    def clear(self, rows: Integers | slice) -> None:
        for array in self:
            array[rows] = 0

    def sums(self, shape: tuple[int, ...]) -> Floats:
        taken = np.arange(self.actions.shape[1]) < self.lengths[:, None]
        return count_steps(
            shape,
            step=np.nonzero(taken)[1],
            state=self.states[:, :-1][taken],
            action=self.actions[taken],
            reward=self.rewards[taken],
            next_state=self.states[:, 1:][taken],
        )

    def returns(self, space: Space) -> Floats:
        """Each episode's total reward, in the problem's own units."""
        low = space.own_units(0) / space.horizon
        unplayed = space.horizon - self.lengths.astype(np.float64)
        return space.own_units(self.rewards.sum(axis=1, dtype=np.float64)) - low * unplayed


def count_steps(
    shape: tuple[int, ...],
    *,
    step: NDArray[Any],
    state: NDArray[Any],
    action: NDArray[Any],
    reward: NDArray[Any],
    next_state: NDArray[Any],
) -> Floats:
    """The sums of single steps, in the layout of `Space.sums_shape`."""
    groups, states, actions, width = shape
    pair = state.astype(np.int64) * actions + action
    if groups > 1:
        pair += step.astype(np.int64) * (states * actions)
    cell = pair * width + np.minimum(next_state, states)
    sums = np.bincount(cell, minlength=math.prod(shape)).astype(np.float64).reshape(-1, width)
    sums[:, -2] = sums[:, :-2].sum(axis=1)
    sums[:, -1] = np.bincount(pair, weights=reward, minlength=len(sums))
    return sums.reshape(shape)


def check_number(kind: str, value: object, count: int) -> None:
    if not isinstance(value, int | np.integer) or not 0 <= value < count:
        raise InputError(
            f"There is no {kind} {value!r}. The {kind}s are the whole numbers from 0 to {count - 1}."
        )


def check_step(step: Step, before: Sequence[Step], space: Space) -> None:
    """Refuse a step that could add more to the sums than the noise was sized to hide."""
    if len(before) == space.horizon:
        raise InputError(f"An episode is longer than the horizon, {space.horizon}. Raise --horizon.")
    check_number("state", step.state, space.states)
    check_number("action", step.action, space.actions)
    check_number("state", step.next_state, space.states)
    space.check_reward(step.reward)
    if step.terminated and not space.terminal:
        raise InputError("An episode ended early. Declare its Space with terminal=True.")
    if before and (before[-1].terminated or before[-1].next_state != step.state):
        came = "had ended" if before[-1].terminated else f"was in state {before[-1].next_state}"
        raise InputError(
            f"An episode that {came} went on from state {step.state}. Report every step, in order."
        )
