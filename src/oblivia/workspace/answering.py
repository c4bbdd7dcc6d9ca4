"""The paperwork of `forget`: its signed entry, the register, and the answer to people who ask twice."""

from msgspec.structs import replace

from oblivia.core.evidence import Guarantee
from oblivia.ledger.entries import Annex, Audit, Entry, Erasure
from oblivia.workspace import journal
from oblivia.workspace.change import Change
from oblivia.workspace.learners.base import Trained
from oblivia.workspace.limits import limits_of
from oblivia.workspace.register import Register
from oblivia.workspace.results import Outcome
from oblivia.workspace.selection import Removal


def still_approximate(change: Change, removal: Removal) -> list[Erasure]:
    """The earlier answers to people of this request that no retraining has made exact since."""
    if change.state.guarantee != Guarantee.APPROXIMATE:
        return []
    entries = (journal.read_entry(change.files, index)[0] for index in set(removal.earlier.values()))
    return [
        entry.erasure
        for entry in entries
        if entry.erasure
        and entry.erasure.guarantee == Guarantee.APPROXIMATE
        and journal.upgrade_of(change.files, entry) is None
    ]


def answer(change: Change, removal: Removal, outcome: Outcome, trained: Trained | None) -> Outcome:
    """Sign for what was done, and close the requests that it answers."""
    register, index = Register(change.files), max(removal.earlier.values(), default=None)
    if trained or outcome.not_found:
        limits = limits_of(change.settings, outcome.guarantee, trained, expired=bool(change.state.replaced))
        outcome = replace(outcome, limits=limits)
        entry = _sign(change, removal, outcome, trained)
        register.apply(entry, removal.annex)
        index = entry.index
    _close_repeats(change, register, removal)
    if removal.rows is not None and removal.kind in ("people", "restore"):
        register.strike(removal.rows["person"].unique().to_pylist())
    register.save(change.files)
    return (
        outcome
        if index is None
        else replace(outcome, receipt=str(journal.receipt_path(change.files.root, index)))
    )


def _sign(change: Change, removal: Removal, outcome: Outcome, trained: Trained | None) -> Entry:
    finding = outcome.audit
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
    return change.log(action, trained, annex=removal.annex, erasure=erasure)


def _close_repeats(change: Change, register: Register, removal: Removal) -> None:
    """A second request gets the answer to the first, but is closed today."""
    waiting = {
        name.hex(): index for name, index in removal.earlier.items() if register.open_request(name.hex())
    }
    if not waiting:
        return
    erased = {
        name
        for index in set(waiting.values())
        for name in journal.read_entry(change.files, index)[1].annex.erased
    }
    answers = [("erased" if name in erased else "not-found", index) for name, index in waiting.items()]
    annex = Annex(requested=tuple(waiting))
    details = {"answers": answers, "requests": len(waiting)}
    register.apply(journal.append(change.files, "repeat", annex=annex, details=details), annex)
