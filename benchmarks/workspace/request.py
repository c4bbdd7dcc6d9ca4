"""Whole `forget` commands on Diabetes, against a script that drops the people and refits."""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.harness import measure_process
from benchmarks.workspace import boosting, diabetes
from benchmarks.workspace.diabetes import OBLIVIA
from oblivia import Workspace

TIMED = True


def run(page):
    people = diabetes.some_people(diabetes.table(), 200)
    with tempfile.TemporaryDirectory() as folder:
        path, ids = Path(folder, "ws"), Path(folder, "ids.txt")

        def request(count):
            ids.write_text("\n".join(people.pop() for _ in range(count)))
            return measure_process(OBLIVIA, "forget", "-w", path, "--from", ids)

        def inside():
            started = time.perf_counter()
            Workspace(path).forget(people=[people.pop()])
            return time.perf_counter() - started

        runs = defaultdict(list)
        runs["`train`"].append(
            measure_process(OBLIVIA, "train", diabetes.path(), "-w", path, *diabetes.FLAGS)
        )
        # In turns, so that a machine whose speed drifts slows all of them alike.
        for _ in range(3):
            runs["`forget`, 1 person"] += [request(1), request(1)]
            runs["`forget`, 40 people"].append(request(40))
            runs["The script"].append(
                measure_process(sys.executable, boosting.__file__, diabetes.path(), ids)
            )
            runs["`forget`, 1 person"].append(request(1))
            runs["Start-up alone"].append(measure_process(OBLIVIA, "status", "-w", path))
        in_process = median(inside() for _ in range(7))
    seconds = {name: median(usage.seconds for usage in usages) for name, usages in runs.items()}
    peaks = {name: max(usage.peak_megabytes for usage in usages) for name, usages in runs.items()}
    rows = [(name, len(runs[name]), f"{seconds[name]:.2f}", f"{peaks[name]:,.0f}") for name in runs]
    rows.append(("`Workspace.forget`, 1 person, in a running process", 7, f"{in_process:.2f}", "–"))
    page.table(["Command", "Runs", "Median seconds", "Peak MB"], rows)
    one, forty = (seconds["The script"] / seconds[f"`forget`, {who}"] for who in ("1 person", "40 people"))
    peak = max(megabytes for name, megabytes in peaks.items() if name != "The script")
    page.targets(
        ("40 people: 3 times faster than the script", f"{forty:.1f} times", forty >= 3),
        ("1 person: 10 times faster than the script", f"{one:.1f} times", one >= 10),
        ("Peak memory under 2 GB", f"{peak:,.0f} MB", peak < 2048),
    )
