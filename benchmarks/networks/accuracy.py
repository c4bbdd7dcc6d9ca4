"""What shards and embeddings do to accuracy: one run of `train` each, with the default settings."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import data_file
from oblivia import ReadOptions, Workspace

DATA = {
    "CIFAR-10 embeddings": ("cifar10_dinov2.npz", {}),
    "Diabetes": (
        "diabetic_data.csv.gz",
        {"label": "readmitted", "person": "patient_nbr", "ignore": ["encounter_id"]},
    ),
    "SMS": ("SMSSpamCollection", {"label": "1", "reading": ReadOptions(header=False)}),
}
NETWORKS = {
    f"`mlp`, {shards} shards" if shards > 1 else "`mlp`": {"model": "mlp", "shards": shards}
    for shards in (1, 4, 16)
}
MODELS = {
    "CIFAR-10 embeddings": {"`ridge`": {}, **NETWORKS},
    "Diabetes": NETWORKS,
    "SMS": {"`ridge`": {}, "`ridge`, `--embed`": {"embed": "auto"}},
}


def run(page):
    rows = []
    for name, (file, reading) in DATA.items():
        for model, options in MODELS[name].items():
            with tempfile.TemporaryDirectory() as scratch:
                started = time.process_time()
                workspace = Workspace.create(Path(scratch) / "ws", data_file(file), **reading, **options)
                seconds, quality = time.process_time() - started, workspace.status().quality
            figures = f"{quality.accuracy:.3f}", f"{quality.balanced_accuracy:.3f}", f"{seconds:.0f}"
            rows.append((name, model, f"{quality.rows:,}", *figures))
    page.table(["Data", "Model", "Held-out rows", "Accuracy", "Balanced accuracy", "CPU seconds"], rows)
