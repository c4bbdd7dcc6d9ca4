"""Carry out an erasure: run each route in turn until the gate lets one through."""

import time
from collections.abc import Sequence
from dataclasses import replace

from torch import nn

from oblivia.auditing.finding import Finding
from oblivia.core.errors import InconclusiveError
from oblivia.core.evidence import Guarantee, Verdict
from oblivia.forgetting.task import DeclinedError
from oblivia.networks.trainer import DivergedError
from oblivia.unlearning.policy import Attempt, Policy, RefusedError
from oblivia.unlearning.request import Erasable
from oblivia.unlearning.result import Result
from oblivia.unlearning.routes import Approximate, ExactRoute


def erase(request: Erasable, policy: Policy, exact: Sequence[ExactRoute] = ()) -> Result[nn.Module | None]:
    """The first result that may stand. The request's model is never changed.

    Raises:
        RefusedError: If every candidate was turned down.
        InconclusiveError: If the verdict `forgotten` is required, and the audit cannot tell.
    """
    started = time.perf_counter()
    attempts: list[Attempt] = []
    for rung in request.ladder(policy, exact):
        if isinstance(rung, ExactRoute):
            outcome: Result[nn.Module | None] | Attempt = _retrain(rung, request, policy)
        elif attempts and not _needs_more(attempts[-1]):
            continue
        else:
            outcome = _approximate(rung, request, policy)
        if isinstance(outcome, Attempt):
            attempts.append(outcome)
            continue
        if outcome.model is not None:
            request.hand_over(outcome.model)
        tried = (
            f"{attempt.method!r} was tried first, and turned down. {attempt.refusal}" for attempt in attempts
        )
        seconds = time.perf_counter() - started
        return replace(outcome, notes=(*tried, *outcome.notes), attempts=tuple(attempts), seconds=seconds)
    raise _refusal(attempts, request, can_retrain=bool(exact))


def _retrain(route: ExactRoute, request: Erasable, policy: Policy) -> Result[nn.Module | None] | Attempt:
    started = time.perf_counter()
    model = route.run()
    finding = (
        Finding.untested("The retrained model was not audited.")
        if model is None
        else request.audit_retrained(model, route.guarantee)
    )
    exact = route.guarantee == Guarantee.EXACT
    if not exact and policy.require == "forgotten" and finding.verdict != Verdict.FORGOTTEN:
        seconds = time.perf_counter() - started
        return Attempt(method=route.name, refusal=_unmet(finding), seconds=seconds, audit=finding)
    return Result(model=model, method=route.name, guarantee=route.guarantee, audit=finding)


def _approximate(rung: Approximate, request: Erasable, policy: Policy) -> Result[nn.Module | None] | Attempt:
    started = time.perf_counter()

    def turned_down(refusal: str, finding: Finding | None = None) -> Attempt:
        return Attempt(
            method=rung.name, refusal=refusal, seconds=time.perf_counter() - started, audit=finding
        )

    try:
        model, review, notes = request.attempt(rung)
    except DeclinedError as cause:
        return turned_down(f"The rows are not forgotten: {cause}.")
    except DivergedError as cause:
        return turned_down(str(cause))
    if review.objections and not policy.accept:
        return turned_down(" ".join(review.objections), review.finding)
    if policy.require == "forgotten" and review.finding.verdict != Verdict.FORGOTTEN:
        return turned_down(_unmet(review.finding), review.finding)
    return Result(
        model=model,
        method=rung.name,
        guarantee=Guarantee.APPROXIMATE,
        audit=review.finding,
        overridden=review.objections,
        notes=(review.basis, *notes),
    )


def _needs_more(attempt: Attempt) -> bool:
    """More effort cannot mend a method that overshot, diverged or had no step to take."""
    return attempt.audit is not None and attempt.audit.verdict != Verdict.OVER_FORGOTTEN


def _unmet(finding: Finding) -> str:
    return f"The verdict 'forgotten' is required, and the audit's is {finding.verdict}. {finding.reason}"


def _refusal(
    attempts: list[Attempt], request: Erasable, *, can_retrain: bool
) -> RefusedError | InconclusiveError:
    last = attempts[-1]
    message = f"{last.method!r} was turned down, and nothing was changed. {last.refusal}"
    advice = "Use the method 'retrain'" if can_retrain else request.way_to_retrain
    if last.audit is not None and last.refusal == _unmet(last.audit):
        message = f"{message} {advice}, or drop the requirement."
        if not last.audit.verdict.refuses:
            return InconclusiveError(message)
    elif last.audit is not None:
        message = f"{message} {advice}, or take this result with --accept (accept=True)."
    else:
        message = f"{message} {advice}, or name another method."
    return RefusedError(message, tuple(attempts))
