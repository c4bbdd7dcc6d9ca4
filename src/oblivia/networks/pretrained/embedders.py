"""Pretrained networks that turn a picture or a text into a vector.

Each row has a forward pass of its own, on one thread. In a batch its last bits would depend on other rows,
and a model trained without a person would then differ from one that forgot them.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor, nn

from oblivia.core.errors import InputError, listing
from oblivia.core.extras import require
from oblivia.networks.runtime import repeatable, resolve_device

MAX_TOKENS = 256
# DINOv2 takes any whole number of patches. Small pictures are enlarged, since it sees little in a few.
PATCH_SIDE, MIN_PATCHES = 14, 7
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# No vector depends on these: a text's is the mean of its tokens, and no patch of a picture is masked.
POOLER, MASK_TOKEN = "pooler", "mask_token"
PICTURE_MODELS = ("dinov2", "dinov2_with_registers")
POSITION_TABLES = ("position_embeddings", "position_embedding", "wpe")
# These change every vector, and the shape of no weight.
SETTINGS = ("num_attention_heads", "hidden_act", "layer_norm_eps")
# Its tokens show whether a tokenizer folds case and accents, and what it puts around a text.
PROBE = "A Café, a cafe: 12"


class Embedder:
    """A DINOv2 model or a text encoder, by its Hugging Face name or folder.

    Attributes:
        reads_pictures: Whether it takes pictures, and not text.
        width: The length of its vectors.
        sha256: A hash of its weights, settings and tokenizer, by which a later command knows them again.
        invented: The weights that its files lack, for which Transformers made up values.
    """

    def __init__(self, name: str, device: str = "cpu") -> None:
        transformers = require("transformers", extra="embed")
        transformers.logging.disable_progress_bar()
        self._name, self._device = name, resolve_device(device)
        verbosity = transformers.logging.get_verbosity()
        try:
            transformers.logging.set_verbosity_error()  # `check_whole` reports missing weights.
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            # AutoModel would add a decoder to T5's encoder.
            is_half = any(kind.endswith("T5EncoderModel") for kind in config.architectures or ())
            loader = transformers.AutoModelForTextEncoding if is_half else transformers.AutoModel
            model, report = loader.from_pretrained(
                name,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
            )
            self.reads_pictures: bool = model.main_input_name == "pixel_values"
            if not self.reads_pictures:
                self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError, SafetensorError) as cause:
            raise InputError(
                f"Cannot load the embedding model {name!r}: {str(cause).splitlines()[0]} "
                "Check the name and the network, or name a folder that holds the model."
            ) from None
        finally:
            transformers.logging.set_verbosity(verbosity)
        # CLIP, for one, is two networks, and has no one width.
        is_one = hasattr(model.config, "hidden_size") and not model.config.is_encoder_decoder
        if not is_one or (self.reads_pictures and model.config.model_type not in PICTURE_MODELS):
            raise InputError(f"{name} is neither a DINOv2 model nor a text encoder. Choose one of those.")
        self.invented: list[str] = sorted(
            {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        )
        weights = model.state_dict()
        own = _hash_of({key: weight for key, weight in weights.items() if key not in self.invented})
        rest: list[object] = [getattr(model.config, key, None) for key in SETTINGS]
        if not self.reads_pictures:
            rest += [sorted(self._tokenizer.get_vocab().items()), self._tokenizer(PROBE)["input_ids"]]
            self._most_tokens = min(MAX_TOKENS, self._tokenizer.model_max_length, *position_limits(model))
        self.sha256 = hashlib.sha256(json.dumps([own, *rest]).encode()).hexdigest()
        # Version 0.1 hashed only weights, the invented ones too, which worked where those were constants.
        self._earlier_sha256 = (own, _hash_of(weights)) if self.invented else (own,)
        self.width: int = model.config.hidden_size
        self._model = model.to(self._device).eval()

    def check_whole(self) -> None:
        """Refuse files that lack something on which a vector depends."""
        unused = MASK_TOKEN if self.reads_pictures else POOLER
        if needed := [key for key in self.invented if unused not in key.split(".")]:
            raise InputError(
                f"The embedding model {self._name!r} lacks the weights {listing(needed)}, or has them in "
                "another shape, so its vectors would be arbitrary. Save or download the whole model again."
            )
        if not self.reads_pictures and set(self._tokenizer.get_vocab()) <= {
            *self._tokenizer.all_special_tokens
        }:
            raise InputError(
                f"The embedding model {self._name!r} has no vocabulary. Save its tokenizer beside it."
            )

    def has_hash(self, sha256: str) -> bool:
        return sha256 in (self.sha256, *self._earlier_sha256)

    def check_same(self, sha256: str) -> None:
        """Refuse a model other than that of which a workspace stored this hash."""
        if self.has_hash(sha256):
            return
        self.check_whole()
        doubt = " If version 0.1 made it, its hash took in weights that this model lacks, and never matches."
        raise InputError(
            f"The weights, settings or tokenizer of {self._name} have changed since this workspace was made, "
            "so new rows would not match the stored ones. Put the old files back, or train a new workspace."
            f"{doubt if self.invented else ''}"
        )

    def embed(self, rows: Iterable[Any]) -> NDArray[np.float32]:
        """One vector for each text, or for each picture of bytes (height, width[, channels])."""
        read = self._picture if self.reads_pictures else self._text
        try:
            with repeatable(threads=1), torch.no_grad():
                return torch.cat([read(row) for row in rows]).cpu().numpy()
        except (RuntimeError, ValueError, IndexError, TypeError, AttributeError) as cause:
            need = "pictures in RGB" if self.reads_pictures else "its tokenizer's ids, and give each a vector"
            reason = str(cause).partition("\n")[0].rstrip(".")
            raise InputError(
                f"The embedding model {self._name!r} failed on a row: {reason}. It must take {need}. "
                "Name another with --embed."
            ) from cause

    def _picture(self, pixels: NDArray[np.uint8]) -> Tensor:
        side = PATCH_SIDE * max(MIN_PATCHES, round(max(pixels.shape[:2]) / PATCH_SIDE))
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).convert("RGB")
        resized = np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC))
        x = torch.tensor((resized / 255 - IMAGENET_MEAN) / IMAGENET_SPREAD, dtype=torch.float32)
        summary: Tensor = self._model(pixel_values=x.permute(2, 0, 1)[None].to(self._device)).pooler_output
        return summary

    def _text(self, text: str) -> Tensor:
        """The mean of the tokens' vectors at unit length, as the sentence-transformers models are used."""
        tokens = self._tokenizer(text, truncation=True, max_length=self._most_tokens, return_tensors="pt")
        vectors = self._model(**tokens.to(self._device)).last_hidden_state
        return torch.nn.functional.normalize(vectors.mean(1))


def position_limits(model: nn.Module) -> Iterator[int]:
    """How many tokens each table of positions can number. RoBERTa's starts after its padding."""
    for name, table in model.named_modules():
        if isinstance(table, nn.Embedding) and name.rpartition(".")[2] in POSITION_TABLES:
            yield table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)


def _hash_of(weights: Mapping[str, Tensor]) -> str:
    state = hashlib.sha256()
    for key in sorted(weights):
        state.update(weights[key].contiguous().numpy().data)
    return state.hexdigest()


def load_embedder(name: str, device: str = "cpu", sha256: str | None = None) -> Embedder:
    """The embedder, loaded once in each process, and refused unless it has the hash that is given."""
    place = str(resolve_device(device))
    if sha256 is not None and not _loaded(name, place).has_hash(sha256):
        _loaded.cache_clear()  # A worker outlives commands, and may hold what once had this name.
        _loaded(name, place).check_same(sha256)
    return _loaded(name, place)


_loaded = lru_cache(maxsize=1)(Embedder)
