"""A model's part of `restore`: its row numbers, its snapshots, and rows that were erased by a value."""

import itertools

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import NDArray

from oblivia.assets.asset import Lost, Newer, lost
from oblivia.assets.model.change import Change
from oblivia.assets.model.erasing.selection import row_keys
from oblivia.assets.model.format_1.misanswers import report_misanswers
from oblivia.bookkeeping.barring import Barred
from oblivia.core.errors import InputError, warn
from oblivia.dataset.rows import owned_by
from oblivia.ledger.entries import Entry
from oblivia.register.register import Register


def follow(change: Change, register: Register, newer: Newer) -> tuple[Lost, ...]:
    """Take over what the entries say of the rows. Returns the additions that the backup does not have."""
    entries = [entry for entry, _ in newer]
    # Row numbers that went to lost rows have been seen in receipts, and must not be given out again.
    change.set(numbered=max(change.state.numbered, *(entry.details.get("numbered", 0) for entry in entries)))
    if snapshots := [entry for entry in entries if entry.action == "replace"]:
        change.set(replaced=snapshots[-1].time)
    additions = [(e, _lost_addition(change, register, e)) for e in entries if e.action in ("add", "replace")]
    withheld = {entry.details["source"]: one.leave_out for entry, one in additions}
    change.set(withheld=change.state.withheld | {source: rows for source, rows in withheld.items() if rows})
    return tuple(one for _, one in additions)


def finish(change: Change, newer: Newer, *, signed: bool) -> None:
    """`signed` says whether an entry already describes the model as it now is."""
    if any(item.annex.not_found and not item.annex.loose for _, item in newer):
        report_misanswers(change.files, change.rows, numbered=change.settings.numbered)
    if change.state.approximate_requests and any(entry.retrained for entry, _ in newer):
        change.log("retrain", change.update_model(change.learner.fit))
    elif not signed:
        change.log("restore")
    added = any(entry.action in ("add", "replace") for entry, _ in newer)
    if added and any(item.annex.row_keys for _, item in newer):
        warn(
            "Rows were also erased by --class or --where, or by --containing, which bars nobody. Repeat "
            "that once you add the lost rows."
        )


def remove_again(change: Change, newer: Newer, people: set[str], *, everything: bool) -> pa.Table | None:
    files, schema = change.files, change.settings.schema
    keys = {key for _, item in newer for key in item.annex.row_keys}
    contents = set() if everything else _erased_since_export(change, newer)

    def matches(rows: pa.Table) -> NDArray[np.bool_]:
        found = owned_by(people)(rows) | everything
        for wanted, with_person in ((keys, True), (contents, False)):
            if wanted:
                own = row_keys(files, rows, schema, with_person=with_person)
                found |= np.array([key in wanted for key in own], bool)
        return found

    return (
        change.rows.remove(matches) if keys or contents or everything else change.rows.remove_people(people)
    )


def _erased_since_export(change: Change, newer: Newer) -> set[str]:
    """The keys of rows that a fresh export renumbered before they were erased.

    That export may have changed any row, so each that was erased by its content must be found here.
    """
    numbered, schema = change.settings.numbered, change.settings.schema
    later = itertools.dropwhile(lambda pair: pair[0].action != "replace", newer)
    erased = [
        item.annex.contents if numbered else item.annex.row_keys
        for entry, item in later
        if entry.action == "forget" and entry.erasure and entry.erasure.rows
        if numbered or entry.erasure.selection != "people"
    ]
    if not (erased and change.rows.counts.rows):
        return set()
    keys = set(itertools.chain(*erased))
    held = (
        key
        for rows in change.rows.tables()
        for key in row_keys(change.files, rows, schema, with_person=not numbered)
    )
    if not all(erased) or keys.difference(held):
        raise InputError(
            "Rows were erased after a fresh export, and not by a person's id. This backup may hold an older "
            "version of them that it cannot recognise. Nothing was changed. "
            "Add --drop-rows to erase all its rows, which that export replaced, and then add it again."
        )
    return keys if numbered else set()


def _lost_addition(change: Change, register: Register, entry: Entry) -> Lost:
    """Without a person column, only its old number tells an erased row of the lost file from the others."""
    if change.settings.source.person:
        return lost(entry)
    count, barred = entry.details["rows"] + entry.details["skipped_rows"], Barred(change.files).entries
    names = (
        change.files.pseudonym(str(entry.details["numbered"] - count + row)) for row in range(1, count + 1)
    )
    asked = (row for row, name in enumerate(names, 1) if name in barred or register.open_request(name.hex()))
    return replace(lost(entry), leave_out=tuple(asked))
