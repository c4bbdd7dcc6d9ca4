"""Claim 2: how well the attribute can be read from a code."""

from collections.abc import Mapping, Sequence

import numpy as np

from oblivia.censoring.tables.attackers import GENERAL
from oblivia.censoring.tables.tuning import DEFAULT_T
from oblivia.reproducing.censoring.searching import Exposure, Pick, Searches, SearchResult
from oblivia.reproducing.lab import Lab

HARDLY = 0.6
"""The largest AUC that counts as hardly telling two things apart."""
PICKS: dict[Pick, str] = {"t-delta": f"best at t = {DEFAULT_T:g}", "most censored": "most censored"}


def strongest_fresh(exposures: Sequence[Exposure]) -> float:
    """The mean AUC of the attacker whose mean is largest."""
    return max(float(np.mean([one.fresh[attacker] for one in exposures])) for attacker in GENERAL)


def ruling(
    codes: Mapping[str, Sequence[Sequence[Exposure]]], controls: Mapping[str, float]
) -> tuple[bool | None, str]:
    """`codes` has, for each data set, each of ALFR's picks on each split. The one that leaks least counts."""
    if blind := [title for title, control in controls.items() if control <= HARDLY]:
        return None, f"The attackers do not pass an AUC of {HARDLY} on the uncensored inputs of {blind[0]}."
    best = {title: min(picks, key=strongest_fresh) for title, picks in codes.items()}
    figures = "; ".join(
        f"on {title} they reach {strongest_fresh(exposures):.2f}, against {_own(exposures):.2f} for ALFR's "
        f"own adversary and {controls[title]:.2f} from the raw inputs"
        for title, exposures in best.items()
    )
    return all(strongest_fresh(exposures) <= HARDLY for exposures in best.values()), (
        f"It holds if, on every data set, fresh attackers stay at an AUC of {HARDLY} or less on the less "
        f"revealing of two ALFR codes. O{figures[1:]}."
    )


def report(lab: Lab, found: Mapping[str, Searches], *, attacker_rows: int) -> None:
    rows: list[Sequence[str]] = []
    for title, searches in found.items():
        rows.append((title, "The raw inputs", "", "", "", *_fresh(searches.controls)))
        for method, splits in searches.splits.items():
            rows += [
                (title, f"{method}, {words}", *_row(splits, pick))
                for pick, words in PICKS.items()
                if pick in splits[0].exposures
            ]
    # A split by person may leave a few rows more or fewer for validation.
    known = {min(attacker_rows, one.rows[1]) for each in found.values() for one in each.splits["ALFR"]}
    learned = " to ".join(f"{count:,}" for count in sorted({min(known), max(known)}))
    lab.table(
        "leakage",
        "What the codes give away",
        "The AUC for the attribute (sex in Adult, Caucasian or not in Diabetes) on the test rows, as the "
        f"mean ± s.d. of the splits; 0.5 is a guess. The fresh attackers learn from {learned} "
        "validation rows, on which no encoder trained. The most censored candidate has the largest β of "
        "those that keep half of the best gain in validation accuracy over guessing.",
        ("Data", "Code", "Accuracy", "Discrimination", "Own adversary", "Logistic", "MLP", "Boosted trees"),
        rows,
    )
    codes = {
        title: [[one.exposures[pick] for one in searches.splits["ALFR"]] for pick in PICKS]
        for title, searches in found.items()
    }
    lab.claim(2, *ruling(codes, {title: strongest_fresh(one.controls) for title, one in found.items()}))


def _row(splits: Sequence[SearchResult], pick: Pick) -> list[str]:
    exposures = [one.exposures[pick] for one in splits]
    trials = [one.test[at] for one in splits if (at := one.exposures[pick].candidate) is not None]
    own = [one.adversary for one in exposures if one.adversary is not None]
    scores = [trial.accuracy for trial in trials], [trial.discrimination for trial in trials], own
    return [*map(_cell, scores), *_fresh(exposures)]


def _own(exposures: Sequence[Exposure]) -> float:
    return float(np.mean([one.adversary for one in exposures if one.adversary is not None]))


def _fresh(exposures: Sequence[Exposure]) -> list[str]:
    return [_cell([one.fresh[attacker] for one in exposures]) for attacker in GENERAL]


def _cell(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}" if values else ""
