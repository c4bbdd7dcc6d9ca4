"""The loss that a text would have if the model had never learnt it.

Unseen people give the level, but people differ by half a nat a token. A *guide*, which is a model that never
saw the text, says how hard it is. A short retrain says so twice as closely as the base model.
"""

import numpy as np
from numpy.typing import NDArray

Losses = NDArray[np.float64]

MOST_STRETCH = 2.0
"""Unseen texts that the guide finds easy, such as stock phrases, would give any ratio."""


def expected_losses(guide: Losses, guide_unseen: Losses, unseen: Losses) -> Losses:
    """From the guide's losses on some texts, and both its and the model's own on unseen ones.

    Long training makes a model too sure of itself, which multiplies its losses rather than adding to them.
    """
    usual, own = guide_unseen.mean(), unseen.mean()
    stretch = np.clip(own / usual, 1, MOST_STRETCH) if usual else 1
    return np.asarray(own + stretch * (guide - usual))
