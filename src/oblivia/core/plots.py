"""One look for every plot, in files that are the same each time and where labels stay text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from oblivia.core.colours import COLOURS as COLOURS
from oblivia.core.errors import InputError
from oblivia.core.files import check_output, write_atomic

_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "svg.hashsalt": "oblivia",
    "text.parse_math": False,
}
_UNDATED: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}


@contextmanager
def figure(width: float = 7.0, height: float = 4.0) -> Iterator[Figure]:
    """A figure, in inches. Draw and save it inside the block."""
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def render(plot: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    plot.savefig(buffer, format=kind, metadata=_UNDATED[kind])
    return buffer.getvalue()


def kind_of(path: Path) -> str:
    """The format that a plot's name asks for. Call it before long work, to fail early."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _UNDATED:
        raise InputError(f"Cannot tell the format of the plot {path}. End its name in .png, .svg or .pdf.")
    check_output(path)
    return kind


def save(plot: Figure, path: Path) -> None:
    write_atomic(path, render(plot, kind_of(path)))
