"""Environments by name."""

from typing import Any

import numpy as np

from oblivia.agents.gym import from_gymnasium
from oblivia.agents.mdp import TabularMDP
from oblivia.agents.simulator import Simulator
from oblivia.agents.space import Space
from oblivia.core.errors import InputError

Environment = TabularMDP | Simulator


def riverswim(horizon: int = 20) -> TabularMDP:
    """RiverSwim (Strehl and Littman, 2008): a small reward downstream, and a large one far upstream."""
    left, right, states = 0, 1, 6
    transitions, rewards = np.zeros((states, 2, states)), np.zeros((states, 2))
    for state in range(states):
        transitions[state, left, max(state - 1, 0)] = 1
    for state in range(1, states - 1):
        transitions[state, right, state - 1 : state + 2] = (0.05, 0.6, 0.35)
    transitions[0, right, :2] = transitions[-1, right, -2:] = (0.4, 0.6)
    rewards[0, left], rewards[-1, right] = 0.005, 1
    return TabularMDP.from_arrays(transitions, rewards, horizon=horizon, name="riverswim")


def recommender(horizon: int = 10) -> TabularMDP:
    """Ten moods and five items. The mood sets the chance of a click, and the item moves the mood."""
    # The legacy generator's stream is frozen, so this is the same problem under every version of NumPy.
    random = np.random.RandomState(0)
    transitions = random.dirichlet(np.full(10, 0.5), size=(10, 5))
    return TabularMDP.from_arrays(
        transitions, random.uniform(size=(10, 5)), horizon=horizon, name="recommender"
    )


BUILT_IN = {"riverswim": riverswim, "recommender": recommender}


def make_environment(
    env: str | Any, *, horizon: int | None = None, reward_range: tuple[float, float] | None = None
) -> Environment:
    """A built-in environment by name, or a discrete Gymnasium environment or its id."""
    build = BUILT_IN.get(env.lower()) if isinstance(env, str) else None
    if build is None:
        return from_gymnasium(env, horizon=horizon, reward_range=reward_range)
    if reward_range is not None and tuple(reward_range) != (0, 1):
        raise InputError(f"The rewards of {env!r} range from 0 to 1. Drop --reward-range.")
    return build() if horizon is None else build(horizon)


def environment_for(name: str, space: Space) -> Environment:
    """The environment of that name, with the limits that an agent declared."""
    reward_range = None if name.lower() in BUILT_IN else space.reward_range
    return make_environment(name, horizon=space.horizon, reward_range=reward_range)
