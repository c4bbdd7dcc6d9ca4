"""EASE (Steck, 2019).

With X the 0/1 table of people by items, G = XᵀX, P = (G + λI)⁻¹, and the weights are I − P / diag(P), column
by column. G is whole numbers, so subtracting some people gives the very G of the others, and then the same
solve gives the same bytes. Only the upper triangle of G is ever read.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from safetensors.numpy import load, save
from threadpoolctl import threadpool_limits

from oblivia.core.errors import InputError, UnfitError
from oblivia.models.learner import Job
from oblivia.models.recommenders.baskets import Baskets, Pairs
from oblivia.models.recommenders.learner import Arrays, RecommenderLearner, Shrinkage
from oblivia.models.recommenders.options import EaseOptions
from oblivia.models.recommenders.rankers import EaseRanker
from oblivia.tables.arrow.arrays import Array, keep
from oblivia.tables.cells.ids import is_anonymous

_STRIP = 128


class EaseLearner(RecommenderLearner):
    tally = "pairs.safetensors"
    ranks_with = EaseRanker

    def watch(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        seen: set[str] = set()
        for rows in batches:
            seen.update(keep(rows[self._cell], ~is_anonymous(rows["person"])).unique().to_pylist())
            self._check_size(len(seen))
            yield rows

    @property
    def _options(self) -> EaseOptions:
        return EaseOptions(**self.settings.params)

    def _check_size(self, items: int) -> None:
        if items > (most := self._options.max_items):
            raise InputError(
                f"The rows have more than {most:,} different items, which is too many for ease: its memory "
                "grows with their square, and its time with their cube. Train with --model itemknn, which is "
                "made for large catalogues, or with a higher max_items under --param."
            )

    def _build(self, job: Job, baskets: Baskets, items: int) -> Arrays:
        gram = np.zeros((items, items), np.int32)
        _count(gram, baskets, sign=1)
        return self._solved(job, gram)

    def _downdate(self, job: Job, change: Shrinkage, items: int) -> tuple[Arrays, Array]:
        gram = _unpacked(load(job.files.read(self.tally))["pairs"], items)
        _count(gram, change.before, sign=-1)
        _count(gram, change.after, sign=1)
        if not (stays := gram.diagonal() > 0).all():
            gram = gram[stays].compress(stays, axis=1)
        return self._solved(job, gram), stays

    def _solved(self, job: Job, gram: Array) -> Arrays:
        job.files.put(self.tally, save({"pairs": np.concatenate([row[at:] for at, row in enumerate(gram)])}))
        return {"weights": _weights(_inverse(gram, self._options.penalty))}


def _count(gram: Array, baskets: Baskets, *, sign: int) -> None:
    for codes, pairs in Pairs(baskets, len(gram)).blocks(np.flatnonzero(baskets.popularity(len(gram)))):
        gram[np.repeat(codes, np.diff(pairs.indptr)), pairs.indices] += sign * pairs.data


def _unpacked(triangle: Array, items: int) -> Array:
    gram, start = np.zeros((items, items), np.int32), 0
    for at, row in enumerate(gram):
        row[at:] = triangle[start : start + items - at]
        start += items - at
    return gram


def _inverse(gram: Array, penalty: float) -> Array:
    """The upper triangle of P. To LAPACK, which reads by columns, that is the lower one of the transpose."""
    from scipy.linalg.lapack import dpotrf, dpotri

    matrix = gram.astype(np.float64, order="C")
    matrix[np.diag_indices(len(matrix))] += penalty
    # Rounding depends on how threads split the work. SciPy has its own BLAS, which is loaded only now.
    with threadpool_limits(1, user_api="blas"):
        result, failed = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            result, failed = dpotri(result, lower=True, overwrite_c=True)
    if failed:
        raise UnfitError("The penalty is too small for the counts of these items.", "Raise it with --param.")
    return np.asarray(result.T)


def _weights(upper: Array) -> Array:
    """A strip at a time, since a whole transpose would miss the cache, and double the memory."""
    weights, scale = np.empty(upper.shape, np.float32), -1 / upper.diagonal()
    for start in range(0, len(upper), _STRIP):
        strip = slice(start, start + _STRIP)
        corner = np.triu(upper[strip, strip], 1)
        upper[strip, strip] = corner + corner.T
        weights[strip, start:] = upper[strip, start:] * scale[start:]
        weights[start:, strip] = upper[strip, start:].T * scale[strip]
    np.fill_diagonal(weights, 0)
    return weights
