"""Random strokes on clean pictures: marks whose pixels are known, though they are no letters of any font."""

import io

import numpy as np
from PIL import Image, ImageDraw

from oblivia.censoring.pictures.crops import Pixels


def scribble(clean: Pixels, rng: np.random.Generator, *, jpeg: float) -> Pixels:
    """Seven channels: the square with a row of shapes on it, the square without, and the opacity.

    `jpeg` is the chance that both squares are then compressed, which smears a mark's colour.
    """
    side = len(clean)
    shapes, size = _shapes(side, rng)
    width = max(0.7, size * np.exp(rng.uniform(np.log(0.06), np.log(0.3))))
    smooth = rng.random() < 0.7
    opacity = 1.0 if rng.random() < 0.8 else rng.uniform(0.4, 1)
    widths = [width + rng.uniform(2, 5), width] if rng.random() < 0.15 else [width]  # With an outline.
    stencils = [_stencil(shapes, side, pen, smooth) for pen in widths]
    canvas = Image.fromarray(clean)
    for stencil in stencils:
        canvas.paste(_colour(rng), mask=stencil)
    marked = np.asarray(Image.blend(Image.fromarray(clean), canvas, opacity))
    if rng.random() < jpeg:
        quality = int(rng.integers(70, 96))
        marked, clean = _as_jpeg(marked, quality), _as_jpeg(clean, quality)
    return np.dstack([marked, clean, opacity * np.asarray(stencils[0])]).astype(np.uint8)


def _shapes(side: int, rng: np.random.Generator) -> tuple[list[np.ndarray], float]:
    """Lines and arcs, as points, in a row of boxes; and the height of a box."""
    size = float(np.exp(rng.uniform(np.log(5), np.log(0.5 * side))))
    box = size * np.array([rng.uniform(0.45, 0.9), 1])
    pitch = box[0] + size * rng.uniform(0.15, 0.45)
    count = int(rng.integers(1, 2 + side // pitch))
    turn = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else 0
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    centre = rng.uniform(0.1, 0.9, 2) * side
    shapes = []
    for place in np.repeat(np.arange(count) - (count - 1) / 2, rng.integers(1, 4, count)):
        if rng.random() < 0.6:
            points = rng.integers(-1, 2, (rng.integers(2, 4), 2)) / 2
        else:
            angles = rng.uniform(0, 7) + np.linspace(0, rng.uniform(3, 7), 12)
            height = rng.choice([0.25, 0.37, 0.5])
            middle = (0.5 - height) * rng.choice([-1, 1])
            points = np.column_stack([0.5 * np.cos(angles), middle + height * np.sin(angles)])
        shapes.append((points * box + [place * pitch, 0]) @ rotation + centre)
    return shapes, size


def _stencil(shapes: list[np.ndarray], side: int, width: float, smooth: bool) -> Image.Image:
    scale = 4 if smooth else 1
    stencil = Image.new("L", (scale * side, scale * side))
    draw = ImageDraw.Draw(stencil)
    for points in shapes:
        draw.line((scale * points).ravel().tolist(), 255, round(scale * width))
    return stencil.reduce(scale)


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    grey, pure, mixed = (
        np.repeat(255 * rng.integers(2), 3),
        255 * rng.integers(2, size=3),
        rng.integers(256, size=3),
    )
    return tuple((grey, pure, mixed)[rng.integers(3)].tolist())


def _as_jpeg(pixels: Pixels, quality: int) -> Pixels:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(buffer))
