"""The figures of `workspace.scale` once more, at 10,000,000 rows."""

from benchmarks.workspace.scale import batch_target, measure, show

TIMED = True
ROWS = 10_000_000


def run(page):
    figures = measure(ROWS)
    show(page, {ROWS: figures})
    page.targets(batch_target(ROWS, figures))
