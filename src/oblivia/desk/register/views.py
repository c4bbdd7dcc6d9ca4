"""Reading the register. Nothing here takes longer as it grows."""

import sqlite3
from collections.abc import Sequence
from datetime import date, timedelta
from sqlite3 import Connection
from typing import Any, Literal

from oblivia.core.evidence import Guarantee
from oblivia.desk.errors import NotFoundError
from oblivia.desk.register.records import (
    REASONS,
    WAITING,
    AssetAnswer,
    DeskRequest,
    RegisterCounts,
    RequestStatus,
)
from oblivia.desk.storage.home import Home
from oblivia.desk.storage.papers import read_papers
from oblivia.register.deadlines import today

SOON = timedelta(days=7)

Reference = str | int
"""A request's id, or its number."""
Order = Literal["oldest", "newest", "deadline"]

_ORDERS = {"oldest": "number", "newest": "number DESC", "deadline": "deadline, number"}
_LARGEST = 2**63 - 1


def key_of(home: Home, request_id: str) -> str:
    return home.keyed("request", request_id.strip().encode(errors="replace").decode())


def row_of(home: Home, database: Connection, request: Reference) -> sqlite3.Row:
    column, value = (
        ("key", key_of(home, request)) if isinstance(request, str) else ("number", min(request, _LARGEST))
    )
    row: sqlite3.Row | None = database.execute(
        f"SELECT * FROM requests WHERE {column} = ?", (value,)
    ).fetchone()
    if row is None:
        raise NotFoundError("There is no such request.")
    return row


def shown(home: Home, database: Connection, row: sqlite3.Row) -> DeskRequest:
    papers, waiting = read_papers(home, row["key"]), row["closed"] is None
    found = database.execute(
        "SELECT * FROM answers JOIN links ON links.number = link WHERE request = ? ORDER BY link",
        (row["number"],),
    )
    assets = tuple(_answer(one, waiting=waiting) for one in found)
    reasons = [one.reason for one in assets if one.reason and not one.decided]
    reasons += [note.text for note in papers.notes if note.action == "refuse"]
    days: dict[str, Any] = {
        name: row[name] and date.fromisoformat(row[name])
        for name in ("received", "deadline", "extended_on", "closed")
    }
    return DeskRequest(
        id=papers.id,
        number=row["number"],
        status=row["status"],
        reason=" ".join(reasons) or None,
        regime=row["regime"],
        ticket=papers.ticket,
        notes=papers.notes,
        assets=assets,
        **days,
    )


def page(
    home: Home,
    database: Connection,
    status: RequestStatus | None,
    order: Order,
    after: int,
    skip: int,
    limit: int,
) -> list[DeskRequest]:
    conditions: Sequence[tuple[str, object]] = [
        ("status = ?", status),
        ("number > ?", min(after, _LARGEST) or None),
    ]
    given = [(condition, value) for condition, value in conditions if value is not None]
    where = " AND ".join(condition for condition, _ in given) or "TRUE"
    rows = database.execute(
        f"SELECT * FROM requests WHERE {where} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?",
        (*(value for _, value in given), limit, min(skip, _LARGEST)),
    )
    return [shown(home, database, row) for row in rows.fetchall()]


def counts(database: Connection) -> RegisterCounts:
    totals = dict(map(tuple, database.execute("SELECT status, sum(requests) FROM tallies GROUP BY status")))

    def due_before(day: date) -> int:
        query = f"SELECT total(requests) FROM tallies WHERE {WAITING} AND deadline < ?"
        return int(database.execute(query, (day.isoformat(),)).fetchone()[0])

    overdue = due_before(today())
    return RegisterCounts(
        open=totals.get("open", 0),
        needs_attention=totals.get("needs-attention", 0),
        done=totals.get("done", 0),
        refused=totals.get("refused", 0),
        overdue=overdue,
        due_soon=due_before(today() + SOON + timedelta(days=1)) - overdue,
    )


def _answer(row: sqlite3.Row, *, waiting: bool) -> AssetAnswer:
    problem = row["problem"] if waiting else None
    return AssetAnswer(
        name=row["name"],
        noun=row["noun"],
        id_name=row["id_name"],
        standing=row["standing"],
        guarantee=row["guarantee"] and Guarantee(row["guarantee"]),
        entry=row["entry"],
        final=bool(row["final"]),
        problem=problem,
        reason=problem
        and REASONS[problem].format(noun=row["noun"], name=repr(row["name"]), id_name=row["id_name"]),
        decided=(problem == "twin" and row["twins"] is not None)
        or (problem == "gate" and bool(row["accept"])),
    )
