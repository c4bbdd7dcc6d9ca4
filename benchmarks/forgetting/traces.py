"""What is left of an erased class. Means of 3 seeds.

D is the audit's Kolmogorov-Smirnov distance between the class's training rows and its unseen ones. The probe
asks whether the trace has only left the output layer: it fits a new linear read-out for the class on the last
hidden layer, from half of the class's unseen rows, and gives the AUC with which that read-out ranks the
erased rows above the other half. 0.5 means no trace. Differences of about 0.02 in either figure are noise.
"""

from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from benchmarks.forgetting.setups import EMBEDDINGS, FASHION, SEEDS, trial, vectors
from oblivia.bench.comparison import Comparison
from oblivia.bench.trial import Experiment
from oblivia.forgetting.methods import DEFAULT_EFFORT
from oblivia.networks.inference import features
from oblivia.networks.recipe import Recipe

PRINT_ONLY = True
METHODS = ("regrow", "scout", "mask", "finetune")


@dataclass(frozen=True, kw_only=True)
class Probed(Experiment):
    """A trial that also notes D and the probe's AUC for each model, when the request is a class."""

    traces: dict = field(default_factory=dict)

    def measure(self, name, model, seconds, **details):
        if self.task.whole_classes and details.get("effort") in (None, DEFAULT_EFFORT):
            gate = self.request.gate
            self.traces[name] = (
                gate.audit(gate.scores(model)).statistics["class_distance"],
                self._probe(model),
            )
        return super().measure(name, model, seconds, **details)

    def _probe(self, model):
        layer = "pool" if hasattr(model, "pool") else "hidden"
        sets = (
            self.task.forget,
            self.task.retain_sample(3000, "probe"),
            self.test.subset(self.task.emptied[self.test.labels]),
        )
        erased, others, unseen = (features(model, rows, layer).double().numpy() for rows in sets)
        taught, fresh = np.array_split(unseen, 2)
        readout = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.01).fit(*_labelled(taught, others))
        rows, is_erased = _labelled(erased, fresh)
        return roc_auc_score(is_erased, readout.decision_function(rows))


def _labelled(ones, zeros):
    return np.concatenate([ones, zeros]), np.repeat([1, 0], [len(ones), len(zeros)])


def write_traces(page, title, summaries, traces):
    rows = []
    for summary in summaries:
        distance, probe = (fmean(each[summary.method][column] for each in traces) for column in (0, 1))
        method, kl_forget, _, accuracy, _, _, verdicts, _ = summary.cells()
        rows.append([method, f"{distance:.3f}", f"{probe:.3f}", verdicts, kl_forget, accuracy])
    page.text(f"**{title}: what is left of the class**")
    page.table(["Method", "D", "Probe AUC", "Audit", "KL forget", "Test acc."], rows)


def run(page):
    for name in (FASHION, EMBEDDINGS):
        x, y = vectors(name)[:2]
        split = x[:5000], y[:5000], x[5000:10_000], y[5000:10_000]
        trials = [
            trial(name, split, "class", seed, network="mlp", recipe=Recipe(epochs=60), kind=Probed)
            for seed in SEEDS
        ]
        comparison = Comparison.of(row for each in trials for row in each.run(METHODS, [DEFAULT_EFFORT]))
        write_traces(page, name, comparison.summaries, [each.traces for each in trials])
