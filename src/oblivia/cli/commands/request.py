"""`request add`, `list`, `amend`, `extend` and `refuse`."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import App

import oblivia
from oblivia.cli.options import FromFile, Json, People, SigningKey, WorkspacePaths
from oblivia.cli.output import columns
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.several import emit_for_each
from oblivia.core.errors import InputError

if TYPE_CHECKING:
    from oblivia.register.records import Request, Submission
    from oblivia.workspace.base import BaseWorkspace

app = App(
    name="request",
    help="Keep the register of requests and their deadlines.\n\n```\noblivia request list -w ws\n```",
)


@app.command
def add(
    *,
    workspace: WorkspacePaths,
    person: People = None,
    from_file: FromFile = None,
    received: str | None = None,
    regime: Literal["gdpr", "ccpa"] = "gdpr",
    ticket: str = "",
    reading: Reading = PLAIN,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Queue requests, for `forget --pending` to carry out.

    ```
    oblivia request add -w ws --person 8222157 --received 2026-03-02 --ticket DSR-114
    ```

    A table after --from may give each row its own `received`, `regime` and `ticket`. The flags fill the gaps.

    Args:
        received: The date on which the request arrived, as YYYY-MM-DD. Today if left out.
        regime: gdpr gives one calendar month, and ccpa 45 days.
        ticket: Your own reference. It is kept, so put no name in it.
    """
    day, workspaces = None if received is None else _date(received), _open(workspace, signing_key)
    people: list[str | Submission] = [*(person or ())]
    if (listed := reading.source(from_file)) is not None:
        from oblivia.register.request_files import read_submissions
        from oblivia.workspace.several import shared_list

        people += read_submissions(shared_list(workspaces, listed, reading.options()))
    return _show(
        workspaces, lambda one: one.add_requests(people, received=day, regime=regime, ticket=ticket), json
    )


@app.command(name="list")
def list_requests(*, workspace: WorkspacePaths, json: Json = False) -> int:
    """Show every request, its deadline and its state.

    ```
    oblivia request list -w ws
    ```
    """
    return _show(_open(workspace, None), lambda one: one.requests(), json)


@app.command
def amend(
    *,
    workspace: WorkspacePaths,
    person: str,
    new_id: str | None = None,
    received: str | None = None,
    regime: Literal["gdpr", "ccpa"] | None = None,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Correct the id, the date or the regime of an open request. The register shows that it was corrected.

    ```
    oblivia request amend -w ws --person 8222175 --new-id 8222157
    ```

    Args:
        person: The id under which the request was entered.
        new_id: The id that was meant.
        received: The date on which the request really arrived, as YYYY-MM-DD.
        regime: The law that really applies.
    """
    day = None if received is None else _date(received)
    return _show(
        _open(workspace, signing_key),
        lambda one: [one.amend_request(person, new_id=new_id, received=day, regime=regime)],
        json,
    )


@app.command
def extend(
    *,
    workspace: WorkspacePaths,
    person: People,
    reason: str,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Move a deadline to three months (GDPR) or 90 days (CCPA) after receipt, if it has not passed.

    ```
    oblivia request extend -w ws --person 8222157 --reason "Identity check pending"
    ```

    Args:
        reason: The reason that the person is told.
    """
    return _show(
        _open(workspace, signing_key), lambda one: one.extend_requests(person or (), reason=reason), json
    )


@app.command
def refuse(
    *,
    workspace: WorkspacePaths,
    person: People,
    reason: str,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Close a request without erasing anything.

    ```
    oblivia request refuse -w ws --person 8222157 --reason "Legal hold"
    ```

    Args:
        reason: The reason that the person is told.
    """
    return _show(
        _open(workspace, signing_key), lambda one: one.refuse_requests(person or (), reason=reason), json
    )


def _open(paths: list[Path], signing_key: Path | None) -> list["BaseWorkspace"]:
    return [oblivia.open_workspace(path, signing_key=signing_key) for path in paths]


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(
            f"--received is {text!r}. Write the date as YYYY-MM-DD, which cannot be misread."
        ) from None


def _show(
    workspaces: list["BaseWorkspace"], call: Callable[["BaseWorkspace"], list["Request"]], json: bool
) -> int:
    return emit_for_each(workspaces, lambda one: {"requests": call(one)}, _describe, json=json)


def _describe(result: dict[str, list["Request"]]) -> str:
    from oblivia.register.deadlines import today

    rows = [
        (
            r.number,
            r.person or "-",
            r.ticket or "-",
            r.received,
            r.regime.upper(),
            r.deadline,
            r.standing(today()),
        )
        for r in result["requests"]
    ]
    header = ("Request", "Person", "Ticket", "Received", "Regime", "Deadline", "State")
    return columns([header, *rows]) if rows else "There are no requests."
