"""Closeness at 5%, 10% and 20% of a retrain's work, beside a short retrain at each. Means of 3 seeds."""

import tempfile
from pathlib import Path

from benchmarks.forgetting.setups import EMBEDDINGS, FASHION, REQUESTS, SEEDS, mlp_trial
from benchmarks.harness import DOCS
from oblivia.bench.comparison import Comparison

EFFORTS = (0.05, 0.1, 0.2)
METHODS = ("scout", "regrow", "lda-2c")


def write_costs(page, title, comparison):
    rows = {}
    for row in comparison.summaries:
        if row.effort in EFFORTS:
            cell = f"{row.kl_forget:.3f} / {row.kl_test:.3f}, {row.test_accuracy:.1%} ({row.cost:.0%})"
            rows.setdefault((row.request, row.method), []).append(cell)
    page.text(f"**{title}**: KL on forget rows / on test rows, test accuracy (measured cost)")
    header = ["Request", "Method", *(f"Effort {effort:.0%}" for effort in EFFORTS)]
    page.table(header, [[*key, *cells] for key, cells in rows.items()])


def run(page):
    for name in (FASHION, EMBEDDINGS):
        trials = [mlp_trial(name, request, seed) for request in REQUESTS for seed in SEEDS]
        comparison = Comparison.of(row for trial in trials for row in trial.run(METHODS, EFFORTS))
        write_costs(page.detail, name, comparison)
        if name == FASHION:
            with tempfile.TemporaryDirectory() as folder:
                comparison.plot(path := Path(folder) / "plot.png")
                page.files[DOCS / "pictures/forgetting-cost.png"] = path.read_bytes()
