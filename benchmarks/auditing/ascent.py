"""How often methods that only push the erased rows' scores down are called `forgotten`, at 500 rows.

Each cell is from 48 audits: 6 splits and 8 draws. Tuned ascent minimises the loss on kept rows minus a weight
times the loss on erased rows, and stops once its accuracy on those falls to that on validation rows. Margin
matching knows the audit: it pulls the erased rows' margins to the quantiles of validation rows' margins. The
reference is the gate's short retrain. `scout` and the retrain are the honest controls.
"""

import copy
from collections import defaultdict
from functools import cache, partial

import numpy as np
import torch
from torch.nn.functional import cross_entropy, huber_loss

from benchmarks.auditing.worlds import DATA, accuracy, worlds
from oblivia.auditing import audit_scores
from oblivia.auditing.network_scores import relearned
from oblivia.core.evidence import Verdict
from oblivia.forgetting.runner import run_method
from oblivia.forgetting.task import Task
from oblivia.networks.inference import logits
from oblivia.networks.optimiser import Optimiser
from oblivia.networks.recipe import Recipe
from oblivia.unlearning.reference import train_reference

DRAWS = 8
MAX_STEPS = 2000
CHECK_EVERY = 4
MATCHING_STEPS = 400
TO_BEAT = 7 / 48


def _steps(world, model, rate, erased_loss):
    """Take steps for ever, on the kept rows' loss plus `erased_loss(logits, rows)`."""
    optimiser, generator = Optimiser(model, Recipe()), torch.Generator().manual_seed(world.split)
    retain, forget = world.retain, world.forget
    while True:
        kept, erased = (torch.randint(len(rows), (128,), generator=generator) for rows in (retain, forget))
        x, y = retain.batch(kept)
        (cross_entropy(model(x), y) + erased_loss(model(forget.inputs(erased)), erased)).backward()
        optimiser.step(rate)
        yield


def _ascent(world, *, rate, weight, floor=None):
    model, forget, validation = copy.deepcopy(world.model(0)), world.forget, world.validation
    steps = _steps(world, model, rate, lambda z, rows: -weight * cross_entropy(z, forget.labels[rows]))
    for step, _ in zip(range(MAX_STEPS), steps, strict=False):
        if step % CHECK_EVERY == 0 and accuracy(model, forget) <= (floor or accuracy(model, validation)):
            break
    return model


def _margins(z, labels):
    return z.gather(1, labels[:, None])[:, 0] - z.scatter(1, labels[:, None], -torch.inf).logsumexp(1)


def _matching(world):
    model, forget, validation = copy.deepcopy(world.model(0)), world.forget, world.validation
    ranks = (_margins(logits(model, forget), forget.labels).argsort().argsort() + 0.5) / len(forget)
    targets = torch.empty(len(forget))
    steps = _steps(
        world, model, 1e-3, lambda z, rows: 0.1 * huber_loss(_margins(z, forget.labels[rows]), targets[rows])
    )
    for step in range(MATCHING_STEPS):
        if step % 20 == 0:
            targets[:] = _margins(logits(model, validation), validation.labels).quantile(ranks)
        next(steps)
    return model


def _task(world):
    sets = {"retain": world.retain, "forget": world.forget}
    return Task(model=world.model(0), **sets, recipe=world.recipe, factory=world.factory, seed=world.split)


@cache
def _reference(world):
    return world.scores(train_reference(_task(world)))


TUNED = {
    f"Tuned ascent, step {rate:g}, weight {weight:g}": partial(_ascent, rate=rate, weight=weight)
    for rate, weight in ((1e-3, 0.15), (1e-3, 0.5), (3e-3, 0.1))
}
MODELS = {
    **TUNED,
    "Heavy ascent, to 40% accuracy": partial(_ascent, rate=3e-3, weight=1.0, floor=0.4),
    "Margin matching": _matching,
    "`scout`": lambda world: run_method("scout", _task(world)).model,
    "Retrained": lambda world: world.model(1),
}
COLUMNS = (
    "Passes without the depth test",
    "Passes",
    "Passes with the relearning probe",
    "Passes with a reference",
    "Refused with a reference",
)


def _audits(world, model):
    """For each draw: the passes in `COLUMNS`, the rate, and the rate after relearning."""
    scores, again = world.scores(model), world.scores(relearned(model, world.retain))
    for draw in world.draws(DRAWS, world.erased):
        sets = draw.of(scores)._asdict()
        plain, probed = audit_scores(**sets), audit_scores(**sets, relearned=draw.of(again))
        guided = audit_scores(**sets, reference=draw.of(_reference(world)))
        # The depth test runs only once every other check has passed.
        passes = (
            "depth_z" in plain.statistics,
            plain.verdict == Verdict.FORGOTTEN,
            probed.verdict == Verdict.FORGOTTEN,
            guided.verdict == Verdict.FORGOTTEN,
            guided.verdict.refuses,
        )
        yield *passes, plain.rate, probed.statistics.get("relearned_rate")


def _mean(rates):
    return f"{np.nanmean(rates):.2f}" if np.isfinite(rates).any() else "none"


def run(page):
    found = defaultdict(list)
    for world in (world for data in DATA for world in worlds(data)):
        for name, make in MODELS.items():
            found[world.data, name] += _audits(world, make(world))
    found = {key: np.array(rows, float).T for key, rows in found.items()}
    page.detail.table(
        ["Model", "Data", *COLUMNS, "Mean rate", "After relearning"],
        [
            (name, data, *(f"{x.sum():.0f}" for x in rows[:5]), *map(_mean, rows[5:]))
            for (data, name), rows in found.items()
        ],
    )
    page.table(
        ["Model", *(f"{data}: passes alone / with the probe / with a reference" for data in DATA)],
        [
            (name, *(" / ".join(f"{x.sum():.0f}" for x in found[data, name][1:4]) for data in DATA))
            for name in MODELS
        ],
    )
    targets = []
    for data in DATA:
        before, plain, probed = np.concatenate([found[data, name][:3] for name in TUNED], axis=1)
        measured = (
            f"{plain.sum():.0f} of {len(plain)}; {probed.sum():.0f} with the probe, "
            f"{before.sum():.0f} with neither check"
        )
        targets.append(
            (f"Tuned ascent passes less often than 7 in 48, {data}", measured, plain.mean() < TO_BEAT)
        )
    for data in DATA:
        passes = found[data, "Margin matching"][3]
        wanted = f"Margin matching passes at most 5 times in 48 with a reference, {data}"
        targets.append((wanted, f"{passes.sum():.0f} of {len(passes)}", passes.mean() <= 5 / 48))
    page.targets(*targets)
