"""`desk`: setting a desk up, looking at it, and running one batch."""

import getpass
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

import oblivia
from oblivia.cli.options import Json, SigningKey, WorkspacePath
from oblivia.cli.output import columns, emit, say
from oblivia.core.errors import CheckFailedError, InputError, WorkspaceError
from oblivia.core.extras import require

if TYPE_CHECKING:
    from oblivia.desk.links.records import Link

DeskFolder = Annotated[Path, Parameter(name="DIR", help="The desk's folder.")]

app = App(
    name="desk",
    help="Set up a service that takes requests to several workspaces.\n\n```\noblivia desk init desk\n```",
)


@app.command
def init(folder: DeskFolder, /, *, json: Json = False) -> None:
    """Make a desk in a new folder.

    ```
    oblivia desk init desk
    ```
    """
    desk = oblivia.Desk.create(folder)
    text = f"Made a desk in {folder}. Next: oblivia desk link {shlex.quote(str(folder))} -w WORKSPACE"
    emit({"desk": desk.path}, text, json=json)


@app.command
def link(
    folder: DeskFolder,
    /,
    *,
    workspace: WorkspacePath,
    name: str | None = None,
    id_name: str = "person",
    publish: Path | None = None,
    publish_command: str | None = None,
    publish_mlflow: str | None = None,
    signing_key: SigningKey = None,
    json: Json = False,
) -> None:
    """Take every request to a workspace, and put its new versions into service.

    ```
    oblivia desk link desk -w churn --id-name customer --publish served/churn
    ```

    Args:
        name: What the desk calls the model or index. The workspace's folder if left out.
        id_name: The identifier of a request by which this workspace knows people.
        publish: A folder to keep current with what `export` writes.
        publish_command: A command that puts an export into service.
        publish_mlflow: The name of a model in MLflow's registry.
    """
    linking = oblivia.Desk(folder).link(
        workspace,
        name=name,
        id_name=id_name,
        publish=publish,
        publish_command=publish_command,
        publish_mlflow=publish_mlflow,
        signing_key=signing_key,
    )
    text = f"Linked {linking.link.name!r}, which knows people by the identifier {linking.link.id_name!r}."
    if linking.open_requests:
        text += f" The next batch takes {linking.open_requests:,} open request(s) to it."
    emit(linking, text, json=json)


@app.command
def token(
    folder: DeskFolder,
    /,
    *,
    role: Literal["intake", "officer", "viewer"],
    name: str | None = None,
    json: Json = False,
) -> None:
    """Make a token for the API. It is shown once.

    ```
    oblivia desk token desk --role intake --name tickets
    ```

    Args:
        role: intake enters requests and gets receipts, viewer reads the register, and officer does all.
        name: What the log calls it, and what `revoke` takes.
    """
    new = oblivia.Desk(folder).accounts.add_token(role, name)
    emit(new, f"The {role} token {new.name!r} is below. It cannot be shown again.\n{new.token}", json=json)


@app.command
def user(folder: DeskFolder, name: str, /, *, role: Literal["officer", "viewer"], json: Json = False) -> None:
    """Make a login for the console, or replace one. The password is asked for, or read from stdin.

    ```
    oblivia desk user desk maria --role officer
    ```

    Args:
        name: The name to log in with.
        role: An officer decides on requests, and a viewer only reads.
    """
    desk = oblivia.Desk(folder)
    require("argon2", extra="desk")
    account = desk.accounts.add_user(name, role, _password())
    emit(account, f"{account.name!r} can log in as {role}.", json=json)


@app.command
def callback(folder: DeskFolder, url: str, /, *, json: Json = False) -> None:
    """Call an address whenever a request ends, and print the secret that signs the calls.

    ```
    oblivia desk callback desk https://tickets.example.org/hooks/oblivia
    ```

    Args:
        url: The address to which the desk posts.
    """
    new = oblivia.Desk(folder).callbacks.add(url)
    emit(new, f"The secret that signs the calls is below. It is not shown again.\n{new.secret}", json=json)


@app.command(name="list")
def list_all(folder: DeskFolder, /, *, json: Json = False) -> None:
    """Show the models, tokens, logins and callbacks, and count the requests.

    ```
    oblivia desk list desk
    ```
    """
    desk = oblivia.Desk(folder)
    links, accounts, callbacks, counts = (
        desk.links(),
        desk.accounts.all(),
        desk.callbacks.all(),
        desk.counts(),
    )
    tokens, logins = ([one for one in accounts if one.kind == kind] for kind in ("token", "user"))
    models = [
        {"name": one.name, "workspace": one.workspace, "id_name": one.id_name, "publish": _destination(one)}
        for one in links
    ]
    tables = [
        _table("Model,Workspace,Id name,Published", [list(one.values()) for one in models]),
        _table("Token,Role,Made", [(one.name, one.role, one.created) for one in tokens]),
        _table("Login,Role,Made", [(one.name, one.role, one.created) for one in logins]),
        _table("Callback,Waiting,Failed", [(one.url, one.waiting, one.failed) for one in callbacks]),
        f"Requests: {counts.open:,} open, {counts.needs_attention:,} in need of attention, "
        f"{counts.done:,} done and {counts.refused:,} refused. Overdue: {counts.overdue:,}.",
    ]
    result = {"models": models, "tokens": tokens, "logins": logins, "callbacks": callbacks, "counts": counts}
    emit(result, "\n\n".join(tables), json=json)


@app.command
def unlink(folder: DeskFolder, name: str, /, *, json: Json = False) -> None:
    """Stop taking requests to a model. Keep its folder, which earlier receipts need.

    ```
    oblivia desk unlink desk churn
    ```

    Args:
        name: The model's name, as `list` shows it.
    """
    old = oblivia.Desk(folder).unlink(name)
    emit({"unlinked": old.name}, f"Unlinked {old.name!r}.", json=json)


@app.command
def revoke(folder: DeskFolder, name: str, /, *, json: Json = False) -> None:
    """End a token, a login or a callback at once.

    ```
    oblivia desk revoke desk tickets
    ```

    Args:
        name: The name of a token or a login, or the URL of a callback.
    """
    desk = oblivia.Desk(folder)
    if "://" in name:
        desk.callbacks.remove(name)
        kind = "callback"
    else:
        kind = "token" if desk.accounts.revoke(name).kind == "token" else "login"
    emit({"revoked": kind}, f"Revoked the {kind}.", json=json)


@app.command
def run(folder: DeskFolder, /, *, json: Json = False) -> int:
    """Carry out one batch, and make the callbacks that are due.

    ```
    oblivia desk run desk
    ```

    It exits with 5 if a model could not be changed or published, and with 3 if results only failed their
    checks. The other models' work stands.
    """
    desk = oblivia.Desk(folder)
    batch = desk.run()
    for name in (step.name for step in batch.steps if step.problems):
        for cause in desk.notices(name).failures.values():
            say(f"{name}: {cause}")
    steps = [(one.name, f"{one.people:,}", one.stage, ", ".join(one.problems)) for one in batch.steps]
    text = f"Batch {batch.number} took up {batch.requests:,} request(s) and closed {batch.closed:,}."
    emit(batch, f"{text}\n{_table('Model,People,Result,Problem', steps)}", json=json)
    problems = {problem for step in batch.steps for problem in step.problems}
    return (CheckFailedError if problems == {"gate"} else WorkspaceError).exit_code if problems else 0


@app.command
def log(folder: DeskFolder, /, *, request: str | None = None, limit: int = 100, json: Json = False) -> None:
    """Show who did what, newest first.

    ```
    oblivia desk log desk --request DSR-114
    ```

    Args:
        request: The id of the one request to show.
        limit: The most events to show.
    """
    if not 0 < limit < 2**63:
        raise InputError("--limit must be a count of 1 or more.")
    events = oblivia.Desk(folder).events(request, limit=limit)
    rows = [(one.time, one.actor, one.action, one.request, one.subject) for one in events]
    emit({"events": events}, _table("Event,Who,Did,Request number,About", rows), json=json)


def _password() -> str:
    try:
        if not sys.stdin.isatty():
            return sys.stdin.readline().rstrip("\r\n").encode().decode()
        if (password := getpass.getpass("Password: ")) != getpass.getpass("The same again: "):
            raise InputError("The two passwords differ. Run the command again.")
    except (EOFError, UnicodeError):
        raise InputError("The password cannot be read. Give it as one line of UTF-8.") from None
    return password


def _destination(link: "Link") -> str | None:
    """Only a command's program, since its arguments may hold a secret."""
    return f"{link.destination.kind} {link.destination.target[0]}" if link.destination else None


def _table(heads: str, rows: Sequence[Sequence[object]]) -> str:
    names = heads.split(",")
    cells = [["" if cell is None else cell for cell in row] for row in rows]
    return columns([names, *cells]) if rows else f"There are no {names[0].lower()}s."
