"""From a workspace's rows to a network and back to scores: for a built-in network, and for the user's own.

A pipeline holds no rows and no open files, so it can be sent to a worker.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.dataset.ordering import gathered, training_order
from oblivia.dataset.parts import column
from oblivia.features.columns import Scale
from oblivia.features.encoder import Encoder
from oblivia.models.learner import Job, Scorer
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
from oblivia.networks.sources import Source, Tensors, source_of
from oblivia.networks.trainer import train
from oblivia.networks.weights import from_bytes, load_into
from oblivia.store.snapshot import StoredFile
from oblivia.store.spill import Spill
from oblivia.store.spooled_array import SpooledArray
from oblivia.store.spooled_table import SpooledTable
from oblivia.tables.arrow.arrays import Array, distinct, keep, strings, table, take
from oblivia.tables.roles import row_weights_of, targets_of
from oblivia.tables.schema import Schema, x_array

CHUNK_BYTES = 16 * 2**20

Prepare = Callable[[pa.Table], batches.Inputs]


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
            labels = self._targets(rows)
        elif ((labels := self.encoder.labels(rows)) < 0).any():
            rows, labels = keep(rows, labels >= 0), labels[labels >= 0]
        weights = row_weights_of(rows, self.settings.schema)
        return Examples(self._source(rows), torch.from_numpy(labels), _people(rows), row_weights=weights)

    def training(self, job: Job) -> Examples:
        return self.spooled(job.rows.training_parts(), job.files.spill)

    def spooled(self, parts: Iterable[pa.Table], spill: Spill) -> Examples:
        """`examples` of all these rows in the training order. A few numbers a row stay in memory.

        The rows are kept as they come, since training reads them in a random order anyway.
        """
        schema, prepare = self.settings.schema, self._prepare
        needed = [*map(schema.cell, schema.features), *["x"] * (schema.shape is not None)]
        cells, vectors = SpooledTable(spill, needed), SpooledArray(spill)
        owners = SpooledTable(spill, ["person"])
        keys, ranks, labels, weights = [], [], [], []
        spellings: dict[str, int] = {}
        for rows in self._chunks(parts):
            if prepare is None:
                vectors.append(self._vectors(rows))
            else:
                cells.append(rows)
            owners.append(rows)
            keys.append(column(rows, "key").copy())
            ranks.append(column(rows, "rank").copy())
            labels.append(self._targets(rows) if self.is_regression else _coded(rows, spellings))
            if (own := row_weights_of(rows, schema)) is not None:
                weights.append(own)
        order, targets = training_order(np.concatenate(keys), np.concatenate(ranks)), np.concatenate(labels)
        if not self.is_regression:
            # Which class a spelling is can depend on the other spellings, so all are looked up together.
            targets = self.encoder.labels(table({"label": strings(list(spellings))}))[targets]
            order = order[targets[order] >= 0]
        return Examples(
            source_of(vectors) if prepare is None else PreparedRows(cells.take, prepare),
            torch.from_numpy(targets[order]),
            partial(_people_at, owners),
            torch.from_numpy(order),
            row_weights=np.concatenate(weights)[order] if weights else None,
        )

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

    def _targets(self, rows: pa.Table) -> Array:
        return ((targets_of(rows) - self._unit.centre) / self._unit.spread).astype(np.float32)

    def _chunks(self, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """At least one table. Each is small both as it is and as vectors, which can be far larger."""
        size = max(1, CHUNK_BYTES // (4 * max(1, self.encoder.width)))
        for rows in gathered(parts, CHUNK_BYTES):
            yield from (rows.slice(start, size) for start in range(0, max(1, len(rows)), size))

    def _source(self, rows: pa.Table) -> Source:
        if (prepare := self._prepare) is not None:
            return PreparedRows(partial(take, rows), prepare)
        return Tensors(batches.as_inputs(self._vectors(rows), "the rows"))

    @property
    def _prepare(self) -> Prepare | None:
        """What makes the inputs of each batch, unless they are made once for all by `_vectors`."""
        if self.preprocess is not None:
            return partial(_preprocessed, self.preprocess, self.settings.schema)
        if self.factory is not None and self.settings.schema.picture_size is not None:
            return self._own_pictures  # As floats they would take four times the room.
        return None

    def _vectors(self, rows: pa.Table) -> Array:
        if self.factory is None:
            return network_inputs(rows, self.settings.schema, self.encoder)
        return own_inputs(rows, self.settings.schema, self.encoder, tokens=self._takes_tokens)

    @cached_property
    def _takes_tokens(self) -> bool:
        return takes_tokens(self.blank(), self.settings.schema, self.encoder.width)

    def _own_pictures(self, rows: pa.Table) -> Tensor:
        return torch.from_numpy(own_inputs(rows, self.settings.schema, self.encoder, tokens=False))


@dataclass(frozen=True)
class PreparedRows:
    """Rows that become tensors a batch at a time, so that padding and random transforms work as usual."""

    read: Callable[[Array], pa.Table]
    prepare: Prepare

    def take(self, rows: Tensor) -> batches.Inputs:
        return self.prepare(self.read(rows.cpu().numpy()))


def _people(rows: pa.Table) -> Array:
    return np.array(rows["person"].to_pylist(), str)


def _people_at(owners: SpooledTable, rows: Array) -> Array:
    return _people(owners.take(rows))


def _coded(rows: pa.Table, spellings: dict[str, int]) -> Array:
    """Each label's position among `spellings`, which gains the new ones."""
    labels, codes = distinct(rows["label"])
    known = [spellings.setdefault(label, len(spellings)) for label in labels.to_pylist()]
    return np.asarray(np.array(known, np.int32)[codes])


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
