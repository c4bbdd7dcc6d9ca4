"""Deleting whatever a workspace's manifest does not list. This is where erased data leaves the disk.

The same sweep tidies up after a change that was committed and after one that failed. It also deletes the
drafts that a killed change had begun outside the workspace.
"""

import itertools
import logging
import os
import shutil
from pathlib import Path

from oblivia.core import drafts
from oblivia.core.errors import WorkspaceError, warn
from oblivia.core.files import sync
from oblivia.core.hashing import sha256
from oblivia.core.records import to_json
from oblivia.core.signals import uninterrupted
from oblivia.store.snapshot import (
    CHECKPOINTS,
    FILES,
    MANIFEST,
    SCRATCH,
    UNFINISHED,
    Manifest,
    annex_path,
    file_name,
    read_manifest,
    receipt_path,
)
from oblivia.store.transaction import DRAFT_NOTE, folder_mode

SCRIPT_WAIT_SECONDS = 5.0
CHANGING = "changing"

_log = logging.getLogger(__name__)


class OverwrittenError(WorkspaceError):
    """The ledger has entries that neither the manifest nor an interrupted change accounts for."""


def uncommitted_entries(root: Path, size: int) -> list[Path]:
    """The files of an interrupted change, last first, so that an interrupted sweep leaves no gap."""
    pairs = ((receipt_path(root, index), annex_path(root, index)) for index in itertools.count(size))
    present = itertools.takewhile(bool, ([path for path in pair if path.exists()] for pair in pairs))
    return [path for paths in present for path in paths][::-1]


def strays(root: Path, manifest: Manifest) -> list[Path]:
    return _unlisted(root, manifest) + _needless_checkpoints(root, manifest)


def _unlisted(root: Path, manifest: Manifest) -> list[Path]:
    listed = {file_name(name, generation) for name, (generation, _) in manifest.files.items()}
    found = [root / FILES / name for name in names(root / FILES) if name not in listed]
    found += uncommitted_entries(root, manifest.ledger.size)
    found += [root / SCRATCH / name for name in names(root / SCRATCH)]
    return found + [path for path in [root / UNFINISHED] if path.exists()]


def checkpoint_prefix(manifest: Manifest) -> str:
    """The ledger tells a workspace from a backup that went its own way, and made as many commits."""
    return file_name(f"{sha256(to_json(manifest.ledger))[:16]}-", manifest.generation)


def old_checkpoints(root: Path, manifest: Manifest) -> list[Path]:
    """Those that are not of this state."""
    folder, prefix = root / CHECKPOINTS, checkpoint_prefix(manifest)
    return [folder / name for name in sorted(names(folder)) if not name.startswith(prefix)]


def _needless_checkpoints(root: Path, manifest: Manifest) -> list[Path]:
    """The old ones, each by itself as their folder may be a link, and then the folder if it has no others."""
    folder, old = root / CHECKPOINTS, old_checkpoints(root, manifest)
    return old + [folder] * (os.path.lexists(folder) and len(old) == len(names(folder)))


@uninterrupted()
def sweep(root: Path) -> None:
    manifest = read_manifest(root)
    surplus = uncommitted_entries(root, manifest.ledger.size)
    if surplus and not (root / SCRATCH / CHANGING).exists():
        raise OverwrittenError(
            f"{surplus[-1]} is newer than {root / MANIFEST}, as when a backup is copied over a "
            "workspace. Keep this ledger, copy the backup to an empty folder, and run `restore` there."
        )
    try:
        if found := strays(root, manifest):
            sync(root)  # Until the rename is on disk, the old files are still needed.
            wait_for_scripts(root)
            kept = clear_drafts(root, locked=True)
            for path in _unlisted(root, manifest):
                if path not in kept:
                    remove(path)
            # Listed only now, since a worker can add one until the scratch folder is cleared.
            for path in _needless_checkpoints(root, manifest):
                remove(path)
            sync(root / FILES)
            _log.info("Deleted %d unlisted files of %s", len(found), root)
        make_folder(root, SCRATCH, manifest.shared)  # Some backup tools drop an empty folder.
    except OSError as cause:
        raise WorkspaceError(
            f"Old files in {root} could not be deleted, and may hold erased data: {cause}. "
            "Remove the cause, then run the command again to finish."
        ) from cause


def wait_for_scripts(root: Path) -> None:
    """The script of a killed command takes a moment to die, and until then could write rows again."""
    for name in names(root / SCRATCH):
        drafts.wait_until_unused(root / SCRATCH / name, SCRIPT_WAIT_SECONDS)


def clear_drafts(root: Path, *, locked: bool) -> set[Path]:
    """Returns the notes of the drafts that stay. Without the lock, one in use may be a writer's."""
    kept = set()
    notes = (name for name in names(root / SCRATCH) if name.endswith(DRAFT_NOTE))
    for note in (root / SCRATCH / name for name in notes):
        draft = Path(os.fsdecode(note.read_bytes()))
        if note.stem != draft.name or not drafts.is_draft(draft):
            continue  # The note was cut short, so its draft was never made.
        try:
            drafts.clear(draft)
        except OSError as cause:
            kept.add(note)
            if locked or not isinstance(cause, BlockingIOError):
                drafts.warn_left_behind(draft, cause)
        else:
            if not draft.parent.exists():
                warn(
                    f"An interrupted command left the draft {draft}, which may hold rows or a model. "
                    "Its folder is gone. If it was only moved, delete the draft there."
                )
    return kept


def make_folder(root: Path, name: str, shared: bool) -> None:
    if not (folder := root / name).is_dir():
        folder.mkdir()
        folder.chmod(folder_mode(shared))


def names(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 (a Path for each of many files is slow)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
