"""The register of requests.

Its dates and states follow from the ledger, so a restored backup can rebuild them. Ids, tickets and reasons
are only in the register's own file, from which an id is struck as soon as its request is answered.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from msgspec.structs import replace

from oblivia.ledger.entries import Annex, Entry
from oblivia.workspace.results import Request
from oblivia.workspace.snapshot import Snapshot
from oblivia.workspace.transaction import Transaction

REQUESTS = "requests.json"

_STRUCK = "[id]"
_DISTINCTIVE_LENGTH, _DISTINCTIVE_DIGITS = 5, 7


class Register:
    def __init__(self, snapshot: Snapshot) -> None:
        self._stored = snapshot.record(REQUESTS, list[Request]) if REQUESTS in snapshot else []
        self.requests = list(self._stored)
        self._open = {
            request.pseudonym: request.number for request in self.requests if request.status == "open"
        }
        self._to_strike: set[str] = set()

    def open_request(self, pseudonym: str) -> Request | None:
        return self.requests[self._open[pseudonym] - 1] if pseudonym in self._open else None

    def apply(self, entry: Entry, annex: Annex) -> list[int]:
        """Follow one entry of the ledger. Returns the numbers of the requests that it touched."""
        day, details = date.fromisoformat(entry.time[:10]), entry.details
        if entry.action == "request":
            return [self._add(pseudonym, details) for pseudonym in annex.requested]
        if entry.action == "extend":
            deadlines = map(date.fromisoformat, details["deadlines"])
            pairs = zip(annex.requested, deadlines, strict=True)
            return [
                self.update(self._open[name], extended=True, deadline=deadline) for name, deadline in pairs
            ]
        if entry.action == "repeat":
            answers = zip(annex.requested, details["answers"], strict=True)
            return [self._close(name, status, day, index) for name, (status, index) in answers]
        refused = [("refused", name) for name in annex.requested]
        answered = refused + [(standing, name.hex()) for standing, name in annex.batch]
        return [
            self._close(name, status, day, entry.index) for status, name in answered if name in self._open
        ]

    def update(self, number: int, **fields: Any) -> int:
        self.requests[number - 1] = replace(self.requests[number - 1], **fields)
        return number

    def strike(self, people: Iterable[str]) -> None:
        """Have `save` strike these ids from everyone's texts, unless they could as well be ticket numbers."""
        self._to_strike.update(filter(_is_distinctive, people))

    def save(self, transaction: Transaction) -> None:
        texts = {text for request in self.requests for text in (request.ticket, request.reason)}
        joined = "\n".join(texts)
        if mentioned := [person for person in self._to_strike if person in joined]:
            struck = {text: without_ids(text, mentioned) for text in texts}
            self.requests = [
                replace(r, ticket=struck[r.ticket], reason=struck[r.reason]) for r in self.requests
            ]
        if self.requests != self._stored:
            transaction.put_record(REQUESTS, self.requests)

    def _add(self, pseudonym: str, details: Mapping[str, Any]) -> int:
        number = self._open[pseudonym] = len(self.requests) + 1
        received, deadline = (date.fromisoformat(details[name]) for name in ("received", "deadline"))
        self.requests.append(
            Request(
                number=number,
                pseudonym=pseudonym,
                received=received,
                regime=details["regime"],
                deadline=deadline,
            )
        )
        return number

    def _close(self, pseudonym: str, status: str, day: date, index: int) -> int:
        request = self.requests[self._open.pop(pseudonym) - 1]
        self.strike(filter(None, [request.person]))
        return self.update(
            request.number, status=status, person=None, closed=max(day, request.received), entry=index
        )


def without_ids(text: str, people: Iterable[str]) -> str:
    """A short id such as 7 counts only as a word of its own, or it would ruin the ticket T-1970."""
    patterns = (
        re.escape(person) if _is_distinctive(person) else rf"(?<![^\W_]){re.escape(person)}(?![^\W_])"
        for person in sorted(people, key=len, reverse=True)
    )
    return re.sub("|".join(patterns), _STRUCK, text)


def _is_distinctive(person: str) -> bool:
    return len(person) >= (_DISTINCTIVE_DIGITS if person.isdigit() else _DISTINCTIVE_LENGTH)
