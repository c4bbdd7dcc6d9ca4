import itertools
import math

import numpy as np
import pytest
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.proofs.exchange import Exchange
from oblivia.core.hashing import digest
from oblivia.networks.recipe import Recipe
from oblivia.proofs import sampling
from oblivia.proofs.leaves import roots_of
from oblivia.proofs.messages import SignedDraw
from oblivia.proofs.schedule import CommittedSchedule
from oblivia.proofs.segments import is_same
from oblivia.proofs.terms import NetworkTerms
from oblivia.store.spill import Spill
from tests.proofs.samples import blobs

RECIPE = Recipe(epochs=1.0, batch_size=8)
NETWORK = NetworkTerms(name="mlp", recipe=RECIPE, widths=(4,))
FORGET = np.arange(24) < 2


@given(st.integers(1, 50), st.integers(1, 20), st.binary(min_size=32, max_size=32))
def test_each_epoch_is_a_permutation_of_the_rows(rows, batch_size, seed):
    schedule = CommittedSchedule(Recipe(epochs=3.0, batch_size=batch_size), rows, seed)
    visited = torch.cat([schedule.rows(step) for step in range(schedule.steps)]).view(3, rows)
    assert (visited.sort().values == torch.arange(rows)).all()
    assert rows < 20 or not torch.equal(visited[0], visited[1])


def test_draws_are_the_documented_stream():
    key = digest("stream", b"seed", "dropout 1", 7)
    blocks = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(bytes(31) + b"\x01")
    wanted = [(int.from_bytes(blocks[at : at + 4], "little") >> 8) / 2**24 for at in range(0, 32, 4)]
    drawn = CommittedSchedule(RECIPE, 1, b"seed").uniform(7, "dropout 1", (2, 4), torch.device("cpu"))
    assert drawn.flatten().tolist() == wanted


@pytest.mark.parametrize("name", ["mlp", "cnn"])
def test_a_run_owes_nothing_to_torchs_generators(name, monkeypatch):
    network = replace(NETWORK, name=name, dropout=0.5, recipe=replace(RECIPE, augment=True))
    exchange = Exchange(*blobs(24, shape=(8, 8))[:2], FORGET, network, seed=0)
    *_, first = exchange.setup.run(exchange.seed).checkpoints()
    monkeypatch.setattr(CommittedSchedule, "seed", lambda _, step: 99 + step)
    *_, second = exchange.setup.run(exchange.seed).checkpoints()
    *_, other = exchange.setup.run(digest("another seed")).checkpoints()
    assert is_same(first, second)
    assert not is_same(first, other)


def test_any_row_salt_recipe_field_or_nonce_changes_the_seed(monkeypatch):
    x, y, _ = blobs(24)

    def seed(x=x, y=y, forget=FORGET, network=NETWORK):
        return Exchange(x, y, forget, network, seed=0).seed

    nudged, relabelled = x.copy(), y.copy()
    nudged[5, 3], relabelled[5] = np.nextafter(x[5, 3], np.float32(9)), 0
    changes = {"epochs": 2.0, "learning_rate": 0.1, "batch_size": 9, "optimiser": "sgd", "momentum": 0.5}
    changes |= {"epsilon": 1e-6, "weight_decay": 0.1, "decay": "constant", "warmup_steps": 1, "augment": True}
    seeds = [seed(), seed(x=nudged), seed(y=relabelled), seed(forget=np.arange(24) < 3)]
    seeds += [seed(network=replace(NETWORK, recipe=replace(RECIPE, **{k: v}))) for k, v in changes.items()]
    seeds += [seed(network=replace(NETWORK, **change)) for change in ({"dropout": 0.1}, {"segments": 2})]
    assert seed() == seeds[0]
    for changed in (("salt", 0, 5), ("auditor", 0)):
        monkeypatch.setattr(
            "benchmarks.proofs.exchange.digest", lambda *f, c=changed: digest(*f, *[1] * (f == c))
        )
        seeds.append(seed())
    assert len(set(seeds)) == len(seeds)


@given(st.permutations([(digest("owner", row // 2), digest("seal", row)) for row in range(9)]))
def test_the_order_of_the_rows_does_not_change_the_commitment(tmp_path_factory, rows):
    spill = Spill(tmp_path_factory.getbasetemp())
    assert roots_of(rows, spill) == roots_of(sorted(rows), spill)


def test_a_nonce_depends_on_the_commitment_and_is_no_challenge(network):
    key = network.forgery().key
    values = [
        SignedDraw.make(k, digest(a).hex(), key).open(k).value for k in ("nonce", "challenge") for a in "ab"
    ]
    assert len(set(values)) == 4


def test_the_chance_of_detection_counts_the_subsets():
    for segments, checks, bad in [(8, 3, 1), (8, 3, 2), (6, 6, 1), (7, 2, 6)]:
        subsets = list(itertools.combinations(range(segments), checks))
        met = sum(min(subset) < bad for subset in subsets)
        assert sampling.detection_chance(segments, checks, bad) == pytest.approx(met / len(subsets))


@pytest.mark.parametrize("bad", [{17}, {2, 9, 30}])
def test_spot_checks_catch_as_often_as_the_formula_says(bad):
    caught = sum(bool(bad & set(sampling.drawn(digest("try", number), 30, 5))) for number in range(1000))
    assert caught / 1000 == pytest.approx(sampling.detection_chance(30, 5, len(bad)), abs=0.04)


def test_a_spot_check_adds_the_last_segment_and_a_jump_among_small_moves():
    moves = [math.exp(-segment / 4) for segment in range(30)]
    moves[20] *= 5
    assert {21, 30} <= set(sampling.suspicious(moves))
    assert sampling.suspicious([0.0]) == [1]
