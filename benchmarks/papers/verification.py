"""`oblivia reproduce verification` at the default size."""

from benchmarks.harness import Page
from benchmarks.papers.publishing import publish


def run(page: Page) -> None:
    publish(page, "verification", "verifiers")
