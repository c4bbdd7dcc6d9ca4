"""From a reproduction to the docs: the rulings go on one page, and their evidence on the paper's own."""

import os
import tempfile
from pathlib import Path

from benchmarks.harness import DOCS, Page, UnavailableError
from oblivia import InputError
from oblivia.reproducing import Reproduction, reproduce


def publish(page: Page, paper: str, *shown: str) -> Reproduction:
    """The docs get the tables and plots that `shown` names. The other tables are only printed.

    Set OBLIVIA_RUNS to a folder to keep the finished steps between runs.
    """
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(os.environ.get("OBLIVIA_RUNS", scratch)) / paper
        try:
            found = reproduce(paper, data=os.environ.get("OBLIVIA_DATA"), output=output)
        except InputError as cause:
            raise UnavailableError(str(cause).rstrip(".")) from None
        page.text(found.claims_markdown())
        for table in found.tables:
            (page if table.name in shown else page.detail).text(table.markdown())
        for plot in found.plots:
            if plot.name in shown:
                name = f"{paper}-{plot.name}"
                page.files[DOCS / "pictures" / name] = plot.read_bytes()
                page.text(f"![The plot {plot.name}](../pictures/{name})")
    for credit in found.data:
        page.text(f"Data: {credit}")
    minutes = found.processor_seconds / 60
    page.targets(("Under 20 minutes on two cores", f"{minutes:.1f} minutes of one core", minutes < 20))
    claims = page.parts["claims"] = Page()
    claims.table(["Claim", "Result"], [(f"{one.number}. {one.text}", one.result) for one in found.claims])
    if found.not_run:
        claims.text("Not run: " + "; ".join(sentence.split(". ")[0] for sentence in found.not_run) + ".")
    return found
