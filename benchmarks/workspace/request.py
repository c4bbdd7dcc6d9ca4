"""`forget` on Diabetes, against a script that drops the people and fits LightGBM again."""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.harness import Usage, measure_process
from benchmarks.workspace import boosting, diabetes
from benchmarks.workspace.diabetes import OBLIVIA
from oblivia import RidgeSettings, Workspace
from oblivia.models.ridge.algebra import Sums
from oblivia.models.ridge.learner import SUMS

TIMED = True

_TURNS, _REQUESTS_A_TURN = 7, 3
_LIBRARIES = (
    "numpy.random, pyarrow.compute, pyarrow.parquet, cyclopts, cryptography.hazmat.primitives.serialization"
)
_SCRIPT, _WARM_SCRIPT = "The script", "The script's work, in a running process"
_ONE, _FORTY, _WARM = "`forget`, 1 person", "`forget`, 40 people", "`forget`, 1 person, in a running process"


def measure_call(call, *arguments, **options) -> Usage:
    started = time.perf_counter()
    call(*arguments, **options)
    return Usage(time.perf_counter() - started, 0)


def run(page):
    people = diabetes.some_people(diabetes.table(), 500)
    with tempfile.TemporaryDirectory() as folder:
        path, ids = Path(folder, "ws"), Path(folder, "ids.txt")
        runs = defaultdict(list)
        runs["`train`"] += [measure_process(OBLIVIA, "train", diabetes.path(), "-w", path, *diabetes.FLAGS)]
        # In turns, so that a machine whose speed drifts slows all of them alike.
        for _ in range(_TURNS):
            ids.write_text("\n".join(people.pop() for _ in range(40)))
            runs[_SCRIPT] += [measure_process(sys.executable, boosting.__file__, diabetes.path(), ids)]
            runs[_FORTY] += [measure_process(OBLIVIA, "forget", "-w", path, "--from", ids)]
            for _ in range(_REQUESTS_A_TURN):
                runs[_ONE] += [measure_process(OBLIVIA, "forget", "-w", path, "--person", people.pop())]
            runs[_WARM_SCRIPT] += [measure_call(boosting.refit, diabetes.path(), ids)]
            for _ in range(_REQUESTS_A_TURN):
                runs[_WARM] += [measure_call(lambda: Workspace(path).forget(people=[people.pop()]))]
            runs["Importing the libraries of `forget`, and no more"] += [
                measure_process(
                    sys.executable, "-c", f"import gc; gc.disable(); import {_LIBRARIES}; gc.freeze()"
                )
            ]
            sums = Sums.from_bytes(next(path.glob(f"files/*-{SUMS}")).read_bytes())
            runs["The solve for the weights, and no more"] += [measure_call(sums.solve, RidgeSettings())]
    seconds = {name: median(usage.seconds for usage in usages) for name, usages in runs.items()}
    peaks = {name: max(usage.peak_megabytes for usage in usages) for name, usages in runs.items()}
    page.table(
        ["Command", "Runs", "Median seconds", "Peak MB"],
        [
            (name, len(runs[name]), f"{seconds[name]:.2f}", f"{peaks[name]:,.0f}" if peaks[name] else "–")
            for name in runs
        ],
    )

    def faster(what, name, wanted):
        ratio = seconds[_SCRIPT] / seconds[name]
        return f"{what}: {wanted} times faster than the script", f"{ratio:.1f} times", ratio >= wanted

    peak = max(megabytes for name, megabytes in peaks.items() if name != _SCRIPT)
    page.targets(
        faster("1 person", _ONE, 8),
        faster("1 person, in a running process", _WARM, 30),
        faster("40 people", _FORTY, 3),
        ("Peak memory under 2 GB", f"{peak:,.0f} MB", peak < 2048),
    )
