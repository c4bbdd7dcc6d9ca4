"""AdamW and SGD on torch's fused kernels, with a state that is plain tensors from the first step.

`torch.optim` runs the same kernels, but imports the compiler on first use, which takes longer than training
a small network, and its bookkeeping is a large share of such a network's step.
"""

import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.models.recipe import Recipe

ADAM_BETA_2 = 0.999


class Optimiser:
    """Updates the weights that are not frozen. Tied weights are updated once."""

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        if not self._weights:
            raise InputError(
                "Every weight of the model is frozen. Set requires_grad on those that may change."
            )
        self._slots: dict[str, dict[str, Tensor]] = {}
        for name, weight in self._weights.items():
            weight.grad = None
            slots = self._slots[name] = {}
            if recipe.optimiser == "adam" or recipe.momentum:
                slots["mean"] = torch.zeros_like(weight)
            if recipe.optimiser == "adam":
                slots["square"] = torch.zeros_like(weight)
                slots["count"] = torch.zeros((), dtype=torch.float32, device=weight.device)

    def state(self) -> dict[str, Tensor]:
        """The live tensors, by name."""
        return {
            f"{name}.{slot}": value for name, slots in self._slots.items() for slot, value in slots.items()
        }

    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        groups: dict[torch.dtype, list[dict[str, Tensor]]] = {}
        for name, weight in self._weights.items():
            if (gradient := weight.grad) is not None:
                gradient = gradient.to_dense() if gradient.is_sparse else gradient
                entry = {"weight": weight, "gradient": gradient, **self._slots[name]}
                groups.setdefault(weight.dtype, []).append(entry)
                weight.grad = None
        with torch.no_grad():
            for group in groups.values():
                self._update({slot: [entry[slot] for entry in group] for slot in group[0]}, rate)

    def _update(self, lists: dict[str, list[Tensor]], rate: float) -> None:
        recipe = self._recipe
        if recipe.optimiser == "sgd":
            torch._fused_sgd_(
                lists["weight"],
                lists["gradient"],
                lists.get("mean", []),
                lr=rate,
                momentum=recipe.momentum,
                weight_decay=recipe.weight_decay,
                dampening=0.0,
                nesterov=False,
                maximize=False,
                is_first_step=False,
            )
            return
        torch._foreach_add_(lists["count"], 1)
        torch._fused_adamw_(
            lists["weight"],
            lists["gradient"],
            lists["mean"],
            lists["square"],
            [],
            lists["count"],
            lr=rate,
            beta1=recipe.momentum,
            beta2=ADAM_BETA_2,
            eps=recipe.epsilon,
            weight_decay=recipe.weight_decay,
            amsgrad=False,
            maximize=False,
        )
