"""What an officer may do to a request that has not ended."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from sqlite3 import Connection

from msgspec.structs import replace

from oblivia.core.errors import warn
from oblivia.desk.batches.records import refuse_if_in_hand
from oblivia.desk.errors import ConflictError, FieldError
from oblivia.desk.links.records import link_named, links_in
from oblivia.desk.names import id_name_of
from oblivia.desk.register import answers, ending, fields, striking
from oblivia.desk.register.views import Reference, row_of
from oblivia.desk.storage import events
from oblivia.desk.storage.home import Home
from oblivia.desk.storage.papers import Note, Papers, put_papers, read_papers
from oblivia.people.ids import PersonId
from oblivia.register.deadlines import binding_deadline, today


def extend(home: Home, actor: str, request: Reference, reason: str) -> None:
    with _changing(home, request) as (database, row, papers):
        if row["extended_on"]:
            raise ConflictError("The deadline was extended before, and cannot be extended again.")
        note = Note(action="extend", text=_reason(home, database, reason, papers))
        others = (one for one in papers.notes if one.action != "extend")  # A kill may have left one.
        put_papers(home, row["key"], replace(papers, notes=(*others, note)))
        _set_terms(database, row, date.fromisoformat(row["received"]), row["regime"], today())
        events.log(database, actor, "extend", request=row["number"])
    if today() > date.fromisoformat(row["deadline"]):
        warn(
            "The first deadline has passed, so the extension is recorded, but the answer will count as late."
        )


def refuse(home: Home, actor: str, request: Reference, reason: str) -> None:
    with _changing(home, request) as (database, row, papers):
        refuse_if_in_hand(home, database, row["number"])
        _reason(home, database, reason, papers)
    striking.strike_everywhere(home, papers.identifiers.values())
    with _changing(home, request) as (database, row, papers):
        refuse_if_in_hand(home, database, row["number"])
        note = Note(action="refuse", text=_reason(home, database, reason, papers))
        ending.end(home, database, actor, row, replace(papers, notes=(*papers.notes, note)), "refused")
        _note_answers(database, actor, row)


def amend(
    home: Home,
    actor: str,
    request: Reference,
    identifiers: Mapping[str, PersonId | None],
    received: date | None,
    regime: str | None,
) -> None:
    """An identifier that is not named stays, and one that is None goes."""
    changes = {id_name_of(name, "identifiers"): value for name, value in identifiers.items()}
    with _changing(home, request) as (database, row, papers):
        merged: dict[str, PersonId | None] = {**papers.identifiers, **changes}
        new = fields.identifiers_of(
            None, {name: value for name, value in merged.items() if value is not None}
        )
        day = fields.received_of(received) if received else date.fromisoformat(row["received"])
        regime = fields.regime_of(regime or row["regime"])
        changed = {
            "identifiers": new != papers.identifiers,
            "received": day.isoformat() != row["received"],
            "regime": regime != row["regime"],
        }
        _set_terms(database, row, day, regime, row["extended_on"] and date.fromisoformat(row["extended_on"]))
        if changed["identifiers"]:
            refuse_if_in_hand(home, database, row["number"])
            gone = [name for name, person in papers.identifiers.items() if new.get(name) != person]
            _note_answers(database, actor, row, gone)
            striking.remember(home, database, new.values())
            answers.ask(home, database, row["number"], new, links_in(database))
            clean = replace(papers, identifiers=new).cleaned(
                lambda text: striking.cleaned(home, database, text, new.values())
            )
            put_papers(home, row["key"], clean)
        for name in (name for name, differs in changed.items() if differs):
            events.log(database, actor, "amend", request=row["number"], subject=name)
        if row_of(home, database, request)["deadline"] > row["deadline"]:  # It could hide lateness.
            events.log(database, actor, "postpone", request=row["number"], subject=row["deadline"])


def settle(home: Home, actor: str, request: Reference, asset: str, way: str, twins: Iterable[str]) -> None:
    """The decision covers only `twins`, which the officer saw. If a batch finds others, it asks again."""
    if way not in ("erase", "distinct"):
        raise FieldError("way", "Choose erase or distinct.")
    _decide(
        home,
        actor,
        request,
        asset,
        "twin",
        f"twins-{way}",
        twins=way,
        twins_mark=answers.twins_mark(home, twins),
    )


def accept(home: Home, actor: str, request: Reference, asset: str) -> None:
    _decide(home, actor, request, asset, "gate", "accept", accept=True)


def _decide(
    home: Home, actor: str, request: Reference, asset: str, problem: str, action: str, **columns: object
) -> None:
    with _changing(home, request) as (database, row, _):
        changed = database.execute(
            f"UPDATE answers SET {', '.join(f'{name} = ?' for name in columns)} "
            "WHERE request = ? AND link = ? AND problem = ?",
            (*columns.values(), row["number"], link_named(database, asset).number, problem),
        )
        if not changed.rowcount:
            raise ConflictError("That model waits for no such decision. Look at the request again.")
        answers.restate(database, row["number"])
        events.log(database, actor, action, request=row["number"], subject=asset)


@contextmanager
def _changing(home: Home, request: Reference) -> Iterator[tuple[Connection, sqlite3.Row, Papers]]:
    with home.writing() as database:
        row = row_of(home, database, request)
        if (papers := read_papers(home, row["key"])).ending:
            raise ConflictError("The request has ended, and can no longer be changed. Enter a new one.")
        yield database, row, papers


def _set_terms(
    database: Connection, row: sqlite3.Row, received: date, regime: str, extended_on: date | None
) -> None:
    days = (received, binding_deadline(received, regime, extended_on), extended_on)
    database.execute(
        "UPDATE requests SET received = ?, deadline = ?, extended_on = ?, regime = ? WHERE number = ?",
        (*(day and day.isoformat() for day in days), regime, row["number"]),
    )


def _reason(home: Home, database: Connection, reason: str, papers: Papers) -> str:
    if not (text := fields.text_of(reason, "reason")):
        raise FieldError("reason", "The reason is empty. Give the one that the person is told.")
    return striking.cleaned(home, database, text, papers.identifiers.values())


def _note_answers(
    database: Connection, actor: str, row: sqlite3.Row, id_names: list[str] | None = None
) -> None:
    """What a model did for an id stays done, when its request is refused or gets other `id_names`."""
    answered = database.execute(
        "SELECT name, id_name, standing FROM answers JOIN links ON links.number = link "
        "WHERE request = ? AND standing IS NOT NULL",
        (row["number"],),
    )
    for name, id_name, standing in answered.fetchall():
        if id_names is not None and id_name not in id_names:
            continue
        which = f"the request's {id_name}" if id_names is None else f"the former {id_name}"
        deed = f"has erased {which}, and keeps it out" if standing == "erased" else f"keeps {which} out"
        first = " They first settle its doubt, with `forget --person ID --twins distinct`." * (
            standing == "doubtful"
        )
        warn(
            f"The model {name!r} already {deed}. This does not undo that. If it was a mistake, tell an "
            "engineer."
            f"{first} They can let it in again with `oblivia unbar`."
        )
        if standing == "erased":
            events.log(database, actor, "stays-erased", request=row["number"], subject=name)
