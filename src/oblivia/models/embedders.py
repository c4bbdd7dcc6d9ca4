"""Pretrained networks that turn a picture or a text into a vector.

Each row has a forward pass of its own, on one thread. In a batch its last bits would depend on other rows,
and a model trained without a person would then differ from one that forgot them.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oblivia.core.errors import InputError
from oblivia.core.extras import require
from oblivia.models.runtime import repeatable, resolve_device

MAX_TOKENS = 256
# DINOv2 takes any whole number of patches. Small pictures are enlarged, since it sees little in a few.
PATCH_SIDE, MIN_PATCHES = 14, 7
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Embedder:
    """A DINOv2 model or a text encoder, by its Hugging Face name or folder.

    Attributes:
        reads_pictures: Whether it takes pictures, and not text.
        width: The length of its vectors.
        sha256: A hash of its weights, by which a later command knows that they are the same.
    """

    def __init__(self, name: str, device: str = "cpu") -> None:
        transformers = require("transformers", extra="embed")
        transformers.logging.disable_progress_bar()
        self._device = resolve_device(device)
        try:
            model = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
            self.reads_pictures: bool = model.main_input_name == "pixel_values"
            if not self.reads_pictures:
                self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as cause:
            raise InputError(
                f"Cannot load the embedding model {name!r}: {str(cause).splitlines()[0]} "
                "Check the name and the network, or name a folder that holds the model."
            ) from None
        if model.config.is_encoder_decoder or (self.reads_pictures and model.config.model_type != "dinov2"):
            raise InputError(f"{name} is neither a DINOv2 model nor a text encoder. Choose one of those.")
        state = hashlib.sha256()
        for _, weight in sorted(model.state_dict().items()):
            state.update(weight.contiguous().numpy().data)
        self.sha256 = state.hexdigest()
        self.width: int = model.config.hidden_size
        self._model = model.to(self._device).eval()

    def embed(self, rows: Iterable[Any]) -> NDArray[np.float32]:
        """One vector for each text, or for each picture of bytes (height, width[, channels])."""
        read = self._picture if self.reads_pictures else self._text
        with repeatable(threads=1), torch.no_grad():
            return torch.cat([read(row) for row in rows]).cpu().numpy()

    def _picture(self, pixels: NDArray[np.uint8]) -> Tensor:
        side = PATCH_SIDE * max(MIN_PATCHES, round(max(pixels.shape[:2]) / PATCH_SIDE))
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).convert("RGB")
        resized = np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC))
        x = torch.tensor((resized / 255 - IMAGENET_MEAN) / IMAGENET_SPREAD, dtype=torch.float32)
        summary: Tensor = self._model(pixel_values=x.permute(2, 0, 1)[None].to(self._device)).pooler_output
        return summary

    def _text(self, text: str) -> Tensor:
        """The mean of the tokens' vectors at unit length, as the sentence-transformers models are used."""
        limit = min(MAX_TOKENS, self._tokenizer.model_max_length)
        tokens = self._tokenizer(text, truncation=True, max_length=limit, return_tensors="pt")
        vectors = self._model(**tokens.to(self._device)).last_hidden_state
        return torch.nn.functional.normalize(vectors.mean(1))


def load_embedder(name: str, device: str = "cpu") -> Embedder:
    """The embedder, loaded once in each process."""
    return _loaded(name, str(resolve_device(device)))


_loaded = lru_cache(maxsize=1)(Embedder)
