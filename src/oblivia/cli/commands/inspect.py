"""`status`, `log` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import oblivia
from oblivia.cli.options import Json, SigningKey, WorkspacePath, WorkspacePaths
from oblivia.cli.output import columns, emit, say
from oblivia.cli.several import emit_for_each
from oblivia.cli.wording import counted, describe_entry, describe_status
from oblivia.core.errors import CheckFailedError, InputError
from oblivia.core.files import check_output

if TYPE_CHECKING:
    from oblivia.workspace.opening import AnyWorkspace


def status(
    *, workspace: WorkspacePaths, check: bool = False, within: int | None = None, json: Json = False
) -> int:
    """Show the model and its quality, or the index, and which requests are due.

    ```
    oblivia status -w ws --check --within 7
    ```

    Args:
        check: Exit with 3 if a request is overdue, for a scheduled job.
        within: Like --check, but also if one is due within this many days.
    """
    from oblivia.register.deadlines import today

    days_left = []

    def look(one: "AnyWorkspace") -> Any:
        result = one.status()
        if result.next_deadline:
            days_left.append((result.next_deadline - today()).days)
        return result

    code = emit_for_each(
        [oblivia.open_workspace(path) for path in workspace], look, describe_status, json=json
    )
    limit = -1 if within is None else within
    if (check or within is not None) and any(days <= limit for days in days_left):
        say("A request is overdue or due soon. Run `oblivia forget --pending`, and settle any doubtful one.")
        return max(code, CheckFailedError.exit_code)
    return code


def log(
    *,
    workspace: WorkspacePath,
    export: Path | None = None,
    head: Path | None = None,
    since: Path | None = None,
    signing_key: SigningKey = None,
    json: Json = False,
) -> None:
    """Show the ledger, with every signature checked, or write it out.

    ```
    oblivia log -w ws --export ledger.json
    ```

    Args:
        export: Write the whole signed ledger to this file, for `restore`.
        head: Write only its signed head to this file, for anyone who wants to watch that it only grows.
        since: An older head. The new head then carries the proof that it extends this one.
    """
    from oblivia.workspace.base import BaseWorkspace

    if (since and not head) or (export and head):
        raise InputError("Use either --export FILE, or --head FILE with an optional --since OLD.")
    opened = BaseWorkspace(workspace, signing_key=signing_key)
    if output := export or head:
        signed = opened.export_ledger(output) if export else opened.export_head(output, since=since)
        text = f"Wrote {output}, which covers {counted(signed.size, 'entry', 'entries')}."
        emit(signed.to_dict() | {"output": output}, text, json=json)
        return
    entries = opened.log()
    rows = [(entry.index, entry.time, entry.action, describe_entry(entry)) for entry in entries]
    emit({"entries": entries}, columns([("Entry", "Time", "Action", "What"), *rows]), json=json)


def report(
    *,
    workspace: WorkspacePaths,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("report.html"),
    register: Path | None = None,
    json: Json = False,
) -> None:
    """Write one page on requests, deadlines, methods and evidence.

    ```
    oblivia report -w ws -o report.html --register register.csv
    ```

    Args:
        output: The HTML file to write.
        register: Also write the register of requests to this CSV file.
    """
    workspaces = [oblivia.open_workspace(path) for path in workspace]
    if register:
        check_output(register)
    oblivia.write_report(workspaces, output)
    if register:
        oblivia.write_register(workspaces, register)
    written = " and ".join(str(path) for path in (output, register) if path)
    emit({"report": output, "register": register}, f"Wrote {written}.", json=json)
