"""One request, several models. A workspace that fails does not hold up the others."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from oblivia.core.errors import InputError, ObliviaError
from oblivia.core.records import Record
from oblivia.workspace.results import Outcome
from oblivia.workspace.selection import Missing, clean_ids, unknown_error
from oblivia.workspace.workspace import Workspace

T = TypeVar("T")


class Answer(Record, Generic[T], frozen=True, kw_only=True):
    """One workspace's result, or its error and that error's exit code."""

    workspace: str
    result: T | None = None
    error: str | None = None
    exit_code: int = 0


def in_each(workspaces: Sequence[Workspace], call: Callable[[Workspace], T]) -> list[Answer[T]]:
    """Call a function on every workspace, whichever of them fail."""
    if len({workspace.path.resolve() for workspace in workspaces}) < len(workspaces):
        raise InputError("A workspace is named twice. Name each one once.")
    answers: list[Answer[T]] = []
    for workspace in workspaces:
        try:
            answers.append(Answer(workspace=str(workspace.path), result=call(workspace)))
        except ObliviaError as error:
            answers.append(Answer(workspace=str(workspace.path), error=str(error), exit_code=error.exit_code))
    return answers


def forget_in_each(
    workspaces: Sequence[Workspace],
    *,
    people: Iterable[str | int] | None = None,
    missing: Missing = "error",
    **options: Any,
) -> list[Answer[Outcome]]:
    """`Workspace.forget` on each. A person needs rows in only one: the others record them as not found."""
    if options.get("prove"):
        raise InputError("A proof covers one workspace. Run --prove on each by itself.")
    ids = None if people is None else clean_ids(people)
    if ids and missing == "error":
        known = in_each(workspaces, lambda workspace: workspace.knows(ids))
        if mistyped := next((a for a in known if a.exit_code == InputError.exit_code), None):
            raise InputError(mistyped.error)
        unknown = [person for person in ids if not any(person in (answer.result or ()) for answer in known)]
        # A workspace that cannot be read may be the one that holds them.
        if unknown and not any(answer.error for answer in known):
            raise unknown_error(unknown, "")
    return in_each(workspaces, lambda workspace: workspace.forget(people=ids, missing="record", **options))
