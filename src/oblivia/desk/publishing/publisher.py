"""What the desk asks of every way to publish."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from oblivia.assets.model.exports.exporting import confirm_export
from oblivia.bookkeeping.journal import now
from oblivia.core.errors import InputError, ObliviaError, WorkspaceError
from oblivia.core.files import PathLike
from oblivia.core.records import Record
from oblivia.desk.links.records import Destination, Link
from oblivia.desk.publishing.command import checked_command, send_by_command
from oblivia.desk.publishing.folder import checked_folder, holds, publish_folder
from oblivia.desk.publishing.parcels import parcel, purge_parcels
from oblivia.desk.publishing.present import Present
from oblivia.desk.publishing.records import note, publication_of
from oblivia.desk.publishing.registry import ModelRegistry
from oblivia.desk.publishing.registry_access import checked_model, client_of
from oblivia.desk.storage.home import Home
from oblivia.store.snapshot import read_manifest
from oblivia.store.store import Store

if TYPE_CHECKING:
    from oblivia.workspace.model import Workspace
    from oblivia.workspace.opening import AnyWorkspace

_ROUNDS = 3


class Serving(Record, frozen=True, kw_only=True):
    """
    Attributes:
        current: Whether the workspace's present model is the one in service or, if it has none, nothing is.
        published: When it last was.
        stale_copies: In words, the older copies that could not be retired.
    """

    current: bool
    published: str | None
    stale_copies: tuple[str, ...]


def destination_of(
    home: Home,
    workspace: Path,
    folder: PathLike | None,
    command: str | Sequence[str] | None,
    mlflow: str | None,
) -> Destination | None:
    """At most one is given. What cannot work is refused now."""
    if not (given := sum(one is not None for one in (folder, command, mlflow))):
        return None
    if given > 1:
        raise InputError("Give only one of --publish, --publish-command and --publish-mlflow.")
    if (kind := read_manifest(workspace).kind) != "classifier":
        raise InputError(f"{workspace} holds an {kind}, which has no export. Link it with no --publish flag.")
    at = partial(Destination, folder=str(Path.cwd()))
    if command is not None:
        return at(kind="command", target=checked_command(command))
    if mlflow is not None:
        return at(kind="mlflow", target=checked_model(mlflow))
    assert folder is not None
    present = Store(workspace).view(partial(Present.of, place=""))
    return at(kind="folder", target=(str(checked_folder(home, workspace, Path(folder), present)),))


def publish(home: Home, link: Link, workspace: "AnyWorkspace") -> None:
    """Make the served copy current, or raise. It is safe to repeat, and quick if there is nothing to do."""
    purge_parcels(home)
    if link.destination is None:
        return
    model, present = cast("Workspace", workspace), _present(link)
    for _ in range(_ROUNDS):
        sent, leftovers = _send(home, link, model, present)
        if not publication_of(home, link).serves(sent):
            note(home, link, export_sha256=sent, arrived=True, published=now())
        note(home, link, leftovers=leftovers)
        # The command line may have changed the model meanwhile.
        if (present := _present(link)).export_sha256 == sent and (
            present.is_on_record or leftovers or _confirm(link, model, sent)
        ):
            return
    raise WorkspaceError(
        f"{link.workspace} kept changing while it was published. The next batch tries again."
    )


def serving(home: Home, link: Link) -> Serving | None:
    """For a page, so it asks no server and waits for no lock. None if the model has nowhere to go."""
    if link.destination is None:
        return None
    publication = publication_of(home, link)
    stale = publication.leftovers
    try:
        present = _present(link)
    except (ObliviaError, OSError):  # The batch says what is wrong with the workspace.
        return Serving(current=False, published=publication.published, stale_copies=stale)
    if link.destination.kind == "folder":
        current = holds(Path(_place(link)), present)
    else:
        current = publication.serves(present.export_sha256)
    if not current and present.copy and present.copy.stale:
        stale = (*stale, f"The export of {present.copy.time[:10]} at {present.copy.path}")
    return Serving(current=current, published=publication.published, stale_copies=stale)


def _send(
    home: Home, link: Link, workspace: "Workspace", present: Present
) -> tuple[str | None, tuple[str, ...]]:
    """Returns the hash of the export that is in service, and what could not be retired."""
    assert link.destination is not None
    place, sent = _place(link), present.export_sha256
    if link.destination.kind == "folder":
        is_done = present.is_on_record and holds(Path(place), present)
        return sent if is_done else publish_folder(workspace, Path(place)), ()
    if link.destination.kind == "command":
        if not publication_of(home, link).serves(sent):
            with parcel(home, link, workspace, place) as packed:
                send_by_command(link.destination, link.name, packed)
                sent = packed.card.export_sha256 if packed.card else None
        return sent, ()
    with client_of(*link.destination.target[1:]) as client:
        registry = ModelRegistry(home, link, client)
        if not (kept := registry.in_service(sent)) and sent:
            with parcel(home, link, workspace, place) as packed:
                kept = registry.send(packed) if packed.card else None
        return kept.export_sha256 if kept else None, registry.retire_all_but(kept)


def _confirm(link: Link, workspace: "Workspace", sent: str | None) -> bool:
    with workspace._change() as asset:
        if is_present := asset.change.export_sha256 == sent:
            confirm_export(asset.change, _place(link))
    return is_present


def _present(link: Link) -> Present:
    return Store(link.workspace).view(partial(Present.of, place=_place(link)))


def _place(link: Link) -> str:
    """As the workspace lists the served copy. A command's arguments stay out, since they may be secret."""
    assert link.destination is not None
    kind, target = link.destination.kind, link.destination.target
    if kind == "mlflow":
        return f"models:/{target[0].partition('@')[0]} in {target[2]}"
    return (
        target[0] if kind == "folder" else f"the place where `{Path(target[0]).name}` published {link.name!r}"
    )
