"""Reading an adapter or a full fine-tune that the user made."""

from pathlib import Path

from torch import Tensor

from oblivia.core.errors import InputError
from oblivia.language.forms import ADAPTER_WEIGHTS, MERGE, MODEL_CONFIG, load_causal
from oblivia.networks.pretrained.base_model import ADAPTER_CONFIG
from oblivia.networks.weights import read_weights, tensors_of

# Whatever else lies there, such as a trainer's state or samples of text, is not taken in.
_TOKENIZER = (
    "added_tokens.json",
    "chat_template.jinja",
    "merges.txt",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
)


def read_brought(folder: Path) -> tuple[dict[str, bytes], dict[str, Tensor]]:
    """The shell and the weights."""
    if (folder / ADAPTER_CONFIG).is_file():
        settings, tensors = [ADAPTER_CONFIG], _adapter_weights(folder)
    elif (folder / MODEL_CONFIG).is_file():
        settings = [MODEL_CONFIG, "generation_config.json"]
        tensors = tensors_of(load_causal(folder, str(folder)))
    else:
        raise InputError(
            f"{folder} is no folder with an {ADAPTER_CONFIG} or a {MODEL_CONFIG}. "
            "Give --weights the folder that save_pretrained wrote."
        )
    names = [name for name in (*settings, *_TOKENIZER) if (folder / name).is_file()]
    return {name: (folder / name).read_bytes() for name in names}, tensors


def _adapter_weights(folder: Path) -> dict[str, Tensor]:
    old = folder / "adapter_model.bin"
    tensors = read_weights(
        old if old.exists() and not (folder / ADAPTER_WEIGHTS).exists() else folder / ADAPTER_WEIGHTS
    )
    if any(".base_layer." in name for name in tensors):
        raise InputError(f"{folder} holds embeddings of the base model beside the adapter. {MERGE}")
    return tensors
