"""Writes that happen wholly or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oblivia.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write. It replaces `path` if the block ends well, and vanishes otherwise."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    with _draft(path) as draft:
        yield draft
        sync(draft)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill. It becomes `path`, which must be absent or empty."""
    check_free(path)
    with _draft(path) as draft:
        draft.mkdir()
        yield draft


def check_free(path: Path) -> None:
    """Refuse, before long work, a folder that `atomic_folder` would refuse after it."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists and is not an empty folder. Choose a new name.")


def write_atomic(path: Path, content: bytes) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(content)


def sync(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, since a rename cannot cross file systems.
        scratch = Path(tempfile.mkdtemp(prefix=".oblivia-", dir=path.parent))
    except OSError as cause:
        raise InputError(f"Cannot write {path}: {cause.strerror}. Choose another place.") from None
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
        sync(path.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
