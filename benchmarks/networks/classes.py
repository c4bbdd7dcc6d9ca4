"""`forget --class C --method lda-2c` on an `mlp` of the CIFAR-10 embeddings, for each class in turn."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import data_file
from oblivia import Workspace

NAMES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


def run(page):
    source, rows, results = data_file("cifar10_dinov2.npz"), [], []
    with np.load(source) as arrays:
        x, y = arrays["x_test"], arrays["y_test"]

    def hits(workspace):
        return np.array(workspace.predict((x, y))["prediction"].to_pylist(), int) == y

    with tempfile.TemporaryDirectory() as scratch:
        original = Workspace.create(Path(scratch) / "ws", source, model="mlp")
        before = hits(original)
        for label, name in enumerate(NAMES):
            workspace = Workspace(shutil.copytree(original.path, Path(scratch) / name))
            audit = workspace.forget(label=label, method="lda-2c", accept=True).audit
            after, own = hits(workspace), y == label
            left, change = after[own].mean(), 100 * (after[~own].mean() - before[~own].mean())
            results.append((left, change))
            trace = "{original_class_distance:.2f} → {class_distance:.2f}".format(**audit.statistics)
            accuracy = f"{before[own].mean():.2f} → {left:.2f}"
            rows.append((f"{label} {name}", accuracy, f"{change:+.1f}", trace, f"`{audit.verdict}`"))
    page.detail.table(["Class", "Its accuracy", "Kept classes, points", "Trace", "Verdict"], rows)
    left, change = results[0]
    page.targets(
        ("Accuracy on class 0 falls to 0", f"{left:.3f}", left == 0),
        ("The kept classes lose at most 1.5 points", f"{change:+.1f}", change >= -1.5),
    )
