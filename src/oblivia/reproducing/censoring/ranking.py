"""Claim 1: which of ALFR and LFR has the better accuracy minus t times discrimination."""

from collections.abc import Mapping, Sequence

import numpy as np

from oblivia.censoring.evidence import TriedSetting
from oblivia.censoring.tables.fairness import T_VALUES, best_by_t_delta, t_delta
from oblivia.censoring.tables.sample import Floats
from oblivia.reproducing.censoring import searching
from oblivia.reproducing.censoring.searching import FairMethod, Searches, SearchResult
from oblivia.reproducing.censoring.significance import LEVEL, PairedTests, paired_tests
from oblivia.reproducing.lab import Lab

TESTED = T_VALUES[::2]


def t_deltas(splits: Sequence[SearchResult], values: Sequence[float]) -> Floats:
    """Values of t by splits: the test figure of the candidate that the validation rows choose."""
    return np.array(
        [[t_delta(one.test[best_by_t_delta(one.validation, t)], t) for one in splits] for t in values]
    )


def ruling(tests: PairedTests) -> tuple[bool, str]:
    count, (ours, theirs), plain = len(tests.mean), tests.wins(tests.corrected), tests.wins(tests.plain)
    return ours > count / 2, (
        f"It holds if ALFR is ahead at p < {LEVEL} in over half of the {count} settings (data sets and "
        f"values of t), allowing for overlapping splits and for the number of tests. ALFR is so in {ours} "
        f"and LFR in {theirs}; by a plain paired t-test, in {plain[0]} and {plain[1]}. ALFR's lead in "
        f"t-delta runs from {tests.mean.min():+.3f} to {tests.mean.max():+.3f}."
    )


def report(lab: Lab, found: Mapping[str, Searches], *, widest: int, steps: Mapping[FairMethod, int]) -> None:
    alfr, lfr = (
        np.vstack([t_deltas(searches.splits[method], TESTED) for searches in found.values()])
        for method in ("ALFR", "LFR")
    )
    rows = np.array([searches.splits["ALFR"][0].rows for searches in found.values()])
    tests = paired_tests(alfr - lfr, np.repeat(rows[:, 2] / rows[:, :2].sum(1), len(TESTED)))
    settings = [(title, f"{t:g}") for title in found for t in TESTED]
    lab.table(
        "t-delta",
        "ALFR against LFR",
        _method(found, widest, steps),
        ("Data", "t", "ALFR", "LFR", "Difference (95% interval)", "Plain p", "Corrected p"),
        [
            (*setting, f"{a:.3f}", f"{b:.3f}", f"{mean:+.3f} ± {margin:.3f}", f"{plain:.2g}", f"{p:.2g}")
            for setting, a, b, mean, margin, plain, p in zip(
                settings, alfr.mean(1), lfr.mean(1), *tests, strict=True
            )
        ],
    )
    _convergence(lab, found)
    _plot(lab, found)
    lab.claim(1, *ruling(tests))


def _method(found: Mapping[str, Searches], widest: int, steps: Mapping[FairMethod, int]) -> str:
    firsts = {title: searches.splits["ALFR"][0] for title, searches in found.items()}
    sizes = " and ".join(
        f"{title} ({sum(one.rows):,} rows, {one.inputs} inputs)" for title, one in firsts.items()
    )
    splits = next(iter(found.values())).splits["ALFR"]
    ranges = " and ".join(f"{a:g} to {b:g} for {name}" for name, (a, b) in searching.STRENGTHS.items())
    return (
        f"The mean test t-delta, which is accuracy − t·discrimination, over {len(splits)} splits by person "
        f"(55% training, 25% validation, 20% test) of {sizes}. On each split each method trains "
        f"{len(splits[0].test)} candidates (the paper has 100), ALFR for {steps['ALFR']:,} steps and LFR for "
        f"{steps['LFR']:,}, and the validation rows choose one for each t. Codes have {searching.NARROWEST} "
        f"to {widest} numbers, and β/γ runs from {ranges}. The interval and the corrected p allow for the "
        "rows that splits share, and that p also for the number of tests."
    )


def _convergence(lab: Lab, found: Mapping[str, Searches]) -> None:
    def figures(trials: Sequence[TriedSetting]) -> tuple[float, ...]:
        best = np.mean([max(t_delta(trial, t) for trial in trials) for t in TESTED])
        return (*np.mean([(trial.accuracy, trial.discrimination) for trial in trials], axis=0), float(best))

    rows = []
    for title, searches in found.items():
        for method, lengths in searches.lengths.items():
            columns = zip(*(figures(one.validation) for one in lengths.values()), strict=True)
            cells = [" → ".join(f"{value:.3f}" for value in column) for column in columns]
            rows.append((title, method, " → ".join(f"{steps:,}" for steps in lengths), *cells))
    lab.table(
        "convergence",
        "What longer training changes",
        "The first split's candidates on its validation rows, trained anew for half and twice the steps. "
        "Accuracy and discrimination are means over the candidates, and the best t-delta is a mean over t.",
        ("Data", "Method", "Steps", "Accuracy", "Discrimination", "Best t-delta"),
        rows,
    )


def _plot(lab: Lab, found: Mapping[str, Searches]) -> None:
    with lab.plot("t-delta", 4.2 * len(found), 6) as figure:
        columns = figure.subplots(2, len(found), squeeze=False).T
        for (upper, lower), (title, searches) in zip(columns, found.items(), strict=True):
            for method, splits in searches.splits.items():
                values = t_deltas(splits, T_VALUES)
                upper.errorbar(T_VALUES, values.mean(1), values.std(1, ddof=1), label=method, capsize=2)
                trials = [(trial.discrimination, trial.accuracy) for one in splits for trial in one.test]
                lower.scatter(*zip(*trials, strict=True), s=12, alpha=0.6)
            upper.set(title=title, xlabel="t", ylabel="Test t-delta ± s.d. of the splits")
            upper.legend()
            lower.set(xlabel="Test discrimination of each candidate", ylabel="Test accuracy")
