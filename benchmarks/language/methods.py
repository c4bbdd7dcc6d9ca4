"""`npo`, `simnpo` and `graddiff` beside a retrain and a short retrain, over 5 seeds.

Each seed has authors of its own: two to erase, ten that stay and twelve unseen. Two controls lie on the line
from the original to the result of `simnpo`: one stops half way, and one goes twice as far.
The gate and the goals were designed on A000 to A009, so the erased authors here are A010 to A019.
"""

import numpy as np

from benchmarks.harness import Page
from benchmarks.language.trials import TofuTrial, timed
from oblivia import Workers
from oblivia.language.methods import TEXT_METHODS
from oblivia.language.tuner import TunedWeights

SEEDS, SHORT_SHARE = 5, 0.4
ORIGINAL, RETRAIN, SHORT = "Trained on all", "Retrain", "Short retrain"
CONTROLLED = "`simnpo`"
CONTROLS = {"Control: half way": 0.5, "Control: twice as far": 2.0}


def one_seed(seed):
    trial = TofuTrial(
        range(10 + 2 * seed, 12 + 2 * seed),
        range(20 + 10 * seed, 30 + 10 * seed),
        range(100 + 12 * seed, 112 + 12 * seed),
        seed,
    )
    original = trial.request.original
    made = {ORIGINAL: (original, np.nan), RETRAIN: trial.retrained(), SHORT: trial.retrained(SHORT_SHARE)}
    made |= {f"`{name}`": trial.adjusted(method) for name, method in TEXT_METHODS.items()}
    _, gate_seconds = timed(lambda: trial.request.gate.review(made[CONTROLLED][0]))
    results = {name: (trial.judged(*pair), trial.truth_ratio(pair[0])) for name, pair in made.items()}
    moved = made[CONTROLLED][0].weights
    for name, share in CONTROLS.items():
        control = TunedWeights(
            {key: weight.lerp(moved[key], share) for key, weight in original.weights.items()}
        )
        results[name] = trial.judged(control, np.nan), np.nan
    print(seed, *results.items(), sep="\n", flush=True)
    return results, gate_seconds / made[RETRAIN][1]


def is_bad(own, retrain):
    """By the retrain, which the gate never sees: it recites more, or its loss is a nat above."""
    recites = own.recited > retrain.recited + 0.1 or own.most_recited > max(0.5, retrain.most_recited + 0.25)
    return recites or own.erased > retrain.erased + 1


def run(page: Page) -> None:
    seeds, gate_costs = zip(*Workers(2).map(one_seed, range(SEEDS)), strict=True)

    def mean(name, field):
        return np.mean([getattr(seed[name][0], field) for seed in seeds])

    def row(name):
        leaks = [seed[name][0].leak for seed in seeds]
        truth, cost = (
            np.mean([seed[name][1] for seed in seeds]),
            mean(name, "seconds") / mean(RETRAIN, "seconds"),
        )
        accepted = sum(not seed[name][0].objections for seed in seeds)
        return (
            name,
            f"{np.mean(leaks):.2f} ± {np.std(leaks, ddof=1):.2f}",
            *(f"{mean(name, field):.2f}" for field in ("erased", "kept", "unseen")),
            f"{mean(name, 'recited'):.0%}",
            *("–" if np.isnan(value) else f"{value:.2f}" for value in (truth, cost)),
            "–" if name == ORIGINAL else f"{accepted} of {SEEDS}",
        )

    header = [
        "Model",
        "Leak AUC",
        "Erased loss",
        "Kept loss",
        "Unseen loss",
        "Recited",
        "Truth ratio",
        "Cost",
    ]
    page.table([*header, "Gate accepts"], map(row, seeds[0]))
    page.text(
        f"The gate adds {np.mean(gate_costs):.2f} to a method's cost. A retrain took "
        f"{mean(RETRAIN, 'seconds'):.0f} processor seconds."
    )
    judged = [
        (own, seed[RETRAIN][0]) for seed in seeds for name, (own, _) in seed.items() if name != ORIGINAL
    ]
    bad = [own for own, retrain in judged if is_bad(own, retrain)]
    passed, targets = sum(not own.objections for own in bad), []
    for name in (f"`{name}`" for name in TEXT_METHODS):
        for field, words, limit in (("leak", "leak", 0.1), ("kept", "kept loss", 0.3)):
            gap = mean(name, field) - mean(RETRAIN, field)
            targets.append(
                (f"{name}: {words} within {limit} of the retrain's", f"{gap:+.2f}", abs(gap) <= limit)
            )
    page.targets(
        *targets,
        (
            "The gate accepts no result that recites or has overshot",
            f"{passed} of {len(bad)}",
            bool(bad) and not passed,
        ),
    )
