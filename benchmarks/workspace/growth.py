"""Every command at a usual size, and at 10 times the rows, columns, ids, classes or requests.

Commands run in this process after a warm-up, since start-up would hide their growth. A quick one runs up to
five times from the same state, and its least time counts.
"""

import gc
import io
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from benchmarks.workspace.growth_inputs import AXES, Size
from benchmarks.workspace.growth_stories import STORIES, Step, Story
from oblivia.cli import main

TIMED = True

USUAL = Size(rows=10_000, columns=50, ids=300, classes=4, requests=300)
TINY = Size(rows=1000, columns=3, ids=3, classes=2, requests=10)
FACTOR, MARGIN, NOISE_SECONDS = 10, 1.5, 0.02
_RUNS, _ENOUGH_SECONDS = 5, 0.5

Times = dict[Step, float]


class FailedError(Exception):
    """A command did not do its job, so its time means nothing."""


def seconds(step: Step, size: Size) -> float:
    words = step.words(size)
    with (
        patch("sys.stdin", io.StringIO(step.stdin)),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()) as errors,
    ):
        started = time.perf_counter()
        code = main(words)
        elapsed = time.perf_counter() - started
    if code not in step.codes:
        raise FailedError(f"`{step.line}` exited with {code} at {size}: {errors.getvalue().strip()[-300:]}")
    return elapsed


def least_seconds(step: Step, size: Size, work: Path, runs: int) -> float:
    gc.collect()  # A desk that an earlier step opened would else close, and drop files, during a copy.
    before = shutil.copytree(work, work.with_name("before"))
    times: list[float] = []
    while True:
        with chdir(work):
            times.append(seconds(step, size))
        gc.collect()
        enough = len(times) == runs or sum(times) > _ENOUGH_SECONDS
        if step.undone or not enough:
            shutil.rmtree(work)
            shutil.copytree(before, work)
        if enough:
            shutil.rmtree(before)
            return min(times)


def play(story: Story, size: Size, runs: int = _RUNS) -> Times:
    """Inputs lie in the folder above the commands' own, so that undoing a step does not copy them."""
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        story.write_inputs(Path(folder), size)
        work = Path(folder, "work")
        work.mkdir()
        for step in story.steps:
            if isinstance(step, Step):
                times[step] = least_seconds(step, size, work, runs)
            else:
                with chdir(work):
                    step(size)
    return times


def too_steep(usual: float, large: float, needed: int) -> bool:
    return large > MARGIN * needed * usual + NOISE_SECONDS


def show(page, story: Story, usual: Times, larger: dict[str, Times]) -> list[str]:
    """Returns the commands that grew faster than their job, each with its axis."""
    rows, steep = [], []
    for step, base in usual.items():
        cells = []
        for axis, times in larger.items():
            needed = FACTOR if axis in step.grows_with.split() else 1
            cell = f"{times[step] / base:.1f} ({needed})"
            if too_steep(base, times[step], needed):
                steep.append(f"`{step.name}` with the {axis}")
                cell = f"**{cell}**"
            cells.append(cell)
        rows.append((f"`{step.name}`", f"{base:.3f}", *cells))
    page.detail.table([story.title, "Usual, s", *(f"{FACTOR} × {axis}" for axis in larger)], rows)
    return steep


def run(page, size: Size = USUAL, stories: Iterable[Story] = STORIES):
    page.text("The usual size is " + ", ".join(f"{getattr(size, axis):,} {axis}" for axis in AXES) + ".")
    steep, failures = [], []
    for story in stories:
        try:
            play(story, TINY, runs=1)
            usual = play(story, size)
            larger = {axis: play(story, size.times(FACTOR, axis)) for axis in story.axes}
        except FailedError as failure:
            failures.append(" ".join(str(failure).split()))
        else:
            steep += show(page, story, usual, larger)
    page.targets(
        ("Every command works at every size", "; ".join(failures) or "yes", not failures),
        (f"None grows over {MARGIN} times as much as its job", ", ".join(steep) or "none does", not steep),
    )
