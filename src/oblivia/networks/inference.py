"""Calling any network: its logits or its numbers, a layer's features, and its BatchNorm statistics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError, unknown
from oblivia.core.progress import track
from oblivia.networks.batches import MASK_KEY, Inputs, each, tensors
from oblivia.networks.examples import Examples
from oblivia.networks.memory import enough_memory
from oblivia.networks.outputs import Endings, before_ending, columns_of, may_be_probabilities
from oblivia.networks.runtime import device_of, seeded

# A batch for scoring holds about this many input numbers, within the limits below.
BATCH_VALUES = 2**19
MIN_BATCH, MAX_BATCH, TOKEN_BATCH = 16, 2048, 64
FEATURE_MAP_SIDE = 4
PROBE_ROWS = 8
GIVES_LOGITS = "oblivia_gives_logits"
"""An attribute that is set on a model whose outputs are known to be logits, whatever they look like."""


def forward(model: nn.Module, inputs: Inputs, weight: Tensor | None = None, *, undo: bool = False) -> Tensor:
    """The logits of a batch, one column a class. A single logit z becomes (0, z).

    The inputs take the device and float type of `weight`, which is the model's first unless it is given.

    Args:
        undo: Undo a last softmax or sigmoid, if there is one. `needs_undoing` says whether to ask.
    """
    if undo:
        with Endings() as endings:
            output = _call(model, inputs, weight)
        output = before_ending(output, endings, model)
    else:
        output = _call(model, inputs, weight)
    return (nn.functional.pad(output, (1, 0)) if output.shape[1] == 1 else output).float()


def forward_number(model: nn.Module, inputs: Inputs, weight: Tensor | None = None) -> Tensor:
    """A regression's one number for each row of a batch. A last sigmoid is part of the prediction."""
    output = _call(model, inputs, weight)
    if output.shape != (rows := len(tensors(inputs)[0]), 1):
        raise InputError(
            f"--task regression needs one number a row, but for {rows} rows the model's output has the shape "
            f"{tuple(output.shape)}. Let it end in a layer with one output."
        )
    return output[:, 0]


def numbers(model: nn.Module, examples: Examples) -> Tensor:
    """A regression's outputs for all rows in evaluation mode, on the CPU and in double precision."""
    if not len(examples):
        return torch.empty(0, dtype=torch.float64)
    return _collect(model, examples, lambda inputs: forward_number(model, inputs)).double()


def output_width(model: nn.Module, examples: Examples) -> int:
    """The number of the model's own outputs, of which `logits` makes two if there is one."""
    first = examples.subset(torch.arange(min(2, len(examples))))
    return _collect(model, first, lambda inputs: _call(model, inputs)).shape[1]


def needs_undoing(model: nn.Module, rows: Examples | Inputs) -> bool:
    """Whether the model may end in a softmax or a sigmoid, going by its answers for the first few rows."""
    if getattr(model, GIVES_LOGITS, False):
        return False
    with mode(model, training=False), seeded(0), torch.no_grad():
        if isinstance(rows, Examples):
            rows = rows.inputs(torch.arange(min(PROBE_ROWS, len(rows))))
        return may_be_probabilities(_call(model, each(rows, lambda x: x[:PROBE_ROWS].clone())))


def logits(model: nn.Module, examples: Examples) -> Tensor:
    """The logits of all rows in evaluation mode, on the CPU."""
    if not len(examples):
        return torch.empty(0, 0)
    with _taking_rows():
        undo = needs_undoing(model, examples)
    return _collect(model, examples, lambda inputs: forward(model, inputs, undo=undo))


def features(model: nn.Module, examples: Examples, layer: str) -> Tensor:
    """The flat output of the module named `layer`. Tokens are averaged, and maps pooled to 4×4 at most."""
    modules = dict(model.named_modules())
    if layer not in modules:
        raise unknown("layer", layer, modules)
    outputs: list[Tensor] = []

    def keep(_module: nn.Module, _inputs: object, output: Any) -> None:
        # A copy, since the next layer may work in place.
        outputs.append((output if isinstance(output, Tensor) else output[0]).to(torch.float32, copy=True))

    def read(inputs: Inputs) -> Tensor:
        outputs.clear()
        forward(model, inputs)
        if not outputs:
            raise InputError(f"The model never calls its layer {layer!r}. Name another.")
        return _flattened(outputs[-1], None if isinstance(inputs, Tensor) else inputs.get(MASK_KEY))

    with modules[layer].register_forward_hook(keep):
        return _collect(model, examples, read)


def norm_layers(model: nn.Module) -> list[nn.BatchNorm1d]:
    """The layers that keep running statistics of the rows that they see.

    They have no public base class, so they are known by the interface that they share with BatchNorm1d.
    """
    return [
        cast(nn.BatchNorm1d, layer)
        for layer in model.modules()
        if getattr(layer, "track_running_stats", False) and hasattr(layer, "reset_running_stats")
    ]


@contextmanager
def mode(model: nn.Module, *, training: bool, freeze_statistics: bool = False) -> Iterator[None]:
    """Set the model's mode for a while, and then give each module its own back."""
    before = [(module, module.training) for module in model.modules()]
    try:
        model.train(training)
        for layer in norm_layers(model) if freeze_statistics else ():
            layer.eval()
        yield
    finally:
        for module, was_training in before:
            module.training = was_training


def recompute_statistics(model: nn.Module, examples: Examples, *, seed: int = 0) -> None:
    """Replace every running statistic by its average over shuffled batches of `examples`."""
    layers = norm_layers(model)
    if not layers:
        return
    if len(examples) < 2:
        raise InputError("BatchNorm statistics need at least two rows. Keep more rows.")
    momenta = [layer.momentum for layer in layers]
    with mode(model, training=False), seeded(seed), torch.no_grad():
        # Batches of nearly equal size count equally, and none is a single row.
        count = max(1, len(examples) // _batch_size(examples))
        try:
            for layer in layers:
                layer.reset_running_stats()
                layer.train()
            for seen, rows in enumerate(torch.randperm(len(examples)).tensor_split(count), start=1):
                for layer in layers:
                    layer.momentum = 1 / seen
                forward(model, examples.inputs(rows))
        finally:
            for layer, momentum in zip(layers, momenta, strict=True):
                layer.momentum = momentum


def _call(model: nn.Module, inputs: Inputs, weight: Tensor | None = None) -> Tensor:
    weight = next(model.parameters(), None) if weight is None else weight
    if weight is not None:
        inputs = each(inputs, lambda x: x.to(weight.device, weight.dtype if x.is_floating_point() else None))
    return columns_of(model(inputs) if isinstance(inputs, Tensor) else model(**inputs))


def _collect(model: nn.Module, examples: Examples, read: Callable[[Inputs], Tensor]) -> Tensor:
    with mode(model, training=False), seeded(0), torch.no_grad():
        chunks = torch.arange(len(examples)).split(_batch_size(examples))
        examples = examples.to(device_of(model))
        with _taking_rows():
            return torch.cat([read(examples.inputs(rows)) for rows in track(chunks, "Scoring")]).cpu()


@contextmanager
def _taking_rows() -> Iterator[None]:
    try:
        with enough_memory("Scoring", "Choose a smaller model, or a larger machine."):
            yield
    except (RuntimeError, TypeError, IndexError) as cause:
        raise InputError(f"The model cannot take these rows: {cause}. Check their shape.") from cause


def _batch_size(examples: Examples) -> int:
    row = examples.inputs(torch.tensor([0]))
    if isinstance(row, dict) and MASK_KEY in row:
        return TOKEN_BATCH
    return min(MAX_BATCH, max(MIN_BATCH, BATCH_VALUES // sum(tensor.numel() for tensor in tensors(row))))


def _flattened(output: Tensor, mask: Tensor | None) -> Tensor:
    if output.ndim == 4:
        height, width = (min(side, FEATURE_MAP_SIDE) for side in output.shape[2:])
        output = nn.functional.adaptive_avg_pool2d(output, (height, width))
    elif output.ndim == 3 and mask is not None and mask.shape == output.shape[:2]:
        weights = mask.to(output)[..., None]
        output = (output * weights).sum(1) / weights.sum(1).clamp(min=1)
    elif output.ndim == 3:
        output = output.mean(1)
    return output.reshape(len(output), -1)
