"""EASE (Steck, 2019).

With X the 0/1 table of people by items, G = XᵀX, P = (G + λI)⁻¹, and the weights are I − P / diag(P), column
by column. G is whole numbers, so subtracting some people gives the very G of the others, and then the same
solve gives the same bytes. Only the upper triangle of G is ever read, and doubles hold it exactly.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from safetensors.numpy import load, save
from threadpoolctl import threadpool_limits

from oblivia.core.errors import InputError, UnfitError
from oblivia.models.learner import Job
from oblivia.models.recommenders.baskets import Baskets, Pairs
from oblivia.models.recommenders.inverse import STRIP, inverse_strip, invert_factor
from oblivia.models.recommenders.learner import Arrays, RecommenderLearner, Shrinkage
from oblivia.models.recommenders.options import EaseOptions
from oblivia.models.recommenders.rankers import EaseRanker
from oblivia.tables.arrow.arrays import Array, keep
from oblivia.tables.cells.ids import is_anonymous

_MOST_THREADS = 8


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
        gram = np.zeros((items, items))
        for codes, pairs in Pairs(baskets, items).blocks(np.arange(items)):
            gram[np.repeat(codes, np.diff(pairs.indptr)), pairs.indices] = pairs.data
        return self._solved(job, gram)

    def _downdate(self, job: Job, change: Shrinkage, items: int) -> tuple[Arrays, Array]:
        gram = _unpacked(load(job.files.read(self.tally))["pairs"], items)
        _count(gram, change.before, sign=-1)
        _count(gram, change.after, sign=1)
        if not (stays := gram.diagonal() > 0).all():
            gram = gram[np.ix_(stays, stays)]
        return self._solved(job, gram), stays

    def _solved(self, job: Job, gram: Array) -> Arrays:
        triangle = np.concatenate([row[at:] for at, row in enumerate(gram)], dtype=np.int32, casting="unsafe")
        with ThreadPoolExecutor(1) as beside:
            storing = beside.submit(lambda: job.files.put(self.tally, save({"pairs": triangle})))
            weights = _weights(gram, self._options.penalty)
            storing.result()
        return {"weights": weights}


def _count(gram: Array, baskets: Baskets, *, sign: int) -> None:
    """A basket at a time, which for a request is quicker than importing sparse matrices."""
    for codes in np.split(baskets.codes, baskets.starts[1:-1]):
        gram[np.ix_(codes, codes)] += sign


def _unpacked(triangle: Array, items: int) -> Array:
    gram, start = np.zeros((items, items)), 0
    for at, row in enumerate(gram):
        row[at:] = triangle[start : start + items - at]
        start += items - at
    return gram


def _weights(gram: Array, penalty: float) -> Array:
    """It uses up `gram`."""
    gram[np.diag_indices(len(gram))] += penalty
    weights = np.empty(gram.shape, np.float32)

    def fill(start: int) -> None:
        strip, part = slice(start, start + STRIP), inverse_strip(gram, start)
        weights[: start + STRIP, strip] = part * scale[strip]
        weights[strip, :start] = part[:start].T * scale[:start]

    with (
        threadpool_limits(1, user_api="blas"),
        ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool,
    ):
        try:
            scale = -1 / invert_factor(gram, pool)
        except np.linalg.LinAlgError:
            raise UnfitError(
                "The penalty is too small for the counts of these items.", "Raise it with --param."
            ) from None
        list(pool.map(fill, range(0, len(gram), STRIP)))
    np.fill_diagonal(weights, 0)
    return weights
