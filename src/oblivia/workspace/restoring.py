"""The steps of `restore`: bring a backup up to date with a newer ledger, and erase again what it says."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import NDArray

from oblivia.core.errors import CheckFailedError, WorkspaceError, warn
from oblivia.core.records import from_json, read_limited
from oblivia.ledger.entries import Entry
from oblivia.ledger.keys import fingerprint
from oblivia.ledger.log import ExportedLedger, Item
from oblivia.unlearning.policy import Policy
from oblivia.workspace import journal
from oblivia.workspace.change import Change
from oblivia.workspace.erasing import erase
from oblivia.workspace.register import Register
from oblivia.workspace.results import Lost, Restoration
from oblivia.workspace.selection import Removal, row_keys

MAX_LEDGER_BYTES = 2 * 2**30


def restore(change: Change, path: Path, *, accept: bool) -> Restoration:
    newer = _newer_entries(change, path)
    if not newer:
        return Restoration(guarantee=change.state.guarantee, model_sha256=change.state.model_sha256)
    register = Register(change.files)
    known_requests = len(register.requests)
    for entry, item in newer:
        journal.adopt(change.files, item)
        register.apply(entry, item.annex)
    register.save(change.files)
    entries = [entry for entry, _ in newer]
    # Row numbers that went to lost rows have been seen in receipts, and must not be given out again.
    change.set(numbered=max(change.state.numbered, *(entry.details.get("numbered", 0) for entry in entries)))
    lost_additions = tuple(
        _lost_addition(change, register, e) for e in entries if e.action in ("add", "replace")
    )
    withheld = {
        entries[lost.entry - entries[0].index].details["source"]: lost.leave_out for lost in lost_additions
    }
    change.set(withheld=change.state.withheld | {source: rows for source, rows in withheld.items() if rows})
    # Receipts may have promised an exact model, so no budget may trade that away.
    outcome = erase(change, lambda: _remove_again(change, newer), Policy(budget=math.inf, accept=accept))
    if change.state.approximate_requests and any(entry.retrained for entry in entries):
        change.log("retrain", change.update_model(change.learner.fit))
    elif not outcome.rows:
        change.log("restore")
    if lost_additions and any(item.annex.row_keys for _, item in newer):
        warn(
            "Rows were also erased by --class or --where, which bars nobody. Repeat that once you add "
            "the lost rows."
        )
    return Restoration(
        entries=len(newer),
        rows=outcome.rows,
        people=outcome.people,
        guarantee=change.state.guarantee,
        model_sha256=change.state.model_sha256,
        lost_additions=lost_additions,
        lost_exports=tuple(_lost(entry) for entry in entries if entry.action in ("export", "proof")),
        lost_requests=tuple(
            request for request in register.requests[known_requests:] if request.status == "open"
        ),
    )


def _newer_entries(change: Change, path: Path) -> list[tuple[Entry, Item]]:
    ledger = from_json(read_limited(path, MAX_LEDGER_BYTES), ExportedLedger, f"{path} as an exported ledger")
    key = change.files.public_key
    if ledger.head.signer != fingerprint(key):
        raise CheckFailedError(
            f"{path} was not signed by this workspace's key. Use the ledger of this workspace."
        )
    entries, local = ledger.open(key), journal.read_all(change.files)
    for (entry, ours), theirs in zip(local, ledger.items, strict=False):
        if ours.envelope != theirs.envelope:
            raise WorkspaceError(
                f"The ledger has forked: {path} and {change.files.root} differ from entry {entry.index} on, "
                "so this copy was changed after the backup. Restore an untouched one, then redo its changes."
            )
    return list(zip(entries, ledger.items, strict=True))[len(local) :]


def _remove_again(change: Change, newer: list[tuple[Entry, Item]]) -> Removal:
    people = {pseudonym for _, item in newer for _, pseudonym in item.annex.batch}
    keys = {key for _, item in newer for key in item.annex.row_keys}
    owned = change.rows.owned_by(people)

    def matches(rows: pa.Table) -> NDArray[np.bool_]:
        if not keys:
            return owned(rows)
        named = [key in keys for key in row_keys(change.files, rows, change.settings.schema)]
        return np.asarray(owned(rows) | np.array(named, bool))

    rows = change.rows.remove(matches, None if keys else list(change.rows.locate(people)))
    return Removal(kind="restore", rows=rows, annex=journal.NO_ANNEX)


def _lost(entry: Entry) -> Lost:
    return Lost(entry=entry.index, time=entry.time, action=entry.action, rows=entry.details.get("rows"))


def _lost_addition(change: Change, register: Register, entry: Entry) -> Lost:
    """Without a person column, only its old number tells an erased row of the lost file from the others."""
    if change.settings.source.person:
        return _lost(entry)
    count, barred = entry.details["rows"] + entry.details["skipped_rows"], journal.barred(change.files)
    names = (
        change.files.pseudonym(str(entry.details["numbered"] - count + row)) for row in range(1, count + 1)
    )
    asked = (row for row, name in enumerate(names, 1) if name in barred or register.open_request(name.hex()))
    return replace(_lost(entry), leave_out=tuple(asked))
