"""The kinds of work that go to workers, each as small as it can be."""

from functools import partial

import numpy as np
import pyarrow.parquet as pq

from oblivia import Workspace
from oblivia.bench import compare
from tests.language import tickets
from tests.models.huggingface import tiny, tiny_classifiers
from tests.models.neural.tables import create
from tests.models.neural.test_embedding import NOTES, SIZES, save_text_backbone
from tests.models.trees import customers

COUNT = 2
"""Of shards."""
EMBEDDED_ROWS = 70
PICTURES = (
    np.random.default_rng(0).integers(256, size=(EMBEDDED_ROWS, 8, 8), dtype=np.uint8),
    np.arange(EMBEDDED_ROWS) % 2,
    np.arange(EMBEDDED_ROWS),
)
# So wide that the number of threads changes its sums.
WIDE_NET = """
from torch import nn

def make():
    return nn.Sequential(nn.Linear(4, 2048), nn.LayerNorm(2048), nn.Linear(2048, 8), nn.Linear(8, 2))
"""


def _trees(library, folder):
    def train(path, workers):
        rows = customers.customers(200)
        return customers.train(path, rows, library, shards=COUNT, heldout_share=0, workers=workers)

    return "ShardFitter", train, "C0003"


def _classifier(folder, rows, base):
    def train(path, workers):
        options = {"recipe": tiny_classifiers.BRIEF, "shards": COUNT, "heldout_share": 0, "workers": workers}
        return tiny_classifiers.train(path, rows, base, device="cpu", **options)

    return "_train_shard", train, "P00003"


def _texts(folder):
    return _classifier(folder, tiny_classifiers.text_rows(20), tiny_classifiers.encoder(folder / "base"))


def _pictures(folder):
    rows = tiny_classifiers.picture_rows(folder / "pictures", 20)
    return _classifier(folder, rows, tiny_classifiers.convolutional(folder / "base"))


def _language(folder):
    base = tiny.language_model(folder / "base", tickets.TEXTS)

    def train(path, workers):
        return tickets.train(path, base, shards=COUNT, workers=workers, device="cpu")

    return "_train_elsewhere", train, "P00003"


SHARDS = {
    "lightgbm": partial(_trees, "lightgbm"),
    "xgboost": partial(_trees, "xgboost"),
    "text classifier": _texts,
    "picture classifier": _pictures,
    "language model": _language,
}
"""Each gives the name of a worker's job, a function that trains a workspace, and a person whom it learns."""


def _embedded_texts(folder):
    options = {
        "model": "ridge",
        "recipe": None,
        "embed": save_text_backbone(folder / "bert"),
        "device": "cpu",
    }
    return lambda path, workers: create(path, NOTES[:EMBEDDED_ROWS], workers=workers, **options)


def _embedded_pictures(folder):
    import transformers

    transformers.Dinov2Model(transformers.Dinov2Config(**SIZES)).save_pretrained(folder / "dino")
    options = {"embed": str(folder / "dino"), "device": "cpu"}
    return lambda path, workers: Workspace.create(path, PICTURES, workers=workers, **options)


EMBEDDED = {"texts": _embedded_texts, "pictures": _embedded_pictures}


def stored_vectors(workspace):
    parts = map(pq.read_table, workspace.path.glob("files/*-rows-*"))
    return sorted(vector for part in parts for vector in part["x"].to_pylist())


def figures(model, workers):
    """All that `bench` gives but its costs, which are times."""
    x = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    found = compare(
        (x, (x[:, 0] > 0).astype(int)),
        model=model,
        epochs=2,
        methods=["scout", "qda"],
        requests=["random"],
        seeds=2,
        device="cpu",
        workers=workers,
    ).to_dict()
    for row in (*found["measurements"], *found["summaries"]):
        del row["cost"]
    return found
