import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from oblivia.core.errors import CheckFailedError, InputError, ObliviaWarning
from oblivia.forgetting import shift_logits

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.core.errors.ObliviaWarning")

RANDOM = np.random.default_rng(0)
CLUSTER = np.arange(800) % 4
X = RANDOM.normal(size=(800, 4)) + 3 * np.eye(4)[CLUSTER] + 2 * np.eye(4)[1] * (CLUSTER == 3)[:, None]
Y = CLUSTER % 3
SUBGROUP = CLUSTER == 3
PREDICT = LogisticRegression().fit(X, Y).predict_log_proba


def wrap(forget, **options):
    return shift_logits(PREDICT, retain=(X[~forget], Y[~forget]), forget=(X[forget], Y[forget]), **options)


def test_the_shift_moves_a_subgroups_answers_towards_a_retrain_and_says_what_it_leaves():
    retrain = LogisticRegression().fit(X[~SUBGROUP], Y[~SUBGROUP]).predict_log_proba(X[SUBGROUP])
    with pytest.warns(ObliviaWarning, match="weights still hold the forget rows"):
        served = wrap(SUBGROUP)

    def distance(model):
        return (np.exp(retrain) * (retrain - model(X[SUBGROUP]))).sum(1).mean()

    assert distance(served) < 0.2 * distance(PREDICT)


def test_a_later_request_by_downdate_equals_a_refit():
    first = SUBGROUP & (np.arange(800) < 400)
    second = SUBGROUP & ~first
    chained = wrap(first).without((X[second], Y[second]), sample=(X[~SUBGROUP], Y[~SUBGROUP]))
    np.testing.assert_allclose(chained._shift(X), wrap(SUBGROUP)._shift(X), atol=1e-10)


def test_an_erased_class_is_never_predicted():
    assert np.isneginf(wrap(Y == 2, proxy="lda-mix")(X)[:, 2]).all()


def test_a_step_of_zero_is_no_result():
    with pytest.raises(CheckFailedError, match="η = 0"):
        shift_logits(PREDICT, retain=(X, Y), forget=(X, Y), proxy="lda-2c")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forget": (X[:0], Y[:0])}, "forget set is empty"),
        ({"forget": (X[:5], Y[:5] + 3)}, "from 0 to 2"),
        ({"features": lambda x: x * np.nan}, "all finite"),
        ({"proxy": "ldaa"}, "Did you mean 'lda'"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        shift_logits(PREDICT, **{"retain": (X[5:], Y[5:]), "forget": (X[:5], Y[:5])} | changes)
