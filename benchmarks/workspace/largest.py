"""The figures of `workspace.scale` once more, at 10,000,000 rows."""

from benchmarks.workspace.scale import measure, show

TIMED = True
ROWS = 10_000_000


def run(page):
    show(page, {ROWS: measure(ROWS)})
