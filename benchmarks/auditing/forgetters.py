"""The audit's rate for each forgetting method, with its default settings, on 500 random rows.

Each row is from 12 audits: 3 splits and 4 draws, with the original as the control.
"""

import numpy as np

from benchmarks.auditing.verdicts import tally
from benchmarks.auditing.worlds import DATA, accuracy, worlds
from oblivia.auditing import audit_scores
from oblivia.auditing.network_scores import relearned
from oblivia.forgetting.runner import run_method
from oblivia.forgetting.task import DeclinedError, Task

PRINT_ONLY = True
DRAWS = 4
SPLITS = range(3)
METHODS = (
    "finetune",
    "fisher",
    "scrub",
    "lda",
    "qda",
    "lda-mix",
    "qda-mix",
    "lda-2c",
    "dir-2c",
    "scout",
    "retrain",
)


def _model(world, method):
    """None if the method declines the request."""
    if method == "retrain":
        return world.model(1)
    task = Task(
        model=world.model(0),
        retain=world.retain,
        forget=world.forget,
        recipe=world.recipe,
        factory=world.factory,
    )
    try:
        return run_method(method, task).model
    except DeclinedError:
        return None


def _row(data, method):
    verdicts, figures = [], []
    for world in worlds(data, SPLITS):
        if (model := _model(world, method)) is None:
            continue
        scores, original, again = map(world.scores, (model, world.model(0), relearned(model, world.retain)))
        for draw in world.draws(DRAWS, world.erased):
            sets = draw.of(scores)._asdict()
            finding = audit_scores(**sets, original=draw.of(original), relearned=draw.of(again))
            verdicts.append(finding.verdict)
            figures.append(
                [finding.rate, finding.statistics.get("relearned_rate"), accuracy(model, world.validation)]
            )
    columns = np.array(figures, float).reshape(-1, 3).T
    means = [
        f"{np.nanmean(column):.{digits}f}" if np.isfinite(column).any() else "none"
        for column, digits in zip(columns, (2, 2, 3), strict=True)
    ]
    declined = len(SPLITS) - len(verdicts) // DRAWS
    notes = [tally(verdicts), f"the method declined {declined} of the splits" if declined else ""]
    return f"`{method}`", data, *means, "; ".join(filter(None, notes))


def run(page):
    page.table(
        ["Method", "Data", "Rate", "After relearning", "Accuracy on unseen rows", "Verdicts, with the probe"],
        [_row(data, method) for data in DATA for method in METHODS],
    )
