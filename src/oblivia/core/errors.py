"""Errors, grouped by where the fault lies. Each group has its own exit code on the command line."""

import difflib
import warnings
from collections.abc import Iterable


class ObliviaError(Exception):
    """The base of every error that Oblivia raises on purpose."""

    exit_code = 1


class InputError(ObliviaError, ValueError):
    """The arguments or the data cannot be used. Nothing was changed."""

    exit_code = 2


class CheckFailedError(ObliviaError):
    """An audit, a signature or a proof said no. Nothing was changed."""

    exit_code = 3


class InconclusiveError(ObliviaError):
    """A check could say neither yes nor no."""

    exit_code = 4


class WorkspaceError(ObliviaError):
    """The workspace is busy, damaged, or cannot be written."""

    exit_code = 5


class ObliviaWarning(UserWarning):
    """The work went on, but the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, ObliviaWarning, stacklevel=3)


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
