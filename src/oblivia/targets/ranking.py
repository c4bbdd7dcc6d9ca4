"""The items that a person will have. The outputs are one column, which tests a held-out basket.

A fifth of the basket is hidden, and the rest is shown to the model. The row of a hidden item has the place
that it got in the list, from 0, or infinity if it is not among the first `DEPTH`. Other rows have NaN.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.features.encoder import Encoder
from oblivia.tables.arrow.arrays import to_numpy
from oblivia.targets.nothing import Nothing
from oblivia.targets.quality import Quality
from oblivia.targets.target import Outputs

DEPTH = 100
RECALL_DEPTH = 20
NO_AUDIT = "Oblivia has no audit for a recommender, so its outputs were not tested."

_HIDDEN_ONE_IN = 5


class Ranking(Nothing):
    def quality(
        self, outputs: Outputs, rows: pa.Table, encoder: Encoder, before: Quality | None
    ) -> Quality | None:
        hidden = ~np.isnan(outputs[:, 0])
        if not hidden.any():
            return None
        places = outputs[hidden, 0]
        _, owners, sizes = np.unique(to_numpy(rows["rank"])[hidden], return_inverse=True, return_counts=True)
        ideal = np.cumsum(1 / np.log2(np.arange(DEPTH) + 2))[np.minimum(sizes, DEPTH) - 1]
        gains, hits = (np.bincount(owners, one) for one in (1 / np.log2(places + 2), places < RECALL_DEPTH))
        return Quality(
            rows=len(rows),
            people=len(sizes),
            ndcg_at_100=float(np.mean(gains / ideal)),
            recall_at_20=float(np.mean(hits / np.minimum(sizes, RECALL_DEPTH))),
        )

    def untestable(self, erased: pa.Table, encoder: Encoder) -> str | None:
        return NO_AUDIT


def hidden_and_shown(rows: pa.Table) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each person with two items or more, a row for each hidden item, and one for each of the others.

    The draw is a hash of the seed, the person and the item, so the order of the rows does not matter.
    """
    ranks = to_numpy(rows["rank"])
    draws = (ranks ^ to_numpy(rows["key"])) * np.uint64(0xBF58476D1CE4E5B9)
    order = np.lexsort((draws, ranks))
    for own in np.split(order, np.flatnonzero(np.diff(ranks[order])) + 1):
        once = own[np.unique(draws[own], return_index=True)[1]]
        if len(once) > 1:
            cut = max(1, len(once) // _HIDDEN_ONE_IN)
            yield once[:cut], once[cut:]
