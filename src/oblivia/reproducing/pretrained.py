"""Pretrained picture networks from Hugging Face, and their features. Only safetensors files are read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.core.extras import require
from oblivia.networks.architecture import Architecture
from oblivia.networks.builtin import build
from oblivia.networks.pretrained.embedders import IMAGENET_MEAN, IMAGENET_SPREAD
from oblivia.networks.runtime import Device, repeatable
from oblivia.networks.weights import load_into, read_weights
from oblivia.reproducing.data.catalogue import DataMissingError

RESNET, DINOV2 = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
BATCH_PICTURES = 64

# From the published names of a ResNet's weights to those of the built-in one.
_RENAMED = {
    r"^conv1": "stem.0",
    r"^bn1": "stem.1",
    r"^layer": "stage",
    r"^fc": "head",
    "conv1": "residual.0",
    "bn1": "residual.1",
    "conv2": "residual.3",
    "bn2": "residual.4",
    "downsample": "shortcut",
}


class Enlarged(nn.Module):
    """From pixel bytes of shape (n, 3, height, width) to what a network trained on ImageNet takes."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, pictures: Tensor) -> Tensor:
        x = nn.functional.interpolate(pictures.float(), self.side, mode="bicubic").clamp(0, 255) / 255
        mean, spread = (x.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_SPREAD))
        return (x - mean) / spread


class _Summary(nn.Module):
    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, pixels: Tensor) -> Tensor:
        summary: Tensor = self.backbone(pixel_values=pixels).pooler_output
        return summary


def resnet18(side: int) -> nn.Sequential:
    """A new copy in evaluation mode, from pixel bytes to 512 features.

    Its parts are `enlarged`, `inputs`, `stem`, `stage1` to `stage4` and `pool`. So `[:5]` ends after the
    second stage, with 128 maps of an eighth of `side`, and `[5:]` goes on from there.
    """
    network = build(Architecture(name="resnet18", input_shape=(3, 224, 224), classes=1000))
    load_into(network, _resnet_weights(), RESNET)
    whole = nn.Sequential()
    for name, part in [("enlarged", Enlarged(side)), *network.named_children()][:-1]:
        whole.add_module(name, part)
    return whole.eval()


def dinov2(side: int) -> nn.Sequential:
    """A new copy in evaluation mode, from pixel bytes to 384 features. `side` is a multiple of 14."""
    with _fetching(DINOV2):
        transformers = require("transformers", extra="embed")
        transformers.logging.disable_progress_bar()
        backbone = transformers.AutoModel.from_pretrained(
            DINOV2, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
    return nn.Sequential(Enlarged(side), _Summary(backbone)).eval()


def outputs_of(network: nn.Module, pictures: NDArray[np.uint8], device: Device) -> NDArray[Any]:
    """For pictures of shape (n, height, width, 3), as float16. The network moves to `device`."""
    batches = torch.tensor(pictures).permute(0, 3, 1, 2).split(BATCH_PICTURES)
    network.to(device)
    with repeatable(threads=None), torch.no_grad():
        return torch.cat([network(batch.to(device)).half().cpu() for batch in batches]).contiguous().numpy()


@cache
def _resnet_weights() -> dict[str, Tensor]:
    with _fetching(RESNET):
        path = require("huggingface_hub", extra="embed").hf_hub_download(RESNET, "model.safetensors")
        weights = read_weights(Path(path))
    for old, new in _RENAMED.items():
        weights = {re.sub(old, new, name): weight for name, weight in weights.items()}
    return weights


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    """A network that cannot be had is like missing data: `Lab.setting` goes on without it."""
    try:
        yield
    except InputError as cause:
        raise DataMissingError(f"Cannot load {name}. {cause}") from None
    except (OSError, ValueError, SafetensorError) as cause:
        reason = str(cause).partition("\n")[0]
        raise DataMissingError(f"Cannot load {name} from Hugging Face: {reason} Check the network.") from None
