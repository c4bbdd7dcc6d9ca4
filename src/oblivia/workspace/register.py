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
_DISTINCTIVE_LENGTH = 5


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

    def waiting_on(self, answered: Mapping[bytes, int]) -> set[int]:
        """The entries that answer requests which are still open, as when a person asks twice."""
        return {index for pseudonym, index in answered.items() if pseudonym.hex() in self._open}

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
        answers = [("refused", name) for name in annex.requested] + [
            (s, name.hex()) for s, name in annex.batch
        ]
        return [self._close(name, status, day, entry.index) for status, name in answers if name in self._open]

    def update(self, number: int, **fields: Any) -> int:
        self.requests[number - 1] = replace(self.requests[number - 1], **fields)
        return number

    def redact(self, people: Iterable[str]) -> None:
        """Have `save` strike these ids from every ticket and reason."""
        self._to_strike.update(people)

    def save(self, transaction: Transaction) -> None:
        texts = {text for request in self.requests for text in (request.ticket, request.reason)}
        joined = "\n".join(texts)
        if mentioned := sorted(
            (person for person in self._to_strike if person in joined), key=len, reverse=True
        ):
            struck = {text: re.sub("|".join(map(_pattern, mentioned)), _STRUCK, text) for text in texts}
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
        self.redact(filter(None, [request.person]))
        return self.update(
            request.number, status=status, person=None, closed=max(day, request.received), entry=index
        )


def _pattern(person: str) -> str:
    """A short id such as 7 counts only as a word of its own, or it would ruin the ticket T-1970."""
    return (
        re.escape(person)
        if len(person) >= _DISTINCTIVE_LENGTH
        else rf"(?<![^\W_]){re.escape(person)}(?![^\W_])"
    )
