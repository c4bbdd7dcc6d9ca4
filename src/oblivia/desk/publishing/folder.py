"""`--publish FOLDER`: a new folder is made beside the served one, and the two are exchanged."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from oblivia.assets.model.change import Change
from oblivia.assets.model.exports import exporting
from oblivia.assets.model.exports.card import CARD, Card, read_card, read_export
from oblivia.assets.model.exports.replacing import check_destination, names_to_replace, possible_models
from oblivia.core.drafts import clear_dead, drafting
from oblivia.core.errors import InputError
from oblivia.core.files import sync, take_permissions
from oblivia.core.protected import check_outside_workspaces
from oblivia.core.signals import uninterrupted
from oblivia.desk.publishing.present import Present
from oblivia.desk.publishing.swapping import swap
from oblivia.desk.storage.home import Home

if TYPE_CHECKING:
    from oblivia.workspace.model import Workspace


def checked_folder(home: Home, workspace: Path, given: Path, present: Present) -> Path:
    check_outside_workspaces(given)
    folder, desk = Path(os.path.realpath(given)), home.root.resolve()
    if folder.is_relative_to(desk) or any(one.is_relative_to(folder) for one in (desk, workspace.resolve())):
        raise InputError(f"{given} overlaps the desk or the workspace. Give --publish a folder of its own.")
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{given} is not a folder. Give --publish another name.")
    if os.path.ismount(folder) or Path.cwd().is_relative_to(folder):
        raise InputError(
            f"{given} is a mount point or holds the current folder, so it cannot be exchanged for a new one. "
            "Give --publish a folder inside it."
        )
    names_to_replace(folder, present.card, present.kind)
    with drafting(next(parent for parent in folder.parents if parent.exists())) as draft:
        for path in (pair := (draft / "one", draft / "other")):
            path.mkdir()
        try:
            swap(*pair)
        except OSError as cause:
            raise InputError(
                f"The file system of {given} cannot exchange two folders in one step ({cause.strerror}). "
                "Choose a local disk, or use --publish-command."
            ) from None
    return folder


def holds(folder: Path, present: Present) -> bool:
    """Whether the folder has the present export, unaltered, or has no model if the workspace has none."""
    try:
        if present.card is None:
            return not os.path.lexists(folder / CARD) and not possible_models(folder, present.kind)
        # The card first, which spares the reading of an older model.
        return all(read(folder).export_sha256 == present.export_sha256 for read in (read_card, read_export))
    except (InputError, OSError):
        return False


def publish_folder(workspace: "Workspace", folder: Path) -> str | None:
    """Returns the hash of the export that is now served."""
    if folder.resolve() != folder:
        raise InputError(f"{folder} now leads elsewhere through a link. Unlink the model, and link it again.")
    with workspace._change() as asset:
        change = asset.change
        present = Present.of(change.files, str(folder))
        if not holds(folder, present):
            _replace(change, folder, present.card)
        elif present.card and not present.copy:
            exporting.announce_export(change, str(folder))
        exporting.confirm_export(change, str(folder))
    return present.export_sha256


def _replace(change: Change, folder: Path, card: Card | None) -> None:
    check_outside_workspaces(folder)
    clear_dead(folder)
    check_destination(folder, card)
    with change.files.draft(folder.parent) as draft:
        (new := draft / "export").mkdir()
        if existed := folder.exists():
            take_permissions(new, folder)  # First, so that its files inherit as they would there.
        if card:
            exporting.write_export(change, card, new)
        ours = names_to_replace(folder, card, change.kind)
        for path in sorted(new.rglob("*"), reverse=True):
            if (old := folder / path.relative_to(new)).exists() and old.is_dir() == path.is_dir():
                take_permissions(path, old)
            sync(path)
        if existed:
            _carry(folder, new, ours)
        sync(new)
        if card:
            exporting.announce_export(change, str(folder))
        with uninterrupted():
            change.files.commit()
            sync(change.files.root)
            if existed:
                swap(new, folder)
                _carry(new, folder, ours)  # Whatever arrived meanwhile.
            else:
                new.rename(folder)
            sync(folder.parent)
        if existed:
            shutil.rmtree(new)  # Unlike the draft's own clean-up, this fails if the old model stays.


def _carry(source: Path, target: Path, ours: set[str]) -> None:
    """Give other people's files a second name in the new folder, so that they are never missing."""
    if not os.access(source, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"The desk's user may not write in {source}, so it cannot be replaced. Change that.")
    for old in (path for path in source.iterdir() if path.name not in ours):
        new = target / old.name
        if old.is_dir() and not old.is_symlink():
            if not new.exists():
                new.mkdir()
                take_permissions(new, old)
            _carry(old, new, set())
        elif not os.path.lexists(new):
            try:
                os.link(old, new, follow_symlinks=False)
            except OSError:  # Linux lets nobody link a file that they may not write.
                shutil.copy2(old, new, follow_symlinks=False)
                if not new.is_symlink():
                    take_permissions(new, old)
                    sync(new)
    sync(target)
