"""Whole `forget` commands: `ease` against a NumPy script and an ALS refit, and `itemknn` against `train`."""

import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.harness import measure_process
from benchmarks.recommenders import by_hand, retail
from benchmarks.recommenders.quality import als_class
from benchmarks.recommenders.retail import ITEM, PERSON
from benchmarks.workspace.diabetes import OBLIVIA
from oblivia import Workspace

TIMED = True

ITEMS, ROWS, BASKET, TURNS, TIMES = 100_000, 5_000_000, 50, 3, 10
_ROLES = ("--task", "recommendation", "--person", PERSON, "--item", ITEM)


def simulated(items, rows):
    """Popularity follows Zipf's law. Half of a person's rows come from their own aisle of 1,000 items."""
    draw = np.random.default_rng(0)
    sizes = draw.lognormal(sigma=0.7, size=rows // BASKET)
    people = draw.choice(len(sizes), rows, p=sizes / sizes.sum())
    chances = 1 / (np.arange(items) + 10)
    codes, aisles = draw.choice(items, rows, p=chances / chances.sum()), max(1, items // 1000)
    own = draw.integers(items // aisles, size=rows) * aisles + people % aisles
    codes = np.where(draw.random(rows) < 0.5, own, codes)
    return pd.DataFrame({PERSON: people, ITEM: codes + 1_000_000})


def trained(path, training, heldout, model):
    """With the held-out rows in a file of their own, everyone who is erased was trained on."""
    files = [path.with_suffix(ending) for ending in (".csv", ".heldout.csv")]
    for rows, file in zip((training, heldout), files, strict=True):
        rows.to_csv(file, index=False)
    return measure_process(
        OBLIVIA, "train", files[0], "-w", path, *_ROLES, "--model", model, "--heldout", files[1]
    )


def forgets(path, *people):
    return measure_process(OBLIVIA, "forget", "-w", path, "--person", *people)


def chosen(training, count):
    return training[PERSON].drop_duplicates().sample(count, random_state=0).tolist()


def tiled(rows):
    return pd.concat(rows.assign(**{PERSON: rows[PERSON] + f"-{copy}"}) for copy in range(TIMES))


def race_ease(folder, lines, turns):
    training, heldout = retail.split(lines)
    small, large, tenfold = folder / "small", folder / "large", f"`forget`, with {TIMES} times the customers"
    runs = {"`train`": [trained(small, training, heldout, "ease")]}
    runs[f"`train`, with {TIMES} times the customers"] = [
        trained(large, tiled(training), tiled(heldout), "ease")
    ]
    # In turns, so that a machine whose speed drifts slows all alike.
    for person in chosen(training, turns):
        runs.setdefault("`forget`", []).append(forgets(small, person))
        runs.setdefault(tenfold, []).append(forgets(large, f"{person}-0"))
        for name, method in (("The NumPy script", "ease"), ("An ALS refit", "als")):
            words = (method, small.with_suffix(".csv"), PERSON, ITEM, person, folder / "model.npy")
            runs.setdefault(name, []).append(measure_process(sys.executable, by_hand.__file__, *words))
    lead = seconds(runs["The NumPy script"]) / seconds(runs["`forget`"])
    growth = seconds(runs[tenfold]) / seconds(runs["`forget`"])
    return runs, [
        ("`ease`: faster than the NumPy script", f"{lead:.2f} times", lead > 1),
        (
            f"`ease`: at most 1.5 times as long with {TIMES} times the customers",
            f"{growth:.2f} times",
            growth <= 1.5,
        ),
    ]


def race_itemknn(folder, items, rows, turns):
    (training, heldout), path = retail.split(simulated(items, rows)), folder / "neighbours"
    runs, people = {"`train`": [trained(path, training, heldout, "itemknn")]}, chosen(training, turns + 40)
    size = f"{Workspace(path).status().items:,} items and {rows:,} rows"
    runs["`forget`"] = [forgets(path, people.pop()) for _ in range(turns)]
    runs["`forget`, 40 people"] = [forgets(path, *people)]
    lead = seconds(runs["`train`"]) / seconds(runs["`forget`"])
    peak = max(one.peak_megabytes for own in runs.values() for one in own)
    return runs, [
        (f"`itemknn`, {size}: 20 times faster than `train`", f"{lead:.1f} times", lead >= 20),
        ("`itemknn`: under 2 GB, in `train` too", f"{peak:,.0f} MB", peak < 2000),
    ]


def seconds(runs):
    return median(one.seconds for one in runs)


def run(page, lines=None, items=ITEMS, rows=ROWS, turns=TURNS):
    als_class()
    with tempfile.TemporaryDirectory() as name:
        races = {
            "`ease`": race_ease(Path(name), retail.lines() if lines is None else lines, turns),
            "`itemknn`": race_itemknn(Path(name), items, rows, turns),
        }
    page.table(
        ["Model", "Command", "Runs", "Median seconds", "Peak MB"],
        [
            (model, name, len(own), f"{seconds(own):.2f}", f"{max(one.peak_megabytes for one in own):,.0f}")
            for model, (runs, _) in races.items()
            for name, own in runs.items()
        ],
    )
    page.targets(*(target for _, targets in races.values() for target in targets))
