"""`restore` and `trust`."""

from pathlib import Path

import oblivia
from oblivia.cli.commands.corrections import NO_CHANGES, ScriptChanges
from oblivia.cli.options import Env, Json, Running, WorkspacePath
from oblivia.cli.output import emit
from oblivia.cli.wording import counted
from oblivia.core.errors import InputError


def restore(
    *,
    workspace: WorkspacePath,
    ledger: Path,
    accept: bool = False,
    drop_rows: bool = False,
    script: ScriptChanges = NO_CHANGES,
    env: Env = None,
    running: Running = Running(),
    json: Json = False,
) -> None:
    """On a backup, erase again whatever a newer ledger erased, and list what was lost.

    ```
    oblivia restore -w backup --ledger ledger.json
    ```

    Args:
        ledger: The file that `log --export` wrote.
        accept: Where the model cannot be retrained, commit an approximate result that failed its checks.
        drop_rows: Erase all the backup's rows, where a fresh export has replaced them since.
    """
    opened = running.open_any(workspace, env)
    if script != NO_CHANGES and not isinstance(opened, oblivia.Workspace):
        raise InputError(f"{workspace} has no script. Drop --retrain-command, --score-command and --timeout.")
    result = opened.restore(ledger, accept=accept, drop_rows=drop_rows, **script.given())
    unit = "episode" if isinstance(opened, oblivia.AgentWorkspace) else "row"
    erased = f"{counted(result.rows, unit)} and {counted(result.people, 'person', 'people')}"
    lines = [f"Took over {counted(result.entries, 'entry', 'entries')}, and erased {erased} again."]
    for lost in result.lost_additions:
        if lost.rows is None:
            lines.append(f"Lost what was learnt on {lost.time}.")
            continue
        command = "add --replace" if lost.action == "replace" else "add"
        but = f", without its rows {', '.join(map(str, lost.leave_out))}" if lost.leave_out else ""
        flags = ", with the flags that it had" * (lost.action == "replace")
        lines.append(
            f"Lost the {lost.rows:,} rows of {lost.time}. Run `{command}` on that file again{flags}{but}."
        )
    lines += [
        f"Lost record of the {lost.action} of {lost.time}. Look for it with `scan`."
        for lost in result.lost_exports
    ]
    lines += [
        f"Request {request.number}, received {request.received}, lost its id"
        f"{'' if request.ticket else ' and ticket'}. It is open, and due {request.deadline}."
        for request in result.lost_requests
    ]
    emit(result, "\n".join(lines) if result.entries else "The workspace already has every entry.", json=json)


def trust(*, workspace: WorkspacePath, json: Json = False) -> None:
    """Allow a copied workspace to run the commands or import the factory that it names.

    ```
    oblivia trust -w ws
    ```
    """
    opened = oblivia.open_workspace(workspace)
    code = () if isinstance(opened, oblivia.AgentWorkspace) else opened.trust()
    text = "\n  ".join([f"{workspace} may now run:", *code]) if code else f"{workspace} names no code to run."
    emit({"code": code}, text, json=json)
