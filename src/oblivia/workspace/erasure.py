"""The one erasure procedure, for every kind of asset.

A request goes one way: from ids to the people who are held, through the asset, past what the user requires,
into the ledger and the register. The caller's transaction then commits it, and purges what it replaced.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal

from msgspec.structs import replace

from oblivia.assets.asset import AnyAsset, Asset, E, Effect
from oblivia.bookkeeping import journal
from oblivia.core.errors import CheckFailedError, InconclusiveError, listing, warn
from oblivia.core.evidence import Guarantee, Verdict
from oblivia.ledger.entries import Annex, Audit, Entry, Erasure
from oblivia.register.requests import resolve_pending
from oblivia.standings.resolving import Missing, Resolution, Twins, resolve
from oblivia.store.snapshot import receipt_path
from oblivia.unlearning.policy import EXACT_METHODS, Policy

Selection = Literal["people", "class", "where", "restore"]

_ABOUT_RETRAINING = {
    Guarantee.EXACT: "`oblivia retrain` makes every earlier erasure exact.",
    Guarantee.ATTESTED: "A retraining by your own code is attested, never exact.",
    None: "This workspace has no recipe, so it cannot retrain.",
}


@dataclass(frozen=True, kw_only=True)
class Answered(Generic[E]):
    effect: E
    named: Resolution
    guarantee: Guarantee
    """The weakest that holds for anyone who was named."""
    limits: tuple[str, ...] = ()
    receipt: Path | None = None


def erase_people(
    asset: Asset[E],
    people: Iterable[str] | None,
    policy: Policy,
    *,
    missing: Missing = "error",
    twins: Twins | None = None,
    dry_run: bool = False,
) -> Answered[E]:
    """`people` are canonical ids. None stands for everyone who has an open request."""
    if people is None:
        named = resolve_pending(asset.register)
    else:
        named = resolve(asset.holder, dict.fromkeys(people), twins)
        named.refuse_unanswerable(asset.holder)
        if missing == "error":
            named.refuse_unknown(asset.holder)
    if not asset.can_undo:
        _require_beforehand(asset, named, policy)
    named.warn()
    _warn_about_refusals(asset, named.held)
    return conclude(
        asset, asset.erase(named, policy, dry_run=dry_run), policy, "people", named, dry_run=dry_run
    )


def conclude(
    asset: Asset[E],
    effect: E,
    policy: Policy,
    selection: Selection,
    named: Resolution | None = None,
    *,
    dry_run: bool = False,
) -> Answered[E]:
    """Hold an effect to what the user requires, sign for it, and close the requests that it answers."""
    named = named or Resolution()
    signed, weakest = (effect.guarantee,) * 2 if effect.only_planned else _judge(asset, effect, named, policy)
    if dry_run:
        asset.files.abandon()
        return Answered(effect=effect, named=named, guarantee=weakest)
    files, register = asset.files, asset.register
    annex = replace(named.annex(files), row_keys=effect.row_keys, contents=effect.contents)
    index = max([*named.earlier.values(), *named.signed_before.values()], default=None)
    limits: tuple[str, ...] = ()
    named.record_settlement(files, date_only=asset.holder.discreet)
    if effect.rows or annex.batch:
        limits = asset.limits(effect, signed)
        entry = _sign(asset, effect, selection, annex, signed, limits)
        register.apply(entry, annex)
        index = entry.index
    _close_repeats(asset, named)
    register.strike([*named.erased, *named.not_found, *named.doubtful, *named.earlier])
    register.save(files)
    receipt = None if index is None else receipt_path(files.root, index)
    return Answered(effect=effect, named=named, guarantee=weakest, limits=limits, receipt=receipt)


def _judge(asset: AnyAsset, effect: Effect, named: Resolution, policy: Policy) -> tuple[Guarantee, Guarantee]:
    """The guarantee to sign, and the weakest that holds for anyone who was named."""

    def standing(indices: Iterable[int]) -> list[tuple[Guarantee, Verdict]]:
        answers = journal.standing_answers(asset.files, indices)
        return [(Guarantee.strongest([g, effect.guarantee]) if effect.rebuilt else g, v) for g, v in answers]

    verdict = effect.audit.verdict if effect.audit else Verdict.INCONCLUSIVE
    again = standing(_answered_again(named))
    answers = [*again, *[(effect.guarantee, verdict)] * bool(effect.rows or named.not_found)]
    signed = Guarantee.weakest([effect.guarantee, *(guarantee for guarantee, _ in again)])
    answers += standing(named.earlier.values())
    for one in answers:
        _require(policy, *one, asset.retraining)
    weakest = Guarantee.weakest([guarantee for guarantee, _ in answers] or [signed])
    _warn_if_not_retrained(policy, weakest, asset.retraining)
    return signed, weakest


def _answered_again(named: Resolution) -> list[int]:
    """The entries whose place the new one takes, for someone who is erased again.

    That happens under a twin, after a readmission, or when rows have come back to an index. What the old
    entry left in the asset may still be there.
    """
    return [
        *(index for person, index in named.signed_before.items() if person in named.erased),
        *named.superseded,
    ]


def _require_beforehand(asset: AnyAsset, named: Resolution, policy: Policy) -> None:
    """For an asset whose work cannot be taken back. It holds its own result to the policy in time."""
    earlier = [*_answered_again(named), *named.earlier.values()] if policy.require else []
    for guarantee, _ in journal.standing_answers(asset.files, earlier):
        if guarantee != Guarantee.EXACT:
            raise CheckFailedError(
                f"An earlier answer to one of these people was {guarantee}, short of --require "
                f"{policy.require}, and no later erasure mends that. Nothing was changed. Ask for less."
            )


def _require(policy: Policy, guarantee: Guarantee, verdict: Verdict, retraining: Guarantee | None) -> None:
    if policy.require is None or guarantee == Guarantee.EXACT:
        return
    if policy.require == "forgotten" and verdict == Verdict.FORGOTTEN:
        return
    error = InconclusiveError if policy.require == "forgotten" and not verdict.refuses else CheckFailedError
    raise error(
        f"The result would be {guarantee} and its audit {verdict}, short of "
        f"--require {policy.require}. Nothing was changed. {_ABOUT_RETRAINING[retraining]} "
        + ("Run that, or ask for less." if retraining == Guarantee.EXACT else "Ask for less.")
    )


def _warn_if_not_retrained(policy: Policy, guarantee: Guarantee, retraining: Guarantee | None) -> None:
    """An exact method may have been named for people whose rows are gone already."""
    if (
        policy.method not in EXACT_METHODS
        or guarantee.strength >= (retraining or Guarantee.ATTESTED).strength
    ):
        return
    advice = f"Run `oblivia retrain` to make it {retraining}." if retraining else _ABOUT_RETRAINING[None]
    warn(
        f"The result stays {guarantee}, since --method {policy.method} acts only on training rows that this "
        f"request erases. {advice}"
    )


def _sign(
    asset: Asset[E],
    effect: E,
    selection: Selection,
    annex: Annex,
    guarantee: Guarantee,
    limits: tuple[str, ...],
) -> Entry:
    found = effect.audit
    erasure = Erasure(
        selection=selection,
        column=effect.column,
        rows=effect.rows,
        people=effect.people,
        not_found=len(annex.not_found),
        doubtful=len(annex.doubtful),
        method=effect.method,
        guarantee=guarantee,
        audit=None
        if found is None
        else Audit(verdict=found.verdict, rate=found.rate, interval=found.interval, reason=found.reason),
        accepted=effect.accepted,
        limits=limits,
    )
    return asset.sign("restore" if selection == "restore" else "forget", effect, annex, erasure)


def _close_repeats(asset: AnyAsset, named: Resolution) -> None:
    """A second request gets the answer to the first, but is closed today."""
    files, register = asset.files, asset.register
    earlier = {files.pseudonym(person).hex(): index for person, index in named.earlier.items()}
    waiting = {name: index for name, index in earlier.items() if register.open_request(name)}
    if not waiting:
        return
    erased = {name for index in set(waiting.values()) for name in journal.erased_in(files, index)}
    answers = [("erased" if name in erased else "not-found", index) for name, index in waiting.items()]
    annex, details = Annex(requested=tuple(waiting)), {"answers": answers, "requests": len(waiting)}
    entry = journal.append(files, "repeat", annex=annex, details=details, date_only=asset.holder.discreet)
    register.apply(entry, annex)


def _warn_about_refusals(asset: AnyAsset, people: set[str]) -> None:
    latest = {request.pseudonym: request.status for request in asset.register.requests}
    if refused := [
        one for one in sorted(people) if latest.get(asset.files.pseudonym(one).hex()) == "refused"
    ]:
        warn(f"The request of {listing(refused)} was refused, but a refusal does not stop `forget --person`.")
