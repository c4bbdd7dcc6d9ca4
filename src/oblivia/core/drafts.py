"""Private folders for unfinished work, which may hold rows or a model and so must not outlive their process.

Whoever uses a draft holds a shared lock on a file in it. The kernel frees that lock however the process ends,
so a draft whose lock can be taken is dead, and anyone may clear it. No process id or age has to be trusted.
"""

import errno
import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from oblivia.core.errors import InputError, warn
from oblivia.core.signals import uninterrupted, unwinding

OUTGOING = "outgoing"
"""The folder in a draft for what will take a place beside the draft."""
RETIRING = "retiring"
"""The folder in a draft whose empty files name what is to go from beside the draft."""
LEADING = "leading"
"""The file in a draft that names the output which takes its place first."""

_LOCK = ".oblivia-lock"
_MOVING = "moving"
_NAME = re.compile(r"\.oblivia-[0-9a-f]{32}")
_LOCKLESS_NAME = re.compile(r"\.oblivia-[0-9a-z_]{8}")  # As version 0.1 named them.
_POLL_SECONDS = 0.01


@contextmanager
def drafting(folder: Path, announce: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield a new draft in `folder`, and delete it afterwards. `announce` gets its path before it exists."""
    draft = folder / f".oblivia-{os.urandom(16).hex()}"
    with _blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    clear_dead(folder)
    if announce:
        announce(draft)
    with unwinding(), ExitStack() as held:
        try:
            with _blaming(folder):
                _make(draft, held)
            yield draft
        finally:
            with uninterrupted():
                try:
                    _delete(draft, held)
                except FileNotFoundError:
                    pass
                except OSError as cause:
                    if os.path.lexists(draft):
                        warn_left_behind(draft, cause)


@contextmanager
def using(folder: Path) -> Iterator[int]:
    """Mark a private folder as in use, until every process that inherits this descriptor has ended."""
    descriptor = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        # Some file systems have no locks or modes. Nobody can then prove the folder dead, so it is safe.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            os.fchmod(descriptor, folder.stat().st_mode & 0o660)
        yield descriptor
    finally:
        os.close(descriptor)


def wait_until_unused(folder: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            with _alone_in(folder):
                return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_POLL_SECONDS)
        except OSError:
            return  # It has no lock, so no command was run in it.


def move_out(draft: Path) -> None:
    """Give the outgoing files their places. If a kill parts them, whoever clears the draft moves the rest."""
    source = draft / OUTGOING
    names = [path.name for path in _in_order(source)]
    if len(names) > 1 or _retiring(draft):
        source = source.rename(draft / _MOVING)
    _take_retired(draft)
    for name in names:
        (source / name).replace(draft.parent / name)


def is_draft(path: Path) -> bool:
    """By its name alone."""
    return bool(_NAME.fullmatch(path.name))


def clear(draft: Path) -> None:
    """Delete a dead draft.

    Raises:
        BlockingIOError: If it is in use.
        OSError: If it cannot be deleted, or cannot be shown to be a draft.
    """
    with suppress(FileNotFoundError), ExitStack() as held:
        if not is_draft(draft) or not stat.S_ISDIR(draft.lstat().st_mode):
            raise OSError(errno.ENOTDIR, "Something else has taken its place")
        try:
            held.enter_context(_alone_in(draft))
        except FileNotFoundError:
            draft.rmdir()  # The lock comes first and goes last, so without one a draft is empty.
            return
        _finish_moving(draft)
        _delete(draft, held)


def clear_dead(folder: Path) -> None:
    """Delete the dead drafts in a folder, and name those of this user that stay."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each of many files is slow)
    except OSError:
        return
    for path in (folder / name for name in names if name.startswith(".oblivia-")):
        try:
            if is_draft(path):
                clear(path)
            elif _LOCKLESS_NAME.fullmatch(path.name) and path.lstat().st_mode == stat.S_IFDIR | 0o700:
                raise OSError(errno.ENOLCK, "An earlier version may still be using it")
        except BlockingIOError:
            pass
        except OSError as cause:
            if _is_mine(path):
                warn_left_behind(path, cause)


def warn_left_behind(draft: Path, cause: OSError) -> None:
    warn(
        f"The draft {draft} may hold rows or a model, and could not be deleted: {cause.strerror or cause}. "
        "Delete it once no command is writing there."
    )


def _make(draft: Path, held: ExitStack) -> None:
    while True:
        draft.mkdir(mode=0o700, exist_ok=True)
        # Until it is locked, another process may take it for dead and delete it.
        with suppress(FileNotFoundError):
            descriptor = held.enter_context(using(draft))
            if os.fstat(descriptor).st_nlink and (draft / _LOCK).exists():
                return


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder / _LOCK, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BlockingIOError(errno.EAGAIN, "A process is still using it", str(folder)) from None
        yield
    finally:
        os.close(descriptor)


def _finish_moving(draft: Path) -> None:
    source = draft / _MOVING
    if not source.is_dir() or not _is_mine(draft):
        return
    stopped = source.stat().st_ctime_ns
    # Whatever was put there after the kill stays.
    if any(_changed_after(draft.parent / note.name, stopped) for note in _retiring(draft)):
        return
    _take_retired(draft)
    for path in _in_order(source):
        if not _changed_after(target := draft.parent / path.name, stopped):
            path.replace(target)


def _in_order(source: Path) -> list[Path]:
    """The leading one and then files, so that after an error nothing is there without what describes it."""
    note = source.parent / LEADING
    first = os.fsdecode(note.read_bytes()) if note.is_file() else None
    return sorted(source.iterdir(), key=lambda path: (path.name != first, path.is_dir(), path.name))


def _retiring(draft: Path) -> list[Path]:
    return sorted((draft / RETIRING).glob("*"))


def _take_retired(draft: Path) -> None:
    """One rename takes a whole folder into the draft. The note goes before a successor can have its name."""
    for note in _retiring(draft):
        with suppress(FileNotFoundError):
            (draft.parent / note.name).replace(draft / f"retired-{note.name}")
        note.unlink()


def _changed_after(path: Path, moment: int) -> bool:
    inner = path.rglob("*") if path.is_dir() and not path.is_symlink() else ()
    return os.path.lexists(path) and any(one.lstat().st_ctime_ns > moment for one in (path, *inner))


def _delete(draft: Path, held: ExitStack) -> None:
    for path in list(draft.iterdir()):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != _LOCK:
            path.unlink()
    (draft / _LOCK).unlink(missing_ok=True)
    held.close()  # NFS keeps a deleted file in its folder while it is open.
    draft.rmdir()


def _is_mine(path: Path) -> bool:
    try:
        return path.lstat().st_uid == os.geteuid()
    except OSError:
        return False


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise InputError(f"Cannot write in {folder}: {cause.strerror}. Choose another place.") from None
