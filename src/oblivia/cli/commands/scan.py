"""`scan`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from oblivia.cli.options import Json, LaterTwins, Location, WorkspacePaths
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.several import emit_for_each
from oblivia.cli.wording import counted
from oblivia.core.errors import CheckFailedError, InconclusiveError
from oblivia.tables.databases.urls import is_url
from oblivia.workspace.scanning.results import Scan, UnreadKind

_SHOWN_PATHS = 5
_HEADINGS: dict[UnreadKind, str] = {
    "doubt": "What may be an erased id",
    "copy": "Drafts and other workspaces",
    "partial": "Searched only in part",
    "unopened": "Not opened",
    "table": "Tables without the person column, of which only the start was searched",
    "text": "Text that is no table, and was only looked through for ids",
    "binary": "Pictures and other binary files, of which only the hash was compared",
}
_EXPLAINED_BY_HEADING = ("table", "text", "binary")


def scan(
    *folders: Location,
    workspace: WorkspacePaths,
    exclude: list[str] | None = None,
    fail_on_unread: bool = False,
    twins: LaterTwins = None,
    reading: Reading = PLAIN,
    json: Json = False,
) -> int:
    """Verify every file of a workspace, and search folders for old models and erased rows.

    It deletes nothing, exits with 3 if it finds something, and lists whatever it could not search in full.

    ```
    oblivia scan -w ws exports backups --exclude .git --exclude '*.png'
    ```

    Args:
        folders: Folders or files to search, or a database's URL with --query.
        exclude: Leave out the files and folders that match this pattern. Repeat it for several.
        fail_on_unread: Exit with 4 if nothing is found but something was not searched in full.
    """
    from oblivia.workspace.base import BaseWorkspace

    urls: list[str | None] = [folder for folder in folders if is_url(folder)]
    # With no URL, this refuses a query.
    databases = [reading.source(url) for url in urls or [None]]
    places = [*(folder for folder in folders if folder not in urls), *filter(None, databases)]
    results: list[Scan] = []

    def search(one: BaseWorkspace) -> Scan:
        results.append(one.scan(places, exclude=exclude or (), twins=twins, reading=reading.options()))
        return results[-1]

    code = emit_for_each(
        list(map(BaseWorkspace, workspace)), search, partial(_describe, searched=bool(folders)), json=json
    )
    if any(result.traces for result in results):
        return max(code, CheckFailedError.exit_code)
    if fail_on_unread and any(result.unread for result in results):
        return max(code, InconclusiveError.exit_code)
    return code


def _describe(result: Scan, *, searched: bool) -> str:
    entries = counted(result.entries_verified, "ledger entry", "ledger entries")
    lines = [f"The workspace is whole: {counted(result.files_verified, 'file')} and {entries} verified."]
    traces, files = counted(len(result.traces), "trace"), counted(result.files_searched, "file")
    if result.unread:
        unread = counted(len(result.unread), "path")
        lines.append(f"The search is incomplete: {files} searched, {unread} unread, {traces} so far.")
    elif result.traces and not result.files_searched:
        lines.append(f"Found {traces}.")
    elif searched or result.traces:
        lines.append(f"Found {traces} in {files}{', apart from what was excluded' * bool(result.excluded)}.")
    lines += [f"  {trace.path}: {trace.detail}" for trace in result.traces]
    lines += _unread_lines(result)
    for glob, paths in _grouped(result.excluded).items():
        lines += _listed(f"Excluded by {glob!r}, and not searched", paths)
    if result.twin_rows:
        lines.append(f"Twins of erased ids have {counted(result.twin_rows, 'row')}.")
    if result.unread:
        lines.append(
            "The search is incomplete, so these folders are not shown to be clean. What is unread may still "
            "hold erased people. Check it by other means."
        )
    return "\n".join(lines)


def _unread_lines(result: Scan) -> Iterator[str]:
    groups = _grouped(result.unread_kinds)
    for kind, heading in _HEADINGS.items():
        paths = groups.get(kind, [])
        if kind not in _EXPLAINED_BY_HEADING:
            reasons = ((path, result.unread[path]) for path in paths)
            paths = [reason if reason.startswith(path) else f"{path}: {reason}" for path, reason in reasons]
        if paths:
            yield from _listed(f"Unread. {heading}", paths)


def _grouped(labels: Mapping[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for path, label in labels.items():
        groups[label].append(path)
    return groups


def _listed(heading: str, paths: list[str]) -> Iterator[str]:
    yield f"{heading} ({counted(len(paths), 'path')}):"
    yield from (f"  {path}" for path in paths[:_SHOWN_PATHS])
    if len(paths) > _SHOWN_PATHS:
        yield f"  and {len(paths) - _SHOWN_PATHS:,} more, which --json lists"
