"""Copies that leave the workspace. Each is recorded, so that a later request can name the stale ones."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from oblivia.assets.model.change import Change
from oblivia.assets.model.exports.card import CARD, Card, card_of, flat_files, model_names, model_path
from oblivia.assets.model.exports.replacing import check_destination, names_to_retire
from oblivia.bookkeeping import journal
from oblivia.core.errors import InputError, warn
from oblivia.core.files import lead, outgoing, retire, sync
from oblivia.core.records import to_json
from oblivia.core.signals import uninterrupted
from oblivia.models.folders import unpack_into
from oblivia.models.state import STATE, Copy, State


def export(change: Change, folder: Path) -> Path:
    """Returns the path of the model's file or folder, which for a flat export is `folder` itself."""
    card = card_of(change.files)
    earlier = check_destination(folder, card)
    with ExitStack() as stack:
        described = (folder / CARD).resolve()
        # A file of an export may be a link to another folder, which then needs a draft of its own.
        model = model_path(folder, card).resolve()
        home, names = (model, model_names(card)) if flat_files(card) else (model.parent, {model.name})
        parents = sorted({described.parent, home})
        drafts = {parent: stack.enter_context(change.files.draft(parent)) for parent in parents}
        new = [outgoing(drafts[home], name) for name in sorted(names)]
        written = new[0].parent if flat_files(card) else new[0]
        _write(change, card, outgoing(drafts[described.parent], described.name), written)
        # The old files go before their card and the new ones come after theirs, so each always has one.
        lead(drafts[described.parent], described.name)
        if old := names_to_retire(folder, card):
            if home != folder.resolve():
                raise InputError(
                    f"{model_path(folder, card)} is a link. Remove it, or choose another folder."
                )
            retire(drafts[home], old, successors=new)
        # Until the new files are in place, an earlier export is still there and must keep its record.
        replacing = any(copy.path == str(folder.resolve()) for copy in change.state.copies)
        if not replacing:
            _note_copy(change, "export", folder)
        change.log("export")
        with uninterrupted():
            change.files.publish(*drafts.values())
            if replacing:
                _note_copy(change, "export", folder)
                change.files.put_record(STATE, change.state)
                change.files.commit()
    if earlier and not replacing and earlier.model_sha256 != card.model_sha256:
        warn(f"This replaced a model in {folder} that this workspace has no record of exporting there.")
    return model_path(folder, card)


def write_export(change: Change, card: Card, folder: Path) -> None:
    """Into a folder of a draft. The caller records the copy."""
    _write(change, card, folder / CARD, model_path(folder, card))


def record_copy(change: Change, kind: Literal["export", "proof"], path: Path) -> None:
    _note_copy(change, kind, path)
    change.log(kind)


def copy_at(state: State, place: str) -> Copy | None:
    """A place is a resolved path or, for a copy that is in no folder of ours, words that are no such path."""
    return next((copy for copy in state.copies if copy.path == place), None)


def announce_export(change: Change, place: str) -> None:
    """Before an export goes there. An earlier one is there until it arrives, and keeps its record."""
    if not copy_at(change.state, place):
        _set_copy(change, place, "export")
    change.log("export")


def confirm_export(change: Change, place: str) -> None:
    """The place now holds the present export alone or, if there is no model, nothing."""
    _set_copy(change, place, "export" if change.state.model_sha256 else None)
    change.files.put_record(STATE, change.state)


def _write(change: Change, card: Card, described: Path, model: Path) -> None:
    content = change.files.read(change.kind.model_file)
    described.write_bytes(to_json(card, indent=2))
    if card.model_files is None:
        model.write_bytes(content)
    else:
        model.mkdir(exist_ok=True)
        unpack_into(content, model)
        for path in model.rglob("*"):
            sync(path)


def _note_copy(change: Change, kind: Literal["export", "proof"], path: Path) -> None:
    _set_copy(change, str(path.resolve()), kind)


def _set_copy(change: Change, place: str, kind: Literal["export", "proof"] | None) -> None:
    new = [Copy(kind=kind, path=place, time=journal.now())] if kind else []
    change.set(copies=(*(other for other in change.state.copies if other.path != place), *new))
