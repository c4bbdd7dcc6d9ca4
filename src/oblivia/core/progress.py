"""Progress bars for long work. They stay off unless the command line turns them on for a terminal."""

import time
from collections.abc import Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 0.5

bars_enabled: ContextVar[bool] = ContextVar("bars_enabled", default=False)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar on stderr once the loop has proved slow. Inner loops show none."""
    if not bars_enabled.get():
        yield from items
        return
    if total is None and isinstance(items, Sized):
        total = len(items)
    remaining, started = iter(items), time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - started > QUIET_SECONDS:
            yield from _with_bar(remaining, description, total, done)


def _with_bar(items: Iterator[T], description: str, total: int | None, done: int) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bars_enabled.set(False)
    try:
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total=total, completed=done, description=escape(description))
    finally:
        bars_enabled.set(True)
