"""A trained recommender, which needs only NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from oblivia.models.recommenders.baskets import codes_of
from oblivia.tables.arrow.arrays import Array
from oblivia.targets.ranking import DEPTH, hidden_and_shown
from oblivia.targets.target import Outputs


def best_of(codes: Array, scores: Array, count: int) -> Array:
    """The positions of the highest scores, best first. Of equal ones the lower code wins."""
    if len(scores) > count:
        near = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    else:
        near = np.arange(len(scores))
    return near[np.lexsort((codes[near], -scores[near]))[:count]]


class Ranker(ABC):
    """`cell` is the column of a batch that holds the items."""

    def __init__(self, arrays: Mapping[str, Array], catalogue: tuple[str, ...], cell: str) -> None:
        self.arrays, self.catalogue, self._cell = arrays, catalogue, cell

    @abstractmethod
    def _candidates(self, basket: Array) -> tuple[Array, Array]:
        """The codes of the items that the model can score for this basket, and their scores."""

    def best(self, basket: Array, count: int) -> tuple[Array, Array]:
        """The codes and scores of the best items that are not in the basket. Codes of −1 are passed over."""
        basket = np.unique(basket[basket >= 0])
        if not len(basket):
            return basket, np.zeros(0)
        codes, scores = self._candidates(basket)
        fresh = ~np.isin(codes, basket) & (scores != 0)  # Nothing links an item that scores 0 to the basket.
        codes, scores = codes[fresh], scores[fresh]
        best = best_of(codes, scores, count)
        return codes[best], scores[best]

    def __call__(self, rows: pa.Table) -> Outputs:
        """The outputs that `targets.ranking` describes. A hidden item that the model lacks is a miss."""
        codes, outputs = codes_of(self.catalogue, rows[self._cell]), np.full((len(rows), 1), np.nan)
        for hidden, shown in hidden_and_shown(rows):
            found, places = np.nonzero(codes[hidden, None] == self.best(codes[shown], DEPTH)[0])
            outputs[hidden] = np.inf
            outputs[hidden[found], 0] = places
        return outputs


class EaseRanker(Ranker):
    def _candidates(self, basket: Array) -> tuple[Array, Array]:
        return np.arange(len(self.catalogue)), self.arrays["weights"][basket].sum(axis=0, dtype=np.float64)


class ItemKnnRanker(Ranker):
    def _candidates(self, basket: Array) -> tuple[Array, Array]:
        scales = self.arrays["scales"]
        codes, positions = np.unique(self.arrays["neighbours"][basket].ravel(), return_inverse=True)
        votes = self.arrays["counts"][basket] * scales[basket, None]
        return codes, np.bincount(positions, votes.ravel()) * scales[codes]
