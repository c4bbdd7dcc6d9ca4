import numpy as np
import pytest

from oblivia.language.level import expected_losses


@pytest.mark.parametrize(
    ("guide", "guide_unseen", "unseen", "expected"),
    [
        ([1, 3], [1, 3], [2, 4], [1.5, 4.5]),  # Too sure of itself: each loss is half as much again.
        ([1, 5], [2, 4], [1, 3], [0, 4]),  # Better than its guide: each loss is a nat less.
        ([3], [0.01, 0.01], [1, 1], [6.98]),  # Stock phrases give no ratio of 100.
        ([0, 0], [0, 0], [2, 4], [3, 3]),  # Without a guide, all texts are equally hard.
    ],
)
def test_a_text_is_expected_where_unseen_ones_as_hard_are(guide, guide_unseen, unseen, expected):
    losses = (np.array(values, float) for values in (guide, guide_unseen, unseen))
    assert expected_losses(*losses) == pytest.approx(expected)
