"""Flags that several commands share, so that each has one name and one description."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.", show_default=False)]
WorkspacePath = Annotated[Path, Parameter(name=["--workspace", "-w"], help="The workspace folder.")]
WorkspacePaths = Annotated[
    list[Path], Parameter(name=["--workspace", "-w"], help="The workspace folder. Repeat it for several.")
]
People = Annotated[
    list[str] | None, Parameter(name="--person", consume_multiple=True, help="One or more person ids.")
]
Seed = Annotated[int, Parameter(help="The same seed and data give the same result.")]
Jobs = Annotated[int, Parameter(help="The number of local processes for independent jobs.")]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler for independent jobs.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Parameter(help="Where networks run.")]
SigningKey = Annotated[
    Path | None,
    Parameter(env_var="OBLIVIA_SIGNING_KEY", help="The private key, if it is kept outside the workspace."),
]
