"""A pretrained backbone: the first two layers of all-MiniLM-L6-v2, fine-tuned on 1,200 SMS messages.

A random 10% is forgotten. Retrains and scouts start from the pretrained weights. One seed, default step
sizes.
"""

from functools import partial

import numpy as np

from benchmarks.forgetting.setups import write_tables
from benchmarks.harness import data_file
from oblivia.bench.comparison import Comparison
from oblivia.bench.requests import random_rows
from oblivia.bench.trial import Experiment
from oblivia.core.extras import require
from oblivia.forgetting.methods import DEFAULT_EFFORT
from oblivia.networks.examples import Examples
from oblivia.networks.recipe import Recipe

PRINT_ONLY = True
BASE = "sentence-transformers/all-MiniLM-L6-v2"
METHODS = ("scout", "regrow", "lda-2c", "finetune")
ROWS, TEST_ROWS, TOKENS = 1200, 800, 16


def pretrained(transformers):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        BASE, num_labels=2, num_hidden_layers=2
    )
    model.base_model.embeddings.requires_grad_(False)
    return model


def run(page):
    transformers = require("transformers", extra="embed")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    lines = list(dict.fromkeys(data_file("SMSSpamCollection").read_text("utf-8").split("\n")))[
        : ROWS + TEST_ROWS
    ]
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    tokens = tokenizer(
        list(texts), padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
    )
    rows = Examples.of((dict(tokens), (np.array(labels) == "spam").astype(int)))
    training = rows.subset(range(ROWS))
    trial = Experiment(
        name="random",
        training=training,
        erased=random_rows(training, np.random.default_rng(0)),
        test=rows.subset(range(ROWS, len(rows))),
        factory=partial(pretrained, transformers),
        recipe=Recipe(epochs=4, learning_rate=1e-4, batch_size=32),
        seed=0,
    )
    write_tables(page, "MiniLM on SMS", Comparison.of(trial.run(METHODS, [DEFAULT_EFFORT])))
