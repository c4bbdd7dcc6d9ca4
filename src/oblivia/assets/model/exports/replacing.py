"""What an export may replace: an earlier export, all of it, and nothing else."""

import os
from pathlib import Path

from oblivia.assets.model.exports.card import CARD, MODEL_FOLDER, Card, flat_files, model_names, model_path
from oblivia.assets.model.exports.strays import holds_weights, strays
from oblivia.core.errors import InputError
from oblivia.core.files import check_output
from oblivia.core.hashing import sha256_of_file
from oblivia.core.records import from_json, read_limited
from oblivia.models.folders import files_in
from oblivia.models.kind import Kind


def check_destination(folder: Path, card: Card | None) -> Card | None:
    """Refuse whatever can be refused without reading the earlier model. Returns that model's card."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder, and an export needs one. Choose another name.")
    check_output(folder / CARD)
    earlier = _earlier_card(folder)
    if card is None:
        return earlier
    is_file, old = card.model_files is None, model_names(earlier) if earlier else set()
    for new in (folder / name for name in sorted(model_names(card))):
        if is_file:
            check_output(new)
        is_taken = new.name not in old and (new.exists() or (new.is_symlink() and not is_file))
        # An export that failed midway may have placed this very file already.
        if is_taken and not (is_file and new.is_file() and sha256_of_file(new) == card.model_sha256):
            raise _foreign(folder, new)
    if flat_files(card):
        _refuse_link(folder / CARD)
        for path in strays(folder, {*model_names(card), *old}):
            raise _foreign(folder, path, ", which from_pretrained may load with the model")
    return earlier


def names_to_retire(folder: Path, card: Card | None) -> list[str]:
    """The parts of the earlier model in `folder`, unless the one file of `card` replaces it by itself."""
    if (earlier := check_destination(folder, card)) is None:
        return []
    names = sorted(name for name in model_names(earlier) if os.path.lexists(folder / name))
    # A withdrawal deletes a file that was altered, as a new export would overwrite it.
    new = card or earlier
    if earlier.model_files is new.model_files is None and model_names(new) == model_names(earlier):
        check_output(old := model_path(folder, earlier))
        if old.exists() and not old.is_file():
            raise _foreign(folder, old)
        return []
    hashes = _hashes_beside(earlier)
    for name in names:
        _check_unchanged(folder, folder / name, hashes)
    return names


def names_to_replace(folder: Path, card: Card | None, kind: Kind) -> set[str]:
    """What goes from `folder` when it is swapped for one with the export of `card`, or with none."""
    earlier = _earlier_card(folder)
    names = {CARD, *(name for one in (earlier, card) if one for name in model_names(one))}
    for name in names:
        _refuse_link(folder / name)
    if card or earlier:
        names_to_retire(folder, card)
    # With no card, nothing shows whether it is a model that has to go.
    elif found := possible_models(folder, kind):
        raise _foreign(folder, found[0])
    return names


def possible_models(folder: Path, kind: Kind) -> list[Path]:
    """Whatever has a name that an export of this kind gives its weights."""
    if kind.flat_export:
        return [path for path in strays(folder, ()) if holds_weights(path.name)]
    return [folder / name for name in (kind.model_file, MODEL_FOLDER) if os.path.lexists(folder / name)]


def _earlier_card(folder: Path) -> Card | None:
    if not (folder / CARD).exists():
        return None
    try:
        card = from_json(read_limited(folder / CARD), Card, CARD)
        model_names(card)
    except InputError:
        raise _foreign(folder, folder / CARD) from None
    return card


def _hashes_beside(card: Card) -> dict[str, str]:
    """The SHA-256 of each file of the model, by its path from the card's folder."""
    if card.model_files is None:
        return dict.fromkeys(model_names(card), card.model_sha256)
    return flat_files(card) or {f"{MODEL_FOLDER}/{name}": one for name, one in card.model_files.items()}


def _check_unchanged(folder: Path, part: Path, hashes: dict[str, str]) -> None:
    _refuse_link(part)
    for path in files_in(part, str(part)).values() if part.is_dir() else [part]:
        expected = hashes.get(path.relative_to(folder).as_posix())
        if not expected or not path.is_file() or sha256_of_file(path) != expected:
            raise _foreign(folder, path)
    if part.is_dir() and not any(name.startswith(f"{part.name}/") for name in hashes):
        raise _foreign(folder, part)
    for inner, _, _ in os.walk(part):
        if not os.access(inner, os.W_OK):
            raise InputError(f"{inner} is read-only, so the earlier model cannot be deleted. Change that.")


def _refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise InputError(
            f"{path} is a link, so the earlier model would stay where that leads. Delete both, or choose "
            "another folder."
        )


def _foreign(folder: Path, path: Path, harm: str = "") -> InputError:
    return InputError(
        f"{folder} holds a file that Oblivia did not write: {str(path.relative_to(folder))!r}{harm}. "
        "Move it away, or choose another folder."
    )
