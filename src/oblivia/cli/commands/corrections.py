"""`unbar` and `configure`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

import oblivia
from oblivia.cli.options import FromFile, Json, People, SigningKey, WorkspacePath, WorkspacePaths
from oblivia.cli.output import emit
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.several import emit_for_each
from oblivia.cli.wording import counted
from oblivia.core.errors import InputError

if TYPE_CHECKING:
    from oblivia.workspace.unbarring import Unbarring


@Parameter(name="*", group="Your own script")
@dataclass(frozen=True, kw_only=True)
class ScriptChanges:
    retrain_command: str | None = None
    """The command that makes the model from now on."""
    score_command: str | None = None
    """The command that scores rows from now on."""
    timeout: float | None = None
    """The seconds that either command may take from now on."""

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


NO_CHANGES = ScriptChanges()


def unbar(
    *,
    workspace: WorkspacePaths,
    person: People = None,
    from_file: FromFile = None,
    reading: Reading = PLAIN,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Let people who have consented again be added. No erased row comes back.

    ```
    oblivia unbar -w ws --person 8222157
    ```
    """
    workspaces = [oblivia.open_workspace(path, signing_key=signing_key) for path in workspace]
    people = [*(person or ())]
    if (listed := reading.source(from_file)) is not None:
        from oblivia.workspace.several import shared_list

        people += shared_list(workspaces, listed, reading.options()).ids()
    return emit_for_each(workspaces, lambda one: one.unbar(people), _describe, json=json)


def configure(
    *,
    workspace: WorkspacePath,
    script: ScriptChanges = NO_CHANGES,
    signing_key: SigningKey = None,
    json: Json = False,
) -> None:
    """Change the commands or the time limit of your own script. Nothing is run.

    ```
    oblivia configure -w ws --retrain-command "python train_v2.py" --timeout 7200
    ```
    """
    opened = oblivia.open_workspace(workspace, signing_key=signing_key)
    if isinstance(opened, oblivia.IndexWorkspace):
        raise InputError(
            f"{workspace} holds a vector index, which has no script. Change its place or its commands with "
            "`oblivia index attach`."
        )
    if not isinstance(opened, oblivia.Workspace):
        raise InputError(f"{workspace} holds an agent, which has no script. Name a script's workspace.")
    result = opened.configure(**script.given())
    changed = ", the ".join(result.changed).replace("_", " ")
    head = f"Changed the {changed}." if changed else "Nothing was different."
    lines = [f"{head} Each of these may take {result.timeout:g} seconds:", *result.code]
    emit(result, "\n  ".join(lines), json=json)


def _describe(result: "Unbarring") -> str:
    lines = [f"Readmitted {counted(result.people, 'person', 'people')}."]
    if result.already_readmitted:
        lines.append(f"Readmitted before: {counted(result.already_readmitted, 'person', 'people')}.")
    lines.append("From now on their rows are allowed in, even those from before their request.")
    return "\n".join(lines)
