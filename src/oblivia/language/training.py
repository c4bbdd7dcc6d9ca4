"""Fine-tuning. A run is a function of its start, texts, recipe and seed, and can stop at any step."""

import time
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from oblivia.core.records import to_json
from oblivia.language.texts import TokenText, in_fixed_order
from oblivia.language.tuner import TunedWeights, Tuner
from oblivia.networks.optimiser import Optimiser
from oblivia.networks.recipe import Recipe
from oblivia.networks.resuming import run_key, run_resumably
from oblivia.networks.schedule import SeededSchedule
from oblivia.networks.trainer import DivergedError
from oblivia.networks.weights import to_bytes
from oblivia.store.checkpoints import Checkpoints

MAX_GRADIENT_NORM = 1.0


def fine_tune(
    tuner: Tuner,
    texts: Sequence[TokenText],
    recipe: Recipe,
    *,
    seed: int,
    checkpoints: Checkpoints | None = None,
    base: bytes = b"",
    keep_end: bool = False,
) -> TunedWeights:
    """Train from the tuner's start.

    Args:
        base: Stands for all that is frozen, in a checkpoint's key.
        keep_end: Leave a checkpoint of the finished run, since other runs follow before the commit.
    """
    assert tuner.start is not None
    texts = in_fixed_order(texts)
    tuner.load(tuner.start)
    trainer = TextTrainer(tuner, texts, recipe, seed)
    where = f"{tuner.device} {torch.get_num_threads()}"
    key = run_key(base, tuner.start.key, to_json(recipe), seed, where, *(text.key for text in texts))
    run_resumably(trainer, trainer.steps, checkpoints, key)
    if keep_end and checkpoints is not None:
        checkpoints.put(key, to_bytes(trainer.state()))
    return tuner.tuning()


def training_seconds(tuner: Tuner, texts: Sequence[TokenText], recipe: Recipe) -> float:
    """About how long `fine_tune` would take, from one batch. No weight is changed."""
    batch = texts[: recipe.batch_size]
    started = time.perf_counter()
    add_mean_loss(tuner, batch)
    seconds = time.perf_counter() - started
    tuner.model.zero_grad()
    return seconds * recipe.epochs * sum(map(len, texts)) / sum(map(len, batch))


def add_mean_loss(tuner: Tuner, texts: Sequence[TokenText]) -> None:
    """Add the gradient of the mean loss of the tokens."""
    count = sum(text.predicted for text in texts)
    tuner.backward(texts, lambda _, losses: losses.sum() / count)


def take_step(tuner: Tuner, optimiser: Optimiser, rate: float) -> None:
    if not torch.nn.utils.clip_grad_norm_(tuner.tuned.values(), MAX_GRADIENT_NORM).isfinite():
        tuner.model.zero_grad()
        raise DivergedError("Training diverged: it gave NaN or infinity.", "Lower the learning rate.")
    tuner.changing()
    optimiser.step(rate)


class TextTrainer:
    def __init__(self, tuner: Tuner, texts: Sequence[TokenText], recipe: Recipe, seed: int) -> None:
        self._tuner, self._texts, self._recipe = tuner, texts, recipe
        self._schedule = SeededSchedule(recipe, len(texts), seed=seed)
        self._optimiser = Optimiser(tuner.model, recipe)
        self.step, self.steps = 0, self._schedule.steps

    def run(self, until: int | None = None) -> None:
        for step in range(self.step, self.steps if until is None else until):
            add_mean_loss(self._tuner, [self._texts[row] for row in self._schedule.rows(step).tolist()])
            take_step(self._tuner, self._optimiser, self._recipe.rate(step, self.steps))
            self.step = step + 1

    def state(self) -> dict[str, Tensor]:
        return {**self._live_state(), "step": torch.tensor(self.step)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._tuner.changing()
        for name, tensor in self._live_state().items():
            tensor.copy_(state[name])
        self.step = int(state["step"])

    def _live_state(self) -> dict[str, Tensor]:
        return {name: weight.data for name, weight in self._tuner.tuned.items()} | self._optimiser.state()
