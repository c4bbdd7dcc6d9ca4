"""Every simulated provider against `verify`, through signed proofs on disk, over 5 seeds.

512 Fashion-MNIST pictures at 14×14, of which 32 are erased; 4 epochs of Adam in batches of 32, with dropout
0.2, flips and shifts; 12 segments. Honest proofs are also replayed with torch's generic kernels, as another
processor would run them.
"""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.datasets import fashion_mnist
from benchmarks.proofs.exchange import Exchange
from oblivia.core.errors import CheckFailedError, InconclusiveError
from oblivia.core.hashing import digest
from oblivia.core.records import to_json
from oblivia.ledger.absence import SortedTree
from oblivia.networks.recipe import Recipe
from oblivia.proofs import verify
from oblivia.proofs.simulation.step_replay import as_checkpoints
from oblivia.proofs.simulation.trial import PROVIDERS
from oblivia.proofs.terms import NetworkTerms

ROWS, ERASED, SEEDS, PEOPLE, TOLERANCE = 512, 32, range(5), 100_000, 0.01
RECIPE = Recipe(epochs=4.0, batch_size=32, augment=True)
WIDTHS = {"mlp": (64, 32), "cnn": (8, 16)}


def run(page):
    data = fashion_mnist(pooled=True)
    with tempfile.TemporaryDirectory() as scratch:
        places = {name: [deliver_all(data, name, seed, Path(scratch)) for seed in SEEDS] for name in WIDTHS}
        outcomes = {
            provider: [[outcome(place / provider)[0] for place in each] for each in places.values()]
            for provider in PROVIDERS
        }
        with (
            mock.patch.dict(os.environ, ATEN_CPU_CAPABILITY="default"),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere,
        ):
            honest = [place / "honest" for each in places.values() for place in each]
            exact, loose = (
                list(elsewhere.map(outcome, honest, [allowed] * len(honest))) for allowed in (0, TOLERANCE)
            )
    page.detail.table(
        ["Provider", *(f"`{name}`" for name in WIDTHS)],
        [[provider, *map(tally, results)] for provider, results in outcomes.items()],
    )
    passed = [drift for word, drift in loose if word == "accepted"]
    page.text(
        f"With other kernels, exact replay of the honest proofs gave: {tally([word for word, _ in exact])}. "
        f"At a tolerance of {TOLERANCE}: {tally([word for word, _ in loose])}; "
        f"the largest drift among those accepted was {max(passed, default=0):.1g}."
    )
    accepted = [word == "accepted" for each in outcomes.pop("honest") for word in each]
    rejected = [word == "rejected" for results in outcomes.values() for each in results for word in each]
    accused = sum(word == "rejected" for word, _ in exact + loose)
    size = largest_absence_proof()
    page.targets(
        ("Every honest run is accepted", f"{sum(accepted)} of {len(accepted)}", all(accepted)),
        ("Every dishonest one is rejected", f"{sum(rejected)} of {len(rejected)}", all(rejected)),
        ("Other kernels never accuse an honest provider", f"{accused} of {len(exact + loose)}", not accused),
        (
            f"An absence proof among {PEOPLE:,} is under 2,000 bytes",
            f"at most {size:,}, as JSON",
            size < 2000,
        ),
    )


def deliver_all(data, name, seed, scratch):
    rows = np.random.default_rng(seed).choice(len(data.y_train), ROWS, replace=False)
    network = NetworkTerms(name=name, recipe=RECIPE, widths=WIDTHS[name], dropout=0.2, segments=12)
    pictures = data.x_train[rows].reshape(ROWS, 14, 14)
    exchange = Exchange(pictures, data.y_train[rows], np.arange(ROWS) < ERASED, network, seed=seed)
    task, place = exchange.task(), scratch / f"{name}-{seed}"
    place.mkdir()
    for provider, provide in PROVIDERS.items():
        exchange.deliver(as_checkpoints(task.committed_run(), provide(task)), place / provider)
    return place


def outcome(proof, tolerance=0):
    try:
        found = verify(
            proof, proof.parent / "provider.pem", auditor=proof.parent / "auditor.pem", tolerance=tolerance
        )
    except CheckFailedError as cause:
        # Any other refusal would mean that the simulation never reached the replay.
        return "rejected" if "does not replay" in str(cause) else f"malformed ({cause})", None
    except InconclusiveError:
        return "inconclusive", None
    return "accepted", found.largest_drift


def tally(words):
    return ", ".join(f"{words.count(word)} {word}" for word in sorted(set(words)))


def largest_absence_proof():
    tree = SortedTree(digest("present", number) for number in range(PEOPLE))
    absent = [digest("absent", number) for number in range(2000)]
    proofs = [tree.absence(leaf) for leaf in absent]
    assert all(
        proof.holds(leaf, count=tree.count, root=tree.root)
        for leaf, proof in zip(absent, proofs, strict=True)
    )
    return max(len(to_json(proof)) for proof in proofs)
