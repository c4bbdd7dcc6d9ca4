"""The wall time of `verify` beside that of ordinary training with the same recipe, on Fashion-MNIST.

Training is the trainer alone, on one thread, with no commitment and no checkpoint. Verifying is the whole
call: signatures, hashes, preprocessing and all 32 segments, and with two jobs also the start of their
processes.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.datasets import fashion_mnist
from benchmarks.proofs.exchange import Exchange
from oblivia.core.workers import Workers
from oblivia.networks.builtin import build
from oblivia.networks.recipe import Recipe
from oblivia.networks.trainer import train
from oblivia.proofs import verify
from oblivia.proofs.terms import NetworkTerms

TIMED = True
ROWS, ERASED = 10_000, 40
NETWORK = NetworkTerms(name="mlp", recipe=Recipe(epochs=40.0, augment=True), dropout=0.1)


def run(page):
    data = fashion_mnist()
    exchange = Exchange(data.x_train[:ROWS], data.y_train[:ROWS], np.arange(ROWS) < ERASED, NETWORK, seed=0)
    setup = exchange.setup
    with tempfile.TemporaryDirectory() as scratch:
        proof, key = Path(scratch) / "proof", Path(scratch) / "provider.pem"
        proving = seconds(exchange.deliver, setup.run(exchange.seed).checkpoints(), proof)
        examples = setup.examples()
        training = seconds(train, partial(build, setup.built_in), examples, NETWORK.recipe, threads=1)
        one, two = (seconds(verify, proof, key, workers=Workers(jobs)) for jobs in (1, 2))
        size = sum(path.stat().st_size for path in proof.iterdir())
    steps = {
        "Train": training,
        "Train and write the proof": proving,
        "Verify, 1 job": one,
        "Verify, 2 jobs": two,
    }
    page.text(
        f"`mlp` on {ROWS - ERASED:,} pictures for {NETWORK.recipe.epochs:g} epochs, with dropout and "
        f"augmentation. The proof takes {size / 1e6:.0f} MB."
    )
    page.table(
        ["Step", "Seconds", "Times training"],
        [[name, f"{taken:.1f}", f"{taken / training:.2f}"] for name, taken in steps.items()],
    )
    page.targets(
        (
            "Full replay on one core is at most 1.2 times training",
            f"{one / training:.2f}",
            one <= 1.2 * training,
        ),
        ("It takes less on two", f"{two / training:.2f}", two < one),
    )


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started
