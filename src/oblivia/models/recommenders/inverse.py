"""The inverse of a large positive definite matrix, with the same bits on any number of cores.

BLAS rounds differently when it splits a product among threads. So the work is cut into strips of one fixed
width, and each product runs on one thread. With G = UᵀU and W = U⁻ᵀ, the inverse is WᵀW.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from oblivia.tables.arrow.arrays import Array

STRIP = 192
_COLUMNS_A_JOB = 3 * STRIP


def invert_factor(matrix: Array, pool: Executor) -> Array:
    """Put W in the lower strips of `matrix`, of which only the upper triangle is read.

    Returns the diagonal of the inverse.

    Raises:
        numpy.linalg.LinAlgError: If the matrix is not positive definite.
    """
    starts = range(0, len(matrix), STRIP)
    for start in starts:
        _factor_strip(matrix, start, pool)
    return np.concatenate([np.zeros(0), *pool.map(partial(_invert_strip, matrix), starts)])


def inverse_strip(matrix: Array, start: int) -> Array:
    """After `invert_factor`: one strip of the inverse's columns, down to the end of its diagonal block."""
    return np.asarray(matrix[start:, : start + STRIP].T @ matrix[start:, start : start + STRIP])


def _factor_strip(matrix: Array, start: int, pool: Executor) -> None:
    """Its rows become those of U. Its diagonal block becomes that of W, which later steps need."""
    strip = slice(start, start + STRIP)
    above = matrix[:start, strip]
    square = np.triu(matrix[strip, strip] - above.T @ above)
    corner = matrix[strip, strip] = np.tril(np.linalg.inv(np.linalg.cholesky(square + np.triu(square, 1).T)))

    def fill(first: int) -> None:
        columns = slice(first, first + _COLUMNS_A_JOB)
        matrix[strip, columns] = corner @ (matrix[strip, columns] - above.T @ matrix[:start, columns])

    list(pool.map(fill, range(start + STRIP, len(matrix), _COLUMNS_A_JOB)))


def _invert_strip(matrix: Array, start: int) -> Array:
    """Its columns become those of W, from the top down. No other strip of W is read."""
    strip = slice(start, start + STRIP)
    for first in range(start + STRIP, len(matrix), STRIP):
        rows = slice(first, first + STRIP)
        matrix[rows, strip] = -matrix[rows, rows] @ (matrix[start:first, rows].T @ matrix[start:first, strip])
    return np.asarray(np.einsum("ij,ij->j", matrix[start:, strip], matrix[start:, strip]))
