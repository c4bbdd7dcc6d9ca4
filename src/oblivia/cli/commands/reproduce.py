"""`oblivia reproduce`."""

import textwrap
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from oblivia.cli.options import Device, Jobs, Json, Scheduler
from oblivia.cli.output import columns, emit
from oblivia.core.workers import Workers
from oblivia.reproducing.results import Reproduction


def reproduce(
    paper: Literal["proxies", "smi", "verification", "agents", "censoring"],
    /,
    *,
    data: Path | None = None,
    full: bool = False,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    device: Device = "auto",
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Write a paper's tables and plots, and test its claims.

    A setting whose data set is missing is left out, and the command says where to get it. The paper
    proxies downloads the pretrained networks that it studies from Hugging Face.

    ```
    oblivia reproduce censoring --data downloads -o censoring
    ```

    Args:
        paper: The paper to reproduce.
        data: The folder that holds the data sets, as their publishers give them out. By default, the
            current one.
        full: Run on whole data sets and networks, which takes a GPU for all papers but agents.
        output: The folder to write, reproduction-PAPER by default. A second run goes on where the first
            one stopped.
    """
    from oblivia.reproducing import api

    workers = Workers(jobs, scheduler)
    found = api.reproduce(paper, data=data, full=full, output=output, device=device, workers=workers)
    emit(found, _text(found), json=json)
    return 0


def _text(found: Reproduction) -> str:
    blocks = [f"{table.title}\n{columns([table.header, *table.rows])}" for table in found.tables]
    blocks += [f"Not run: {sentence}" for sentence in found.not_run]
    blocks.append(f"Wrote the tables, their methods and the plots to {found.output / 'results.md'}.")
    for claim in found.claims:
        evidence = textwrap.fill(claim.evidence, 100, initial_indent="   ", subsequent_indent="   ")
        blocks.append(f"{claim.number}. {claim.result.capitalize()}: {claim.text}\n{evidence}")
    return "\n\n".join(blocks)
