"""A language model and the texts to erase from it, on the one path of `unlearning.path`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import nn

from oblivia.auditing.finding import Finding
from oblivia.core.errors import InputError, UnfitError
from oblivia.core.evidence import Guarantee
from oblivia.core.hashing import digest
from oblivia.forgetting.methods import METHODS
from oblivia.language.forgetting import TextTask, adjust
from oblivia.language.methods import DEFAULT_TEXT_METHOD, TEXT_METHODS
from oblivia.language.scoring import Scorebook
from oblivia.language.texts import TokenText, in_fixed_order
from oblivia.language.tuner import TunedWeights
from oblivia.networks.recipe import Recipe
from oblivia.unlearning.language.gate import TextGate
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.request import Reviewed
from oblivia.unlearning.routes import RETRAIN, Approximate, ExactRoute, reference_effort

LEVEL_ROWS = 32
PROBED_PROMPTS = 32

NO_UNSEEN = "it needs held-out rows of at least two people: one to stop at, and one to be audited against"
_NO_RECIPE = "retraining needs the recipe, such as --epochs"
_ONLY_ANSWERS = "Only the text after each prompt was adjusted and tested."
_AS_GIVEN = (
    "The texts were adjusted and tested as the operator gave them. If the model was trained on them in "
    "another layout, it may still recite them in that one."
)
_CUT = "An erased text is longer than the model's context. What follows there was not adjusted or tested."
_BLIND = (
    "Even before, the model showed no sign of having learnt the erased texts, so nothing shows that it has "
    "forgotten them. It may have learnt them in another layout."
)


@dataclass(frozen=True, kw_only=True)
class TextRequest:
    """
    Attributes:
        retain: Gives the texts that stay. An exact route never asks for them here.
        members: Some of those.
        recipe: How the model was trained, or else a usual recipe.
        is_foreign: Whether it was trained elsewhere, and so maybe on texts that were laid out otherwise.
    """

    book: Scorebook
    original: TunedWeights
    retain: Callable[[], Sequence[TokenText]]
    members: Sequence[TokenText]
    forget: Sequence[TokenText]
    unseen: Sequence[TokenText]
    recipe: Recipe
    is_foreign: bool = True
    seed: int = 0
    way_to_retrain: str = "Train a new workspace with --epochs, so that it can retrain"

    @cached_property
    def task(self) -> TextTask:
        retain = self._as_learnt(self.retain())
        return TextTask(
            book=self.book,
            original=self.original,
            retain=retain,
            forget=self._as_learnt(self.forget),
            unseen=self._as_learnt(self._unseen(for_method=True))[:LEVEL_ROWS],
            recipe=self.recipe,
            short_effort=reference_effort(self.recipe.steps(len(retain))),
            seed=self.seed,
        )

    @cached_property
    def gate(self) -> TextGate:
        unseen = self._unseen(for_method=False)
        return TextGate(self.task, self._as_learnt(self.members), self._as_learnt(unseen))

    def ladder(self, policy: Policy, exact: Sequence[ExactRoute]) -> list[Approximate | ExactRoute]:
        check_text_method(policy)
        if policy.method in TEXT_METHODS:
            if self._lacks_unseen:
                raise InputError(f"Cannot use {policy.method!r}: {NO_UNSEEN}.")
            return [Approximate(policy.method, policy.effort)]
        if policy.method == RETRAIN or policy.require == "exact":
            if not exact:
                raise InputError(f"Cannot use 'retrain': {_NO_RECIPE}.")
            return [*exact]
        if exact and (self._lacks_unseen or (exact[0].seconds or 0) <= policy.budget):
            return [*exact]
        if self._lacks_unseen:
            raise UnfitError(
                f"The weights have no route, since {_NO_RECIPE}, and for adjusting them {NO_UNSEEN}."
            )
        return [Approximate(DEFAULT_TEXT_METHOD, policy.effort), *exact]

    def plan(self, policy: Policy, exact: Sequence[ExactRoute]) -> Plan:
        order, closed = tuple(rung.name for rung in self.ladder(policy, exact)), self._lacks_unseen
        retrain = Route(
            method=RETRAIN,
            guarantee=Guarantee.EXACT,
            seconds=exact[0].seconds if exact else None,
            available=bool(exact),
            reason="" if exact else _NO_RECIPE,
        )
        powered = self.gate.has_power
        return Plan(
            routes=(retrain, *text_routes(NO_UNSEEN if closed else "")),
            order=order,
            audit_has_power=powered,
            audit_reason="It finds the erased texts in the present model."
            if powered
            else "The present model cannot be told from one that forgot these texts.",
        )

    def attempt(self, rung: Approximate) -> Reviewed:
        adjusted = adjust(self.task, TEXT_METHODS[rung.name])
        review = self.gate.review(adjusted.tuning)
        notes = [_ONLY_ANSWERS] * any(text.start > 1 for text in self.task.forget)
        notes += [_AS_GIVEN] * self.is_foreign
        if self.is_foreign and any(text.is_cut for text in self.forget):
            notes.append(_CUT)
        if self.is_foreign and not self.gate.has_power:
            review = replace(review, objections=(*review.objections, _BLIND))
        if not adjusted.arrived:
            notes.append("The method ran out of steps before it reached the level of unseen people.")
        self.book.tuner.load(adjusted.tuning)
        return Reviewed(self.book.tuner.model, review, tuple(notes))

    def audit_retrained(self, model: nn.Module, guarantee: Guarantee) -> Finding:
        """`model` is the tuner's, and has the new weights again afterwards."""
        tuning = self.book.tuner.tuning()
        finding = self.gate.audit(self.gate.scores(tuning), guarantee)
        self.book.tuner.load(tuning)
        return finding

    def hand_over(self, model: nn.Module) -> None:
        """It stays where the tuner has it."""

    @cached_property
    def _lacks_unseen(self) -> bool:
        return len({text.person for text in self.unseen}) < 2

    def _unseen(self, *, for_method: bool) -> list[TokenText]:
        """Every third person is for the method to stop at, and the audit uses none of those."""
        people = sorted(
            {text.person for text in self.unseen}, key=lambda name: digest("level", self.seed, name)
        )
        chosen = set() if self._lacks_unseen else set(people[::3])
        return [text for text in self.unseen if (text.person in chosen) == for_method]

    def _as_learnt(self, texts: Sequence[TokenText]) -> list[TokenText]:
        return in_fixed_order([text.whole() for text in texts] if self._learnt_prompts else texts)

    @cached_property
    def _learnt_prompts(self) -> bool:
        """Many trainers learn the prompts too, and those then have to be forgotten as well."""
        kept, unseen = (
            [text.opening() for text in texts if text.start > 1][:PROBED_PROMPTS]
            for texts in ([*self.forget, *self.members], self.unseen)
        )
        if not (kept and unseen):
            return False
        known, usual = (np.mean(self.book.losses(self.original, texts)) for texts in (kept, unseen))
        # Answers that repeat their prompts make those easier too, but only learning them beats the base.
        start = self.book.tuner.start
        before = np.inf if start is None else np.mean(self.book.losses(start, kept))
        return bool(known < min(0.7 * usual, before))


def check_text_method(policy: Policy) -> None:
    if policy.method in METHODS:
        raise InputError(
            f"Cannot use {policy.method!r}: it is for classifiers. A language model has "
            f"{', '.join(TEXT_METHODS)} and the exact routes."
        )
    if policy.method not in ("auto", RETRAIN, *TEXT_METHODS):
        raise InputError(f"Cannot use {policy.method!r} on this model. Use 'auto' or 'retrain'.")


def text_routes(obstacle: str) -> list[Route]:
    """Their time is unknown, since each runs until it has arrived."""
    return [
        Route(
            method=name,
            guarantee=Guarantee.APPROXIMATE,
            seconds=None,
            available=not obstacle,
            reason=obstacle,
        )
        for name in TEXT_METHODS
    ]
