"""A ridge model on the inputs and on random ReLU features, whose training can be undone bit for bit.

The model depends on its rows only through ZᵀZ and ZᵀY, where Z holds the features and Y the one-hot labels.
Every feature is an integer of at most 255, so those sums are integers below 2⁵³ up to 10¹¹ rows, and float64
matrix products give them exactly, in any order and on any number of threads. Subtracting some rows' sums
therefore leaves exactly the sums of the others. The solve is not exact, so it runs on one thread.
Numbers as labels and weights of rows need longer sums, which are in `long_sums`.

Random features are from Rahimi and Recht (2007), and forgetting through sums from Cao and Yang (2015).
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from oblivia.core.errors import InputError
from oblivia.core.hashing import digest
from oblivia.features.encoder import Encoder
from oblivia.models.ridge.blas import one_thread, side_by_side
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.tables.schema import Schema

Inputs = NDArray[np.float32]
Matrix = NDArray[np.float64]
Labels = NDArray[np.int64]

MAX_INPUTS = 8192
INPUT_SCALE, INPUT_LIMIT, FEATURE_LIMIT = 16, 127, 255
INPUT_PENALTY_SHARE = 1 / 32
"""The inputs are few and often sparse, and the full penalty would silence a rare category."""
_CACHED_ROWS = 256
_PAIR = np.float32(2**12)
_FINE_SCALE, _FINE_LIMIT = 256, 886
"""At this limit 16·sinh reaches 255."""
PRODUCT_ROWS = 8192


def check_inputs(inputs: int) -> None:
    if inputs > MAX_INPUTS:
        raise InputError(
            f"ridge takes at most {MAX_INPUTS:,} inputs, and a row has {inputs:,}. "
            "Use fewer columns, --embed, a smaller --picture-size or a network."
        )


class FeatureBlock(NamedTuple):
    """Some rows of Z, in a form that is small enough to keep."""

    direct: Inputs
    random: NDArray[np.uint8]

    def write(self, z: Matrix) -> Matrix:
        inputs = self.direct.shape[1]
        z[:, :inputs], z[:, inputs:-1], z[:, -1] = self.direct, self.random, 1
        return z

    def scores(self, weights: Matrix) -> Matrix:
        """Z·weights, in single precision."""
        direct, random = np.split(weights[:-1].astype(np.float32), [self.direct.shape[1]])
        return np.asarray(self.direct @ direct + self.random.astype(np.float32) @ random + weights[-1])

    def numbers(self, weights: Matrix) -> Matrix:
        """In double precision, and summed by NumPy, so that a row's does not depend on its neighbours."""
        z = self.write(np.empty((len(self.direct), len(weights))))
        return np.asarray(np.multiply(z, weights[:, 0], out=z).sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class FeatureMap:
    """x ↦ (q, clip(⌊(q·signs + offsets) / divisor⌋, 0, 255), 1), with q = clip(round(16x), ±127)."""

    signs: Inputs
    offsets: Inputs
    divisor: float
    linear: Inputs | None = None
    """For regression, a table of round(16·sinh x), which takes the place of the first q.

    It undoes the encoder's asinh, without which a label that is linear in a column could not be fitted.
    """

    @classmethod
    def draw(
        cls, inputs: int, *, active: int, settings: RidgeSettings, seed: int, linear: bool = False
    ) -> "FeatureMap":
        """`active` is a row's usual squared length. It must not come from the rows themselves."""
        check_inputs(inputs)
        count = settings.random_features
        # SHAKE gives the same bits under every version of NumPy, which its generators do not promise.
        stream = hashlib.shake_256(digest("ridge features", seed)).digest(
            count + math.ceil(inputs * count / 8)
        )
        noise = np.frombuffer(stream, np.uint8)
        bits = np.unpackbits(noise[count:], count=inputs * count).reshape(inputs, count)
        # A power of two keeps the division exact, and puts a feature's spread near 32.
        divisor = 2.0 ** max(0, round(math.log2(max(active, 1)) / 2 - 1))
        offsets = (noise[:count] // 4).astype(np.float32) - 32
        steps = np.arange(-_FINE_LIMIT, _FINE_LIMIT + 1) / _FINE_SCALE
        table = np.rint(INPUT_SCALE * np.sinh(steps)).astype(np.float32) if linear else None
        return cls(bits.astype(np.float32) * 2 - 1, offsets * np.float32(divisor), divisor, table)

    @property
    def width(self) -> int:
        return int(sum(self.signs.shape)) + 1

    def __call__(self, x: Inputs) -> Matrix:
        z = np.empty((len(x), self.width))
        for rows in slices(len(x), _CACHED_ROWS):
            self.block(x[rows]).write(z[rows])
        return z

    def block(self, x: Inputs) -> FeatureBlock:
        q = np.rint(x * np.float32(INPUT_SCALE)).clip(-INPUT_LIMIT, INPUT_LIMIT)
        hidden = self._project(q)
        hidden += self.offsets
        hidden *= np.float32(1 / self.divisor)
        if self.linear is not None:
            fine = np.rint(x * np.float32(_FINE_SCALE)).clip(-_FINE_LIMIT, _FINE_LIMIT)
            q = self.linear[fine.astype(np.intp) + _FINE_LIMIT]
        # The cast rounds down.
        return FeatureBlock(q, hidden.clip(0, FEATURE_LIMIT, out=hidden).astype(np.uint8))

    def _project(self, q: Inputs) -> Inputs:
        """q·signs, which is exact in float32 since no sum reaches 2²⁴.

        A table's sums mostly stay under 2¹¹. Two of them then fit into one float, which halves the product.
        """
        half, odd = divmod(self.signs.shape[1], 2)
        if odd or np.abs(q).sum(axis=1).max(initial=0) >= _PAIR / 2:
            return q @ self.signs
        both, sums = q @ self._paired_signs, np.empty((len(q), 2 * half), np.float32)
        second = np.rint(both * np.float32(1 / _PAIR), out=sums[:, half:])
        np.subtract(both, second * _PAIR, out=sums[:, :half])
        return sums

    @cached_property
    def _paired_signs(self) -> Inputs:
        first, second = np.split(self.signs, 2, axis=1)
        return first + _PAIR * second


def pieces(x: Inputs) -> Iterator[Inputs]:
    """As many rows at a time as keeps a `FeatureBlock` in the processor's cache."""
    return (x[rows] for rows in slices(len(x), _CACHED_ROWS))


def feature_map(encoder: Encoder, schema: Schema, settings: RidgeSettings, seed: int) -> FeatureMap:
    # A cell adds about 2 to a row's squared length, and an entry of an array about 1.
    active = 2 * len(schema.features) + schema.x_size
    return FeatureMap.draw(
        encoder.width, active=active, settings=settings, seed=seed, linear=schema.task == "regression"
    )


@dataclass
class Sums:
    """ZᵀZ and ZᵀY. They are personal data: two versions of them differ by the rows that came or went."""

    gram: Matrix
    targets: Matrix

    @classmethod
    def zero(cls, features: FeatureMap, classes: int) -> "Sums":
        return cls(np.zeros((features.width, features.width)), np.zeros((features.width, classes)))

    def add(self, features: FeatureMap, x: Inputs, labels: Labels, *, sign: int = 1) -> None:
        """Count rows in or, with `sign=-1`, out."""
        combine = np.add if sign > 0 else np.subtract
        for rows in slices(len(x), PRODUCT_ROWS):
            z = features(x[rows])
            one_hot = labels[rows, None] == np.arange(self.targets.shape[1])
            combine(self.gram, z.T @ z, out=self.gram)
            combine(self.targets, z.T @ one_hot.astype(np.float64), out=self.targets)

    def merge(self, other: "Sums") -> None:
        self.gram += other.gram
        self.targets += other.targets

    def solve(self, settings: RidgeSettings) -> Matrix:
        return solve(self.gram.copy(), self.targets, settings)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({"gram": triangle(self.gram), "targets": self.targets})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Sums":
        arrays = safetensors.numpy.load(content)
        return cls(symmetric(arrays["gram"], len(arrays["targets"])), arrays["targets"].copy())


def solve(gram: Matrix, targets: Matrix, settings: RidgeSettings, unit: float = 1.0) -> Matrix:
    """The weights. The last feature is the intercept, which has no penalty. `gram` is overwritten."""
    penalties = np.full(len(gram), unit * settings.penalty)
    penalties[: -1 - settings.random_features] *= INPUT_PENALTY_SHARE
    penalties[-1] = 0
    gram[np.diag_indices_from(gram)] += penalties
    with one_thread():
        # Adding 0 turns −0 into 0, as sums reached by different routes may differ in that sign.
        return np.ascontiguousarray(np.linalg.solve(gram.T, targets) + 0.0)


def triangle(matrix: Matrix) -> Matrix:
    """Each row from the diagonal on."""
    return np.concatenate([row[index:] for index, row in enumerate(matrix)])


def symmetric(upper: Matrix, width: int) -> Matrix:
    """The matrix that has this `triangle`."""
    matrix, start = np.empty((width, width)), 0
    for index in range(width):
        matrix[index, index:] = matrix[index:, index] = upper[start : start + width - index]
        start += width - index
    return matrix


@dataclass(frozen=True)
class Ridge:
    features: FeatureMap
    weights: Matrix
    scale: float = 1.0
    """The inverse temperature, which turns scores into logits. For regression it is 1."""

    def logits(self, x: Inputs) -> Matrix:
        return self.scale * self._outputs(FeatureBlock.scores, x)

    def numbers(self, x: Inputs) -> Matrix:
        return self._outputs(FeatureBlock.numbers, x)

    def _outputs(self, output: Callable[[FeatureBlock, Matrix], Matrix], x: Inputs) -> Matrix:
        """Without ever holding Z."""
        outputs = side_by_side(lambda piece: output(self.features.block(piece), self.weights), pieces(x))
        return stacked(outputs, self.weights)

    def to_bytes(self) -> bytes:
        linear = self.features.linear
        return safetensors.numpy.save(
            {
                **({} if linear is None else {"linear": linear}),
                "signs": self.features.signs.astype(np.int8),
                "offsets": self.features.offsets,
                "divisor": np.array([self.features.divisor]),
                "weights": self.weights,
                "scale": np.array([self.scale]),
            }
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "Ridge":
        arrays = safetensors.numpy.load(content)
        signs = arrays["signs"].astype(np.float32)
        features = FeatureMap(signs, arrays["offsets"], arrays["divisor"].item(), arrays.get("linear"))
        return cls(features, arrays["weights"], arrays["scale"].item())


def stacked(outputs: Iterable[Matrix], weights: Matrix) -> Matrix:
    """The outputs of any number of blocks."""
    return np.concatenate([weights[:0], *outputs])


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
