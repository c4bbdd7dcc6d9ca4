"""Who is using a folder, whether it has changed, and putting another in its place."""

import ctypes
import errno
import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from oblivia.core.errors import InputError, WorkspaceError
from oblivia.core.extras import require
from oblivia.core.files import sync, take_permissions

CLOSING_SECONDS = 2.0
"""A client that was just closed takes a moment to let go of its files."""
_HERE, _EXCHANGE = -100, 2  # AT_FDCWD, and both Linux's RENAME_EXCHANGE and macOS's RENAME_SWAP.

Listing = dict[Path, tuple[int, int, int]]


def listing_of(folder: Path) -> Listing:
    """It changes with any write."""
    found = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if not stat.S_ISDIR((own := path.lstat()).st_mode):
                found[path.relative_to(folder)] = (own.st_ino, own.st_size, own.st_mtime_ns)
    return found


def check_swappable(folder: Path) -> None:
    if folder.is_mount():
        raise InputError(
            f"{folder} is a mount point, which no rebuilt folder can replace in one step. Keep the store in "
            "a folder inside the mount, or run this where the volume is a plain folder."
        )
    if link := next(filter(Path.is_symlink, folder.rglob("*")), None):
        raise InputError(f"{link} is a link, and what it leads to would not be purged. Put the files there.")


def refuse_if_open(folder: Path, *, extra: str) -> None:
    """It sees only the processes that this user may look at."""
    deadline = time.monotonic() + CLOSING_SECONDS
    while user := _user_of(folder, extra):
        if time.monotonic() > deadline:
            raise WorkspaceError(
                f"{folder} is open in {user}, which would go on using the old files. Nothing was changed. "
                "Close it there, or give --stop-command and --start-command to `oblivia index attach`."
            )
        time.sleep(0.05)


def make_like(new: Path, old: Path) -> None:
    """Give a rebuilt folder the owner and the permissions of the old one, and put it on the disk."""
    a_file = next(filter(Path.is_file, sorted(old.rglob("*"))), None)
    for path in (*new.rglob("*"), new):
        model = old / path.relative_to(new)
        if not model.exists():
            model = old if path.is_dir() else a_file or path
        sync(path)
        take_permissions(path, model)
        path.chmod(stat.S_IMODE(model.stat().st_mode))


def exchange(one: Path, other: Path) -> None:
    """Swap two folders in one step, so that a crash leaves the old store or the new one."""
    library, names = ctypes.CDLL(None, use_errno=True), (os.fsencode(one), os.fsencode(other))
    if sys.platform == "darwin":
        failed = library.renamex_np(*names, _EXCHANGE)
    else:
        failed = library.renameat2(_HERE, names[0], _HERE, names[1], _EXCHANGE)
    if failed:
        if (cause := ctypes.get_errno()) in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
            raise WorkspaceError(
                f"The file system of {other} cannot swap two folders in one step. The store was not changed. "
                "Keep it on a local disk."
            )
        raise OSError(cause, os.strerror(cause), str(other))
    for folder in (one, other):
        sync(folder.parent)


def _user_of(folder: Path, extra: str) -> str | None:
    for process in require("psutil", extra=extra).process_iter(["name", "open_files"]):
        if any(Path(file.path).is_relative_to(folder) for file in process.info["open_files"] or ()):
            own = process.pid == os.getpid()
            return "this very process" if own else f"the process {process.pid} ({process.info['name']})"
    return None
