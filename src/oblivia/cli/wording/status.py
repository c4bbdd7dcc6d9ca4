"""A workspace's state."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oblivia.cli.output import columns
from oblivia.cli.wording.figures import counted, counted_people, model_hash, quality_rows, stale_notes

if TYPE_CHECKING:
    from collections.abc import Iterator

    from oblivia.assets.model.results import Status
    from oblivia.workspace.agent import AgentStatus
    from oblivia.workspace.index import IndexStatus

_SHOWN_COLUMNS, _LINE_WIDTH = 200, 84
_TYPE_HEADINGS = {kind: kind.title() for kind in ("number", "boolean", "date", "category", "text")}
_SETTLE = "Settle each with `oblivia forget --person ID --twins erase` or `--twins distinct`."


def describe_status(status: Status | AgentStatus | IndexStatus) -> str:
    from oblivia.assets.model.results import Status

    if isinstance(status, Status):
        return _of_model(status)
    from oblivia.workspace.index import IndexStatus

    if isinstance(status, IndexStatus):
        return _of_index(status)
    return columns((name, value) for name, value in status.to_dict().items() if value is not None)


def _of_index(status: IndexStatus) -> str:
    from oblivia.indexes.kinds import NAMES

    ownerless = f", and {status.ownerless_rows:,} with no id" * bool(status.ownerless_rows)
    rows = [
        ("Index", f"{status.collection!r} in {NAMES[status.store]}, at {status.place}"),
        ("Guarantee", status.guarantee),
        ("Rows", f"{status.rows - status.ownerless_rows:,} of {counted_people(status.people)}{ownerless}"),
        ("Ids", f"in the field {status.person!r}, of the kind {status.id_kind}"),
        ("Public key", status.public_key),
    ]
    if answered := status.barred_people - status.doubtful_people:
        rows.append(("Answered", counted_people(answered)))
    if status.returned_people:
        rows.append(
            ("Came back", f"{counted_people(status.returned_people)}, whom --json lists under `returned`")
        )
    if status.unsigned_people:
        rows.append(("Not signed", f"the interrupted erasure of {counted_people(status.unsigned_people)}"))
    notes = [*_doubts(status), *[_SETTLE] * bool(status.doubtful_people)]
    return "\n".join([columns([*rows, *_requests(status)]), *notes])


def _requests(status: Status | IndexStatus) -> list[tuple[str, str]]:
    overdue = f"{status.overdue_requests:,} overdue" if status.overdue_requests else "none overdue"
    text = f"{status.open_requests:,} open, {overdue}, first deadline {status.next_deadline}"
    return [("Requests", text)] * bool(status.open_requests)


def _doubts(status: Status | IndexStatus) -> list[str]:
    return [f"Doubtful, because of a twin: {counted_people(status.doubtful_people)}."] * bool(
        status.doubtful_people
    )


def _of_model(status: Status) -> str:
    rows = [
        ("Model", f"{status.model}, {model_hash(status.model_sha256)}"),
        ("Guarantee", status.guarantee),
        (
            "Rows",
            f"{status.rows:,} of {counted_people(status.people)}, {status.heldout_rows:,} of them held out",
        ),
        *([("Items", f"{status.items:,}")] if status.items else []),
        *quality_rows(status.quality),
        ("Public key", status.public_key),
    ]
    if status.id_kind != "text":
        rows.append(("Ids", "row numbers" if status.id_kind == "row" else f"of the kind {status.id_kind}"))
    if status.barred_people:
        rows.append(("Kept out", counted_people(status.barred_people)))
    rows += [*_requests(status), *_types(status)]
    notes = [*stale_notes(status.stale_copies), *map(str, status.misanswered), *_doubts(status)]
    if status.doubtful_people or status.misanswered:
        notes.append(_SETTLE)
    if status.unsound_answers:
        notes.append(
            f"An earlier version signed 'not found' for {counted(status.unsound_answers, 'id')}, which may "
            "be false without a person column. Look for their rows with `oblivia forget --where COL=VALUE`."
        )
    if status.committed_people:
        notes.append(
            f"A commitment that names {counted_people(status.committed_people)} is waiting, and has erased "
            "nobody. "
            "Finish with `oblivia proof retrain`."
        )
    if status.retrain_due:
        notes.append(
            f"A retrain is due, after {counted(status.approximate_requests, 'approximate request')}. "
            "Run `oblivia retrain`."
        )
    return "\n".join([columns(rows), *notes])


def _types(status: Status) -> Iterator[tuple[str, str]]:
    """The columns of each type, in lines that fit a terminal."""
    for kind, heading in _TYPE_HEADINGS.items():
        names = [
            f"{name} ({status.units[name]})" if name in status.units else name
            for name, own in status.types.items()
            if own == kind
        ]
        if len(names) > _SHOWN_COLUMNS:
            names[_SHOWN_COLUMNS:] = [f"and {len(names) - _SHOWN_COLUMNS:,} more, which --json lists"]
        line = ""
        for name in names:
            if line and len(line) + len(name) > _LINE_WIDTH:
                yield heading, f"{line},"
                heading = line = ""
            line += f", {name}" if line else name
        if line:
            yield heading, line
