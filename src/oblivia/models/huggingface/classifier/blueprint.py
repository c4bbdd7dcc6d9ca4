"""A classifier without its weights and classes: its architecture, and its tokenizer or image processor.

Transformers loads those only from files. They hold nothing of anyone, so they may pass through the system's
temporary folder, where no erasure reaches. Weights and classes never do.
"""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.models.folders import files_in
from oblivia.models.huggingface.classifier.pictures import PictureReader, check_pictures
from oblivia.models.huggingface.classifier.texts import TextReader, with_own_padding
from oblivia.models.settings import ModelSettings
from oblivia.networks.inference import GIVES_LOGITS
from oblivia.networks.pretrained.transformers_folders import (
    load_pretrained,
    loading,
    refuse_invented,
    transformers,
)
from oblivia.tables.schema import Schema

CONFIG = "config.json"
WEIGHTS_FILE = "model.safetensors"
SINGLE_LABEL = "single_label_classification"
_LABEL_KEYS = ("id2label", "label2id", "num_labels", "_num_labels")
_ONE_FILE = "1000GB"


@dataclass(frozen=True)
class Modality:
    noun: str
    loader: str
    table: str
    """Transformers' table of the architectures that the loader has."""

    @property
    def what(self) -> str:
        return f"a classifier of {self.noun}"

    def has(self, config: Any) -> bool:
        return type(config) in getattr(transformers(), self.table)


TEXT = Modality("text", "AutoModelForSequenceClassification", "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING")
PICTURES = Modality("pictures", "AutoModelForImageClassification", "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING")


@dataclass(frozen=True)
class Blueprint:
    """
    Attributes:
        shown: The model's name in messages.
    """

    files: Mapping[str, bytes]
    modality: Modality
    shown: str

    @classmethod
    def of_base(cls, settings: ModelSettings, folder: Path, shown: str) -> "Blueprint":
        """Training reads rows through the files that are saved here, just as an export will."""
        modality, config = _modality(settings.schema), load_config(folder, shown)
        _check_suits(config, modality, shown)
        reader, max_tokens = reader_in(folder, shown, modality, config), settings.params.get("max_tokens")
        if modality == PICTURES and max_tokens:
            raise InputError("Pictures have no tokens. Leave max_tokens out of --param.")
        with TemporaryDirectory() as draft, loading(shown, modality.what):
            if isinstance(reader, TextReader):
                hollow = _hollow(config, modality)
                reader.save(Path(draft), hollow, max_tokens)
                config = hollow.config
            else:
                reader.save(Path(draft))
            config.save_pretrained(draft)
            files = {name: path.read_bytes() for name, path in files_in(Path(draft), shown).items()}
        return cls.of_files(files, settings.schema, shown)

    @classmethod
    def of_files(cls, files: Mapping[str, bytes | memoryview], schema: Schema, shown: str) -> "Blueprint":
        kept = {name: bytes(content) for name, content in files.items() if name != WEIGHTS_FILE}
        config = {key: value for key, value in json.loads(kept[CONFIG]).items() if key not in _LABEL_KEYS}
        return cls(kept | {CONFIG: json.dumps(config, sort_keys=True).encode()}, _modality(schema), shown)

    @cached_property
    def reader(self) -> TextReader | PictureReader:
        with self._on_disk() as folder:
            return reader_in(folder, self.shown, self.modality, self._config)

    def pretrained(self, folder: Path, classes: Sequence[str], *, copies: int = 1) -> tuple[Any, list[str]]:
        """The network with the folder's weights, and the names of those that had to be made up."""
        network, invented = load_pretrained(
            self.modality.loader,
            folder,
            self.shown,
            self.modality.what,
            copies=copies,
            config=self._config_for(classes),
        )
        return self._ready(network), invented

    def network(self, weights: Mapping[str, Tensor], classes: Sequence[str]) -> nn.Module:
        """`weights` have the names of a saved folder, or of a live network. They are not copied."""
        config = self._config_for(classes)
        with loading(self.shown, self.modality.what):
            network, report = type(_hollow(config, self.modality)).from_pretrained(
                None, config=config, state_dict=dict(weights), dtype=torch.float32, output_loading_info=True
            )
        refuse_invented(sorted(report["missing_keys"]), self.shown, self.modality.what)
        return self._ready(network)

    def save(self, network: Any, folder: Path) -> None:
        """Write a whole Transformers folder."""
        self._write(folder)
        network.save_pretrained(folder, max_shard_size=_ONE_FILE)

    @cached_property
    def _config(self) -> Any:
        with self._on_disk() as folder:
            return load_config(folder, self.shown)

    def _config_for(self, classes: Sequence[str]) -> Any:
        config = copy.deepcopy(self._config)
        config.id2label, config.problem_type = dict(enumerate(classes)), SINGLE_LABEL
        config.label2id = {name: position for position, name in enumerate(classes)}
        config.name_or_path = ""
        return config

    def _ready(self, network: nn.Module) -> nn.Module:
        setattr(network, GIVES_LOGITS, True)
        if self.modality == TEXT:
            network.register_forward_pre_hook(with_own_padding, with_kwargs=True)
        return network.eval()

    @contextmanager
    def _on_disk(self) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            self._write(Path(folder))
            yield Path(folder)

    def _write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def load_config(folder: Path, shown: str) -> Any:
    with loading(shown, "a Transformers model"):
        return transformers().AutoConfig.from_pretrained(folder, trust_remote_code=False)


def reader_in(folder: Path, shown: str, modality: Modality, config: Any) -> TextReader | PictureReader:
    return TextReader(folder, shown, config) if modality == TEXT else PictureReader(folder, shown)


def _modality(schema: Schema) -> Modality:
    if schema.shape is None:
        return TEXT
    check_pictures(schema)
    return PICTURES


def _check_suits(config: Any, modality: Modality, shown: str) -> None:
    if modality.has(config):
        return
    if modality == TEXT and PICTURES.has(config):
        raise InputError(
            f"{shown} reads pictures, and these rows are text. Name a column of pictures with "
            "--path-column, or choose a model of text."
        )
    if TEXT.has(config):
        raise InputError(f"{shown} reads text, and these rows are pictures. Choose a model of pictures.")
    raise InputError(
        f"{shown} is a {config.model_type!r} model, of which Transformers makes no classifier of "
        f"{modality.noun}. Choose another."
    )


def _hollow(config: Any, modality: Modality) -> Any:
    """The network's layers, without memory for their weights."""
    with torch.device("meta"):
        return getattr(transformers(), modality.loader).from_config(
            copy.deepcopy(config), trust_remote_code=False
        )
