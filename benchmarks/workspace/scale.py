"""Whole `train` and `forget` commands as the table grows, and the matrix products of `train` run alone."""

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Usage, measure_process
from benchmarks.workspace import diabetes
from benchmarks.workspace.diabetes import OBLIVIA
from oblivia import Workspace
from oblivia.models.ridge.algebra import Ridge

TIMED = True

_PRODUCT_ROWS, _PRODUCT_RUNS = 8000, 10


class Figures(NamedTuple):
    train: Usage
    products: float
    one: float
    forty: float
    thousand: float
    twin: float
    disk_megabytes: float


def product_seconds(model: Ridge, rows: int) -> float:
    """The projection and ZᵀZ on every core, timed on 80,000 rows and scaled."""
    signs = model.features.signs
    q, z = np.ones((_PRODUCT_ROWS, len(signs)), np.float32), np.ones((_PRODUCT_ROWS, model.features.width))
    started = time.perf_counter()
    for _ in range(_PRODUCT_RUNS):
        q @ signs, z.T @ z
    return (time.perf_counter() - started) * rows / (_PRODUCT_ROWS * _PRODUCT_RUNS)


def measure(rows: int) -> Figures:
    people = diabetes.some_people(diabetes.table().head(rows), 3200)
    with tempfile.TemporaryDirectory() as folder:
        path, data = Path(folder, "ws"), diabetes.write_tiled(Path(folder, "data"), rows)
        train = measure_process(OBLIVIA, "train", data, "-w", path, *diabetes.FLAGS)

        def request(count, *flags, zeros=""):
            ids = [f"{zeros}{people.pop()}" for _ in range(count)]
            return measure_process(OBLIVIA, "forget", "-w", path, *flags, "--person", *ids).seconds

        one, forty = median(request(1) for _ in range(5)), median(request(40) for _ in range(3))
        thousand = median(request(1000) for _ in range(3))
        twin = median(request(1, "--twins", "erase", zeros="00") for _ in range(5))
        status, model = Workspace(path).status(), Workspace(path).export(Path(folder, "out"))
        products = product_seconds(Ridge.from_bytes(model.read_bytes()), status.rows - status.heldout_rows)
        disk = sum(file.stat().st_size for file in path.rglob("*")) / 2**20
        return Figures(train, products, one, forty, thousand, twin, disk)


def show(page, figures: dict[int, Figures]) -> None:
    lines = {
        "`train`, s": lambda f: f"{f.train.seconds:.1f}",
        "Its matrix products alone, s": lambda f: f"{f.products:.1f}",
        "Its peak memory, MB": lambda f: f"{f.train.peak_megabytes:,.0f}",
        "The workspace on disk, MB": lambda f: f"{f.disk_megabytes:,.0f}",
        "`forget`, 1 person, s": lambda f: f"{f.one:.2f}",
        "`forget`, 1 person by a twin, s": lambda f: f"{f.twin:.2f}",
        "`forget`, 40 people, s": lambda f: f"{f.forty:.2f}",
        "`forget`, 1,000 people, s": lambda f: f"{f.thousand:.1f}",
    }
    page.table(
        ["", *(f"{rows:,} rows" for rows in figures)],
        [(name, *map(cell, figures.values())) for name, cell in lines.items()],
    )


def batch_target(rows: int, figures: Figures) -> tuple[str, str, bool]:
    share = figures.thousand / figures.train.seconds
    return f"1,000 people cost at most 0.2 of `train` at {rows:,} rows", f"{share:.2f}", share <= 0.2


def run(page):
    figures = {rows: measure(rows) for rows in (100_000, 1_000_000)}
    show(page, figures)
    small, large = figures[100_000], figures[1_000_000]
    slowing, lead = large.one / small.one, large.train.seconds / large.one
    growth, overhead = large.train.seconds / small.train.seconds, large.train.seconds / large.products
    by_twin = large.twin / small.twin
    peak = max(small.train.peak_megabytes, large.train.peak_megabytes)
    page.targets(
        ("`forget` slows at most 1.5 times for 10 times the rows", f"{slowing:.2f} times", slowing <= 1.5),
        ("So does one that must find a twin", f"{by_twin:.2f} times", by_twin <= 1.5),
        ("`forget` is 50 times faster than `train` at 1,000,000 rows", f"{lead:.0f} times", lead >= 50),
        batch_target(1_000_000, large),
        ("`train` slows at most 11 times for 10 times the rows", f"{growth:.1f} times", growth <= 11),
        (
            "`train` takes at most 2 times its products at 1,000,000 rows",
            f"{overhead:.2f} times",
            overhead <= 2,
        ),
        ("Peak memory under 2 GB at both sizes", f"{peak:,.0f} MB", peak < 2048),
    )
