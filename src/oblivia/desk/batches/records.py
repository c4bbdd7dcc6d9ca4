"""The record of batches, and the lock that lets one run at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import Literal

import msgspec
from filelock import FileLock, Timeout

from oblivia.bookkeeping.journal import now
from oblivia.core.errors import WorkspaceError
from oblivia.core.records import Record
from oblivia.desk.errors import ConflictError
from oblivia.desk.register.records import Noun, Trouble
from oblivia.desk.storage import events
from oblivia.desk.storage.home import BATCH_LOCK, Home

LOCK_WAIT_SECONDS = 10.0


class BatchStep(Record, frozen=True, kw_only=True):
    """One model's part of a batch.

    Attributes:
        people: Those whom the batch had to take to it. The others were answered before.
        problems: Why it failed. `Desk.notices` has the latest messages.
    """

    name: str
    noun: Noun = "model"
    stage: Literal["waiting", "erasing", "publishing", "done", "failed"] = "waiting"
    people: int = 0
    problems: tuple[Trouble, ...] = ()
    seconds: float | None = None


class Batch(Record, frozen=True, kw_only=True):
    """
    Attributes:
        requests: Those that it took up.
        closed: Those that it left done.
    """

    number: int
    status: Literal["queued", "running", "done", "failed", "interrupted"]
    actor: str
    queued: str
    started: str | None
    ended: str | None
    requests: int
    closed: int
    steps: tuple[BatchStep, ...]
    warnings: tuple[str, ...] = ()


@contextmanager
def alone(home: Home, wait: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
    try:
        held = FileLock(home.root / BATCH_LOCK, mode=0o600).acquire(timeout=wait)
    except Timeout:
        raise WorkspaceError("Another batch is running. Try again when it ends.") from None
    with held:
        yield


def is_running(home: Home) -> bool:
    """The lock dies with its process, where a row that says `running` does not."""
    try:
        with alone(home, wait=0):
            return False
    except WorkspaceError:
        return True


def refuse_if_in_hand(home: Home, database: Connection, request: int) -> None:
    query = "SELECT 1 FROM batches WHERE status = 'running' AND last_request >= ?"
    if database.execute(query, (request,)).fetchone() and is_running(home):
        raise ConflictError("A batch is carrying out this request now. Try again when it ends.")


def queue(database: Connection, actor: str) -> int:
    """The number of the batch that is next. Asking again before it starts makes no second one."""
    if waiting := database.execute("SELECT number FROM batches WHERE status = 'queued'").fetchone():
        return int(waiting[0])
    events.log(database, actor, "run")
    query = "INSERT INTO batches (status, actor, queued) VALUES ('queued', ?, ?) RETURNING number"
    return int(database.execute(query, (actor, now())).fetchall()[0][0])


def latest(home: Home, database: Connection, limit: int, before: int | None = None) -> list[Batch]:
    query = "SELECT * FROM batches WHERE number < coalesce(?, 1e18) ORDER BY number DESC LIMIT ?"
    return [_shown(home, row) for row in database.execute(query, (before, limit)).fetchall()]


def _shown(home: Home, row: sqlite3.Row) -> Batch:
    fields = {name: row[name] for name in Batch.__struct_fields__ if name != "warnings"}
    if row["status"] == "running" and not is_running(home):
        fields["status"] = "interrupted"
    fields["steps"] = msgspec.json.decode(row["steps"], type=tuple[BatchStep, ...])
    return Batch(**fields)
