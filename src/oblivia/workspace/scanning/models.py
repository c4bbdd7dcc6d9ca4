"""Telling the models from before an erasure from those after it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from oblivia.assets.asset import AnyAsset
from oblivia.assets.model.exports.card import CARD, Card, read_export
from oblivia.core.errors import InputError
from oblivia.core.hashing import sha256
from oblivia.core.records import from_json
from oblivia.ledger.entries import Entry
from oblivia.models.folders import BROUGHT_MARKS, MARKS, WEIGHT_MARKS, file_mark
from oblivia.models.kinds import kind_named
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.tables.limits import BATCH_BYTES, MAX_LOADED_BYTES
from oblivia.tables.searching.pieces import SearchedFile

_NAMES_CLASSES = re.compile(r"(?:^|[ /])config\.json$")


def last_erasure(entries: Sequence[Entry]) -> int:
    """The entry before which a model or a backup holds someone who is erased, or 0."""
    erasures = [(entry.index, entry.erasure) for entry in entries if entry.erasure]
    # Someone who had no rows may have had some until a snapshot replaced them.
    absence = max((index for index, one in erasures if one.not_found or one.doubtful), default=0)
    snapshots = (entry.index for entry in entries[:absence] if entry.action == "replace")
    return max((0, *(index for index, one in erasures if one.rows), *snapshots))


class Models:
    def __init__(self, asset: AnyAsset, entries: Sequence[Entry]) -> None:
        last = last_erasure(entries)
        self._current = {entry.model_sha256 for entry in entries[last:] if entry.model_sha256}
        self._old: dict[str, str] = {}
        self._flat, self._rowless = _has_flat_export(asset), set[str]()
        for entry in (entry for entry in entries if entry.model_sha256):
            files = {entry.model_sha256: "the model", entry.details.get("weights_sha256"): "the --weights"}
            learnt, others = (entry.details.get(key, []) for key in (WEIGHT_MARKS, MARKS))
            if self._flat:
                self._rowless.update(others)
            files |= dict.fromkeys(learnt if self._flat else [*learnt, *others], "a file of the model")
            files |= dict.fromkeys(entry.details.get(BROUGHT_MARKS, ()), "a file of the --weights")
            for name, what in files.items():
                if name and entry.model_sha256 in self._current:
                    self._current.add(name)
                elif name:
                    self._old.setdefault(name, f"{what} of {entry.time[:10]}, from before an erasure")
        self._mark, self._parts = partial(file_mark, asset.snapshot), set[str]()
        for content in asset.own_files():
            self._current.add(sha256(content))
            with suppress(InputError):  # The ledger marks only the largest files of a folder.
                self._parts.update((from_json(content, Card, CARD).model_files or {}).values())

    def old(self, item: SearchedFile, file_sha256: str) -> str | None:
        """In words, the model from before an erasure that this file is."""
        if not self._old or file_sha256 in self._current or self.is_part(file_sha256):
            return None
        known = self._old.get(file_sha256) or self._old.get(self._mark(file_sha256))
        return known or (None if self._flat else self._old.get(_as_stored(item)))

    def is_clean(self, item: SearchedFile, file_sha256: str) -> bool:
        """Whether the file is a part of an export that was made since the last erasure.

        Raises:
            InputError: If it is any other `model.json`, whose statistics cannot be searched.
        """
        if file_sha256 in self._current:
            return True
        if (card := _card(item)) is None:
            return False
        if card.model_sha256 in self._old:
            raise InputError(
                f"{item.name} describes a model from before an erasure, with statistics of the erased rows. "
                "Delete it, or export again."
            )
        if card.model_sha256 not in self._current or not item.path or item.path.name != CARD:
            raise InputError(f"{item.name} describes a model that is not known to be current.")
        read_export(item.path.parent)
        return True

    def is_part(self, file_sha256: str) -> bool:
        """Whether the file is in the folder of a model since the last erasure, or no row went into it."""
        mark = self._mark(file_sha256)
        return file_sha256 in self._parts or mark in self._current or mark in self._rowless

    def may_hold_rows(self, part: SearchedFile) -> bool:
        """A script may copy anything into its folder. A vocabulary has names, and no row put them there."""
        return not self._flat or bool(_NAMES_CLASSES.search(part.name))


def _has_flat_export(asset: AnyAsset) -> bool:
    snapshot = asset.snapshot
    is_model = snapshot.manifest.kind == "classifier"
    return is_model and kind_named(snapshot.record(SETTINGS, ModelSettings).model).flat_export


def _card(item: SearchedFile) -> Card | None:
    with suppress(InputError):
        if _first_bytes(item, 1) == b"{":
            return from_json(_first_bytes(item, BATCH_BYTES), Card, item.name)
    return None


def _as_stored(item: SearchedFile) -> str:
    """The hash that a safetensors file would have as a workspace stores it: in order, with no metadata."""
    start = _first_bytes(item, 9)
    if start[8:] != b"{" or int.from_bytes(start[:8], "little") > BATCH_BYTES:
        return ""
    import safetensors.numpy

    content = _first_bytes(item, MAX_LOADED_BYTES)
    try:
        return sha256(safetensors.numpy.save(safetensors.numpy.load(content)))
    except safetensors.SafetensorError:
        return ""
    except (KeyError, TypeError):  # Only torch knows such types as bfloat16.
        from oblivia.networks.weights import from_bytes, to_bytes

    with suppress(InputError):
        return sha256(to_bytes(from_bytes(content)))
    return ""


def _first_bytes(item: SearchedFile, count: int) -> bytes:
    content = item.file.read(count)
    item.file.seek(0)
    return content
