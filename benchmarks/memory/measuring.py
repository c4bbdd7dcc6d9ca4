"""The peak memory of whole commands on a table, and on one that is ten times as long."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmarks.harness import Page, measure_process
from benchmarks.workspace import diabetes

SIZES = (100_000, 1_000_000)
MOST = 2

Story = Callable[[Path, Path, str], Iterator[tuple[str, tuple[object, ...]]]]
"""From the table, an empty folder and a person, to the names and arguments of commands to run in turn."""


def compare(page: Page, stories: Mapping[str, Story], sizes: tuple[int, int] = SIZES) -> None:
    """Put each command's two peaks on the page, as a target for their ratio."""
    peaks: dict[str, list[float]] = {}
    person = diabetes.some_people(diabetes.table().head(sizes[0]), 1)[0]
    for rows in sizes:
        with tempfile.TemporaryDirectory() as outer:
            table = diabetes.write_tiled(Path(outer, "table"), rows)
            for model, story in stories.items():
                with tempfile.TemporaryDirectory(dir=outer) as folder:
                    for name, arguments in story(table, Path(folder), person):
                        usage = measure_process(sys.executable, "-m", "oblivia", *arguments)
                        peaks.setdefault(f"{model}, {name}", []).append(usage.peak_megabytes)
    page.targets(
        *(
            (
                f"{name}: at most {MOST} times",
                f"{large / small:.2f} times: {small:,.0f} MB, then {large:,.0f} MB",
                large <= MOST * small,
            )
            for name, (small, large) in peaks.items()
        )
    )
