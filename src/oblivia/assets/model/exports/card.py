"""`model.json`, and the hash that ties a whole export to a receipt."""

import json
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from oblivia.assets.model.exports.strays import strays
from oblivia.core.errors import InputError, ObliviaError
from oblivia.core.evidence import Guarantee
from oblivia.core.hashing import sha256, sha256_of_file
from oblivia.core.records import Record, from_json, read_limited
from oblivia.features.encoder import Encoder
from oblivia.models.folders import ExportedFolder, check_name, files_in, hashes_of, stored_hashes
from oblivia.models.kinds import kind_named
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.models.state import ENCODER, STATE, State
from oblivia.store.snapshot import Snapshot, StoredFile

CARD = "model.json"
MODEL_FOLDER = "model"


class Card(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Everything but the weights that a prediction needs. Its hash is signed, so no default is written."""

    format: Literal[1, 2]
    classes: tuple[str, ...]
    model_sha256: str
    export_sha256: str | None = None
    """Of all the other fields, and so of the weights too. Format 1 has none."""
    guarantee: Guarantee
    preprocessing: Encoder
    settings: ModelSettings
    model_files: dict[str, str] | None = None
    """For a model that is a folder, the SHA-256 of each file in it."""


def card_of(snapshot: Snapshot, state: State | None = None) -> Card:
    """The card of the current model, as `export` writes it."""
    state = state or snapshot.record(STATE, State)
    settings = snapshot.record(SETTINGS, ModelSettings)
    if not state.model_sha256:
        raise InputError(
            f"{snapshot.root} has no model, since erasures left too few rows to make one. "
            f"{way_to_a_model(settings)}"
        )
    encoder = snapshot.record(ENCODER, Encoder)
    card = Card(
        format=2,
        classes=encoder.classes,
        model_sha256=state.model_sha256,
        guarantee=state.guarantee,
        preprocessing=encoder,
        # Commands and folders are the operator's own business, and the model needs none.
        settings=replace(settings, script=None, factory_folder=None),
        model_files=stored_hashes(snapshot, kind_named(settings.model).model_file),
    )
    return replace(card, export_sha256=_hash_of(card.to_dict()))


def flat_files(card: Card) -> dict[str, str]:
    """The hashes of a folder's files if those lie directly beside the card, and otherwise nothing."""
    if not card.model_files or not kind_named(card.settings.model).flat_export:
        return {}
    for name in card.model_files:  # A card may have come from anyone, and these names are read and deleted.
        check_name(name, CARD)
        if name.partition("/")[0].casefold() == CARD:
            raise InputError(f"The model has a file named {CARD}, which an export needs for itself.")
    return card.model_files


def model_path(folder: Path, card: Card) -> Path:
    """The file or the folder that is the model."""
    if card.model_files is None:
        return folder / kind_named(card.settings.model).model_file
    return folder if flat_files(card) else folder / MODEL_FOLDER


def model_names(card: Card) -> set[str]:
    """Of all that is beside the card."""
    return {name.partition("/")[0] for name in flat_files(card)} or {model_path(Path(), card).name}


def exported_model(folder: Path, card: Card) -> StoredFile:
    if card.model_files is None:
        return StoredFile(model_path(folder, card), card.model_sha256)
    return ExportedFolder(model_path(folder, card), card.model_sha256, tuple(flat_files(card)) or None)


def way_to_a_model(settings: ModelSettings) -> str:
    """The advice for a workspace whose model was withdrawn."""
    if kind_named(settings.model).retraining(settings) is None:
        return "It has no recipe to train another, so that takes a new workspace."
    return "Add rows with `oblivia add`."


def read_export(folder: Path, error: type[ObliviaError] = InputError) -> Card:
    """The card of an export, once it is clear that neither it nor the weights have changed."""
    card = read_card(folder, error)
    model = model_path(folder, card)
    if card.model_files is not None:
        _check_folder(model, card, error)
    elif not model.is_file() or sha256_of_file(model) != card.model_sha256:
        raise error(f"{model} is missing, or is not the file that {CARD} describes. Export the model again.")
    return card


def read_card(folder: Path, error: type[ObliviaError] = InputError) -> Card:
    """The card alone, with no look at the model."""
    path = folder / CARD
    content = read_limited(path)
    fields = from_json(content, dict[str, Any], str(path), error)
    card = from_json(content, Card, str(path))
    # Hashed as it was written, since a later version's card may have more fields.
    expected = _hash_of(fields) if card.format > 1 else None
    if card.export_sha256 != expected or not _is_coherent(card):
        raise error(f"{path} was changed after it was exported. Export the model again.")
    return card


def _check_folder(model: Path, card: Card, error: type[ObliviaError]) -> None:
    advice, hashes, flat = (
        "Export the model again, to a new folder.",
        card.model_files or {},
        flat_files(card),
    )
    if not model.is_dir():
        raise error(f"{model} is missing, or is not the folder that {CARD} describes. {advice}")
    try:
        if flat:
            files = {name: model / name for name in flat if (model / name).is_file()}
        else:
            files = files_in(model, str(model))
        added, found = strays(model, flat) if flat else [], hashes_of(files, str(model))
    except InputError as cause:
        raise error(f"{model} is not the folder that {CARD} describes. {cause}") from None
    for name in sorted(found.files.keys() | hashes.keys()):
        if found.files.get(name) != hashes.get(name):
            how = "removed" if name not in found.files else "changed" if name in hashes else "added"
            raise error(f"{name!r} in {model} was {how} after the export. {advice}")
    if added:
        raise error(
            f"{str(added[0].relative_to(model))!r} in {model} was added after the export, and may change "
            "what from_pretrained loads. Move it away."
        )
    if found.model_sha256 != card.model_sha256:
        raise error(f"{model} is not the folder that {CARD} describes. {advice}")


def _is_coherent(card: Card) -> bool:
    """Format 1 has no hash, so only its parts can vouch for each other."""
    source, schema, encoder = card.settings.source, card.settings.schema, card.preprocessing
    if card.classes != encoder.classes:
        return False
    return card.format > 1 or (
        all(set(one.features) <= set(one.others) for one in (source, schema))
        and source.path_column in (None, *source.columns)
        and {feature.name for feature in encoder.features} == set(schema.features)
        and encoder.x_size == schema.x_size
    )


def _hash_of(fields: dict[str, Any]) -> str:
    covered = {name: value for name, value in fields.items() if name != "export_sha256"}
    return sha256(json.dumps(covered, sort_keys=True, separators=(",", ":")).encode())
