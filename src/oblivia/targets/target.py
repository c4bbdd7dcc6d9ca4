"""What a workspace asks about the thing that its model predicts."""

from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.features.encoder import Encoder
from oblivia.features.statistics import Statistics
from oblivia.targets.quality import Quality
from oblivia.targets.scores import Scores

Outputs = NDArray[np.float64]
"""What a model gives for some rows. Only its target knows what they mean."""


class Target(ABC):
    def scored(self, sample: pa.Table) -> pa.Table:
        """The rows of a stored sample that are scored, for quality and for the audit."""
        return sample

    @abstractmethod
    def check(self, statistics: Statistics) -> None:
        """Refuse rows from which no useful model can be learnt."""

    @abstractmethod
    def warn_if_poor(self, statistics: Statistics) -> None:
        """The same as a warning, since nothing may stand in the way of an erasure."""

    @abstractmethod
    def too_little(self, statistics: Statistics, *, needs_variety: bool) -> str | None:
        """What is left, in words, if no model can be made of it."""

    @abstractmethod
    def quality(
        self, outputs: Outputs, rows: pa.Table, encoder: Encoder, before: Quality | None
    ) -> Quality | None:
        """The figures on held-out rows, if any can be given."""

    @abstractmethod
    def untestable(self, erased: pa.Table, encoder: Encoder) -> str | None:
        """Why the model's outputs can say nothing of these rows, if that is so."""

    @abstractmethod
    def scores(
        self, outputs: Outputs, rows: pa.Table, encoder: Encoder, people: NDArray[np.uint64]
    ) -> Scores:
        """How well the model does on each row, which is all that an audit sees."""

    @abstractmethod
    def predictions(self, outputs: Outputs, encoder: Encoder) -> dict[str, pa.Array]:
        """The columns that `predict` writes."""
