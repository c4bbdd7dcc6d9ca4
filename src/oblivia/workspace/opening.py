"""Opening a workspace whose asset is not known beforehand."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from oblivia.core.errors import ObliviaError
from oblivia.core.files import PathLike
from oblivia.store.snapshot import read_manifest

if TYPE_CHECKING:
    from oblivia.workspace.agent import AgentWorkspace
    from oblivia.workspace.index import IndexWorkspace
    from oblivia.workspace.model import Workspace

AnyWorkspace: TypeAlias = "Workspace | AgentWorkspace | IndexWorkspace"


def open_workspace(
    path: PathLike, *, signing_key: PathLike | None = None, environment: Any = None, **options: Any
) -> AnyWorkspace:
    """A `Workspace`, `AgentWorkspace` or `IndexWorkspace`, as the folder needs, with its own options."""
    try:
        kind = read_manifest(Path(path)).kind
    except ObliviaError:  # Its first use says why, and holds up no other workspace.
        kind = None
    if kind == "agent":
        from oblivia.workspace.agent import AgentWorkspace

        return AgentWorkspace(path, signing_key=signing_key, environment=environment)
    if kind == "index":
        from oblivia.workspace.index import IndexWorkspace

        return IndexWorkspace(path, signing_key=signing_key)
    from oblivia.workspace.model import Workspace

    return Workspace(path, signing_key=signing_key, **options)
