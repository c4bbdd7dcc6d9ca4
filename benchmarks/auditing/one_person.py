"""The gate on 100 requests of one person with 12 rows, on perceptrons that know their rows by heart.

Ten networks, five on each data set, have 200 training people, and 100 more are unseen. Ten people of each are
erased, one at a time. A result *recalls* the person if it gives the label of at least 6 of their rows that a
retrain gets wrong. The gate is shown each method's result and a true retrain, with and without unseen rows.
"""

from collections import Counter
from functools import partial

import numpy as np
import torch

from benchmarks.auditing.worlds import DATA, JITTER, worlds
from oblivia.core.evidence import Verdict
from oblivia.forgetting.runner import run_method
from oblivia.forgetting.task import Task
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits
from oblivia.networks.trainer import train
from oblivia.unlearning.gate import Gate

ROWS, TRAINING, UNSEEN, RECALLED = 12, 200, 100, 6
PEOPLE = (
    *["Wrong labels at random"] * 3,
    *["One wrong label on every row"] * 3,
    *["Near copies of one row, with a wrong label"] * 2,
    *["True labels"] * 2,
)
METHODS = ("fisher", "finetune", "ascent-finetune", "scout")


def _planted(world):
    x, y = (part.numpy().copy() for part in world.examples.batch(torch.arange((TRAINING + UNSEEN) * ROWS)))
    random = np.random.default_rng(world.split)
    for person, kind in enumerate(PEOPLE):
        own = slice(person * ROWS, (person + 1) * ROWS)
        if kind.startswith("Wrong"):
            y[own] = (y[own] + random.integers(1, 10, ROWS)) % 10
        elif kind.startswith("One"):
            y[own] = random.choice(np.setdiff1d(np.arange(10), y[own]) if len(set(y[own])) < 10 else 10)
        elif kind.startswith("Near"):
            x[own] = x[own][0] + JITTER * random.standard_normal(x[own].shape)
            y[own] = (y[own][0] + random.integers(1, 10)) % 10
    return Examples.of((x, y, np.arange(len(y)) // ROWS))


def _right(model, rows):
    return (logits(model, rows).argmax(1) == rows.labels).numpy()


def requests(splits):
    """For each result and each gate: the kind of person, the method, and what became of it."""
    for world in (world for data in DATA for world in worlds(data, splits, epochs=60)):
        rows = _planted(world)
        owner = np.arange(len(rows)) // ROWS
        fit = partial(train, world.factory, recipe=world.recipe)
        original = fit(rows.subset(owner < TRAINING), seed=world.split)
        for person, kind in enumerate(PEOPLE):
            task = Task(
                model=original,
                forget=rows.subset(owner == person),
                retain=rows.subset((owner != person) & (owner < TRAINING)),
                recipe=world.recipe,
                factory=world.factory,
                seed=person,
            )
            results = {name: run_method(name, task).model for name in METHODS}
            results["retrain"] = fit(task.retain, seed=1000 + person)
            missed = ~_right(results["retrain"], task.forget)
            for unseen in (rows.subset(owner >= TRAINING), None):
                gate = Gate(task, unseen)
                for name, model in results.items():
                    recalls = (_right(model, task.forget) & missed).sum() >= RECALLED
                    yield unseen is not None, kind, name, recalls, gate.review(model)


def run(page, splits=range(5)):
    counts = Counter()
    for has_unseen, kind, name, recalls, review in requests(splits):
        group = "Retrains" if name == "retrain" else "Recalling" if recalls else "Others"
        for key in ((group, kind), (group, name), (group, "All")):
            counts[*key, has_unseen, "results"] += 1
            counts[*key, has_unseen, "refused"] += bool(review.objections)
            counts[*key, has_unseen, "recall"] += review.finding.verdict == Verdict.NOT_FORGOTTEN

    def cell(*key):
        total = counts[*key, "results"]
        return f"{counts[*key, 'refused']} of {total} ({counts[*key, 'recall']})" if total else ""

    page.detail.text(
        "Each cell gives the results that were refused, and in brackets those called `not-forgotten`."
    )
    groups = {"Recalling": "Results that recall", "Others": "Other results", "Retrains": "Retrains"}
    page.detail.table(
        ["Person or method", *groups.values(), *(f"{name}, no unseen rows" for name in groups.values())],
        [
            (line, *(cell(group, line, has_unseen) for has_unseen in (True, False) for group in groups))
            for line in (*dict.fromkeys(PEOPLE), *METHODS, "All")
        ],
    )
    page.table(
        ["Refused (as `not-forgotten`)", *groups.values()],
        [
            (line, *(cell(group, "All", has_unseen) for group in groups))
            for line, has_unseen in (("With unseen rows", True), ("With none", False))
        ],
    )
    targets = []
    for has_unseen, where in ((True, ""), (False, ", with no unseen rows")):
        recalling, retrains = (counts[g, "All", has_unseen, "results"] for g in ("Recalling", "Retrains"))
        accepted = recalling - counts["Recalling", "All", has_unseen, "refused"]
        refused = counts["Retrains", "All", has_unseen, "refused"]
        targets += (
            (
                f"At most 5% of recalling results accepted{where}",
                f"{accepted} of {recalling}",
                accepted <= 0.05 * recalling,
            ),
            (
                f"At most 10% of retrains refused{where}",
                f"{refused} of {retrains}",
                refused <= 0.1 * retrains,
            ),
        )
    page.targets(*targets)
