"""The people whom `--person` and `--from` name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oblivia.cli.reading import Reading
from oblivia.core.errors import WorkspaceError

if TYPE_CHECKING:
    from oblivia.workspace.workspace import Workspace


def named_people(
    workspaces: Sequence["Workspace"], person: list[str] | None, from_file: str | None, reading: Reading
) -> list[str] | None:
    """A table is read by the person column of the first workspace that can be opened."""
    if from_file is None:
        return person
    first, *others = workspaces
    try:
        return [*(person or ()), *first.read_ids(from_file, reading=reading.options())]
    except WorkspaceError:
        if not others:
            raise
        return named_people(others, person, from_file, reading)
