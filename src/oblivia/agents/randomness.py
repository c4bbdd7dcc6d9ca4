"""Random numbers that cannot be drawn again.

Whoever can regenerate a node's noise can subtract it and read an erased episode. A generator such as PCG64 is
not built to resist that, since the stored noise and the stored seeds are its output. So every bit comes from
the operating system, and there is no state to store.
"""

import os

import numpy as np
from numpy.typing import NDArray

from oblivia.agents.space import Floats

Words = NDArray[np.uint64]


def to_uniform(words: Words) -> Floats:
    """Uniform on [0, 1)."""
    return (words >> np.uint64(11)) * 2.0**-53


class Randomness:
    """The operating system's entropy or, for experiments, a seeded generator."""

    def __init__(self, seed: int | None = None) -> None:
        self._generator = None if seed is None else np.random.PCG64(seed)

    def words(self, count: int) -> Words:
        if self._generator is None:
            return np.frombuffer(os.urandom(8 * count), np.uint64)
        return self._generator.random_raw(count)

    def uniform(self) -> float:
        """Uniform on (0, 1], so that it has a logarithm."""
        return 1.0 - float(to_uniform(self.words(1))[0])

    def normal(self, count: int, size: int) -> Floats:
        """Rows of standard normals, by Box–Muller. Rows drawn together or apart are the same."""
        pairs = -(-size // 2)
        draws = to_uniform(self.words(2 * count * pairs)).reshape(count, 2, pairs)
        radius, angle = np.sqrt(-2 * np.log1p(-draws[:, 0])), 2 * np.pi * draws[:, 1]
        return np.hstack([radius * np.cos(angle), radius * np.sin(angle)])[:, :size]
