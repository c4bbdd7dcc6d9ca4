"""The ledger's entries, and what a receipt proves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oblivia.cli.output import columns
from oblivia.cli.wording.figures import audit_text, counted, counted_people, model_hash
from oblivia.core.evidence import INDEX_MEANINGS, Guarantee

if TYPE_CHECKING:
    from oblivia.ledger.entries import Entry
    from oblivia.ledger.receipts import CheckedClaim, CheckedReceipt


def describe_entry(entry: Entry) -> str:
    if erasure := entry.erasure:
        verdict = f", audit {erasure.audit.verdict}" if erasure.audit else ""
        absent = f", {erasure.not_found:,} not found" if erasure.not_found else ""
        absent += f", {erasure.doubtful:,} doubtful" if erasure.doubtful else ""
        amount = f"{counted(erasure.rows, _unit(entry))}, {counted_people(erasure.people)}{absent}"
        return f"{amount}; {erasure.guarantee} by {erasure.method}{verdict}"
    if "changed" in entry.details:
        changed = ", the ".join(entry.details["changed"]).replace("received", "date").replace("_", " ")
        return f"changed the {changed}" + " of 1 request" * ("requests" in entry.details)
    if "readmitted" in entry.details:
        return f"{counted_people(entry.details['readmitted'])} readmitted"
    if "twins" in entry.details:
        return f"{counted(entry.details['requests'], 'id')}, with --twins {entry.details['twins']}"
    if entry.action == "attach":
        return f"an index in {entry.details['store']}, with {counted(entry.details['rows'], 'row')}"
    for noun in ("row", "request"):
        if f"{noun}s" in entry.details:
            return counted(entry.details[f"{noun}s"], noun)
    return f"model {entry.model_sha256[:16]}" if entry.model_sha256 else ""


def describe_receipt(receipt: CheckedReceipt) -> str:
    subjects = set(map(_subject, receipt.claims))
    if alike := len(subjects) == 1:
        covers = "" if receipt.claims[0].person is None else f" It covers {subjects.pop()}."
    else:
        covers = " Its parts cover different ids, and nothing that is signed says that they are one person's."
    parts = (_claim(claim, named=not alike) for claim in receipt.claims)
    return "\n\n".join([f"The receipt is valid.{covers}", *parts])


def _subject(claim: CheckedClaim) -> str:
    if claim.person is None:
        return "a whole batch, and names nobody"
    return f"{'the row numbered' if claim.entry.id_kind == 'row' else 'the person'} {claim.person!r}"


def _claim(claim: CheckedClaim, *, named: bool) -> str:
    from oblivia.ledger.entries import is_of_index

    entry, erasure, index = claim.entry, claim.entry.erasure, is_of_index(claim.entry)

    def meaning(guarantee: Guarantee) -> str:
        return INDEX_MEANINGS.get(guarantee, guarantee.meaning) if index else guarantee.meaning

    rows = [
        (
            "Signed",
            f"{entry.time}, as entry {entry.index} ({entry.action}), by the key {claim.key_fingerprint[:16]}",
        )
    ]
    if named:
        rows.insert(0, ("Covers", _subject(claim)))
    if index:
        rows.append(("About", f"a vector index in {entry.details['store']}"))
    readmitted = []
    if again := claim.readmission:
        when = f"on {again.time[:10]}, as entry {again.index}"
        readmitted.append(("Readmitted", f"{when}, so rows under this id may have been added since"))
    if claim.standing == "doubtful":
        unsettled = "this request is not settled yet, and nothing was erased for it"
        return columns([*rows, ("Result", unsettled), *readmitted])
    if claim.standing == "not-found":
        barred = "" if again or index else ", and none will be taken in"
        rows.append(("Result", f"no rows were held under this id at that time{barred}"))
        if erasure and erasure.guarantee != Guarantee.EXACT:
            rows.append(("Guarantee", f"{erasure.guarantee}: {meaning(erasure.guarantee)}"))
    elif erasure:
        by = f", chosen by the column {erasure.column!r}" if erasure.column else ""
        if erasure.selection == "where" and erasure.column is None:
            by = ", chosen by words in their text"
        rows.append(
            (
                "Erased",
                f"{counted(erasure.rows, _unit(entry))} and {counted_people(erasure.people)} in all{by}",
            )
        )
        if erasure.rows:
            rows.append(
                ("Guarantee", f"{erasure.guarantee}, by {erasure.method}: {meaning(erasure.guarantee)}")
            )
        if erasure.rows and erasure.audit:
            rows.append(("Audit", audit_text(erasure.audit, erasure.guarantee)))
    if entry.model_sha256:
        rows.append(("Model", f"SHA-256 {entry.model_sha256}"))
    if entry.export_sha256:
        rows.append(("Export", f"SHA-256 {entry.export_sha256}"))
    if later := claim.upgrade:
        how = "retrained" if later.model_sha256 else "deleted"
        rows.append(
            (
                "Since then",
                f"{how} on {later.time[:10]}, so now {later.retrained}: {model_hash(later.model_sha256)}",
            )
        )
    if claim.rows:
        rows.append(("Rows", claim.rows))
    rows += readmitted
    limits = [f"- {limit}" for limit in erasure.limits] if erasure else []
    return "\n".join([columns(rows), *["Limits:"] * bool(limits), *limits])


def _unit(entry: Entry) -> str:
    """An agent's entries name its mode, and count episodes."""
    return "episode" if "mode" in entry.details else "row"
