"""A workspace's language model in memory: from rows to texts, and between tunings and the stored folder."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from weakref import WeakValueDictionary

import pyarrow as pa

from oblivia.core.errors import InputError, listing
from oblivia.core.hashing import derive_seed, digest
from oblivia.core.records import to_json
from oblivia.language.forms import ADAPTER_WEIGHTS, MODEL_WEIGHTS, Files, form_of
from oblivia.language.texts import Tokeniser, TokenText
from oblivia.language.training import fine_tune
from oblivia.language.tuner import TunedWeights
from oblivia.models.folders import unpacked
from oblivia.models.settings import ModelSettings
from oblivia.models.shards import SHARD_PREFIX
from oblivia.networks.runtime import resolve_device
from oblivia.store.checkpoints import Checkpoints
from oblivia.tables.cells.chats import chat_of

ShardFiles = dict[int, dict[str, bytes]]
"""A model without shards is shard 0."""


class TunedModel:
    """
    Args:
        shell: The settings and the tokenizer that came with the user's own weights, if any.
    """

    def __init__(self, settings: ModelSettings, shell: Files, device: str) -> None:
        assert settings.base_model is not None
        self._settings = settings
        self.form = form_of(
            settings.base_model, shell, settings.params, seed=settings.seed, device=resolve_device(device)
        )
        self.tuner, most = self.form.tuner, settings.params.get("max_tokens")
        if most is not None and not 2 <= most <= (self.tuner.context or most):
            raise InputError(
                f"--param max_tokens is {most:,}. It must be from 2 to the model's context, "
                f"{self.tuner.context or most:,}."
            )
        self.reader = Tokeniser(self.form.tokenizer, most)
        self._in_use: WeakValueDictionary[bytes, TunedWeights] = WeakValueDictionary()

    def texts(self, rows: pa.Table, reader: Tokeniser | None = None) -> list[TokenText]:
        schema, reader = self._settings.schema, reader or self.reader
        assert schema.text is not None
        prompts = rows[schema.cell(schema.prompt)].to_pylist() if schema.prompt else [""] * len(rows)
        cells = zip(
            rows[schema.cell(schema.text)].to_pylist(), prompts, rows["person"].to_pylist(), strict=True
        )
        texts = [reader.read(chat_of(text) or text, prompt, person or "") for text, prompt, person in cells]
        if (context := self.tuner.context) and (long := [text for text in texts if len(text) > context]):
            owners = sorted({text.person for text in long} - {""})
            raise InputError(
                f"A row has {max(map(len, long)):,} tokens, and the model's context is {context:,}. "
                + f"Rows that are too long belong to {listing(owners)}. " * bool(owners)
                + f"Split or shorten them, or cut every row in a new workspace, by giving --param the option "
                f"max_tokens={context}."
            )
        return texts

    def is_templated(self, rows: pa.Table) -> bool:
        schema = self._settings.schema
        assert schema.text is not None
        cells = rows[schema.cell(schema.text)].to_pylist()
        return self.reader.has_template and (schema.prompt is not None or any(map(chat_of, cells)))

    def train(self, texts: list[TokenText], shard: int, checkpoints: Checkpoints) -> dict[str, bytes]:
        """A shard learns its prompts too, since the router knows it by them."""
        settings = self._settings
        assert settings.recipe is not None
        tuning = fine_tune(
            self.tuner,
            [text.whole() for text in texts] if settings.shards > 1 else texts,
            settings.recipe,
            seed=derive_seed("shard", settings.seed, shard),
            checkpoints=checkpoints,
            keep_end=settings.shards > 1,
            base=digest("base", to_json(settings.base_model), *self.form.shell.values()),
        )
        return self.form.files_of(tuning)

    def tunings(self, shards: Mapping[int, Files]) -> dict[int, TunedWeights]:
        return {number: self._tuning_in(files) for number, files in shards.items()}

    def _tuning_in(self, files: Files) -> TunedWeights:
        """Weights that are still in use are shared, since they may be as large as the model."""
        key = digest("tuning", files[self.form.weights_file])
        self._in_use[key] = tuning = self._in_use.get(key) or self.form.tuning_in(files)
        return tuning


def shards_in(content: bytes) -> ShardFiles:
    shards: ShardFiles = {}
    for name, part in unpacked(content).items():
        path = PurePosixPath(name)
        shards.setdefault(int(path.parent.name.removeprefix(SHARD_PREFIX) or 0), {})[path.name] = bytes(part)
    return shards


def shell_of(files: Files) -> dict[str, bytes]:
    return {name: part for name, part in files.items() if name not in (ADAPTER_WEIGHTS, MODEL_WEIGHTS)}
