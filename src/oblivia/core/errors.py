"""Errors, grouped by where the fault lies. Each group has its own exit code on the command line."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from oblivia.core.flags import spelt

# One for each call under way, the outermost first. A dict keeps each sentence once, and in order.
_collectors: ContextVar[tuple[dict[str, None], ...]] = ContextVar("collectors", default=())


class ObliviaError(Exception):
    """The base of every error that Oblivia raises on purpose."""

    exit_code = 1

    def __str__(self) -> str:
        return spelt(super().__str__())


class InputError(ObliviaError, ValueError):
    """The arguments or the data cannot be used. Nothing was changed."""

    exit_code = 2


class MissingExtraError(InputError, ModuleNotFoundError):
    """An optional library is not installed. Code that can do without catches it as any failed import."""


class UnfitError(InputError):
    """No model can be fitted to these rows with these options.

    Attributes:
        cause: The message without its advice, which is of no use once the options are fixed.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause, advice)
        self.cause = cause

    def __str__(self) -> str:
        return spelt(" ".join(filter(None, self.args)))


class CheckFailedError(ObliviaError):
    """An audit, a signature or a proof said no. Nothing was changed."""

    exit_code = 3


class InconclusiveError(ObliviaError):
    """A check could say neither yes nor no."""

    exit_code = 4


class WorkspaceError(ObliviaError):
    """The workspace is busy, damaged, or cannot be written."""

    exit_code = 5


class UnreachableError(WorkspaceError):
    """The workspace is whole, but the store that holds its people cannot be read at present."""


class ObliviaWarning(UserWarning):
    """The work went on, but the user should know."""


def warn(message: str) -> None:
    sentence = spelt(message)
    for collector in _collectors.get():
        collector[sentence] = None
    # The line that is blamed is the one that called the warning function, and never a decorator's.
    frame = inspect.currentframe()
    for _ in range(2):
        frame = frame and frame.f_back
    wrapped = frame is not None and frame.f_globals.get("__name__") == "oblivia.core.results"
    warnings.warn(sentence, ObliviaWarning, stacklevel=4 if wrapped else 3)


@contextmanager
def collected() -> Iterator[Iterable[str]]:
    """The sentences that `warn` is given within the block, whatever Python's filters do with them."""
    sentences: dict[str, None] = {}
    token = _collectors.set((*_collectors.get(), sentences))
    try:
        yield sentences.keys()
    finally:
        _collectors.reset(token)


def collected_so_far() -> list[str]:
    """Those of the innermost `collected` block."""
    return [sentence for collector in _collectors.get()[-1:] for sentence in collector]


@contextmanager
def silenced() -> Iterator[None]:
    """Within this, a warning is neither raised nor collected."""
    token = _collectors.set(())
    try:
        with warnings.catch_warnings(action="ignore", category=ObliviaWarning):
            yield
    finally:
        _collectors.reset(token)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(names, most=20)}."
    return InputError(f"There is no {kind} {name!r}. {hint}")


def listing(names: Iterable[str], most: int = 5) -> str:
    """Quoted names for a message, cut short after `most`."""
    names = list(names)
    shown = ", ".join(repr(name[:80]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
