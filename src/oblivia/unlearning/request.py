"""A model and the rows to erase from it, and the means there are to retrain it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from torch import nn

from oblivia.auditing.finding import Finding
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.forgetting.runner import obstacle, run_method
from oblivia.forgetting.task import Task, UserTrainer
from oblivia.networks.examples import Examples
from oblivia.networks.factory import Factory
from oblivia.networks.inference import norm_layers
from oblivia.networks.recipe import Recipe
from oblivia.networks.runtime import Device, device_of, resolve_device
from oblivia.unlearning.checks import check_rows
from oblivia.unlearning.gate import Gate, Review
from oblivia.unlearning.policy import Policy
from oblivia.unlearning.routes import Approximate, ExactRoute, ladder
from oblivia.unlearning.timing import retrain_seconds


class Reviewed(NamedTuple):
    model: nn.Module
    review: Review
    notes: tuple[str, ...]


class Erasable(Protocol):
    """What `path.erase` asks of a request, whatever its kind of model."""

    @property
    def way_to_retrain(self) -> str:
        """Advice for a request that has no exact route, without its full stop."""

    def ladder(self, policy: Policy, exact: Sequence[ExactRoute]) -> list[Approximate | ExactRoute]: ...

    def attempt(self, rung: Approximate) -> Reviewed:
        """Run an approximate method, and put its result before the gate."""

    def audit_retrained(self, model: nn.Module, guarantee: Guarantee) -> Finding: ...

    def hand_over(self, model: nn.Module) -> None:
        """Put the result where its caller expects it."""


@dataclass(frozen=True, kw_only=True)
class NetworkRequest:
    """The audit takes each row's owner from the examples, where they have one.

    Attributes:
        unseen: Rows that the model never trained on. Only the gate sees them.
        recipe: How the model was trained, if that is known.
        factory: Makes the model as it was before training.
    """

    model: nn.Module
    retain: Examples
    forget: Examples
    unseen: Examples | None = None
    recipe: Recipe | None = None
    factory: Factory | None = None
    trainer: UserTrainer | None = None
    seed: int = 0
    device: Device = "auto"
    way_to_retrain = "Give a factory and a recipe, so that it can retrain"

    @cached_property
    def task(self) -> Task:
        """What a method may see of the request, on the device where it runs."""
        if not isinstance(self.model, nn.Module):
            raise InputError(f"The model is a {type(self.model).__name__}. Give a torch.nn.Module.")
        device = resolve_device(self.device)
        task = Task(
            model=self.model if device_of(self.model) == device else copy.deepcopy(self.model).to(device),
            retain=self.retain.to(device),
            forget=self.forget.to(device),
            recipe=self.recipe or Recipe(),
            factory=self.factory,
            trainer=self.trainer,
            seed=self.seed,
        )
        check_rows(task, self.unseen)
        return task

    @cached_property
    def gate(self) -> Gate:
        return Gate(self.task, self.unseen)

    def obstacle(self, method: str) -> str | None:
        return obstacle(method, self.task)

    def retrain_seconds(self) -> float:
        return retrain_seconds(self.task.model, self.task.retain, self.task.recipe)

    def ladder(self, policy: Policy, exact: Sequence[ExactRoute]) -> list[Approximate | ExactRoute]:
        return ladder(self, policy, exact)

    def attempt(self, rung: Approximate) -> Reviewed:
        candidate = run_method(
            rung.name, replace(self.task, effort=rung.effort, least_steps=rung.least_steps)
        )
        return Reviewed(
            candidate.model, self.gate.review(candidate.model), (*self._limits(), *candidate.notes)
        )

    def audit_retrained(self, model: nn.Module, guarantee: Guarantee) -> Finding:
        return self.gate.audit(self.gate.scores(model)).after_retraining(guarantee)

    def hand_over(self, model: nn.Module) -> None:
        model.to(device_of(self.model))

    def _limits(self) -> list[str]:
        task = self.task
        notes = []
        if norm_layers(task.model):
            notes.append("Running statistics were recomputed on retain rows, before the audit.")
        if self.recipe is None:
            notes.append(
                f"No recipe was given, so training was taken to be {task.recipe.epochs:g} epochs of Adam at "
                f"{task.recipe.learning_rate:g}."
            )
        return notes
