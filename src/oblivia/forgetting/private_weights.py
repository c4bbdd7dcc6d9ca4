"""Weights that no retain row reads: the vectors of tokens, and the input columns, of the erased rows alone.

No method's gradient on retain rows reaches them, and a method that trains on the forget rows only writes
those rows into them again. So they are set back to what a retrain would leave there.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property

import torch
from torch import Tensor, nn

from oblivia.forgetting.scout import short_retrain
from oblivia.forgetting.task import Task
from oblivia.networks.examples import Examples
from oblivia.networks.inference import forward, mode
from oblivia.networks.runtime import seeded
from oblivia.networks.schedule import SeededSchedule
from oblivia.networks.weights import check_same_layers

BATCH_ROWS = 64
# A trainer gives no untrained network, but its shortest run leaves these weights as they start.
START_PART = 0.1

Reader = nn.Embedding | nn.EmbeddingBag | nn.Linear


class _SeenEnoughError(Exception):
    """Ends a forward pass once the layers that read the input have had it."""


class PrivateWeights:
    """False if the task has none."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._masks = _private(task)

    def __bool__(self) -> bool:
        return bool(self._masks)

    def reset(self, model: nn.Module) -> nn.Module:
        """A copy of `model` without them."""
        model = copy.deepcopy(model)
        for name, mask in self._masks.items():
            vectors = _vectors(model.get_submodule(name))
            vectors[mask] = self._fresh[name].to(vectors)
        return model

    @cached_property
    def _fresh(self) -> dict[str, Tensor]:
        task, left = self._task, 1.0
        if task.factory is not None and task.trainer is None:
            start = SeededSchedule(task.recipe, len(task.retain), seed=task.seed).build(task.factory)
            left = _left_by_decay(task)
        elif task.trainer is not None:
            start = short_retrain(task, START_PART, purpose="start")
        else:
            return {name: _typical(task.model, name, mask) for name, mask in self._masks.items()}
        check_same_layers(task.model, start, "the untrained one")
        return {
            name: left * _vectors(start.get_submodule(name)).cpu()[mask.cpu()]
            for name, mask in self._masks.items()
        }


def _private(task: Task) -> dict[str, Tensor]:
    """For each layer that has any, the mask of the tokens or columns that forget rows alone use."""
    layers, calls = _readers(task.model, task.forget)
    if not layers:
        return {}
    # Layers that share their weights share a mask.
    shared = {
        layer.weight: torch.zeros_like(_vectors(layer)[:, 0], dtype=torch.bool) for layer in layers.values()
    }
    masks = {name: shared[layer.weight] for name, layer in layers.items()}
    for rows, wanted in ((task.forget, True), (task.retain, False)):
        for name, used in _uses(task.model, layers, calls, rows):
            masks[name][used] = wanted
            if not wanted and not any(mask.any() for mask in masks.values()):
                return {}
    return {name: mask for name, mask in masks.items() if mask.any()}


def _readers(model: nn.Module, rows: Examples) -> tuple[dict[str, Reader], int]:
    """The free embeddings, and a linear layer that takes the input itself, with their calls in one pass.

    Behind another layer, a column that is 0 for every retain row is a dead unit and no one's trace.
    """
    called: list[tuple[str, nn.Module]] = []
    weighted = {
        name: layer for name, layer in model.named_modules() if any(True for _ in layer.parameters(False))
    }
    _pass(model, weighted, rows, torch.arange(1), lambda name, layer, _: called.append((name, layer)))
    readers = {
        name: layer
        for position, (name, layer) in enumerate(called)
        if isinstance(layer, Reader) and layer.weight.requires_grad and not _counts_positions(name, layer)
        if position == 0 or not isinstance(layer, nn.Linear)
    }
    return readers, sum(name in readers for name, _ in called)


def _counts_positions(name: str, layer: nn.Module) -> bool:
    """Such a table, as in BART, is given the rows themselves, and works out its indices from their length."""
    return "position" in name and isinstance(layer, nn.Embedding) and type(layer) is not nn.Embedding


def _uses(
    model: nn.Module, layers: dict[str, Reader], calls: int, rows: Examples
) -> Iterator[tuple[str, Tensor]]:
    """For each batch and call, the layer's name and an index of the vectors that it read."""
    seen: list[tuple[str, Tensor]] = []

    def note(name: str, layer: nn.Module, given: Tensor) -> None:
        linear = isinstance(layer, nn.Linear)
        seen.append((name, (given != 0).reshape(-1, given.shape[-1]).any(0) if linear else given.flatten()))
        if len(seen) == calls:
            raise _SeenEnoughError

    for batch in torch.arange(len(rows)).split(BATCH_ROWS):
        seen.clear()
        _pass(model, dict(layers), rows, batch, note)
        yield from seen


def _pass(
    model: nn.Module,
    layers: dict[str, nn.Module],
    rows: Examples,
    batch: Tensor,
    note: Callable[[str, nn.Module, Tensor], None],
) -> None:
    """Run a batch through the model, and show `note` the first input of each call of one of the layers."""
    names = {layer: name for name, layer in layers.items()}

    def hook(layer: nn.Module, positional: tuple[Tensor, ...], named: dict[str, Tensor]) -> None:
        note(names[layer], layer, next(iter((*positional, *named.values())), torch.empty(0)))

    with ExitStack() as hooks, mode(model, training=False), seeded(0), torch.no_grad():
        for layer in names:
            hooks.enter_context(layer.register_forward_pre_hook(hook, with_kwargs=True))
        with suppress(_SeenEnoughError):
            forward(model, rows.inputs(batch))


def _vectors(layer: nn.Module) -> Tensor:
    """A view of the layer's weights with one row for each token or input column."""
    weight = layer.get_parameter("weight").data
    return weight.T if isinstance(layer, nn.Linear) else weight


def _typical(model: nn.Module, name: str, mask: Tensor) -> Tensor:
    others = _vectors(model.get_submodule(name))[~mask]
    return others.sum(0) / max(len(others), 1)


def _left_by_decay(task: Task) -> float:
    """The share of a weight that a retrain leaves, if no gradient ever reaches it."""
    recipe, steps = task.recipe, task.recipe.steps(len(task.retain))
    pull = recipe.weight_decay / (1 - recipe.momentum if recipe.optimiser == "sgd" else 1)
    return math.exp(-pull * sum(recipe.rate(step, steps) for step in range(steps))) if pull else 1.0
