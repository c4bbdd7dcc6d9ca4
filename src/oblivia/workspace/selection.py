"""What a request asks to erase, and taking those rows out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from oblivia.core.errors import InputError, listing, warn
from oblivia.core.hashing import digest
from oblivia.data.arrays import strings
from oblivia.data.ids import check_ids, explain_unknown_id
from oblivia.data.rows import content_keys, where_mask
from oblivia.data.schema import Schema
from oblivia.ledger.entries import Annex
from oblivia.workspace import journal
from oblivia.workspace.change import Change
from oblivia.workspace.register import Register
from oblivia.workspace.rows import Rows
from oblivia.workspace.settings import SETTINGS, Settings
from oblivia.workspace.snapshot import Snapshot

Missing = Literal["error", "record"]

_EXPLAINED_IDS = 20
_LONGEST_PADDED_ID = 20


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Exactly one of `people`, `label`, `where` and `pending`."""

    people: tuple[str, ...] | None = None
    label: str | None = None
    where: tuple[str, str] | None = None
    pending: bool = False
    missing: Missing = "error"

    def __post_init__(self) -> None:
        if sum(choice is not None for choice in (self.people, self.label, self.where)) + self.pending != 1:
            raise InputError(
                "Say what to erase with exactly one of --person, --from, --class, --where and --pending."
            )
        if self.missing not in ("error", "record"):
            raise InputError(f"--missing is {self.missing!r}. Choose error or record.")


@dataclass(frozen=True, kw_only=True)
class Removal:
    kind: Literal["people", "class", "where", "restore"]
    rows: pa.Table | None
    annex: Annex
    column: str | None = None
    earlier: dict[bytes, int] = field(default_factory=dict)
    """The people whom an earlier request dealt with, and its entry."""


def clean_ids(people: Iterable[object]) -> tuple[str, ...]:
    """Ids as the workspace keeps them: trimmed text, each once."""
    given = [people] if isinstance(people, str) else list(people)
    if wrong := [person for person in given if not isinstance(person, str | int | np.integer)]:
        raise InputError(f"The id {wrong[0]!r} is neither text nor a whole number. Pass ids as text.")
    ids = tuple(dict.fromkeys(str(person).strip() for person in given))
    if not ids or "" in ids:
        raise InputError("The request is empty, or has an empty id. Name each person to erase.")
    if not all(person == person.encode(errors="replace").decode() for person in ids):
        raise InputError("An id is not valid text. Check the terminal's encoding.")
    check_ids(strings(ids), "The request")
    return ids


def remove(change: Change, selection: Selection) -> Removal:
    if selection.pending:
        pending = [request for request in Register(change.files).requests if request.status == "open"]
        return _remove_people(change, {bytes.fromhex(r.pseudonym): r.person for r in pending}, "record")
    if selection.people is not None:
        ids: dict[bytes, str | None] = {change.files.pseudonym(person): person for person in selection.people}
        return _remove_people(change, ids, selection.missing)
    schema = change.settings.schema
    name, value = selection.where or (schema.label, selection.label or "")
    name = schema.find(name)
    if name == schema.person:
        raise InputError(
            f"{name!r} is the person column. Use --person, which also keeps the person out later."
        )
    rows = change.rows.remove(lambda table: where_mask(table, schema, name, value))
    if rows is None:
        known = (
            f" The classes are {listing(change.rows.statistics.classes, 20)}." if name == schema.label else ""
        )
        raise InputError(
            f"No row has {value!r} in the column {name!r}. Check it, unless it was erased before.{known}"
        )
    annex = Annex(row_keys=tuple(sorted(set(row_keys(change.files, rows, schema)))))
    return Removal(kind="where" if selection.where else "class", rows=rows, annex=annex, column=name)


def row_keys(snapshot: Snapshot, rows: pa.Table, schema: Schema) -> list[str]:
    """Opaque names by which a backup finds the same rows. Rows that share one match the same requests."""
    names = ["person", *map(schema.cell, schema.ignore)]
    cells = zip(content_keys(rows, schema), *(rows[name].to_pylist() for name in names), strict=True)
    return [snapshot.keyed("row", digest("row", *row)).hex() for row in cells]


def explain_unknown(rows: Rows, unknown: list[str]) -> str:
    """A sentence on ids that seem mistyped, or damaged by a spreadsheet, or nothing."""
    for person in unknown[:_EXPLAINED_IDS]:
        if rows.holding(piece for piece in re.split(r"[,;\s]+", person) if piece):
            return f"{person!r} seems to be several ids. Give each as a word of its own, or on its own line."
        digits = person.lstrip("0")
        lengths = range(len(digits), _LONGEST_PADDED_ID + 1) if digits.isdecimal() else ()
        near = rows.holding([person.upper(), person.lower(), *(digits.zfill(length) for length in lengths)])
        if hint := explain_unknown_id(person, near):
            return hint
    return ""


def warn_about_strangers(snapshot: Snapshot, people: tuple[str, ...]) -> None:
    """A mistyped id would be answered as not found, and its person would stay."""
    rows, barred = Rows(snapshot, snapshot.record(SETTINGS, Settings)), journal.barred(snapshot)
    held = rows.holding(people)
    if unknown := [
        person for person in people if person not in held and snapshot.pseudonym(person) not in barred
    ]:
        hint = explain_unknown(rows, unknown) or "Check the spelling."
        warn(
            f"{snapshot.root} holds no rows of {listing(unknown)}, so the answer will be 'not found'. {hint}"
        )


def unknown_error(unknown: list[str], hint: str) -> InputError:
    advice = hint or "Correct the list, or add --missing record to give them a not-found receipt."
    return InputError(f"No rows are held for {listing(unknown)}, so nothing was erased. {advice}")


def _remove_people(change: Change, ids: dict[bytes, str | None], missing: Missing) -> Removal:
    rows = change.rows.remove(change.rows.owned_by(set(ids)), list(change.rows.locate(ids)))
    found = set() if rows is None else set(map(change.files.pseudonym, rows["person"].unique().to_pylist()))
    _warn_about_refusals(change.files, {name: ids[name] for name in found})
    barred = journal.barred(change.files)
    earlier = {name: barred[name] for name in ids if name in barred and name not in found}
    absent = [name for name in ids if name not in found and name not in earlier]
    if unknown := [person for name in absent if (person := ids[name]) is not None]:
        hint = explain_unknown(change.rows, unknown)
        if missing == "error":
            raise unknown_error(unknown, hint)
        if hint:
            warn(hint)
    annex = Annex(erased=_sorted_hex(found), not_found=_sorted_hex(absent))
    return Removal(kind="people", rows=rows, annex=annex, earlier=earlier)


def _warn_about_refusals(snapshot: Snapshot, ids: dict[bytes, str | None]) -> None:
    latest = {bytes.fromhex(request.pseudonym): request for request in Register(snapshot).requests}
    if refused := [ids[name] or "" for name in ids if name in latest and latest[name].status == "refused"]:
        warn(f"The request of {listing(refused)} was refused, but a refusal does not stop `forget --person`.")


def _sorted_hex(pseudonyms: Iterable[bytes]) -> tuple[str, ...]:
    return tuple(sorted(name.hex() for name in pseudonyms))
