"""Writes that happen wholly or not at all. Every output passes through here, and so through one check."""

import os
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oblivia.core.drafts import LEADING, OUTGOING, RETIRING, clear_dead, drafting, move_out
from oblivia.core.errors import InputError
from oblivia.core.protected import LedgerCheck, check_outside_workspaces, check_replaceable
from oblivia.core.streams import is_stream, pour

PathLike = str | os.PathLike[str]

_ACCESS_LISTS = ("system.posix_acl_access", "system.posix_acl_default")


@contextmanager
def atomic_file(path: Path, *, ledger_check: LedgerCheck | None = None) -> Iterator[Path]:
    """Yield a path to write. It replaces `path` if the block ends well, and vanishes otherwise.

    A pipe or a device stays what it is, and gets the content once that is whole.
    """
    check_output(path, ledger_check=ledger_check)
    if is_stream(path):
        with drafting(Path(tempfile.gettempdir())) as draft:
            yield (file := outgoing(draft, path.name))
            pour(file, path)
        return
    target = path.resolve()
    # Beside the target, since a rename cannot cross file systems.
    with drafting(target.parent) as draft:
        yield outgoing(draft, target.name)
        check_output(target, ledger_check=ledger_check)  # The block may have taken hours.
        place(draft)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill. It becomes `path`, which must be absent or empty."""
    check_free(path)
    target = path.resolve()
    with drafting(target.parent) as draft:
        (folder := outgoing(draft, target.name)).mkdir()
        yield folder
        check_free(target)
        place(draft)


def write_atomic(path: Path, content: bytes, *, ledger_check: LedgerCheck | None = None) -> None:
    with atomic_file(path, ledger_check=ledger_check) as draft:
        draft.write_bytes(content)


def check_output(path: Path, *, ledger_check: LedgerCheck | None = None) -> None:
    """Refuse, before long work, a file that `atomic_file` would refuse after it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    _check_place(path)
    if path.is_file():
        check_replaceable(path, ledger_check)


def check_free(path: Path) -> None:
    """Refuse, before long work, a folder that `atomic_folder` would refuse after it."""
    _check_place(path)
    clear_dead(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists and is not an empty folder. Choose a new name.")


def outgoing(draft: Path, name: str) -> Path:
    """Where to write what `place` will put beside the draft under that name."""
    (draft / OUTGOING).mkdir(exist_ok=True)
    return draft / OUTGOING / name


def lead(draft: Path, name: str) -> None:
    """Have `place` move the output of that name before the others."""
    (draft / LEADING).write_bytes(os.fsencode(name))


def retire(draft: Path, names: Collection[str], *, successors: Collection[Path]) -> None:
    """Have `place` delete the files or folders of those names beside the draft, before it moves any there.

    Whoever may not read one of them cannot read the `successors` either.
    """
    (draft / RETIRING).mkdir()
    closed = 0
    for name in names:
        (draft / RETIRING / name).touch()
        mode = (draft.parent / name).stat().st_mode
        closed |= (0 if mode & stat.S_IRGRP else stat.S_IRWXG) | (0 if mode & stat.S_IROTH else stat.S_IRWXO)
    for successor in successors:
        if successor.name not in names:  # Otherwise it takes over the permissions as they are.
            successor.chmod(stat.S_IMODE(successor.stat().st_mode) & ~closed)


def place(draft: Path) -> None:
    """Put a draft's outputs in place. Each takes over the permissions of what it replaces."""
    for new in (draft / OUTGOING).iterdir():
        sync(new)
        if (old := draft.parent / new.name).exists():
            take_permissions(new, old)
    move_out(draft)
    sync(draft.parent)


def sync(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _check_place(path: Path) -> None:
    try:
        path.resolve()
    except RuntimeError:
        raise InputError(f"{path} is a loop of links. Choose another name.") from None
    check_outside_workspaces(path)


def take_permissions(new: Path, old: Path) -> None:
    wanted = old.stat()
    mode = stat.S_IMODE(wanted.st_mode)
    if new.is_dir():
        mode |= stat.S_IWUSR  # Without it, a folder cannot be moved.
        if not new.stat().st_mode & 0o077:
            # Its writer made it private, so the contents stay closed in a folder that is open.
            for path in new.iterdir():
                path.chmod(path.stat().st_mode & 0o700)
    # One at a time, since a user may be allowed to keep the group but not the owner.
    for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, owner, group)
    if hasattr(os, "getxattr"):
        # With an access list, the group's bits are only a limit, and alone they would grant more.
        for name in _ACCESS_LISTS:
            with suppress(OSError):
                os.setxattr(new, name, os.getxattr(old, name))
    if stat.S_IMODE(new.stat().st_mode) != mode:
        new.chmod(mode)
