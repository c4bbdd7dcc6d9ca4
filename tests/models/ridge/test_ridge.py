import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import Ridge as ReferenceRidge

from oblivia import RidgeSettings
from oblivia.models.ridge.algebra import INPUT_PENALTY_SHARE, FeatureMap, Ridge, Sums
from oblivia.targets.calibration import fit_scale, softmax

SETTINGS = RidgeSettings(random_features=24, penalty=500)
FEATURES = FeatureMap.draw(7, active=7, settings=SETTINGS, seed=0)


def rows(seed, count=200, spread=1):
    draw = np.random.default_rng(seed)
    return (spread * draw.normal(size=(count, 7))).astype(np.float32), draw.integers(0, 3, count)


def sums_of(x, y):
    sums = Sums.zero(FEATURES, 3)
    sums.add(FEATURES, x, y)
    return sums


@given(st.integers(0, 99), st.sampled_from([0.1, 1, 1e6]), st.integers(1, 150))
def test_sums_are_those_of_integer_arithmetic_and_subtract_exactly(seed, spread, erased):
    x, y = rows(seed, spread=spread)
    q = np.clip(np.rint(x * 16), -127, 127).astype(np.int64)
    hidden = (q @ FEATURES.signs.astype(np.int64) + FEATURES.offsets.astype(np.int64)) // int(
        FEATURES.divisor
    )
    z = np.column_stack([q, hidden.clip(0, 255), np.ones(len(q), np.int64)])
    sums = Sums.from_bytes(sums_of(x, y).to_bytes())
    assert np.array_equal(sums.gram, z.T @ z)
    sums.add(FEATURES, x[:erased], y[:erased], sign=-1)
    assert (
        sums.solve(SETTINGS).tobytes()
        == sums_of(x[erased:][::-1], y[erased:][::-1]).solve(SETTINGS).tobytes()
    )


def test_the_solution_is_scikit_learns():
    x, y = rows(0)
    stretch = np.where(np.arange(31) < 7, INPUT_PENALTY_SHARE**-0.5, 1)
    z = FEATURES(x)[:, :-1] * stretch
    expected = ReferenceRidge(alpha=SETTINGS.penalty).fit(z, np.eye(3)[y]).predict(z)
    model = Ridge.from_bytes(Ridge(FEATURES, sums_of(x, y).solve(SETTINGS), 1.0).to_bytes())
    assert model.logits(x) == pytest.approx(expected, abs=1e-5)


def test_the_temperature_minimises_the_log_loss_and_stays_finite_without_errors():
    draw = np.random.default_rng(0)
    scores = draw.normal(size=(4000, 3)) / 4
    labels = (softmax(9 * scores).cumsum(axis=1) < draw.random((4000, 1))).sum(axis=1)
    best = minimize_scalar(
        lambda s: -log_softmax(s * scores, axis=1)[np.arange(4000), labels].sum(), bounds=(1, 50)
    )
    assert fit_scale(scores, labels) == pytest.approx(best.x, rel=0.01)
    assert 4 < fit_scale(np.eye(3), np.arange(3)) < 10


@pytest.mark.parametrize("features", [6, 7])
@pytest.mark.parametrize("length", [2047, 2048, 2049, 4000])
def test_features_are_those_of_whole_numbers_at_the_edge_of_pairing(length, features):
    """Each row agrees with one feature's signs, or opposes them, so its sum is as large as it can be."""
    drawn = FeatureMap.draw(40, active=10**4, settings=RidgeSettings(random_features=features), seed=0)
    signs, sizes = drawn.signs.astype(np.int64), np.diff(np.linspace(0, length, 41).astype(np.int64))
    q = np.concatenate([signs.T, -signs.T]) * sizes
    expected = ((q @ signs + drawn.offsets.astype(np.int64)) // int(drawn.divisor)).clip(0, 255)
    assert np.array_equal(drawn(q.astype(np.float32) / 16)[:, 40:-1], expected)
    assert np.array_equal(drawn._project(q.astype(np.float32)), q @ signs)
