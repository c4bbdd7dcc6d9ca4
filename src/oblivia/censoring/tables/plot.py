"""Accuracy against leakage and against discrimination, for every setting that was tried."""

from oblivia.censoring.evidence import TableEvidence
from oblivia.core.plots import COLOURS, figure, render


def tradeoff(evidence: TableEvidence) -> bytes:
    """A PNG file."""
    with figure(8.5, 3.8) as plot:
        left, right = plot.subplots(1, 2, sharey=True)
        for axes, name in ((left, "leakage"), (right, "discrimination")):
            trials = [trial for trial in evidence.trials if getattr(trial, name) is not None]
            points = [getattr(trial, name) for trial in trials], [trial.accuracy for trial in trials]
            axes.scatter(*points, s=18, alpha=0.5, color=COLOURS[0], label="settings (validation)")
            error = 2 * evidence.leakage_standard_error if axes is left else None
            chosen = getattr(evidence, name), evidence.accuracy
            axes.errorbar(
                *chosen, xerr=error, fmt="*", ms=13, color=COLOURS[1], label="chosen (test, ± 2 s.e.)"
            )
            dropped = getattr(evidence, f"{name}_before"), evidence.accuracy_before
            axes.plot(*dropped, "s", color=COLOURS[2], label="column dropped (test)")
            axes.axhline(evidence.accuracy_guessing, ls=":", color=COLOURS[-1], label="commonest class")
        left.axvline(evidence.max_leakage, ls="--", lw=1, color=COLOURS[3], label="limit")
        left.set(xlabel="Leakage (AUC of the best fresh attacker)", ylabel="Accuracy")
        right.locator_params(axis="x", nbins=5)
        right.set(xlabel="Discrimination")
        plot.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize="small")
        return render(plot, "png")
