"""A linked workspace, as the desk stores it."""

import sqlite3
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Literal

from oblivia.core.errors import WorkspaceError
from oblivia.core.records import Record, from_json
from oblivia.desk.errors import NotFoundError
from oblivia.desk.register.records import Noun

if TYPE_CHECKING:
    from oblivia.workspace.opening import AnyWorkspace


class Destination(Record, frozen=True, kw_only=True):
    """Where a model goes into service."""

    kind: Literal["folder", "command", "mlflow"]
    target: tuple[str, ...]
    """The folder, the command's words, or MLflow's NAME@ALIAS with its tracking and registry addresses."""
    folder: str
    """Where `link` was run, which is where a command runs."""


class Link(Record, frozen=True, kw_only=True):
    """
    Attributes:
        id_name: The identifier of a request by which this workspace knows people.
        ledger_size: How long its ledger was when the desk last looked.
        public_key: As PEM.
    """

    number: int
    name: str
    workspace: str
    id_name: str
    signing_key: str | None
    destination: Destination | None
    ledger_id: str
    ledger_size: int
    public_key: str
    linked: str
    unlinked: str | None
    noun: Noun = "model"

    @classmethod
    def _of(cls, row: sqlite3.Row) -> "Link":
        fields = {name: row[name] for name in cls.__struct_fields__}
        if stored := row["destination"]:
            fields["destination"] = from_json(stored.encode(), Destination, "a destination", WorkspaceError)
        return cls(**fields)

    def open(self) -> "AnyWorkspace":
        """The workspace, if it is still the one that was linked, and has not gone back in time."""
        from oblivia.store.snapshot import read_manifest
        from oblivia.workspace.opening import open_workspace

        manifest = read_manifest(Path(self.workspace))
        if manifest.ledger_id != self.ledger_id:
            raise WorkspaceError(
                f"{self.workspace} now holds another workspace, "
                "which may have people who were erased from the "
                "first. Check that with `oblivia scan`, then unlink it and link it again."
            )
        if manifest.ledger.size < self.ledger_size:
            raise WorkspaceError(
                f"{self.workspace} is an older copy, and may hold people who were erased since. "
                "Bring it up to date with `oblivia restore`."
            )
        return open_workspace(self.workspace, signing_key=self.signing_key)


def links_in(database: Connection, *, unlinked: bool = False) -> list[Link]:
    """With `unlinked`, also those that only closed requests still refer to."""
    rows = database.execute("SELECT * FROM links WHERE ? OR unlinked IS NULL ORDER BY number", (unlinked,))
    return list(map(Link._of, rows))


def link_named(database: Connection, name: str) -> Link:
    if link := next((link for link in links_in(database) if link.name == name), None):
        return link
    raise NotFoundError(f"No model is linked under the name {name!r}.")
