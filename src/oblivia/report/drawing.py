"""A small chart as SVG. The report draws its own, since the light install has no room for matplotlib."""

import base64
import math
from collections.abc import Iterable, Mapping
from html import escape

WIDTH, HEIGHT = 460, 300
SHAPES = {
    "circle": "m-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0z",
    "square": "m-4,-4h8v8h-8z",
    "cross": "m-3,-5l3,3l3,-3l2,2l-3,3l3,3l-2,2l-3,-3l-3,3l-2,-2l3,-3l-3,-3z",
    "triangle": "m0,-5l5,9h-10z",
}

_FONT, _LETTER, _LINE = 13, 8, 16
"""In pixels: the font's size, the room for one letter, and the height of a line."""

Span = tuple[float, float]


def round_values(span: Span, most: int, least_step: float = 0) -> list[float]:
    """Up to `most` + 1 values within `span`, at a step of 1, 2 or 5 times a power of ten."""
    low, high = span
    wanted = max((high - low) / most, least_step)
    power = 10.0 ** math.floor(math.log10(wanted))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= wanted)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Drawing:
    """Axes with a grid. The horizontal one counts in whole numbers.

    Args:
        levels: The label of each height that gets a grid line. A label may have several lines.
        legend: The shape and colour of each name.
    """

    def __init__(
        self,
        x: Span,
        y: Span,
        levels: Mapping[float, str],
        x_label: str,
        legend: Mapping[str, tuple[str, str]] | None = None,
    ) -> None:
        self._x, self._y, self._parts = x, y, list[str]()
        longest = max((len(line) for label in levels.values() for line in label.splitlines()), default=0)
        self._left, self._right = _LETTER * longest + 12, WIDTH - 20
        self._top, self._bottom = 12 + _LINE * math.ceil(len(legend or ()) / 2), HEIGHT - 46
        for level, label in levels.items():
            height, lines = self._place(0, level)[1], label.splitlines()
            self._stroke(f"M{self._left},{height}H{self._right}", "#e8e8e8")
            for number, line in enumerate(lines):
                self._text(self._left - 6, height + 4 + _LINE * (number - (len(lines) - 1) / 2), line, "end")
        for count in round_values(x, 6, least_step=1):
            across = self._place(count, 0)[0]
            self._stroke(f"M{across},{self._top}V{self._bottom}", "#e8e8e8")
            self._text(across, self._bottom + 18, f"{count:,.0f}", "middle")
        self._stroke(f"M{self._left},{self._top}V{self._bottom}H{self._right}", "#000")
        self._text((self._left + self._right) / 2, HEIGHT - 8, x_label, "middle")
        for number, (name, (shape, colour)) in enumerate((legend or {}).items()):
            across, height = self._left + 10 + 170 * (number % 2), 10 + _LINE * (number // 2)
            self._shape(across, height, shape, colour)
            self._text(across + 10, height + 4, name, "start")

    def line(self, points: Iterable[tuple[float, float]], colour: str) -> None:
        places = (self._place(x, y) for x, y in points)
        self._stroke("M" + "L".join(f"{across},{height}" for across, height in places), colour, width=2)

    def mark(self, x: float, y: float, shape: str, colour: str) -> None:
        self._shape(*self._place(x, y), shape, colour)

    def address(self) -> str:
        """An address that holds the picture itself."""
        picture = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
            f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="{_FONT}">'
            f'<rect width="100%" height="100%" fill="#fff"/>{"".join(self._parts)}</svg>'
        )
        return "data:image/svg+xml;base64," + base64.b64encode(picture.encode()).decode()

    def _place(self, x: float, y: float) -> tuple[float, float]:
        (left, right), (low, high) = self._x, self._y
        return (
            round(self._left + (x - left) / (right - left) * (self._right - self._left), 1),
            round(self._bottom - (y - low) / (high - low) * (self._bottom - self._top), 1),
        )

    def _stroke(self, path: str, colour: str, width: int = 1) -> None:
        self._parts.append(f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>')

    def _shape(self, across: float, height: float, shape: str, colour: str) -> None:
        self._parts.append(f'<path d="M{across},{height}{SHAPES[shape]}" fill="{colour}"/>')

    def _text(self, across: float, height: float, text: str, anchor: str) -> None:
        self._parts.append(
            f'<text x="{across:g}" y="{height:g}" text-anchor="{anchor}">{escape(text)}</text>'
        )
