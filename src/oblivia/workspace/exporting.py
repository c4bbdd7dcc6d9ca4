"""Copies that leave the workspace. Each is recorded, so that a later request can name the stale ones."""

from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from oblivia.core.errors import InputError
from oblivia.core.records import from_json, read_limited, to_json
from oblivia.data.encoder import Encoder
from oblivia.workspace import journal
from oblivia.workspace.change import Change
from oblivia.workspace.classifier import CARD, Card
from oblivia.workspace.settings import SETTINGS, Settings
from oblivia.workspace.snapshot import Snapshot
from oblivia.workspace.state import ENCODER, STATE, Copy, State


def card_of(snapshot: Snapshot) -> Card:
    state, encoder = snapshot.record(STATE, State), snapshot.record(ENCODER, Encoder)
    return Card(
        format=1,
        classes=encoder.classes,
        model_sha256=state.model_sha256,
        guarantee=state.guarantee,
        preprocessing=encoder,
        settings=snapshot.record(SETTINGS, Settings),
    )


def record_copy(change: Change, kind: Literal["export", "proof"], path: Path) -> None:
    copy = Copy(kind=kind, path=str(path.resolve()), time=journal.now())
    change.set(copies=(*(other for other in change.state.copies if other.path != copy.path), copy))
    change.log(kind)


def export_files(change: Change, folder: Path) -> dict[Path, bytes]:
    """The files to write. They may replace an earlier export, but nothing else."""
    model_file = change.settings.model_file
    taken = (folder / model_file).exists() or (folder / CARD).exists()
    if folder.is_file() or (taken and not _holds_export(folder)):
        raise InputError(f"{folder} holds a file that Oblivia did not write. Choose another folder.")
    card = card_of(change.files)
    # Commands and folders are the operator's own business, and the model needs none.
    card = replace(card, settings=replace(card.settings, script=None, factory_folder=None))
    return {folder / CARD: to_json(card, indent=2), folder / model_file: change.files.read(model_file)}


def _holds_export(folder: Path) -> bool:
    try:
        from_json(read_limited(folder / CARD), Card, CARD)
    except InputError:
        return False
    return True
