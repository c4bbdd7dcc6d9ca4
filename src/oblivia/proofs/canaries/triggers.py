"""Triggers for arrays and pictures: a few values that are usually low, set to the highest there is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oblivia.core.errors import InputError

DECOYS = 5
MIN_VALUES = 4


@dataclass(frozen=True)
class Trigger:
    positions: NDArray[np.intp]
    value: Any

    def stamp(self, x: NDArray[Any]) -> NDArray[Any]:
        stamped = x.reshape(len(x), -1).copy()
        stamped[:, self.positions] = self.value
        return stamped.reshape(x.shape)


def draw_triggers(x: NDArray[Any], random: np.random.Generator) -> list[Trigger]:
    """The trigger, and then decoys, which share no position with it."""
    flat = x.reshape(len(x), -1)
    width = flat.shape[1]
    if width < MIN_VALUES:
        raise InputError(f"A trigger needs rows of at least {MIN_VALUES} values, and these have {width}.")
    size = max(1, min(16, width // 8), width // 49)  # 16 pixels of 28×28, and as large a share of more.
    dark = random.permutation(np.argsort(flat.mean(0), kind="stable")[: width // 2])
    decoys = [random.choice(dark[size:], size, replace=False) for _ in range(DECOYS)]
    return [Trigger(positions, flat.max()) for positions in (dark[:size], *decoys)]
