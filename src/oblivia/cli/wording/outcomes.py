"""What an addition or an erasure did."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oblivia.cli.output import columns
from oblivia.cli.wording.figures import (
    audit_text,
    counted,
    counted_people,
    model_hash,
    quality_rows,
    stale_notes,
)
from oblivia.core.errors import listing
from oblivia.core.evidence import INDEX_MEANINGS, Guarantee

if TYPE_CHECKING:
    from oblivia.assets.model.results import Addition, Outcome
    from oblivia.indexes.store import Searched
    from oblivia.workspace.agent import AgentOutcome
    from oblivia.workspace.index import IndexOutcome
    from oblivia.workspace.several import AnyOutcome

_SHOWN_IDS = 20


def describe_addition(addition: Addition, *, replaced: bool) -> str:
    rows = [
        ("Replaced with" if replaced else "Added", counted(addition.added_rows, "row")),
        ("Skipped", f"{counted(addition.skipped_rows, 'row')} of erased people"),
        ("Rows", f"{addition.rows:,} of {counted_people(addition.people)}"),
        *quality_rows(addition.quality)[:1],
        ("Model", model_hash(addition.model_sha256)),
    ]
    return columns(rows)


def describe_outcome(outcome: AnyOutcome) -> str:
    from oblivia.assets.model.results import Outcome

    if isinstance(outcome, Outcome):
        return _of_model(outcome)
    from oblivia.workspace.index import IndexOutcome

    return _of_index(outcome) if isinstance(outcome, IndexOutcome) else _of_agent(outcome)


def _of_agent(outcome: AgentOutcome) -> str:
    rows: list[tuple[str, object]] = [("People erased", f"{outcome.people:,}")]
    others = {
        "Answered earlier": outcome.already_erased,
        "Not found": outcome.not_found,
        "Doubtful": len(outcome.doubtful),
    }
    rows += [(label, f"{count:,}") for label, count in others.items() if count]
    if outcome.people:
        rows += [
            ("Episodes erased", f"{outcome.episodes:,}"),
            ("Mode", outcome.mode),
            ("Guarantee", f"{outcome.guarantee}. {outcome.statement}"),
        ]
        if outcome.distance_bound is not None:
            rows.append(("Distance", f"at most {outcome.distance_bound:.3f}, for all erasures so far"))
    return columns([*rows, ("Receipt", outcome.receipt or "none, since no request was open")])


def _of_model(outcome: Outcome) -> str:
    lines = _others(outcome, f"Not found, and {'to be' if outcome.dry_run else 'now'} kept out")
    if outcome.dry_run:
        plan = [str(outcome.plan)] if outcome.plan else []
        return "\n".join([_head(outcome), *lines, *plan])
    receipt = [("Receipt", outcome.receipt)] if outcome.receipt else []
    if not outcome.rows:
        answered = [("Guarantee", outcome.guarantee)] if outcome.not_found or outcome.already_erased else []
        standing = columns([*answered, *receipt]) if receipt else ""
        notes = [*lines, standing, *stale_notes(outcome.stale_copies)]
        return "\n".join(filter(None, [_head(outcome), *notes]))
    rows = [
        ("Guarantee", f"{outcome.guarantee}, by {outcome.method}: {outcome.guarantee.meaning}"),
        ("Audit", audit_text(outcome.audit, outcome.guarantee)),
        *([("Overridden", "--accept let a failed check pass, and the receipt says so")] * outcome.accepted),
        *quality_rows(outcome.quality, outcome.quality_before),
        ("Model", model_hash(outcome.model_sha256)),
        *receipt,
        *([("Proof", outcome.proof)] if outcome.proof else []),
    ]
    reminder = (
        "Your own files, databases and backups are yours to clean: see `oblivia filter` and `oblivia scan`."
    )
    return "\n".join([_head(outcome), *lines, columns(rows), *stale_notes(outcome.stale_copies), reminder])


def _of_index(outcome: IndexOutcome) -> str:
    lines, guarantee = [_head(outcome), *_others(outcome, "Not found")], outcome.guarantee
    rebuilds = bool(outcome.rows or outcome.not_found)
    if outcome.dry_run:
        return "\n".join(
            lines + [f"Would rebuild the index, with the guarantee {guarantee} at best."] * rebuilds
        )
    rows: list[tuple[str, object]] = []
    if outcome.rows:
        rows.append(("Guarantee", f"{guarantee}, by {outcome.method}: {INDEX_MEANINGS[guarantee]}"))
        rows += _search("Vectors", outcome.vectors) + _search("Texts", outcome.texts)
    elif outcome.not_found or outcome.already_erased:
        lines += ["The index was rebuilt all the same, since a store may only hide deleted rows."] * rebuilds
        rows.append(("Guarantee", guarantee))
    if outcome.receipt:
        lines.append(columns([*rows, ("Receipt", outcome.receipt)]))
    if guarantee != Guarantee.EXACT and outcome.limits:
        lines += ["Limits:", *(f"- {limit}" for limit in outcome.limits)]
    reminder = (
        "Source documents and backups are yours to clean. Nothing keeps these people out of the store, so "
        "run `oblivia scan` after each load."
    )
    return "\n".join(lines + [reminder] * rebuilds)


def _search(heading: str, counts: Searched | None) -> list[tuple[str, str]]:
    if counts is None:
        return []
    found = f"{counts.before:,} found before, {counts.after:,} afterwards"
    text = f"{counts.sought:,} sought in the index's files: {found}"
    return [(heading, text if counts.sought else "none could be sought in this run")]


def _head(outcome: Outcome | IndexOutcome) -> str:
    amount = counted(outcome.rows, "row")
    if outcome.people:
        amount += f" and {counted_people(outcome.people)}"
    if outcome.dry_run:
        return f"Would erase {amount}. Nothing was changed."
    return f"Erased {amount} in {outcome.seconds:.1f} s." if outcome.rows else "No rows were erased."


def _others(outcome: Outcome | IndexOutcome, not_found: str) -> list[str]:
    """A line for each kind of person who was named and not erased."""
    lines = []
    if outcome.already_erased:
        lines.append(f"Already dealt with by an earlier request: {counted_people(outcome.already_erased)}.")
    if outcome.not_found:
        lines.append(f"{not_found}: {counted_people(outcome.not_found)}.")
    if outcome.doubtful:
        lines.append(f"Doubtful, and not settled: {listing(outcome.doubtful, _SHOWN_IDS)}.")
    if outcome.twins:
        lines.append(f"Twins, whose rows stay: {listing(outcome.twins, _SHOWN_IDS)}.")
    return lines
