"""Taking a request in. It touches no workspace, so it never waits for one."""

from collections.abc import Mapping
from datetime import date
from sqlite3 import Connection, Row

from oblivia.core.errors import listing
from oblivia.desk.errors import ConflictError
from oblivia.desk.links.records import Link, links_in
from oblivia.desk.register import answers, fields, striking, views
from oblivia.desk.register.records import Accepted
from oblivia.desk.storage import events
from oblivia.desk.storage.home import Home
from oblivia.desk.storage.papers import Papers, put_papers
from oblivia.people.mentions import without_ids
from oblivia.register.deadlines import deadline_for, today


def subject_of(home: Home, identifiers: Mapping[str, str]) -> str:
    return home.keyed("subject", *(part for pair in sorted(identifiers.items()) for part in pair))


def submit(
    home: Home,
    actor: str,
    request_id: str,
    identifiers: dict[str, str],
    received: date | None,
    regime: str,
    ticket: str,
) -> Accepted:
    request_id, day, regime, ticket, content = _checked(
        home, request_id, identifiers, received, regime, ticket
    )
    key, people = views.key_of(home, request_id), list(identifiers.values())
    with home.reading() as database:  # A long ticket takes a while, and should hold up no other.
        clean = striking.cleaned(home, database, ticket, people)
    with home.writing() as database:
        if earlier := _earlier(database, key, content):
            return Accepted(request=views.shown(home, database, earlier), new=False)
        put_papers(home, key, Papers(id=request_id, identifiers=identifiers, ticket=clean))
        ((number,),) = database.execute(
            "INSERT INTO requests (key, content, received, regime, deadline, status) "
            "VALUES (?, ?, ?, ?, ?, 'open') RETURNING number",
            (key, content, day.isoformat(), regime, deadline_for(day, regime).isoformat()),
        )
        answers.ask(home, database, number, identifiers, links := links_in(database))
        striking.remember(home, database, people)
        events.log(database, actor, "submit", request=number)
        request = views.shown(home, database, views.row_of(home, database, number))
    return Accepted(request=request, new=True, warnings=_remarks(request_id, identifiers, links))


def is_repeat(
    home: Home, request_id: str, identifiers: dict[str, str], received: date | None, regime: str, ticket: str
) -> bool:
    request_id, *_, content = _checked(home, request_id, identifiers, received, regime, ticket)
    with home.reading() as database:
        return _earlier(database, views.key_of(home, request_id), content) is not None


def _checked(
    home: Home, request_id: str, identifiers: dict[str, str], received: date | None, regime: str, ticket: str
) -> tuple[str, date, str, str, str]:
    """The id, day, regime and ticket, and the hash that recognises a repeat."""
    request_id, ticket = fields.request_id_of(request_id), fields.text_of(ticket, "ticket")
    day, regime = fields.received_of(received or today()), fields.regime_of(regime)
    content = home.keyed("content", subject_of(home, identifiers), str(received and day), regime, ticket)
    return request_id, day, regime, ticket, content


def _earlier(database: Connection, key: str, content: str) -> Row | None:
    row: Row | None = database.execute("SELECT * FROM requests WHERE key = ?", (key,)).fetchone()
    if row and row["content"] != content:
        raise ConflictError(
            "A request with this id was accepted before, with other content. Give this one another id."
        )
    return row


def _remarks(request_id: str, identifiers: Mapping[str, str], links: list[Link]) -> tuple[str, ...]:
    remarks = []
    if not links:
        remarks.append("No model is linked yet, so the request waits until one is.")
    elif unused := sorted(set(identifiers) - {link.id_name for link in links}):
        remarks.append(f"No linked model knows people by {listing(unused)}.")
    if odd := [name for name, person in identifiers.items() if "mail" in name and "@" not in person]:
        remarks.append(f"The identifier {listing(odd)} is no address. Check that two were not swapped.")
    if without_ids(request_id, identifiers.values()) != request_id:
        remarks.append(
            "The request's id holds the person's id, which is struck from it when the request ends, in "
            "callbacks too. Use the ticket's own number."
        )
    return tuple(remarks)
