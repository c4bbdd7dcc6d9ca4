"""The steps on tables: one method's search on one split, and the attacks on what it chose."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import qmc

from oblivia.censoring.auc import auc
from oblivia.censoring.evidence import TriedSetting
from oblivia.censoring.tables import alfr, lfr
from oblivia.censoring.tables.attackers import attack
from oblivia.censoring.tables.codes import CandidateCode
from oblivia.censoring.tables.fairness import best_by_t_delta, score
from oblivia.censoring.tables.sample import Floats, Parts
from oblivia.censoring.tables.tuning import DEFAULT_T
from oblivia.core.hashing import derive_seed
from oblivia.core.records import Record
from oblivia.networks.runtime import repeatable, resolve_device, seeded
from oblivia.reproducing.censoring.rows import split_rows
from oblivia.reproducing.data.catalogue import Download
from oblivia.reproducing.lab import Place

FairMethod = Literal["ALFR", "LFR"]
Pick = Literal["t-delta", "most censored"]

ALPHA, GAMMA = 0.05, 5.0
ALFR_RATE = 3e-3
NARROWEST, DEEPEST = 5, 3
# The strength is β/γ. It weighs a log-loss in ALFR and a gap between shares in LFR, so one range cannot suit
# both. Each spans a factor of 250, from hardly any censoring to a plain loss of accuracy on training rows.
STRENGTHS: dict[FairMethod, tuple[float, float]] = {"ALFR": (0.4, 100), "LFR": (0.02, 5)}


class SplitJob(Record, frozen=True, kw_only=True):
    """The attackers learn from the first `attacker_rows` of the validation rows."""

    download: Download
    split: int
    attacker_rows: int


class SearchJob(Record, frozen=True, kw_only=True):
    """`widest` is the most numbers in a code: ALFR's units, or LFR's prototypes."""

    data: SplitJob
    method: FairMethod
    candidates: int
    widest: int
    steps: int
    attacked: tuple[Pick, ...]
    device: Place


class Exposure(Record, frozen=True, kw_only=True):
    """AUCs on the test rows: of each fresh attacker, and of the adversary that the code trained against."""

    fresh: dict[str, float]
    adversary: float | None = None
    candidate: int | None = None


class SearchResult(Record, frozen=True, kw_only=True):
    """Every candidate on both sets of rows. `rows` counts the training, validation and test rows."""

    validation: list[TriedSetting]
    test: list[TriedSetting]
    exposures: dict[Pick, Exposure]
    rows: tuple[int, int, int]
    inputs: int


class Searches(NamedTuple):
    """All that was measured on one data set. `lengths` has the first split by number of steps."""

    splits: dict[FairMethod, list[SearchResult]]
    lengths: dict[FairMethod, dict[int, SearchResult]]
    controls: list[Exposure]


def draw(method: FairMethod, count: int, widest: int, seed: int) -> list[dict[str, float]]:
    """A Latin hypercube, so that even a few candidates cover each range evenly."""
    (weakest, strongest), widths = STRENGTHS[method], (NARROWEST, widest)
    sizes = {"layers": (1, DEEPEST), "units": widths} if method == "ALFR" else {"prototypes": widths}
    points = qmc.LatinHypercube(1 + len(sizes), seed=seed).random(count).tolist()
    return [
        {"alpha": ALPHA, "beta": GAMMA * weakest * (strongest / weakest) ** strength, "gamma": GAMMA}
        | {
            name: low + int(share * (high - low + 1))
            for (name, (low, high)), share in zip(sizes.items(), shares, strict=True)
        }
        for strength, *shares in points
    ]


def most_censored(validation: Sequence[TriedSetting], guessing: float) -> int:
    """The largest β that keeps half of the best gain over guessing. A constant code hides everything."""
    best = max(trial.accuracy for trial in validation)
    useful = [i for i, trial in enumerate(validation) if trial.accuracy >= min(best, (best + guessing) / 2)]
    return max(useful, key=lambda index: validation[index].setting["beta"])


def search_settings(job: SearchJob) -> SearchResult:
    parts = split_rows(job.data.download, job.data.split)
    seed = derive_seed("censoring search", job.data.download.name, job.data.split, job.method)
    settings, device = draw(job.method, job.candidates, job.widest, seed), resolve_device(job.device)
    with repeatable(), seeded(seed):
        if job.method == "ALFR":
            codes = alfr.fit(
                parts.train, settings, steps=job.steps, device=device, rate=ALFR_RATE, settle=True
            )
        else:
            codes = lfr.fit(parts.train, settings, steps=job.steps, device=device)
    validation = [score(code, parts.validation) for code in codes]
    guessing = np.bincount(parts.validation.y).max() / len(parts.validation)
    picks = {
        "t-delta": best_by_t_delta(validation, DEFAULT_T),
        "most censored": most_censored(validation, guessing),
    }
    exposures = {i: _exposure(codes[i], i, parts, job.data) for i in {picks[pick] for pick in job.attacked}}
    return SearchResult(
        validation=validation,
        test=[score(code, parts.test) for code in codes],
        exposures={pick: exposures[picks[pick]] for pick in job.attacked},
        rows=(len(parts.train), len(parts.validation), len(parts.test)),
        inputs=parts.train.x.shape[1],
    )


def attack_inputs(job: SplitJob) -> Exposure:
    """The control: the same attackers on the inputs, which lack only the sensitive column."""
    return Exposure(fresh=_fresh(lambda x: x, split_rows(job.download, job.split), job))


def _exposure(candidate: CandidateCode, index: int, parts: Parts, job: SplitJob) -> Exposure:
    own, test = None, parts.test
    if candidate.adversary is not None:
        logits = candidate.adversary.logits(candidate.code.features(test.x))
        own = auc(logits[:, 1] - logits[:, 0], test.s[:, 0] == 1).value
    return Exposure(fresh=_fresh(candidate.code.features, parts, job), adversary=own, candidate=index)


def _fresh(release: Callable[[Floats], Floats], parts: Parts, job: SplitJob) -> dict[str, float]:
    known = parts.validation.take(np.arange(min(len(parts.validation), job.attacker_rows)))
    return {found.attacker: found.auc for found in attack(release, known, parts.test, seed=job.split)}
