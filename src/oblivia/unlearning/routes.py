"""Which routes could serve a request, how long each would take, and the order in which to try them.

Every kind of model plans here, so this module imports no torch. A network's request answers what needs it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oblivia.auditing.finding import Finding
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.forgetting.methods import METHODS, MIN_STEPS
from oblivia.language.methods import TEXT_METHODS
from oblivia.unlearning.policy import EXACT_METHODS, Plan, Policy, Route

if TYPE_CHECKING:
    from torch import nn

    from oblivia.unlearning.request import NetworkRequest

RETRAIN = "retrain"
DOWNDATE = "downdate"
NO_METHOD = "none"
"""The model needed no change."""
# What `auto` tries for whole classes and for other rows: the first that the request allows.
FOR_CLASSES = ("regrow", "ascent-finetune")
FOR_ROWS = ("scout", "ascent-finetune")
ESCALATION = 2
# The work that the gate spends on its reference, as a share of a retrain's.
REFERENCE_EFFORT = 0.1
# A shorter reference hardly knows which rows are hard. It may cost up to a third of a short training.
REFERENCE_STEPS = 80
LONGER = 3

NOT_EXACT = (
    "Retraining by your own trainer is attested, not exact. Give a factory and a recipe instead, "
    "or drop the requirement."
)
_WITHOUT = {
    "downdate": "it serves recommenders and the ridge model only. Use 'retrain'",
    "retrain": "it needs a factory and a recipe, or a trainer",
    "shards": "it needs a workspace that was trained with --shards",
}


@dataclass(frozen=True)
class ExactRoute:
    """A retraining that the caller carries out.

    Attributes:
        seconds: Its estimated time, or None if that is unknown.
        run: Retrains, and returns the model if it can be audited on the request's rows.
    """

    name: str
    seconds: float | None
    run: "Callable[[], nn.Module | None]"
    guarantee: Guarantee = Guarantee.EXACT


@dataclass(frozen=True)
class Approximate:
    name: str
    effort: float
    least_steps: int = MIN_STEPS


def plan_network(request: "NetworkRequest", policy: Policy, exact: Sequence[ExactRoute] = ()) -> Plan:
    """Each route's estimated time, the order of trial, and whether the audit would have power."""
    gate, rungs = request.gate, ladder(request, policy, exact)
    reason = "It finds the erased rows in the present model." if gate.has_power else gate.control.reason
    if not gate.has_power and isinstance(rungs[0], Approximate) and request.task.can_start_anew:
        reason += " The comparison with a short retrain, which a plan does not run, could still say no."
    return Plan(
        order=tuple(rung.name for rung in rungs),
        routes=_survey(request, policy, exact),
        audit_has_power=gate.has_power,
        audit_reason=reason,
    )


def plan_exact(routes: Sequence[Route], method: str, present: Finding) -> Plan:
    """A plan with no approximate route. `present` is the audit of the model that has not forgotten yet."""
    reason = "It can tell the current model from one that forgot." if present.powered else present.reason
    return Plan(routes=tuple(routes), order=(method,), audit_has_power=present.powered, audit_reason=reason)


def closed_routes(reason: str) -> list[Route]:
    """Every approximate method, as not available."""
    return [
        Route(method=name, guarantee=Guarantee.APPROXIMATE, seconds=None, available=False, reason=reason)
        for name in METHODS
    ]


def plan_without_training(method: str, guarantee: Guarantee) -> Plan:
    return Plan(
        routes=(Route(method=method, guarantee=guarantee, seconds=0.0),),
        order=(method,),
        audit_has_power=False,
        audit_reason="The rows were all held out, so the model never trained on them.",
    )


def ladder(
    request: "NetworkRequest", policy: Policy, exact: Sequence[ExactRoute]
) -> list[Approximate | ExactRoute]:
    """The routes to try until one passes. An exact one always does."""
    task = request.task
    if policy.method in TEXT_METHODS:
        raise InputError(f"Cannot use {policy.method!r}: it is for language models. Use 'auto'.")
    if policy.method in METHODS:
        if reason := request.obstacle(policy.method):
            raise InputError(f"Cannot use {policy.method!r}: {reason}.")
        return [Approximate(policy.method, policy.effort)]
    usable = [route for route in exact if policy.method in ("auto", route.name)]
    if policy.require == "exact" and usable:
        usable = [route for route in usable if route.guarantee == Guarantee.EXACT]
        if not usable:
            raise InputError(NOT_EXACT)
    if not usable and (policy.method != "auto" or policy.require == "exact"):
        name = RETRAIN if policy.method == "auto" else policy.method
        raise InputError(f"Cannot use {name!r}: {_WITHOUT[name]}.")
    last = sorted(usable, key=lambda route: (route.seconds is None, route.seconds))[:1]
    if last and (
        policy.method != "auto"
        or policy.require == "exact"
        or task.one_class_left
        or (last[0].seconds is not None and last[0].seconds <= policy.budget)
        or (policy.require == "forgotten" and not request.gate.has_power)
    ):
        return [*last]
    if task.one_class_left:
        raise InputError(
            f"The retain set has one class only, so only 'retrain' can serve, and {_WITHOUT['retrain']}."
        )
    name = next(
        name for name in (FOR_CLASSES if task.whole_classes else FOR_ROWS) if not request.obstacle(name)
    )
    # Where training was short, the least number of steps decides the length, so that must grow too.
    harder = Approximate(name, min(1.0, ESCALATION * policy.effort), ESCALATION * MIN_STEPS)
    return [Approximate(name, policy.effort), *[harder] * (policy.effort < 1), *last]


def _survey(request: "NetworkRequest", policy: Policy, exact: Sequence[ExactRoute]) -> tuple[Route, ...]:
    given = {route.name: route for route in exact}
    routes = [
        Route(method=name, guarantee=given[name].guarantee, seconds=given[name].seconds)
        if name in given
        else Route(
            method=name, guarantee=Guarantee.EXACT, seconds=None, available=False, reason=_WITHOUT[name]
        )
        for name in EXACT_METHODS
    ]
    retrain = next((route.seconds for route in exact if route.name == RETRAIN), None)
    retrain = retrain or request.retrain_seconds()
    effort = policy.effort + REFERENCE_EFFORT * request.task.can_start_anew
    for name in METHODS:
        reason = request.obstacle(name) or ""
        seconds = None if reason else effort * retrain
        routes.append(
            Route(
                method=name,
                guarantee=Guarantee.APPROXIMATE,
                seconds=seconds,
                available=not reason,
                reason=reason,
            )
        )
    return tuple(routes)


def reference_effort(steps: int) -> float:
    """The share of a retrain of this many steps that a short one takes."""
    return max(REFERENCE_EFFORT, min(1 / LONGER, REFERENCE_STEPS / max(steps, 1)))
