"""The steps of `forget`: take the rows out, bring the model in line, audit it, and sign for it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from oblivia.auditing.finding import Finding
from oblivia.core.errors import CheckFailedError, InconclusiveError, InputError, warn
from oblivia.core.evidence import Guarantee, Verdict
from oblivia.ledger.entries import Audit, Entry, Erasure
from oblivia.unlearning.policy import Policy
from oblivia.workspace import journal
from oblivia.workspace.change import Change
from oblivia.workspace.evaluation import audit_model
from oblivia.workspace.intake import training_rows
from oblivia.workspace.learners.base import Erased, Trained
from oblivia.workspace.limits import limits_of
from oblivia.workspace.parts import column
from oblivia.workspace.register import Register
from oblivia.workspace.results import Outcome
from oblivia.workspace.samples import HELDOUT
from oblivia.workspace.selection import Removal, Selection, remove
from oblivia.workspace.state import Copy
from oblivia.workspace.twins import remove_twins

NO_METHOD = "none"


def forget(change: Change, selection: Selection, policy: Policy, *, dry_run: bool = False) -> Outcome:
    outcome = erase(change, lambda: remove(change, selection), policy, dry_run=dry_run)
    if dry_run:
        change.files.abandon()
    return outcome


def erase(
    change: Change, take_out: Callable[[], Removal], policy: Policy, *, dry_run: bool = False
) -> Outcome:
    """`take_out` removes the rows."""
    people_before, unseen = change.rows.counts.people, change.rows.sample(HELDOUT)
    removal = take_out()
    outcome = Outcome(
        rows=0 if removal.rows is None else len(removal.rows),
        people=people_before - change.rows.counts.people,
        not_found=len(removal.annex.not_found),
        already_erased=len(removal.earlier),
        method=NO_METHOD,
        guarantee=change.state.guarantee,
        audit=Finding.untested("No rows were erased, so there is nothing to audit."),
        heldout_accuracy=change.state.heldout_accuracy,
        quality_before=change.state.quality,
        quality=change.state.quality,
        model_sha256=change.state.model_sha256,
    )
    if removal.rows is None:
        _require(policy, outcome)
        return outcome if dry_run else _sign(change, removal, outcome, None)
    if len(change.rows.statistics.classes) < 2:
        raise InputError("This request would leave fewer than two classes to train on. Delete the workspace.")
    _warn_about_twins(change, removal.rows)
    # The test for a whole class needs unseen rows of that class, which have just been taken out.
    whole_people = removal.kind == "people"
    erased = Erased(
        training=training_rows(removal.rows), unseen=change.rows.sample(HELDOUT) if whole_people else unseen
    )
    if dry_run:
        plan = change.learner.plan(change.job(), erased, policy)
        first = next((route for route in plan.routes if (route.method,) == plan.order[:1]), None)
        outcome = replace(outcome, plan=plan, audit=Finding.untested("This was a dry run."))
        return replace(outcome, method=first.method, guarantee=first.guarantee) if first else outcome
    trained = change.update_model(lambda job: change.learner.forget(job, erased, policy))
    known_logits = trained.heldout_logits if whole_people else None
    outcome = replace(
        outcome,
        method=trained.method,
        guarantee=trained.guarantee,
        audit=trained.finding
        or audit_model(trained.scorer, trained.encoder, change.job(), erased, known_logits),
        accepted=bool(trained.overridden),
        heldout_accuracy=change.state.heldout_accuracy,
        quality=change.state.quality,
        model_sha256=change.state.model_sha256,
        stale_copies=_stale_copies(change),
    )
    _require(policy, outcome)
    if trained.guarantee == Guarantee.APPROXIMATE:
        state = change.state
        change.set(
            approximate_requests=state.approximate_requests + 1,
            approximate_rows=state.approximate_rows + len(erased.training),
        )
    return _sign(change, removal, outcome, trained)


def _require(policy: Policy, outcome: Outcome) -> None:
    if (
        policy.require is None
        or outcome.guarantee == Guarantee.EXACT
        or not (outcome.rows or outcome.not_found)
    ):
        return
    verdict = outcome.audit.verdict
    if policy.require == "forgotten" and verdict == Verdict.FORGOTTEN:
        return
    error = InconclusiveError if policy.require == "forgotten" and not verdict.refuses else CheckFailedError
    raise error(
        f"The result would be {outcome.guarantee} and its audit {verdict}, short of "
        f"--require {policy.require}. Nothing was changed. Retrain, or ask for less."
    )


def _warn_about_twins(change: Change, rows: pa.Table) -> None:
    if copies := remove_twins(change.files, column(rows, "key")):
        warn(
            f"{copies:,} remaining row(s) of other people are exact copies of erased ones, so the model "
            "can still learn their content. If they describe the same people, erase those ids too."
        )


def _stale_copies(change: Change) -> tuple[Copy, ...]:
    """Every copy is stale now. One that was reported before and has since gone is dropped."""
    remaining = (copy for copy in change.state.copies if not copy.stale or Path(copy.path).exists())
    change.set(copies=tuple(replace(copy, stale=True) for copy in remaining))
    return change.state.copies


def _sign(change: Change, removal: Removal, outcome: Outcome, trained: Trained | None) -> Outcome:
    register = Register(change.files)
    answered = dict(removal.earlier)
    if trained or outcome.not_found:
        finding = outcome.audit
        outcome = replace(outcome, limits=limits_of(change.settings, outcome.guarantee, trained))
        erasure = Erasure(
            selection=removal.kind,
            column=removal.column,
            rows=outcome.rows,
            people=outcome.people,
            not_found=outcome.not_found,
            method=outcome.method,
            guarantee=outcome.guarantee,
            audit=Audit(
                verdict=finding.verdict, rate=finding.rate, interval=finding.interval, reason=finding.reason
            ),
            accepted=outcome.accepted,
            limits=outcome.limits,
        )
        action = "restore" if removal.kind == "restore" else "forget"
        entry = change.log(action, trained, annex=removal.annex, erasure=erasure)
        register.apply(entry, removal.annex)
        outcome = replace(outcome, receipt=str(journal.receipt_path(change.files.root, entry.index)))
    elif answered:
        outcome = replace(
            outcome, **_as_answered(change, journal.read_entry(change.files, max(answered.values()))[0])
        )
    for index in register.waiting_on(answered):
        entry, item = journal.read_entry(change.files, index)
        register.apply(entry, item.annex)
    if removal.rows is not None and removal.kind in ("people", "restore"):
        register.redact(removal.rows["person"].unique().to_pylist())
    register.save(change.files)
    return outcome


def _as_answered(change: Change, entry: Entry) -> dict[str, Any]:
    """A repeated request gets the answer of the first."""
    assert entry.erasure is not None
    receipt = str(journal.receipt_path(change.files.root, entry.index))
    return {"receipt": receipt, "guarantee": entry.erasure.guarantee, "limits": entry.erasure.limits}
