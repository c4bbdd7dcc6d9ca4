"""Flags that several commands share, so that each has one name and one description."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import oblivia

if TYPE_CHECKING:
    from oblivia.workspace.opening import AnyWorkspace


class Location(str):
    """A path, - or a URL, as it was typed. Only such an argument may hold a database's URL."""


Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.", show_default=False)]
WorkspacePath = Annotated[Path, Parameter(name=["--workspace", "-w"], help="The workspace folder.")]
WorkspacePaths = Annotated[
    list[Path], Parameter(name=["--workspace", "-w"], help="The workspace folder. Repeat it for several.")
]
People = Annotated[
    list[str] | None, Parameter(name="--person", consume_multiple=True, help="One or more person ids.")
]
ItemCount = Annotated[
    int | None, Parameter(name="-k", help="For a recommender: how many items to give each, by default 10.")
]
Seed = Annotated[int, Parameter(help="The same seed and data give the same result.")]
Jobs = Annotated[int, Parameter(help="The number of local processes for independent jobs.")]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler for independent jobs.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Parameter(help="Where networks run.")]
SigningKey = Annotated[
    Path | None,
    Parameter(env_var="OBLIVIA_SIGNING_KEY", help="The private key, if it is kept outside the workspace."),
]
Data = Annotated[Location, Parameter(allow_leading_hyphen=True)]
OptionalData = Annotated[Location | None, Parameter(allow_leading_hyphen=True)]
FromFile = Annotated[
    Location | None,
    Parameter(
        name="--from",
        allow_leading_hyphen=True,
        help="A file with one id a line, a table with the person column, a database's URL, or - for stdin.",
    ),
]
Twins = Annotated[
    Literal["erase", "distinct"] | None,
    Parameter(help="Whether ids that are loosely equal to one after --person are theirs, or someone else's."),
]
LaterTwins = Annotated[
    Literal["erase"] | None,
    Parameter(help="Treat an id that is loosely equal to an erased one as erased too."),
]
Env = Annotated[
    str | None,
    Parameter(
        help="For an agent: the environment that trained it, if its id is MODULE:NAME and so runs code."
    ),
]
Prove = Annotated[
    Path | None, Parameter(help="Write a self-attested proof of the retraining to this folder.")
]


@Parameter(name="*", group="Where it runs")
@dataclass(frozen=True, kw_only=True)
class Running:
    jobs: Jobs = 1
    scheduler: Scheduler = None
    device: Device = "auto"
    signing_key: SigningKey = None

    def options(self) -> dict[str, Any]:
        workers = oblivia.Workers(self.jobs, self.scheduler)
        return {"workers": workers, "device": self.device, "signing_key": self.signing_key}

    def open_any(self, path: Path, env: str | None = None) -> "AnyWorkspace":
        return oblivia.open_workspace(path, environment=env, **self.options())

    def open(self, path: Path) -> "oblivia.Workspace":
        return oblivia.Workspace(path, **self.options())
