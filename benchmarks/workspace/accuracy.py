"""Accuracy on every held-out row of Diabetes, beside LightGBM trained on the same people."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.workspace import boosting, diabetes
from benchmarks.workspace.diabetes import LABEL, PERSON
from oblivia import Workspace
from oblivia.dataset.rows import Rows
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.store.store import Store
from oblivia.tables.arrow.arrays import keep, to_numpy


def heldout_people(workspace: Workspace) -> set[str]:
    def read(snapshot):
        tables = Rows(snapshot, snapshot.record(SETTINGS, ModelSettings)).tables(["person", "heldout"])
        return {p for rows in tables for p in keep(rows, to_numpy(rows["heldout"]))["person"].to_pylist()}

    return Store(workspace.path).view(read)


def run(page):
    three = boosting.read(diabetes.path())
    returned = pa.array(np.where(three[LABEL].to_numpy() == "NO", "NO", "YES"))
    two = three.drop_columns(LABEL).append_column(LABEL, returned)
    lines, targets = [], []
    for name, rows, wanted in (("NO, >30 or <30", three, 0.57), ("Readmitted or not", two, 0.635)):
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace.create(Path(folder, "ws"), rows, **diabetes.OPTIONS)
            heldout = heldout_people(workspace)
            unseen = np.array([person in heldout for person in rows[PERSON].to_pylist()])
            truth = rows[LABEL].to_numpy()[unseen]
            ours = (workspace.predict(rows.filter(unseen))["prediction"].to_numpy() == truth).mean()
        inputs, labels = boosting.encode(rows)
        chances = boosting.fit(inputs[~unseen], labels[~unseen]).predict(inputs[unseen])
        theirs = ((chances.argmax(axis=1) if chances.ndim == 2 else chances > 0.5) == labels[unseen]).mean()
        lines.append(
            (name, f"{len(truth):,}", f"{(truth == 'NO').mean():.3f}", f"{ours:.3f}", f"{theirs:.3f}")
        )
        targets.append((f"{name}: at least {wanted}", f"{ours:.3f}", ours >= wanted))
    page.table(["Label", "Held-out rows", "Always NO", "`ridge`", "LightGBM"], lines)
    page.targets(*targets)
