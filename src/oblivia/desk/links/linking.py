"""The steps of `desk link` and `desk unlink`."""

from pathlib import Path

from oblivia.assets.kinds import asset_of
from oblivia.bookkeeping.journal import now
from oblivia.core.errors import InputError, listing, warn
from oblivia.core.records import Record, to_json
from oblivia.desk.errors import ConflictError
from oblivia.desk.links.records import Destination, Link, link_named, links_in
from oblivia.desk.names import checked_name, id_name_of
from oblivia.desk.register import answers
from oblivia.desk.register.records import WAITING, Noun
from oblivia.desk.storage import events
from oblivia.desk.storage.home import Home
from oblivia.desk.storage.papers import Notices, put_notices, read_papers
from oblivia.store.snapshot import Snapshot
from oblivia.store.store import Store

_LEFT = (
    "The desk will not replace that copy, which will keep everyone who is erased later. Retire it yourself."
)


class Linking(Record, frozen=True, kw_only=True):
    """The result of `link`.

    Attributes:
        open_requests: Those that the next batch takes to this workspace too.
        unknown_requests: The ids of the requests that were done before. Their people's ids are gone.
    """

    link: Link
    open_requests: int
    unknown_requests: tuple[str, ...]
    warnings: tuple[str, ...] = ()


def link(
    home: Home,
    actor: str,
    workspace: Path,
    *,
    name: str | None,
    id_name: str,
    destination: Destination | None,
    signing_key: Path | None,
) -> Linking:
    workspace = workspace.resolve()
    name, id_name = checked_name(name or workspace.name, "--name"), id_name_of(id_name, "--id-name")
    if workspace.is_relative_to(root := home.root.resolve()) or root.is_relative_to(workspace):
        raise InputError("A desk and a workspace cannot lie within each other. Give each its own folder.")
    ledger_id, size, public_key, noun = Store(workspace).view(_facts)
    with home.writing() as database:
        for other in links_in(database):
            if other.name == name or other.ledger_id == ledger_id:
                raise ConflictError(
                    f"{other.workspace} is linked as {other.name!r} already. Unlink that first, "
                    "or check --name."
                )
            if (
                destination
                and destination.kind != "command"
                and other.destination
                and other.destination.target == destination.target
            ):
                raise ConflictError(
                    f"{other.name!r} is published there already. Give each model its own place."
                )
        before = [one for one in links_in(database, unlinked=True) if one.ledger_id == ledger_id]
        key = None if signing_key is None else str(signing_key.absolute())
        database.execute(
            "INSERT INTO links (name, workspace, id_name, signing_key, destination, ledger_id, ledger_size, "
            "public_key, linked, noun) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                name,
                str(workspace),
                id_name,
                key,
                destination and to_json(destination).decode(),
                ledger_id,
                size,
                public_key,
                now(),
                noun,
            ),
        )
        new = link_named(database, name)
        waiting = database.execute(f"SELECT number, key FROM requests WHERE {WAITING}").fetchall()
        for number, key in waiting:
            answers.ask(home, database, number, read_papers(home, key).identifiers, [new])
        events.log(database, actor, "link", subject=name)
    if any(
        one.destination and (destination is None or one.destination.target != destination.target)
        for one in before[-1:]
    ):
        warn(f"{name!r} was published elsewhere under its earlier link. {_LEFT}")
    unknown = _unknown_to(home, new)
    if unknown:
        warn(
            f"{len(unknown):,} request(s) were done before this link ({listing(unknown)}). "
            "The desk no longer has "
            f"their people's ids, so it cannot know whether {name!r} holds them. If it may, enter them again."
        )
    return Linking(link=new, open_requests=len(waiting), unknown_requests=unknown)


def unlink(home: Home, actor: str, name: str) -> Link:
    """Requests that are done keep its answers, and their receipts go on needing its folder."""
    with home.writing() as database:
        old = link_named(database, name)
        database.execute("UPDATE links SET unlinked = ? WHERE number = ?", (now(), old.number))
        waiting = [number for (number,) in database.execute(f"SELECT number FROM requests WHERE {WAITING}")]
        for number in waiting:
            database.execute("DELETE FROM answers WHERE request = ? AND link = ?", (number, old.number))
            answers.restate(database, number)
        put_notices(home, old.number, Notices())
        events.log(database, actor, "unlink", subject=name)
    if old.destination:
        warn(f"{name!r} is no longer published. {_LEFT}")
    if waiting:
        warn(
            f"{len(waiting):,} open request(s) no longer wait for {name!r}, "
            "which may still hold their people."
        )
    return old


def _unknown_to(home: Home, link: Link) -> tuple[str, ...]:
    """Those that this workspace did not answer under an earlier link either."""
    with home.reading() as database:
        keys = database.execute(
            "SELECT key FROM requests WHERE status = 'done' AND NOT EXISTS (SELECT 1 FROM answers JOIN links "
            "ON links.number = link WHERE request = requests.number AND ledger_id = ?) ORDER BY number",
            (link.ledger_id,),
        ).fetchall()
    return tuple(read_papers(home, key).id for (key,) in keys)


def _facts(snapshot: Snapshot) -> tuple[str, int, str, Noun]:
    if asset_of(snapshot).holder.numbered:
        raise InputError(
            f"{snapshot.root} has no person column, so it cannot know whether it holds a person. "
            "Train it with --person."
        )
    manifest = snapshot.manifest
    key = snapshot.public_key_path().read_text("ascii")
    return manifest.ledger_id, manifest.ledger.size, key, "index" if manifest.kind == "index" else "model"
