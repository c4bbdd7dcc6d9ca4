"""Unlearning for a model that lives outside a workspace."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from torch import nn

from oblivia.core.errors import InputError, warn
from oblivia.core.evidence import Guarantee
from oblivia.core.results import with_warnings
from oblivia.forgetting.methods import DEFAULT_EFFORT
from oblivia.networks.examples import Examples
from oblivia.networks.factory import Factory, instantiate
from oblivia.networks.recipe import Recipe
from oblivia.networks.runtime import Device, device_of, seeded
from oblivia.networks.trainer import train
from oblivia.unlearning import path
from oblivia.unlearning.checks import check_disjoint, check_fresh, check_learnt, check_start, check_trained
from oblivia.unlearning.gate import Fall
from oblivia.unlearning.language.given import text_request
from oblivia.unlearning.policy import DEFAULT_BUDGET, Plan, Policy, Requirement
from oblivia.unlearning.request import NetworkRequest
from oblivia.unlearning.result import Result
from oblivia.unlearning.routes import ExactRoute, plan_network
from oblivia.unlearning.timing import retrain_seconds

OwnTrainer = Callable[[Any, float], nn.Module]


@with_warnings
def unlearn(
    model: nn.Module,
    *,
    retain: object,
    forget: object,
    unseen: object = None,
    tokenizer: Any = None,
    method: str = "auto",
    factory: Factory | None = None,
    recipe: Recipe | None = None,
    trainer: OwnTrainer | None = None,
    budget: float = DEFAULT_BUDGET,
    require: Requirement | None = None,
    accept: bool = False,
    effort: float = DEFAULT_EFFORT,
    seed: int = 0,
    device: Device = "auto",
) -> Result[nn.Module]:
    """A new model without the forget rows, with its guarantee and its audit. `model` is left untouched.

    Args:
        model: A trained classifier, or a causal language model of Transformers, with or without a LoRA
            adapter of PEFT.
        retain: The training rows that stay: `(x, y)`, `(x, y, people)`, a Dataset or a DataLoader. For a
            language model, a list of strings, or of dicts with `text` and any `prompt` and `person`.
        forget: The training rows to erase.
        unseen: Rows that the model never trained on, for the audit alone. `forgotten` needs them.
        tokenizer: That of a language model.
        method: `auto`, `retrain`, or an approximate method.
        factory: Makes the model as it was before training.
        recipe: How the model was trained. With `factory` it allows an exact retrain.
        trainer: Your own loop, in place of `factory`. `trainer(retain, share)` returns a new model, trained
            for that share of your usual schedule.
        budget: `auto` retrains if that would take no more seconds than this.
        require: Return nothing less than an `exact` model, or one that the audit calls `forgotten`.
        accept: Return an approximate model that failed the gate's checks.
        effort: The work that an approximate method spends, as a share of a retrain's.

    Raises:
        InputError: If the model, the rows or the options cannot be used.
        RefusedError: If no candidate passed the gate.
        InconclusiveError: If `forgotten` is required, and the audit cannot tell.

    Warns:
        ObliviaWarning: If a retrained model's accuracy fell past the limit. It is still returned.
    """
    policy = Policy(method=method, budget=budget, require=require, accept=accept, effort=effort)
    if _writes_text(model, tokenizer, recipe, trainer):
        sets = {"retain": retain, "forget": forget, "unseen": unseen}
        texts, exact = text_request(model, sets, tokenizer, factory, recipe, seed=seed, device=device)
        written = cast(Result[nn.Module], path.erase(texts, policy, exact))
        written.model.to(device_of(model))
        return written
    request = _request(model, retain, forget, unseen, factory, recipe, trainer, seed, device)
    result = cast(Result[nn.Module], path.erase(request, policy, _exact(request, timed=method == "auto")))
    if request.task.one_class_left:
        warn("The retain set has one class only, so the new model has learnt to give it to every row.")
    if result.guarantee != Guarantee.APPROXIMATE and (fall := request.gate.accuracy_fall(result.model)):
        warn(_poor_retrain(fall, request))
    return result


def plan(
    model: nn.Module,
    *,
    retain: object,
    forget: object,
    unseen: object = None,
    tokenizer: Any = None,
    method: str = "auto",
    factory: Factory | None = None,
    recipe: Recipe | None = None,
    trainer: OwnTrainer | None = None,
    budget: float = DEFAULT_BUDGET,
    require: Requirement | None = None,
    effort: float = DEFAULT_EFFORT,
    seed: int = 0,
    device: Device = "auto",
) -> Plan:
    """What `unlearn` would do with these arguments: each route's time, and whether the audit has power."""
    policy = Policy(method=method, budget=budget, require=require, effort=effort)
    if _writes_text(model, tokenizer, recipe, trainer):
        sets = {"retain": retain, "forget": forget, "unseen": unseen}
        texts, exact = text_request(model, sets, tokenizer, factory, recipe, seed=seed, device=device)
        return texts.plan(policy, exact)
    request = _request(model, retain, forget, unseen, factory, recipe, trainer, seed, device)
    return plan_network(request, policy, _exact(request, timed=True))


def _writes_text(model: Any, tokenizer: Any, recipe: object, trainer: object) -> bool:
    """Whether it is a language model, once it is clear that these arguments suit it."""
    if recipe is not None and not isinstance(recipe, Recipe):
        raise InputError(f"The recipe is a {type(recipe).__name__}. Give an oblivia.Recipe.")
    writes = bool(getattr(model, "can_generate", bool)())
    if writes and (trainer is not None or model.config.is_encoder_decoder):
        raise InputError("Only a causal language model is taken, with a factory and a recipe but no trainer.")
    if tokenizer is not None and not writes:
        raise InputError("tokenizer= is for a causal language model of Transformers, and this is none.")
    return writes


def _request(
    model: nn.Module,
    retain: object,
    forget: object,
    unseen: object,
    factory: Factory | None,
    recipe: Recipe | None,
    trainer: OwnTrainer | None,
    seed: int,
    device: Device,
) -> NetworkRequest:
    if retain is None:
        raise InputError("There is no retain set. Give the training rows that stay: every method needs them.")
    request = NetworkRequest(
        model=model,
        retain=Examples.of(retain, name="the retain set"),
        forget=Examples.of(forget, name="the forget set"),
        unseen=None if unseen is None else Examples.of(unseen, name="the unseen set"),
        recipe=recipe,
        factory=factory,
        trainer=None if trainer is None else partial(_call_trainer, trainer, retain, model),
        seed=seed,
        device=device,
    )
    check_trained(request.gate.original.members)
    check_disjoint(request.retain, request.forget, request.unseen)
    if factory is not None:
        with seeded(seed):
            check_start(instantiate(factory), model)
    check_learnt(request.task.model, request.task.retain, factory)
    return request


def _exact(request: NetworkRequest, *, timed: bool) -> list[ExactRoute]:
    task, recipe = request.task, request.recipe
    if request.trainer is not None:
        run, guarantee = partial(request.trainer, 1.0, request.seed), Guarantee.ATTESTED
    elif request.factory is not None and recipe is not None:
        run = partial(train, request.factory, task.retain, recipe, seed=request.seed, device=request.device)
        guarantee = Guarantee.EXACT
    else:
        return []
    seconds = retrain_seconds(task.model, task.retain, recipe) if recipe and timed else None
    return [ExactRoute("retrain", seconds, run, guarantee)]


def _poor_retrain(fall: Fall, request: NetworkRequest) -> str:
    means = "trainer" if request.trainer is not None else "recipe"
    return (
        f"{fall.measure} fell from {fall.before:.2f} to {fall.after:.2f} in retraining, past the limit of "
        f"{100 * fall.limit:.0f} points. The likely cause is a {means} that trains less well than your model "
        f"was trained, unless it needed the erased rows ({request.task.forget_share:.1%} of all). Check the "
        f"{means}'s epochs and learning rate, and that the retain set holds every row that stays."
    )


def _call_trainer(
    trainer: OwnTrainer, retain: object, model: nn.Module, share: float, seed: int
) -> nn.Module:
    with seeded(seed):
        trained: object = trainer(retain, share)
    if not isinstance(trained, nn.Module):
        raise InputError(f"The trainer returned a {type(trained).__name__}. It must return the new model.")
    check_fresh(trained, model, "trainer")
    return trained.eval()
