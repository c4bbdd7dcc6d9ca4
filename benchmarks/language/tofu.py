"""Slices of TOFU, and distilgpt2 with a LoRA adapter."""

import gzip
import json

import torch

from benchmarks.harness import data_file
from oblivia import Recipe
from oblivia.language.forms import AdapterForm
from oblivia.language.texts import Tokeniser
from oblivia.networks.pretrained.base_model import BaseModel

MODEL = "distilbert/distilgpt2"
RECIPE = Recipe(epochs=10, learning_rate=2e-3, batch_size=4)


def rows_of(authors, each, file="tofu_perturbed.jsonl.gz"):
    """The first rows of these authors, who are numbered from 0."""
    with gzip.open(data_file(file), "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row for author in authors for row in [r for r in rows if r["author"] == f"A{author:03}"][:each]]


def opened(seed=0):
    form = AdapterForm(BaseModel.pinned(MODEL), {}, {}, seed=seed, device=torch.device("cpu"))
    return form.tuner, Tokeniser(form.tokenizer)


def texts_of(reader, rows):
    return [reader.read(row["answer"], row["question"], row["author"]) for row in rows]
