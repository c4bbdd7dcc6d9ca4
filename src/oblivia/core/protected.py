"""What no output may replace: a private key, a database, a ledger or its signed head, and a workspace.

Each is known by its content, since whoever writes an output knows nothing of other workspaces and keys.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from oblivia.core.errors import InputError
from oblivia.core.key_files import holds_private_key

LedgerCheck = Callable[[Path], None]
"""Raises unless the new output extends the ledger or signed head at this path."""

_START_BYTES = 2**16
_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
SQLITE = b"SQLite format 3"
_HEAD_TYPE = b"vnd.oblivia.head."


class _Headed(msgspec.Struct):
    head: msgspec.Raw = msgspec.Raw()


def check_outside_workspaces(path: Path) -> None:
    # As written and as resolved, since a link may lead into a workspace or be a part of one.
    for spelling in {Path(os.path.normpath(path.absolute())), Path(os.path.realpath(path))}:
        for folder in filter(_is_workspace, (spelling, *spelling.parents)):
            raise InputError(f"{path} is inside the workspace {folder}. Choose a place outside it.")


def check_replaceable(path: Path, ledger_check: LedgerCheck | None = None) -> None:
    """Refuse a plain file that holds a key, a database, or a ledger that `ledger_check` does not let go."""
    try:
        start = _start_of(path)
        is_ledger = _is_ledger(path, start)
    except OSError as cause:
        raise InputError(
            f"Cannot read {path} to see whether it may be replaced: {cause.strerror}. Choose another name."
        ) from None
    if holds_private_key(start):
        raise InputError(f"{path} holds a private key, and a key is never replaced. Choose another name.")
    if start.startswith(SQLITE):
        raise InputError(f"{path} is a database, and would be overwritten. Choose another name.")
    if is_ledger and ledger_check:
        ledger_check(path)
    elif is_ledger:
        raise InputError(
            f"{path} holds a ledger or its signed head, which only a later one may replace. "
            "Choose another name."
        )


def _is_workspace(folder: Path) -> bool:
    """One that lost its manifest, or is still being made, counts too."""
    if all(os.path.isfile(folder / name) for name in ("unfinished", "lock")):  # noqa: PTH113 (never raises)
        return True
    return _mentions(folder / "manifest.json", b'"manifest"', b'"ledger_id"') or (
        os.path.isdir(folder / "files")  # noqa: PTH112 (never raises)
        and _mentions(folder / "ledger" / "000000.json", b"vnd.oblivia.")
    )


def _is_ledger(path: Path, start: bytes) -> bool:
    if not _JSON_OBJECT.match(start) or _HEAD_TYPE not in start + _end_of(path):
        return False
    try:
        return _HEAD_TYPE in bytes(msgspec.json.decode(path.read_bytes(), type=_Headed).head)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return True  # A damaged ledger may still be the only record of an erasure.


def _mentions(path: Path, *words: bytes) -> bool:
    try:
        start = _start_of(path) if path.is_file() else b""
    except OSError:
        return False
    return all(word in start for word in words)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _end_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _START_BYTES))
        return file.read()
