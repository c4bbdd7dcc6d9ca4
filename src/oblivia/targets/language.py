"""Text that the model learns to write. The outputs are the columns of `TextScore`."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.features.encoder import Encoder
from oblivia.tables.arrow.arrays import take, to_arrow, to_numpy
from oblivia.targets.nothing import Nothing
from oblivia.targets.quality import Quality
from oblivia.targets.scores import Scores
from oblivia.targets.target import Outputs

SCORED_ROWS = 128
"""A row costs a pass through the whole model, so the stored samples would take longer than a shard's fit."""


class TextScore(IntEnum):
    LOSS = 0
    """In nats a token of the text."""
    TOKENS = 1
    RECITED = 2
    """The share of the text that the model completes word for word from its start."""
    PASSAGE = 3
    """The most tokens in a row that it completes word for word, from anywhere in the text."""
    PASSAGE_END = 4
    BASE_LOSS = 5


class Language(Nothing):
    def scored(self, sample: pa.Table) -> pa.Table:
        """Everyone's first row, then everyone's second, and so on, since an audit counts people."""
        ranks = to_numpy(sample["rank"])
        turns = np.arange(len(ranks)) - np.searchsorted(ranks, ranks)
        return take(sample, np.sort(np.argsort(turns, kind="stable")[:SCORED_ROWS]))

    def quality(self, outputs: Outputs, rows: pa.Table, encoder: Encoder, before: Quality | None) -> Quality:
        return Quality(rows=len(rows), loss=mean_loss(outputs))

    def scores(
        self, outputs: Outputs, rows: pa.Table, encoder: Encoder, people: NDArray[np.uint64]
    ) -> Scores:
        return Scores.from_losses(relative_losses(outputs), people)

    def predictions(self, outputs: Outputs, encoder: Encoder) -> dict[str, pa.Array]:
        columns = {"loss": TextScore.LOSS, "recited": TextScore.RECITED}
        return {name: to_arrow(np.ascontiguousarray(outputs[:, place])) for name, place in columns.items()}


def mean_loss(outputs: Outputs) -> float:
    return float(np.average(outputs[:, TextScore.LOSS], weights=outputs[:, TextScore.TOKENS]))


def relative_losses(outputs: Outputs) -> NDArray[np.float64]:
    """Less the base model's, which takes out most of how hard a text is in itself."""
    return outputs[:, TextScore.LOSS] - outputs[:, TextScore.BASE_LOSS]
