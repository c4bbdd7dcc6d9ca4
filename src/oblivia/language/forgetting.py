"""NPO (Zhang et al., 2024), SimNPO (Fan et al., 2024) and gradient difference (Liu et al., 2022).

With S the summed loss of an erased text's n tokens, S₀ the same before, and R the mean loss of kept tokens:

    npo       γ (2/β) softplus(−β(S − S₀)) + R
    simnpo    γ (2/β) softplus(−β(S/n − δ)) + R
    graddiff  R − γ S/n

All three overshoot if they are left to run, and a text that scores worse than unseen ones gives its person
away too. So each text has a goal: the loss that `language.level` expects of it. SimNPO's δ is that goal. A
text that is there is pushed no further, and the run ends when they are there on average, and the kept texts
have recovered.

Each token has its part of the goal too. Otherwise the methods reach it by ruining a few common words, which
harms every other text and leaves the names.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import softplus

from oblivia.core.hashing import derive_seed
from oblivia.core.progress import track
from oblivia.language.level import Losses, expected_losses
from oblivia.language.methods import TextMethod
from oblivia.language.scoring import Scorebook, measure
from oblivia.language.texts import TokenText
from oblivia.language.training import fine_tune, take_step
from oblivia.language.tuner import TunedWeights, Tuner
from oblivia.networks.optimiser import Optimiser
from oblivia.networks.recipe import Recipe
from oblivia.networks.schedule import SeededSchedule
from oblivia.networks.trainer import DivergedError
from oblivia.targets.language import TextScore

MOST_PASSES = 100
HASTENING_PASSES = range(32, 80, 8)
"""After these, a run that is not yet two thirds of the way doubles its step size."""
CHECK_FAR_STEPS, CHECK_NEAR_STEPS = 16, 3
WATCHED_ROWS = 16
NEAR_GOAL, NEAR_KEPT = 0.05, 0.2
"""In nats a token."""
MOST_SATURATION = 5.0
"""Of NPO's β(S − S₀) at the goal. Its push fades exponentially, and would never get a long text there."""


class GuideLosses(NamedTuple):
    """They are all 0 where the base model is unknown."""

    erased: Losses
    unseen: Losses


@dataclass(frozen=True, kw_only=True)
class TextTask:
    """
    Attributes:
        unseen: Texts that no training saw, of other people than those with whom the audit compares.
        short_effort: The share of the recipe's epochs that a short retrain takes.
    """

    book: Scorebook
    original: TunedWeights
    retain: Sequence[TokenText]
    forget: Sequence[TokenText]
    unseen: Sequence[TokenText]
    recipe: Recipe
    short_effort: float
    seed: int

    def short_retrain(self, purpose: str) -> TunedWeights | None:
        """None if the base is unknown, or the retrain has diverged."""
        if self.book.tuner.start is not None:
            recipe = replace(self.recipe, epochs=self.short_effort * self.recipe.epochs, warmup_steps=0)
            with suppress(DivergedError):
                return fine_tune(self.book.tuner, self.retain, recipe, seed=derive_seed(purpose, self.seed))
        return None

    @cached_property
    def guide(self) -> GuideLosses:
        """It is not the gate's short retrain, which would vouch for a result that was made to its measure."""
        if (tuning := self.short_retrain("guide") or self.book.tuner.start) is None:
            return GuideLosses(np.zeros(len(self.forget)), np.zeros(len(self.unseen)))
        return GuideLosses(self.book.losses(tuning, self.forget), self.book.losses(tuning, self.unseen))


@dataclass(frozen=True)
class Adjusted:
    tuning: TunedWeights
    steps: int
    arrived: bool
    """Whether it stopped itself, and did not run out of steps."""


def adjust(task: TextTask, method: TextMethod) -> Adjusted:
    return _Run(task, method).finish()


class _Run:
    def __init__(self, task: TextTask, method: TextMethod) -> None:
        self._task, self._method, self._tuner = task, method, task.book.tuner
        self._guide, self._before = task.guide, task.book.losses(task.original, task.forget)
        self._latest = self._before.copy()
        self._watched = task.retain[:WATCHED_ROWS]
        self._kept_before = task.book.losses(task.original, self._watched).mean()
        self._recipe = replace(Recipe(), batch_size=min(task.recipe.batch_size, 8), epochs=MOST_PASSES)
        self._shares = _token_shares(self._tuner, task.forget)
        self._tuner.load(task.original)
        self._goals = self._present_goals()

    def finish(self) -> Adjusted:
        task, tuner = self._task, self._tuner
        erased, kept = (
            SeededSchedule(self._recipe, len(texts), seed=derive_seed(purpose, task.seed))
            for purpose, texts in (("erased", task.forget), ("kept", task.retain))
        )
        optimiser, checked = Optimiser(tuner.model, self._recipe), 0
        rate, first_gap = self._method.rate * task.recipe.learning_rate, max(self._gap(), 3 * NEAR_GOAL)
        for step in track(range(erased.steps), "Forgetting"):
            self._push(erased.rows(step).tolist())
            if step >= checked + (CHECK_NEAR_STEPS if self._is_there() else CHECK_FAR_STEPS):
                checked = step
                if self._has_arrived():
                    tuner.model.zero_grad()
                    return Adjusted(tuner.tuning(), step, arrived=True)
            self._hold([task.retain[row] for row in kept.rows(step).tolist()])
            take_step(tuner, optimiser, rate)
            passes, rest = divmod(step, erased.steps // MOST_PASSES)
            if not rest and passes in HASTENING_PASSES and self._gap() > first_gap / 3:
                rate *= 2  # The usual step size may be far below that of the model's own training.
        return Adjusted(tuner.tuning(), erased.steps, arrived=False)

    def _push(self, rows: list[int]) -> None:
        def objective(place: int, losses: Tensor) -> Tensor | None:
            row = rows[place]
            self._latest[row] = float(losses.detach().mean())
            if self._latest[row] >= self._goals[row]:
                return None
            if self._shares is not None:
                goals = self._shares[row] * float(self._goals[row])
                losses = losses.where(losses < goals, losses.detach())
            return self._term(row, losses) / len(rows)

        self._tuner.backward([self._task.forget[row] for row in rows], objective)

    def _hold(self, texts: Sequence[TokenText]) -> None:
        """Learning a kept text better than before would overfit, and raise the loss of unseen ones."""
        count, floor = sum(text.predicted for text in texts), self._kept_before + NEAR_GOAL
        self._tuner.backward(texts, lambda _, losses: losses.sum() / count if losses.mean() > floor else None)

    def _term(self, row: int, losses: Tensor) -> Tensor:
        method = self._method
        if method.name == "graddiff":
            return -method.gamma * losses.mean()
        beta = method.beta
        if method.name == "npo":
            lead = losses.sum() - float(self._before[row]) * len(losses)
            way = float(self._goals[row] - self._before[row]) * len(losses)
            beta /= max(1.0, beta * way / MOST_SATURATION)
        else:
            lead = losses.mean() - float(self._goals[row])
        return method.gamma * 2 / beta * softplus(-beta * lead)

    def _is_there(self) -> bool:
        return self._gap() <= NEAR_GOAL

    def _gap(self) -> float:
        return float((self._goals - self._latest).mean())

    def _has_arrived(self) -> bool:
        """Forgetting raises the loss of unseen texts too, and with it the goals."""
        self._goals = self._present_goals()
        if self._is_there() and len(self._task.forget) > self._recipe.batch_size:
            self._latest = measure(self._tuner, self._task.forget)[:, TextScore.LOSS]
        return self._is_there() and (
            measure(self._tuner, self._watched)[:, TextScore.LOSS].mean() <= self._kept_before + NEAR_KEPT
        )

    def _present_goals(self) -> Losses:
        unseen = measure(self._tuner, self._task.unseen)[:, TextScore.LOSS]
        return expected_losses(self._guide.erased, self._guide.unseen, unseen)


def _token_shares(tuner: Tuner, texts: Sequence[TokenText]) -> dict[int, Tensor] | None:
    """Each token's loss over its text's, under the base. The guide's would leave easy passages standing."""
    if tuner.start is None:
        return None
    tuner.load(tuner.start)
    with tuner.running(), torch.no_grad():
        return {
            row: losses / losses.mean().clamp(min=1e-6)
            for one in tuner.passes(texts)
            for row, losses in zip(one.rows, one.token_losses(), strict=True)
        }
