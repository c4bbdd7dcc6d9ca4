"""Pictures as arrays, and the small squares of them on which every network here trains."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Pixels = NDArray[np.uint8]
"""Bytes of shape (height, width, channels), or a stack of those."""


def to_tensor(stack: Pixels, device: torch.device) -> Tensor:
    return torch.tensor(stack, device=device).permute(0, 3, 1, 2) / 255


def to_pixels(x: Tensor) -> Pixels:
    return (255 * x).round().byte().permute(0, 2, 3, 1).cpu().numpy()


def crop_side(pictures: Sequence[Pixels]) -> int:
    """Large enough to show a letter in its surroundings, unless most pictures are smaller than that."""
    return 48 if np.median([min(picture.shape[:2]) for picture in pictures]) >= 48 else 32


def crop(picture: Pixels, row: int, column: int, side: int) -> Pixels:
    """The square nearest to being centred on a pixel. A picture that is too small is mirrored."""
    height, width = picture.shape[:2]
    top, left = max(0, min(row - side // 2, height - side)), max(0, min(column - side // 2, width - side))
    square = picture[top : top + side, left : left + side]
    if square.shape[:2] == (side, side):
        return square
    return np.pad(square, [(0, side - square.shape[0]), (0, side - square.shape[1]), (0, 0)], "symmetric")


def random_crops(pictures: Sequence[Pixels], count: int, side: int, rng: np.random.Generator) -> Pixels:
    chosen = [pictures[index] for index in rng.integers(len(pictures), size=count)]
    centres = rng.integers([picture.shape[:2] for picture in chosen])
    return np.stack(
        [crop(one, row, column, side) for one, (row, column) in zip(chosen, centres, strict=True)]
    )


def varied(square: Pixels, rng: np.random.Generator) -> Pixels:
    """Half of the time, turned and recoloured, so that a few dull pictures stand for many lively ones."""
    if rng.random() < 0.5:
        return square
    mean = square.mean()
    turned = np.rot90(square, int(rng.integers(4)))[..., rng.permutation(3)]
    recoloured: Pixels = (
        (rng.uniform(0.8, 2) * (turned - mean) + mean + rng.normal(0, 20, 3)).clip(0, 255).astype(np.uint8)
    )
    return recoloured
