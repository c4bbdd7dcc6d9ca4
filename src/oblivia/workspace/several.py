"""One request, several workspaces. A workspace that fails does not hold up the others."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from oblivia.assets.model.results import Outcome
from oblivia.core.errors import InputError, ObliviaError, WorkspaceError, warn
from oblivia.core.records import Record
from oblivia.core.results import with_warnings
from oblivia.people.ids import PersonId, as_ids
from oblivia.standings.resolving import Missing, Twins, unknown_error
from oblivia.tables.cells.values import match_column
from oblivia.tables.options import ReadOptions, Source
from oblivia.workspace.base import BaseWorkspace, W, numbered_among_named
from oblivia.workspace.model import Workspace

if TYPE_CHECKING:
    from oblivia.tables.id_lists import IdList
    from oblivia.workspace.agent import AgentOutcome
    from oblivia.workspace.index import IndexOutcome
    from oblivia.workspace.opening import AnyWorkspace

T = TypeVar("T")
AnyOutcome: TypeAlias = "Outcome | AgentOutcome | IndexOutcome"

_LACKS = {
    **dict.fromkeys(("label", "where", "containing"), "erases only people, by their ids"),
    "dry_run": "has no dry run",
    "prove": "can give no proof",
}


class Answer(Record, Generic[T], frozen=True, kw_only=True):
    """One workspace's result, or its error and that error's exit code."""

    workspace: str
    result: T | None = None
    error: str | None = None
    exit_code: int = 0
    warnings: tuple[str, ...] = ()


def in_each(workspaces: Sequence[W], call: Callable[[W], T]) -> list[Answer[T]]:
    """Call a function on every workspace, whichever of them fail.

    One that has no person column takes no ids here, unless none of the others has one either.
    """
    if len({workspace.path.resolve() for workspace in workspaces}) < len(workspaces):
        raise InputError("A workspace is named twice. Name each one once.")
    numbered = numbered_among_named(workspaces)
    return [_answer(one._among_named() if one in numbered else one, call) for one in workspaces]


@with_warnings
def _answer(workspace: W, call: Callable[[W], T]) -> Answer[T]:
    try:
        return Answer(workspace=str(workspace.path), result=call(workspace))
    except ObliviaError as error:
        return Answer(workspace=str(workspace.path), error=str(error), exit_code=error.exit_code)


def forget_in(workspace: "AnyWorkspace", **options: Any) -> AnyOutcome:
    """`forget` with options for any asset. Those that only choose among a model's routes bind no other."""
    known = inspect.signature(workspace.forget).parameters
    for name, lack in _LACKS.items():
        if name not in known and options.get(name) not in (None, False):
            raise InputError(f"{workspace.path} {lack}. Nothing was erased there.")
    if unheard := set(options) - set(inspect.signature(Workspace.forget).parameters) - set(known):
        raise TypeError(f"forget() has no argument {unheard.pop()!r}")
    if "method" not in known and options.get("method", "auto") != "auto":
        warn(f"{workspace.path} has only its own way to erase, so --method does not apply there.")
    return workspace.forget(**{name: value for name, value in options.items() if name in known})


def forget_in_each(
    workspaces: Sequence["AnyWorkspace"],
    *,
    people: Iterable[PersonId] | None = None,
    missing: Missing = "error",
    **options: Any,
) -> list[Answer[AnyOutcome]]:
    """`Workspace.forget` on each. A person needs rows in only one: the others record them as not found."""
    if options.get("prove"):
        raise InputError("A proof covers one workspace. Run --prove on each by itself.")
    ids = None if people is None else as_ids(people)
    if ids is not None and missing == "error":
        numbered = numbered_among_named(workspaces)
        _refuse_strangers([one for one in workspaces if one not in numbered], ids, options.get("twins"))
    return in_each(
        workspaces, lambda workspace: forget_in(workspace, people=ids, missing="record", **options)
    )


def shared_list(workspaces: Sequence[BaseWorkspace], source: Source, reading: ReadOptions) -> "IdList":
    """A file of ids for them all, read by the person column of the first that has one and can be opened."""
    numbered = numbered_among_named(workspaces)
    columns = {}
    for workspace in workspaces:
        with suppress(WorkspaceError):
            if workspace not in numbered:
                columns[workspace] = workspace._look(lambda holder: holder.person_column)
    listed = next(iter(columns), workspaces[0])._id_list(source, reading)
    for workspace, column in columns.items():
        own = match_column(listed.table.columns, column) if column and listed.table.raw.header else None
        if own not in (None, listed.column):
            raise InputError(
                f"{listed.table.name} has the columns {listed.column!r} and {own!r}, and {workspace.path} "
                "knows people by the second. Run the command once for each person column's workspaces."
            )
    return listed


def _refuse_strangers(workspaces: Sequence[BaseWorkspace], ids: tuple[str, ...], twins: Twins | None) -> None:
    answers = in_each(workspaces, lambda workspace: workspace._strangers(ids, twins))
    if mistyped := next((a for a in answers if a.exit_code == InputError.exit_code), None):
        raise InputError(mistyped.error)
    # A workspace that cannot be read may be the one that holds them.
    if unknown := [person for person in ids if all(person in (answer.result or ()) for answer in answers)]:
        hints = (answer.result[person] for answer in answers if answer.result for person in unknown)
        raise unknown_error(unknown, next(filter(None, hints), ""))
