"""A pretrained backbone: the last block of `facebook/dinov2-small`, fine-tuned on CIFAR-10 at 56 pixels.

The eleven blocks before it are frozen, and run once. A random 10% is forgotten. Retrains and scouts start
from the pretrained weights. One seed, default step sizes.
"""

import copy
from functools import partial

import numpy as np
from torch import nn

from benchmarks.datasets import cifar10_pictures
from benchmarks.forgetting.setups import PICTURES, trial, write_tables
from benchmarks.harness import UnavailableError
from oblivia.bench.comparison import Comparison
from oblivia.forgetting.methods import DEFAULT_EFFORT
from oblivia.networks.recipe import Recipe
from oblivia.reproducing import pretrained
from oblivia.reproducing.data.catalogue import DataMissingError

PRINT_ONLY = True
METHODS = ("scout", "regrow", "lda-2c", "dir-2c", "finetune", "salun")
RECIPE = Recipe(epochs=5, batch_size=16, learning_rate=5e-4, warmup_steps=10)
ROWS, TEST_ROWS, SIDE = 1000, 500, 56


def tokens_of(output):
    """Transformers 4 wraps a block's tokens in a tuple."""
    return output[0] if isinstance(output, tuple) else output


class Frozen(nn.Module):
    def __init__(self, backbone):
        super().__init__()
        self.embeddings, self.blocks = backbone.embeddings, backbone.encoder.layer[:-1]

    def forward(self, pixels):
        tokens = self.embeddings(pixels)
        for block in self.blocks:
            tokens = tokens_of(block(tokens))
        return tokens


class Classifier(nn.Module):
    def __init__(self, backbone, classes):
        super().__init__()
        self.block, self.norm = copy.deepcopy((backbone.encoder.layer[-1], backbone.layernorm))
        self.head = nn.Linear(backbone.config.hidden_size, classes)

    def forward(self, tokens):
        return self.head(self.norm(tokens_of(self.block(tokens))[:, 0]))


def run(page):
    data = cifar10_pictures()
    try:
        enlarged, summary = pretrained.dinov2(SIDE)
    except DataMissingError as cause:
        raise UnavailableError(str(cause).rstrip(".")) from None
    frozen = nn.Sequential(enlarged, Frozen(summary.backbone))
    x, x_test = (
        pretrained.outputs_of(frozen, part, "cpu").astype(np.float32)
        for part in (data.x_train[:ROWS], data.x_test[:TEST_ROWS])
    )
    split = x, data.y_train[:ROWS], x_test, data.y_test[:TEST_ROWS]
    factory = partial(Classifier, summary.backbone)
    tuned = trial(PICTURES, split, "random", 0, network=None, factory=factory, recipe=RECIPE)
    write_tables(page, "DINOv2-small's last block", Comparison.of(tuned.run(METHODS, [DEFAULT_EFFORT])))
