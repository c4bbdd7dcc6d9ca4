from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oblivia.models.recommenders import inverse


def inverted(matrix, threads):
    """Its upper triangle and its diagonal, from a copy whose lower triangle is rubbish."""
    work = np.triu(matrix) + np.tril(np.full_like(matrix, 7), -1)
    with ThreadPoolExecutor(threads) as pool:
        diagonal = inverse.invert_factor(work, pool)
    found = np.zeros_like(matrix)
    for start in range(0, len(work), inverse.STRIP):
        found[: start + inverse.STRIP, start : start + inverse.STRIP] = inverse.inverse_strip(work, start)
    return np.triu(found), diagonal


@pytest.mark.parametrize("size", [1, 191, 192, 193, 800])
def test_it_is_numpys_inverse_with_the_same_bits_on_any_number_of_threads(size):
    has = np.random.default_rng(size).random((300, size)) < 0.2
    matrix = has.T.astype(float) @ has + np.eye(size)
    (upper, diagonal), expected = inverted(matrix, 1), np.linalg.inv(matrix)
    assert np.abs(upper - np.triu(expected)).max() < 1e-11
    assert np.abs(diagonal - expected.diagonal()).max() < 1e-11
    assert np.array_equal(inverted(matrix, 3)[0], upper)


def test_a_matrix_that_is_not_positive_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        inverted(np.diag([1.0] * 200 + [-1.0]), 2)
