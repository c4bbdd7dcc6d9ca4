"""A model's outputs on a set of rows: all that an audit needs to know of the model.

The margin of a row with logits z and label y is z_y − log Σ_{j≠y} exp z_j = log(p / (1 − p)), where p is the
probability of the true label. Unlike p, it does not saturate on rows that the model is sure of.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oblivia.core.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Wide enough for probabilities that were rounded for export, or computed in half precision.
SUM_TOLERANCE = 0.01


class BadRowError(InputError):
    """One row's scores cannot be used. A reader can say where that row lies in its file."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"The row at index {self.row} {self.problem}"


class Scores:
    """One model's outputs on one set of rows.

    Args:
        logits: Shape (rows, classes). −∞ stands for a probability of exactly 0.
        labels: Each row's true class, as the index of its column.
        people: Each row's owner. Without it, each row is a person.
        features: A layer's activations, shape (rows, width), for `smi` and `smi-m`.
    """

    def __init__(
        self,
        logits: ArrayLike,
        labels: ArrayLike,
        people: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
    ) -> None:
        self.logits = _matrix(logits, "logits")
        self.labels = _labels(labels, *self.logits.shape)
        self.people = None if people is None else np.asarray(people)
        self.features = None if features is None else _matrix(features, "features")
        if self.people is not None and self.people.shape != self.labels.shape:
            raise InputError(f"There are {len(self):,} rows but {self.people.size:,} ids. Give one id a row.")
        if self.features is not None:
            if len(self.features) != len(self):
                raise InputError(
                    f"There are {len(self):,} rows of logits but {len(self.features):,} of features."
                )
            refuse_rows(
                ~np.isfinite(self.features).all(1), "has a feature that is not finite. Check the model."
            )
        # The maximum is NaN or +∞ if any logit is, and −∞ if no class is possible.
        refuse_rows(
            ~np.isfinite(self.logits.max(1, initial=-np.inf)),
            "has a score that is NaN or +infinity, or none above -infinity. Check the model's outputs.",
        )
        self.margins = margins(self.logits, self.labels)

    @classmethod
    def from_probabilities(
        cls, probabilities: ArrayLike, labels: ArrayLike, people: ArrayLike | None = None
    ) -> "Scores":
        """Scores from rows that sum to 1. Exact zeros and ones are welcome."""
        return cls(log_probabilities(probabilities), labels, people)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Scores of {len(self):,} rows and {self.logits.shape[1]:,} classes>"

    def take(self, rows: Indices | Mask) -> "Scores":
        people = None if self.people is None else self.people[rows]
        features = None if self.features is None else self.features[rows]
        return Scores(self.logits[rows], self.labels[rows], people, features=features)


class ScoreSets(NamedTuple):
    """One model's scores on the three sets of an audit."""

    forgotten: Scores
    members: Scores
    unseen: Scores


def margins(logits: Floats, labels: Indices) -> Floats:
    """Each row's margin: −∞ where its label is impossible, +∞ where it is certain."""
    rows = np.arange(len(labels))
    rivals = logits.copy()
    rivals[rows, labels] = -np.inf
    best = rivals.max(1, initial=np.finfo(float).min)
    with np.errstate(divide="ignore", over="ignore"):
        rivals -= best[:, None]
        result: Floats = logits[rows, labels] - best - np.log(np.exp(rivals, out=rivals).sum(1))
    return result


def log_probabilities(probabilities: ArrayLike) -> Floats:
    values = _matrix(probabilities, "probabilities")
    refuse_rows(np.isnan(values).any(1), "has a probability that is NaN. Check the model's outputs.")
    refuse_rows(
        (values < 0).any(1) | (np.abs(values.sum(1) - 1) > SUM_TOLERANCE),
        "has probabilities that are negative or do not sum to 1. Give one for every class, or give logits.",
    )
    with np.errstate(divide="ignore"):
        return np.log(values)


def refuse_rows(bad: NDArray[np.bool_] | np.bool_, problem: str) -> None:
    if bad.any():
        raise BadRowError(int(bad.argmax()), problem)


def _matrix(values: ArrayLike, what: str) -> Floats:
    try:
        matrix = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as cause:
        raise InputError(f"The {what} are not an array of numbers: {cause}.") from None
    if matrix.ndim != 2:
        raise InputError(f"The {what} have the shape {matrix.shape}. Give a matrix with one row an example.")
    return matrix


def _labels(labels: ArrayLike, rows: int, classes: int) -> Indices:
    values: NDArray[Any] = np.asarray(labels)
    if values.shape != (rows,):
        raise InputError(f"There are {rows:,} rows but the labels have the shape {values.shape}.")
    if rows and classes < 2:
        raise InputError("The scores have one column. Give one for each class, also where there are two.")
    if rows and values.dtype.kind not in "biuf":
        raise InputError("The labels are not numbers. Give each as the index of its class's column.")
    refuse_rows(
        ~np.isin(values, np.arange(classes)),
        f"has a label with no score column. Labels must be whole numbers from 0 to {classes - 1}.",
    )
    return values.astype(np.intp)
