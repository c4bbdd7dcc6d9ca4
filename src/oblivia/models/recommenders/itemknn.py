"""Item neighbours by cosine (Deshpande and Karypis, 2004).

Two items are as similar as c·s·s′, where c people have both, and an item of n people has the scale
s = 1 / √(n + shrink). The model is each item's most similar items, in the order of their codes, with their c,
and every item's scale. A row with too few is filled up with its own item and a count of 0.

An erasure changes c only between two items of the baskets that shrank, and only raises those items' scales.
So any other row changes only if one of those items now matches its weakest neighbour. Both sorts of row are
worked out again from the stored baskets, as in training. The table of all c would be too large to store.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from safetensors.numpy import load, save

from oblivia.core.progress import track
from oblivia.models.learner import WEIGHTS, Job
from oblivia.models.recommenders.baskets import Baskets, Pairs
from oblivia.models.recommenders.learner import Arrays, RecommenderLearner, Shrinkage
from oblivia.models.recommenders.options import ItemKnnOptions
from oblivia.models.recommenders.rankers import ItemKnnRanker, best_of
from oblivia.tables.arrow.arrays import Array


class ItemKnnLearner(RecommenderLearner):
    tally = "baskets.safetensors"
    ranks_with = ItemKnnRanker

    @property
    def _options(self) -> ItemKnnOptions:
        return ItemKnnOptions(**self.settings.params)

    def _build(self, job: Job, baskets: Baskets, items: int) -> Arrays:
        neighbours, counts = np.zeros((2, items, self._options.neighbours), np.int32)
        table = _Table(neighbours, counts, self._scales(baskets.popularity(items)), Pairs(baskets, items))
        table.renew(np.arange(items))
        job.files.put(self.tally, save(vars(baskets)))
        return table.arrays

    def _downdate(self, job: Job, change: Shrinkage, items: int) -> tuple[Arrays, Array]:
        baskets = Baskets(**load(job.files.read(self.tally))).replacing(change.before.slots, change.after)
        popularity, model = baskets.popularity(items), load(job.files.read(WEIGHTS))
        stays, neighbours, counts = popularity > 0, model["neighbours"], model["counts"]
        if not stays.all():
            # An item that leaves was a neighbour only within the baskets that shrank, whose rows are renewed.
            codes = (np.cumsum(stays) - 1).astype(np.int32)
            baskets = replace(baskets, codes=codes[baskets.codes])
            neighbours, counts = codes[neighbours[stays]], counts[stays]
        neighbours, counts = (np.require(one, requirements="W") for one in (neighbours, counts))
        table = _Table(neighbours, counts, self._scales(popularity[stays]), Pairs(baskets, len(counts)))
        table.renew_around(change.before.popularity(items)[stays] > 0)
        job.files.put(self.tally, save(vars(baskets)))
        return table.arrays, stays

    def _scales(self, popularity: Array) -> Array:
        return np.asarray(1 / np.sqrt(popularity + self._options.shrink))


class _Table:
    """Within one row, the row's own scale makes no difference, so a neighbour's strength is c·s′."""

    def __init__(self, neighbours: Array, counts: Array, scales: Array, pairs: Pairs) -> None:
        self._neighbours, self._counts, self._scales, self._pairs = neighbours, counts, scales, pairs
        self.arrays = {"neighbours": neighbours, "counts": counts, "scales": scales}

    def renew(self, codes: Array) -> None:
        for row in self._rows(codes):
            self._choose(*row)

    def renew_around(self, touched: Array) -> None:
        """Renew the marked rows, and those that one of their items may now enter."""
        weakest = (self._counts * self._scales[self._neighbours]).min(axis=1)
        weakest[touched] = np.inf
        # How many marked items belong in each row now, less those that it has.
        entering = -(touched[self._neighbours] & (self._counts > 0)).sum(axis=1)
        for code, others, counts in self._rows(np.flatnonzero(touched)):
            self._choose(code, others, counts)
            entering[others[counts * self._scales[code] >= weakest[others]]] += 1
        self.renew(np.flatnonzero(entering > 0))

    def _rows(self, codes: Array) -> Iterator[tuple[int, Array, Array]]:
        """Each item, all the items that anyone has with it, and how many do."""
        for block, pairs in track(self._pairs.blocks(codes), "Finding neighbours"):
            for code, (start, end) in zip(block.tolist(), pairwise(pairs.indptr.tolist()), strict=True):
                yield code, pairs.indices[start:end], pairs.data[start:end]

    def _choose(self, code: int, others: Array, counts: Array) -> None:
        best = best_of(others, counts * self._scales[others] * (others != code), self._counts.shape[1])
        best = best[others[best] != code]
        best = best[np.argsort(others[best])]
        self._neighbours[code], self._counts[code] = code, 0
        self._neighbours[code, : len(best)], self._counts[code, : len(best)] = others[best], counts[best]
