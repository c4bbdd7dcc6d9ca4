"""Does an admissible step lower the true KL to a retrain? The shifted logits alone, with no distillation.

Each cell covers both data sets and 3 seeds. It gives how many of the six shifts were admissible, in how many
of those the KL on the training rows fell at both η_max/2 and η_max, and the median of that KL at η_max as a
share of the original's.
"""

import warnings
from dataclasses import replace
from statistics import median

import msgspec
import numpy as np
import torch

from benchmarks.forgetting.setups import EMBEDDINGS, FASHION, SEEDS, mlp_trial
from oblivia.bench.trial import mean_kl
from oblivia.core.errors import CheckFailedError, ObliviaWarning
from oblivia.forgetting import shift_logits
from oblivia.forgetting.proxies.shifts import PROXIES

# An erased class is masked whatever η is, so it cannot test the step size.
REQUESTS = ("random", "subclass")


def shares(trial, proxy):
    """The KL at half the step and at the whole, as shares of the original's. None if there is no step."""
    x, y = (part.numpy() for part in trial.training.batch(torch.arange(len(trial.training))))
    original, retrain = (
        lambda x, model=model: model(torch.from_numpy(x)).detach()
        for model in (trial.task.model, trial.retrain[0])
    )
    try:
        with warnings.catch_warnings(action="ignore", category=ObliviaWarning):
            served = shift_logits(
                original,
                retain=(x[~trial.erased], y[~trial.erased]),
                forget=(x[trial.erased], y[trial.erased]),
                proxy=proxy,
            )
    except CheckFailedError:
        return None
    halved = replace(served, step=msgspec.structs.replace(served.step, eta=served.step.eta / 2))
    return np.array([mean_kl(retrain(x), model(x)) for model in (halved, served)]) / mean_kl(
        retrain(x), original(x)
    )


def run(page):
    rows = []
    for proxy in PROXIES:
        cells = []
        for request in REQUESTS:
            found = [
                shares(mlp_trial(name, request, seed), proxy)
                for name in (FASHION, EMBEDDINGS)
                for seed in SEEDS
            ]
            found = [each for each in found if each is not None]
            fell = sum(each.max() < 1 for each in found)
            size = f", {fell} fell, ×{median(each[1] for each in found):.2f}" if found else ""
            cells.append(f"{len(found)} admissible{size}")
        rows.append([proxy, *cells])
    page.table(["Proxy", *REQUESTS], rows)
