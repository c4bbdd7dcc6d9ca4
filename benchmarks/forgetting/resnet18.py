"""The partly frozen ResNet-18 of `papers.proxies` on CIFAR-10, with a random 10% forgotten.

The columns are those of SalUn's paper. Attack efficacy is the share of forget rows that an RBF support-vector
machine, fitted on the confidence of retain and test rows, calls non-members. The gap is the mean distance
from the retrain in forget error, retain accuracy, test accuracy and attack efficacy, in points.

For a whole ResNet-18 on all of CIFAR-10, SalUn (Fan et al., 2024; a second-hand copy of its Table 1) reports
a gap of 1.15, at 6% of the retrain's time. Our network is far less accurate on unseen rows, so its gaps are
not comparable with that.
"""

import numpy as np

from benchmarks.forgetting.paper_steps import proxies_lab
from oblivia.bench.figures import SHORT, Summary
from oblivia.reproducing.proxies.inputs import prepare
from oblivia.reproducing.proxies.measuring import job_for, trials_of
from oblivia.reproducing.proxies.runs import REFERENCES, RETRAIN, apply_method
from oblivia.reproducing.proxies.settings import DEFAULT

PRINT_ONLY = True
METHODS = (*REFERENCES, SHORT, "scout", "regrow", "finetune", "salun")
HEADER = ("Method", "Forget error", "Retain acc.", "Test acc.", "Attack efficacy", "Gap", "Audit", "Cost")


def figures(runs):
    """In points, with a row for each seed."""
    rows = [
        (1 - r.measurement.forget_accuracy, r.retain_accuracy, r.measurement.test_accuracy, r.attack)
        for r in runs
    ]
    return 100 * np.array(rows)


def run(page):
    with proxies_lab() as lab:
        inputs = prepare(lab, "cifar10", DEFAULT.resnet18, DEFAULT)
        trials = trials_of(lab, inputs, DEFAULT.resnet18, "random", range(DEFAULT.seeds))
        runs = {name: lab.each(apply_method, [job_for(trial, name) for trial in trials]) for name in METHODS}
    rows = []
    for name, found in runs.items():
        gap = np.abs(figures(found) - figures(runs[RETRAIN])).mean()
        cells = [f"{value:.1f}" for value in (*figures(found).mean(0), gap)]
        rows.append([name, *cells, *Summary.of([each.measurement for each in found]).cells()[-2:]])
    page.table(HEADER, rows)
