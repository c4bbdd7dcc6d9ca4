"""Online Retail: as order lines, and as the erasure of its largest customer."""

import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import data_file
from oblivia import ObliviaWarning, Workspace

FILE, PERSON, ITEM = "online_retail.csv.gz", "CustomerID", "StockCode"
MODELS = ("ease", "itemknn")


class Hashes(NamedTuple):
    """Of the model and of its list of items: before and after a request, and from a file without them."""

    rows: int
    before: tuple[str, str]
    after: tuple[str, str]
    fresh: tuple[str, str]


def lines() -> pd.DataFrame:
    """Those that name a customer, all as text."""
    return pd.read_csv(data_file(FILE), dtype=str).dropna(subset=PERSON)


def split(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The second part has a fifth of the customers."""
    people = np.random.default_rng(0).permutation(sorted(rows[PERSON].unique()))
    apart = rows[PERSON].isin(people[: len(people) // 5])
    return rows[~apart], rows[apart]


def train(path: Path, data, model: str, **options) -> Workspace:
    """On everyone."""
    roles = {"task": "recommendation", "person": PERSON, "item": ITEM, "anonymous": "skip"}
    with warnings.catch_warnings(action="ignore", category=ObliviaWarning):
        return Workspace.create(path, data, model=model, heldout_share=0, **roles, **options)


def erase_largest(model: str) -> Hashes:
    def hashes(workspace):
        loaded = workspace.classifier()
        return loaded.model_sha256, loaded.export_sha256

    rows = lines()[[PERSON, ITEM]]
    largest = rows[PERSON].value_counts().idxmax()
    with tempfile.TemporaryDirectory() as folder:
        before = hashes(workspace := train(Path(folder, "ws"), rows, model))
        erased = workspace.forget(people=[largest]).rows
        others = rows[rows[PERSON] != largest].sample(frac=1, random_state=0)
        return Hashes(erased, before, hashes(workspace), hashes(train(Path(folder, "fresh"), others, model)))
