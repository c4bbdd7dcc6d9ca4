"""The one training loop.

A run is a function of its rows, recipe and schedule. Its whole state is a dict of tensors, so it can stop at
any step and go on in another process with the same bits.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from oblivia.core.errors import InputError, UnfitError
from oblivia.core.progress import track
from oblivia.networks.augmentation import DRAWS_PER_PICTURE, flip_and_shift
from oblivia.networks.batches import Inputs
from oblivia.networks.examples import Examples
from oblivia.networks.factory import Factory
from oblivia.networks.inference import forward, forward_number, mode, needs_undoing
from oblivia.networks.losses import cross_entropy, squared_error
from oblivia.networks.memory import enough_memory
from oblivia.networks.optimiser import Optimiser
from oblivia.networks.recipe import Recipe
from oblivia.networks.runtime import Device, device_of, repeatable, resolve_device, seed_torch, seeded
from oblivia.networks.schedule import Schedule, SeededSchedule
from oblivia.networks.weights import check_fit, tensors_of

# Reading the loss makes a GPU wait, so it is read only this often.
CHECK_EVERY_STEPS = 64
# Smaller networks gain nothing from mixed precision.
MIXED_PRECISION_WEIGHTS = 10**6

Loss = Callable[[Tensor, Tensor], Tensor]


class DivergedError(UnfitError):
    """Training gave weights that are not finite."""


def train(
    factory: Factory,
    examples: Examples,
    recipe: Recipe,
    *,
    seed: int = 0,
    keys: NDArray[np.uint64] | None = None,
    device: Device = "cpu",
    threads: int | None = None,
    undo_ending: bool = True,
) -> nn.Module:
    """A new model, trained on the ordinary schedule and in evaluation mode."""
    schedule = SeededSchedule(recipe, len(examples), seed=seed, keys=keys)
    with repeatable(threads):
        model = schedule.build(factory).to(resolve_device(device))
    Trainer(model, examples, recipe, schedule, threads=threads, undo_ending=undo_ending).run()
    return model.eval()


class Trainer:
    """Trains `model` in place, on the device that it is on.

    Args:
        threads: The CPU threads to use, if not torch's current number. It decides the last bits of sums.
        loss: A function of a batch's logits and row indices, in place of the labels' own loss. That is
            cross-entropy or, for numbers, squared error, and it is weighted where the rows are.
        freeze_statistics: Keep BatchNorm layers in evaluation mode.
        before_update: Called at each step once the gradients are there. It may change them.
        widen: Step half-precision weights in single precision. Off, it replays a stored run that did not.
        undo_ending: Take the loss from before a last softmax or sigmoid. Off, it trains as version 0.1 did.
    """

    def __init__(
        self,
        model: nn.Module,
        examples: Examples,
        recipe: Recipe,
        schedule: Schedule,
        *,
        threads: int | None = None,
        loss: Loss | None = None,
        freeze_statistics: bool = False,
        before_update: Callable[[], None] | None = None,
        widen: bool = True,
        undo_ending: bool = True,
    ) -> None:
        if not len(examples):
            raise InputError("There are no rows to train on. Give at least one.")
        self.model, self.step = model, 0
        self._device = device_of(model)
        self._examples = examples.to(self._device)
        self._labels, self._classes = examples.labels.to(self._device), int(examples.labels.max()) + 1
        self._row_weights, self._regression = examples.relative_weights(self._device), examples.is_regression
        self._recipe, self._schedule, self._threads = recipe, schedule, threads
        self._loss, self._freeze_statistics, self._before_update = loss, freeze_statistics, before_update
        self._optimiser = Optimiser(model, recipe, widen=widen)
        self._first_weight = next(model.parameters())
        self._undo = undo_ending and not self._regression and needs_undoing(model, self._examples)
        self._dropout_calls = 0
        # bfloat16 has the range of float32, so it needs no loss scaling.
        self._mixed_precision = (
            self._device.type == "cuda"
            and torch.cuda.is_bf16_supported(including_emulation=False)
            and all(weight.dtype == torch.float32 for weight in model.parameters())
            and sum(weight.numel() for weight in model.parameters()) >= MIXED_PRECISION_WEIGHTS
        )

    def run(self, until: int | None = None) -> None:
        """Train until `until` steps are done in all, or to the end of the schedule."""
        self.advance(until)
        if not all(weight.isfinite().all() for weight in self.model.parameters()):
            raise self._diverged()

    def advance(self, until: int | None = None) -> None:
        """`run` without its last look at every weight, for a caller that takes one step at a time."""
        end = self._schedule.steps if until is None else min(until, self._schedule.steps)
        with (
            seeded(self._schedule.seed(self.step)),
            repeatable(self._threads),
            mode(self.model, training=True, freeze_statistics=self._freeze_statistics),
            self._scheduled_dropout(),
            torch.enable_grad(),
            enough_memory("Training", "Lower the batch size, or use a larger machine."),
        ):
            for step in track(range(self.step, end), "Training"):
                try:
                    loss = self._take_step(step)
                except torch.OutOfMemoryError:
                    raise InputError(
                        f"A batch of {self._recipe.batch_size} rows does not fit on {self._device}. "
                        "Lower the batch size."
                    ) from None
                self.step = step + 1
                if self.step % CHECK_EVERY_STEPS == 0 and not loss.isfinite():
                    raise self._diverged()

    def state(self) -> dict[str, Tensor]:
        """A copy of all that later steps depend on: weights, buffers, the optimiser's state and the step."""
        copies = {name: tensor.to("cpu", copy=True) for name, tensor in self._live_state().items()}
        return {**copies, "step": torch.tensor(self.step)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        live = self._live_state()
        check_fit({**live, "step": torch.tensor(0)}, state, "the saved state")
        step = int(state["step"])
        if not 0 <= step <= self._schedule.steps:
            raise InputError(
                f"The saved state is at step {step}, outside this run of {self._schedule.steps}."
            )
        for name, tensor in live.items():
            tensor.copy_(state[name])
        self.step = step

    def _live_state(self) -> dict[str, Tensor]:
        return {
            **{f"model.{name}": tensor for name, tensor in tensors_of(self.model).items()},
            **{f"optimiser.{name}": tensor for name, tensor in self._optimiser.state().items()},
        }

    def _take_step(self, step: int) -> Tensor:
        seed_torch(self._schedule.seed(step))
        self._dropout_calls = 0
        rows = self._schedule.rows(step)
        inputs = self._examples.inputs(rows)
        if self._recipe.augment:
            inputs = self._augmented(inputs, step)
        # One row has no batch statistics, so it is normalised by the running ones.
        alone = mode(self.model, training=True, freeze_statistics=True) if len(rows) == 1 else nullcontext()
        with self._precision(), alone:
            if self._regression:
                outputs = forward_number(self.model, inputs, self._first_weight)
            else:
                outputs = forward(self.model, inputs, self._first_weight, undo=self._undo)
        loss = (self._loss or self._label_loss)(outputs, rows.to(self._device, non_blocking=True))
        loss.backward()
        if self._before_update is not None:
            self._before_update()
        self._optimiser.step(self._recipe.rate(step, self._schedule.steps))
        return loss

    def _label_loss(self, outputs: Tensor, rows: Tensor) -> Tensor:
        if self._regression:
            return squared_error(outputs, self._labels, self._row_weights, rows)
        if outputs.shape[1] < self._classes:
            raise InputError(
                f"The model has {outputs.shape[1]} classes, but a label is {self._classes - 1}. "
                "Number the classes from 0, in the order of the logits."
            )
        return cross_entropy(outputs, self._labels, self._row_weights, rows)

    def _augmented(self, inputs: Inputs, step: int) -> Tensor:
        if not isinstance(inputs, Tensor) or inputs.ndim != 4:
            raise InputError(
                "Only pictures of shape (channels, height, width) can be augmented. Turn it off."
            )
        draws = self._schedule.uniform(step, "augment", (len(inputs), DRAWS_PER_PICTURE), self._device)
        return flip_and_shift(inputs.to(self._device), draws.to(self._device))

    def _precision(self) -> AbstractContextManager[object]:
        return torch.autocast("cuda", torch.bfloat16) if self._mixed_precision else nullcontext()

    @contextmanager
    def _scheduled_dropout(self) -> Iterator[None]:
        """Under a portable schedule, let each dropout layer pass its input on, and mask it afterwards."""
        with ExitStack() as stack:
            for layer in self.model.modules() if self._schedule.portable else ():
                if isinstance(layer, nn.Dropout) and 0 < layer.p < 1:
                    stack.enter_context(layer.register_forward_hook(partial(self._drop, layer.p)))
                    stack.callback(setattr, layer, "p", layer.p)
                    layer.p = 0.0
            yield

    def _drop(self, share: float, _layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
        self._dropout_calls += 1
        purpose = f"dropout {self._dropout_calls}"
        draws = self._schedule.uniform(self.step, purpose, tuple(output.shape), self._device)
        return output * (draws.to(self._device) >= share) / (1 - share)

    def _diverged(self) -> DivergedError:
        halved = any(weight.dtype == torch.float16 for weight in self.model.parameters())
        advice = (
            "The model is in half precision: convert it with model.float()."
            if halved
            else f"Lower the learning rate from {self._recipe.learning_rate:g}, or scale the inputs."
        )
        return DivergedError(f"Training diverged by step {self.step:,}: it gave NaN or infinity.", advice)
