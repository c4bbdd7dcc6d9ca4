"""From a workspace's rows to a network and back to scores: for a built-in network, and for the user's own.

A pipeline holds no rows and no open files, so it can be sent to a worker.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.features.columns import Scale
from oblivia.features.encoder import Encoder
from oblivia.models.learner import Scorer
from oblivia.models.settings import NO_RECIPE, ModelSettings
from oblivia.networks import batches
from oblivia.networks.architecture import Architecture
from oblivia.networks.builtin import build
from oblivia.networks.examples import Examples
from oblivia.networks.factory import Factory, instantiate
from oblivia.networks.inference import logits, numbers
from oblivia.networks.inputs import network_inputs, network_shape, own_inputs, takes_tokens
from oblivia.networks.recipe import Recipe
from oblivia.networks.runtime import resolve_device, seeded
from oblivia.networks.sources import Source, Tensors
from oblivia.networks.trainer import train
from oblivia.networks.weights import from_bytes, load_into
from oblivia.store.snapshot import StoredFile
from oblivia.tables.arrow.arrays import keep, take
from oblivia.tables.roles import row_weights_of, targets_of
from oblivia.tables.schema import Schema, x_array


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """
    Attributes:
        factory: The user's own architecture. None means the built-in network of the settings.
        base: The weights from which training starts, if not the factory's.
    """

    settings: ModelSettings
    encoder: Encoder
    device: str
    factory: Factory | None = None
    preprocess: Callable[[dict[str, Any]], Any] | None = None
    base: StoredFile | None = None

    @property
    def is_regression(self) -> bool:
        return self.settings.schema.task == "regression"

    def placed(self, model: nn.Module) -> nn.Module:
        return model.to(resolve_device(self.device))

    def blank(self) -> nn.Module:
        """The network, for weights to be loaded into."""
        with seeded(0):
            return instantiate(self.factory or partial(build, self._architecture))

    def start(self) -> nn.Module:
        """The network before training, with random weights from torch's generator."""
        model = instantiate(self.factory or partial(build, self._architecture))
        return model if self.base is None else load_into(model, from_bytes(self.base.read()))

    def recipe(self, rows: int) -> Recipe | None:
        """None for the user's own weights, unless they have said how those were trained."""
        if self.settings.recipe is not None or self.settings.own_weights or self.settings.own_trainer:
            return self.settings.recipe
        return (
            Recipe() if self.factory else self._architecture.default_recipe(rows, self.settings.schema.task)
        )

    def train(self, examples: Examples, *, seed: int) -> nn.Module:
        """Train on rows that are in the workspace's order, which depends only on their content."""
        examples = examples.counted()
        # A shard takes as many epochs as one network would, going by its own rows alone.
        recipe = self.recipe(len(examples) * self.settings.shards)
        if recipe is None:
            raise InputError(f"{NO_RECIPE}, or with trainer= in Python.")
        # More threads would change the last bits. A perceptron gains little, and shards use workers.
        threads = 1 if self.settings.model == "mlp" or self.settings.shards > 1 else None
        return self._run(examples, recipe, seed, threads)

    def _run(self, examples: Examples, recipe: Recipe, seed: int, threads: int | None) -> nn.Module:
        undo = self.settings.undo_ending
        return train(
            self.start, examples, recipe, seed=seed, device=self.device, threads=threads, undo_ending=undo
        )

    def examples(self, rows: pa.Table) -> Examples:
        """The rows whose class the model has, with their people and their weights."""
        if self.is_regression:
            labels = ((targets_of(rows) - self._unit.centre) / self._unit.spread).astype(np.float32)
        elif ((labels := self.encoder.labels(rows)) < 0).any():
            rows, labels = keep(rows, labels >= 0), labels[labels >= 0]
        people, weights = (
            np.array(rows["person"].to_pylist(), str),
            row_weights_of(rows, self.settings.schema),
        )
        return Examples(self._source(rows), torch.from_numpy(labels), people, row_weights=weights)

    def scorer(self, model: nn.Module) -> Scorer:
        model = self.placed(model)

        def score(rows: pa.Table) -> Any:
            unlabelled = Examples(self._source(rows), torch.zeros(len(rows), dtype=torch.int64))
            if self.is_regression:
                scores = self._unit.centre + self._unit.spread * numbers(model, unlabelled)[:, None]
            else:
                scores = logits(model, unlabelled) if len(rows) else torch.empty(0, self._outputs)
            if not scores.logsumexp(1).isfinite().all():
                raise InputError("The model gives NaN or infinity for a row. Check the size of its numbers.")
            # A built-in network has two logits even where one class is left.
            return scores[:, : self._outputs].double().numpy()

        return score

    @property
    def _outputs(self) -> int:
        return 1 if self.is_regression else len(self.encoder.classes)

    @property
    def _unit(self) -> Scale:
        """The unit of a regression's output. The user's own weights and loop keep that of the label."""
        if self.settings.own_weights or self.settings.own_trainer:
            return Scale(centre=0.0, spread=1.0)
        assert self.encoder.target_scale is not None
        return self.encoder.target_scale

    @property
    def _architecture(self) -> Architecture:
        shape = network_shape(self.settings.schema, self.encoder)
        return Architecture(name=self.settings.model, input_shape=shape, classes=self._outputs)

    def _source(self, rows: pa.Table) -> Source:
        schema = self.settings.schema
        if self.preprocess is not None:
            return PreparedRows(rows, partial(_preprocessed, self.preprocess, schema))
        if self.factory is None:
            return Tensors(batches.as_inputs(network_inputs(rows, schema, self.encoder), "the rows"))
        if schema.picture_size is not None:  # As floats they would take four times the memory.
            return PreparedRows(rows, partial(self._own_inputs, tokens=False))
        return Tensors(self._own_inputs(rows, tokens=self._takes_tokens))

    @cached_property
    def _takes_tokens(self) -> bool:
        return takes_tokens(self.blank(), self.settings.schema, self.encoder.width)

    def _own_inputs(self, rows: pa.Table, *, tokens: bool) -> Tensor:
        return torch.from_numpy(own_inputs(rows, self.settings.schema, self.encoder, tokens=tokens))


@dataclass(frozen=True)
class PreparedRows:
    """Rows that become tensors a batch at a time, so that padding and random transforms work as usual."""

    table: pa.Table
    prepare: Callable[[pa.Table], batches.Inputs]

    def take(self, rows: Tensor) -> batches.Inputs:
        return self.prepare(take(self.table, rows.cpu().numpy()))


def _preprocessed(
    preprocess: Callable[[dict[str, Any]], Any], schema: Schema, rows: pa.Table
) -> batches.Inputs:
    columns: dict[str, Any] = {name: rows[schema.cell(name)].to_pylist() for name in schema.features}
    if schema.shape is not None:
        columns["x"] = x_array(rows, schema).copy()
    inputs = batches.as_inputs(preprocess(columns), "what preprocess returned")
    if any(tensor.shape[:1] != (len(rows),) for tensor in batches.tensors(inputs)):
        raise InputError(f"preprocess was given {len(rows)} rows. It must return tensors with as many.")
    batches.check_finite(inputs, torch.arange(len(rows)), "a batch that preprocess returned")
    return inputs
