"""From rows to a fine-tuned classifier: the networks' training, from a base model and with checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.core.records import to_json
from oblivia.models.huggingface.classifier.blueprint import Blueprint
from oblivia.models.huggingface.classifier.texts import TextReader
from oblivia.models.neural.pipeline import Pipeline, Prepare
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits
from oblivia.networks.memory import enough_memory
from oblivia.networks.pretrained.transformers_folders import refuse_invented
from oblivia.networks.recipe import Recipe
from oblivia.networks.resuming import run_key, run_resumably
from oblivia.networks.runtime import repeatable, resolve_device, seeded
from oblivia.networks.schedule import SeededSchedule
from oblivia.networks.sources import Tensors
from oblivia.networks.trainer import Trainer
from oblivia.networks.weights import load_into, to_bytes
from oblivia.store.checkpoints import Checkpoints

HEAD_SPREAD = 0.02
TRAINING_COPIES = 4
"""The weights, their gradients, and Adam's two averages."""
SHARD_COPIES = 2
"""Each further shard's weights, and their packed form."""
_PADDED_ROWS, _PADDING = 4, 8


@dataclass(frozen=True, kw_only=True)
class FineTuning(Pipeline):
    blueprint: Blueprint
    checkpoints: Checkpoints | None = None

    @cached_property
    def base_folder(self) -> Path:
        assert self.settings.base_model is not None
        return self.settings.base_model.folder()

    def blank(self) -> nn.Module:
        with seeded(0):
            return self.start()

    def start(self) -> nn.Module:
        """The base model under a new head. One of its own would stand for other classes."""
        blueprint, classes = self.blueprint, self.encoder.classes
        copies = TRAINING_COPIES + SHARD_COPIES * (self.settings.shards - 1)
        network, invented = blueprint.pretrained(self.base_folder, classes, copies=copies)
        head = _head(network)
        needed = [name for name in invented if name.rpartition(".")[0] not in head and "pooler" not in name]
        refuse_invented(needed, blueprint.shown, f"a model of {blueprint.modality.noun}")
        for layer in head.values():
            if isinstance(layer, nn.Linear) and layer.out_features == len(classes):
                nn.init.normal_(layer.weight, std=HEAD_SPREAD)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        started: nn.Module = network
        return started

    def check_padding(self, rows: pa.Table) -> None:
        """Refuse a model whose answer for a text depends on the other texts in its batch."""
        if not isinstance(self.blueprint.reader, TextReader):
            return
        network, reader = self.blank(), self.blueprint.reader
        for start in range(min(_PADDED_ROWS, len(rows))):
            row = reader.inputs(self.settings.schema, rows.slice(start, 1))
            assert isinstance(row, dict)
            length = min(reader.most_tokens, row["input_ids"].shape[1] + _PADDING)
            longer = {name: nn.functional.pad(x, (0, length - x.shape[1])) for name, x in row.items()}
            alone, padded = (
                logits(network, Examples(Tensors(inputs), torch.zeros(1, dtype=torch.int64)))
                for inputs in (row, longer)
            )
            if not torch.allclose(alone, padded, rtol=1e-3, atol=1e-4):
                raise InputError(
                    f"{self.blueprint.shown} answers otherwise once a text is padded, so a row's prediction "
                    "would depend on the rows beside it. Choose another model."
                )

    def _run(self, examples: Examples, recipe: Recipe, seed: int, threads: int | None) -> nn.Module:
        schedule = SeededSchedule(recipe, len(examples), seed=seed)
        key = self._key(examples, recipe, seed, threads)
        with enough_memory("Fine-tuning", "Choose a smaller model, or a larger machine."):
            with repeatable(threads):
                network = self.placed(schedule.build(self.start))
            run = _Run(Trainer(network, examples, recipe, schedule, threads=threads), schedule.steps)
            run_resumably(run, schedule.steps, self.checkpoints, key)
            run.trainer.run()  # No step is left, but it refuses weights that are not finite.
            if self.checkpoints is not None and self.settings.shards > 1:
                self.checkpoints.put(key, to_bytes(network))  # The next shard may be the one that is killed.
        return network.eval()

    def _key(self, examples: Examples, recipe: Recipe, seed: int, threads: int | None) -> bytes:
        assert self.settings.base_model is not None
        return run_key(
            self.settings.base_model.revision,
            to_json(self.encoder),
            examples.fingerprints().tobytes(),
            to_json(recipe),
            seed,
            str(resolve_device(self.device)),
            threads or torch.get_num_threads(),
        )

    @property
    def _prepare(self) -> Prepare:
        return partial(self.blueprint.reader.inputs, self.settings.schema)


class _Run:
    """A trainer as `run_resumably` drives it. The checkpoint of a finished run is its weights alone."""

    def __init__(self, trainer: Trainer, steps: int) -> None:
        self.trainer, self._steps, self.step = trainer, steps, 0

    def run(self, until: int | None = None) -> None:
        self.trainer.advance(until)
        self.step = self.trainer.step

    def state(self) -> dict[str, Tensor]:
        return self.trainer.state()

    def restore(self, state: Mapping[str, Tensor]) -> None:
        if "step" in state:
            self.trainer.restore(state)
        else:
            load_into(self.trainer.model, state, "the checkpoint")
            self.trainer.step = self._steps
        self.step = self.trainer.step


def _head(network: Any) -> dict[str, nn.Module]:
    """The layers outside the pretrained body. A network that names no body has only its last layer there."""
    layers = dict(network.named_modules())
    if network.base_model is network:
        return dict([(name, layer) for name, layer in layers.items() if isinstance(layer, nn.Linear)][-1:])
    body = {network, *network.base_model.modules()}
    return {name: layer for name, layer in layers.items() if layer not in body}
