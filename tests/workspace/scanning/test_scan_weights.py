"""Weights that were saved again are recognised with NumPy where it can, since torch may not be installed."""

import io

import pytest
import safetensors.torch
import torch

from oblivia.core.hashing import sha256
from oblivia.networks.weights import to_bytes
from oblivia.tables.searching.pieces import SearchedFile
from oblivia.workspace.scanning.models import _as_stored


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_the_hash_is_that_of_the_stored_weights(dtype):
    weights = {
        "weight": torch.arange(6.0).reshape(2, 3).to(dtype),
        "batches": torch.tensor(7),
        "mask": torch.tensor([True, False]),
    }
    saved = safetensors.torch.save(weights, metadata={"format": "pt"})
    assert _as_stored(SearchedFile("again", io.BytesIO(saved))) == sha256(to_bytes(weights)) != sha256(saved)
    assert _as_stored(SearchedFile("cut", io.BytesIO(saved[:-1]))) == ""
