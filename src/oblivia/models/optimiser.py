"""AdamW and SGD on torch's fused kernels, with a state that is plain tensors from the first step.

`torch.optim` runs the same kernels, but imports the compiler on first use, which takes longer than training
a small network, and its bookkeeping is a large share of such a network's step.
"""

from itertools import compress

import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.models.recipe import Recipe

ADAM_BETA_2 = 0.999


class Optimiser:
    """Updates the weights that are not frozen. Tied weights are updated once."""

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        by_type: dict[torch.dtype, dict[str, nn.Parameter]] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                by_type.setdefault(weight.dtype, {})[name] = weight
        if not by_type:
            raise InputError(
                "Every weight of the model is frozen. Set requires_grad on those that may change."
            )
        self._groups = [_Group(weights, recipe) for weights in by_type.values()]
        model.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """The live tensors, by name."""
        return {
            f"{name}.{slot}": tensor
            for group in self._groups
            for slot, tensors in group.slots.items()
            for name, tensor in zip(group.weights, tensors, strict=True)
        }

    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        for group in self._groups:
            group.step(rate)


class _Group:
    """Weights of one type, which one call of a kernel can update."""

    def __init__(self, weights: dict[str, nn.Parameter], recipe: Recipe) -> None:
        self.weights, self._recipe = weights, recipe
        values = list(weights.values())
        self._counts = torch.zeros(len(values), dtype=torch.float32, device=values[0].device)
        self.slots: dict[str, list[Tensor]] = {}
        if recipe.optimiser == "adam" or recipe.momentum:
            self.slots["mean"] = [torch.zeros_like(value) for value in values]
        if recipe.optimiser == "adam":
            self.slots["square"] = [torch.zeros_like(value) for value in values]
            self.slots["count"] = list(self._counts)

    def step(self, rate: float) -> None:
        recipe, slots = self._recipe, self.slots
        values, gradients, used = [], [], []
        for weight in self.weights.values():
            gradient, weight.grad = weight.grad, None
            used.append(gradient is not None)
            if gradient is not None:
                values.append(weight.data)
                gradients.append(gradient.to_dense() if gradient.is_sparse else gradient)
        if not gradients:
            return
        if not all(used):
            slots = {slot: list(compress(tensors, used)) for slot, tensors in slots.items()}
        if recipe.optimiser == "sgd":
            torch._fused_sgd_(
                values,
                gradients,
                slots.get("mean", []),
                lr=rate,
                momentum=recipe.momentum,
                weight_decay=recipe.weight_decay,
                dampening=0.0,
                nesterov=False,
                maximize=False,
                is_first_step=False,
            )
            return
        self._counts += 1
        torch._fused_adamw_(
            values,
            gradients,
            slots["mean"],
            slots["square"],
            [],
            slots["count"],
            lr=rate,
            beta1=recipe.momentum,
            beta2=ADAM_BETA_2,
            eps=recipe.epsilon,
            weight_decay=recipe.weight_decay,
            amsgrad=False,
            maximize=False,
        )
