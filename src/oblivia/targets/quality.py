"""How well a model does on held-out rows.

The figures are computed here since importing scikit-learn would take longer than a whole request.
"""

import math

import numpy as np
from numpy.typing import NDArray

from oblivia.core.errors import warn
from oblivia.core.ranks import roc_area
from oblivia.core.records import Record
from oblivia.targets.calibration import softmax

NOTABLE_FALL = 0.03
NOTABLE_RISE = 0.1
HOPELESS_R2 = -1


class Quality(Record, frozen=True, kw_only=True):
    """Figures on the held-out sample, where every row counts the same. Those of other tasks are None.

    The two areas are given only for two classes. `rmse` and `mae` are in the label's own unit.
    A recommender's figures are means over `people`, and not over rows.
    """

    rows: int
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    recall: dict[str, float] = {}  # noqa: RUF012 - msgspec copies an empty default.
    roc_auc: float | None = None
    pr_auc: float | None = None
    positive_class: str | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    loss: float | None = None
    ndcg_at_100: float | None = None
    recall_at_20: float | None = None
    people: int | None = None


def measure_quality(
    logits: NDArray[np.float64],
    labels: NDArray[np.int64],
    classes: tuple[str, ...],
    positive: str | None = None,
) -> Quality:
    """A label of −1 is a class that the model does not have, and counts as a miss.

    `positive` keeps the areas on the class that they were measured for before. Otherwise it is the rarer one.
    """
    correct = logits.argmax(axis=1) == labels
    totals = np.bincount(labels[labels >= 0], minlength=len(classes))
    hits = np.bincount(labels[correct], minlength=len(classes))
    recall = {name: float(hits[i] / totals[i]) for i, name in enumerate(classes) if totals[i]}
    roc_auc = pr_auc = None
    if len(classes) == len(recall) == 2:
        index = classes.index(positive) if positive in classes else int(totals[1] <= totals[0])
        scores, inside = softmax(logits)[labels >= 0, index], labels[labels >= 0] == index
        roc_auc, pr_auc = roc_area(scores[inside], scores[~inside]), _average_precision(scores, inside)
        positive = classes[index]
    return Quality(
        rows=len(labels),
        accuracy=float(correct.mean()),
        balanced_accuracy=sum(recall.values()) / len(recall) if recall else 0.0,
        recall=recall,
        roc_auc=roc_auc,
        pr_auc=pr_auc,
        positive_class=None if roc_auc is None else positive,
    )


def measure_errors(predictions: NDArray[np.float64], targets: NDArray[np.float64]) -> Quality:
    errors, variance = predictions - targets, float(targets.var())
    squared = float(np.mean(errors**2))
    return Quality(
        rows=len(targets),
        rmse=math.sqrt(squared),
        mae=float(np.abs(errors).mean()),
        r2=1 - squared / variance if np.ptp(targets) else None,
    )


def warn_about_fall(before: Quality | None, after: Quality | None, *, own_recipe: bool) -> None:
    """A loss of quality never stops an erasure, but nobody should serve such a model unawares."""
    if before is None and after is not None and after.r2 is not None and after.r2 < HOPELESS_R2:
        warn(
            f"On held-out rows the model does much worse than their mean (R² is {after.r2:,.1f}). "
            "Look for a label far from the others, or a change over time."
        )
    if before is not None and after is not None and (fall := _fall(before, after)):
        cause = " The recipe may be weaker than the one that made your weights." * own_recipe
        warn(f"Held-out {fall}. Check the model before you serve it.{cause}")


def _fall(before: Quality, after: Quality) -> str | None:
    if before.accuracy is not None and after.accuracy is not None:
        chance = 2 * math.sqrt(before.accuracy * (1 - before.accuracy) / after.rows)
        if before.accuracy - after.accuracy > max(NOTABLE_FALL, chance):
            return f"accuracy fell from {before.accuracy:.2f} to {after.accuracy:.2f}"
    if before.rmse is not None and after.rmse is not None:
        chance = math.sqrt(2 / after.rows)  # Two standard errors of an RMSE, as a share of it.
        if after.rmse > before.rmse * (1 + max(NOTABLE_RISE, chance)):
            return f"RMSE rose from {before.rmse:.4g} to {after.rmse:.4g}"
    if before.ndcg_at_100 is not None and after.ndcg_at_100 is not None and after.people:
        chance = 2 * math.sqrt(before.ndcg_at_100 * (1 - before.ndcg_at_100) / after.people)
        if before.ndcg_at_100 - after.ndcg_at_100 > max(NOTABLE_FALL, chance):
            return f"NDCG@100 fell from {before.ndcg_at_100:.2f} to {after.ndcg_at_100:.2f}"
    return None


def _average_precision(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> float:
    order = np.argsort(-scores)
    thresholds = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    true = np.cumsum(positive[order])[thresholds]
    return float(np.diff(np.append(0, true / true[-1])) @ (true / (thresholds + 1)))
