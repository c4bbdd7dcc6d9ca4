"""The steps of `request add`, `extend` and `refuse`, and the deadlines of the GDPR and the CCPA."""

import re
from datetime import UTC, date, datetime
from typing import Any, Literal

from oblivia.core.errors import InputError, listing, unknown, warn
from oblivia.ledger.entries import Annex
from oblivia.workspace import journal
from oblivia.workspace.register import Register, without_ids
from oblivia.workspace.results import Request
from oblivia.workspace.transaction import Transaction

Regime = Literal["gdpr", "ccpa"]

MAX_TEXT_LENGTH = 10_000

# The time to answer, counted from receipt: first, and with an extension.
_PERIODS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "gdpr": ({"months": 1}, {"months": 3}),
    "ccpa": ({"days": 45}, {"days": 90}),
}


def today() -> date:
    return datetime.now(UTC).date()


def deadline_for(received: date, regime: str, *, extended: bool = False) -> date:
    """A month from 31 January ends on the last day of February. No day is added for a weekend or holiday."""
    from dateutil.relativedelta import relativedelta

    if regime not in _PERIODS:
        raise unknown("regime", regime, _PERIODS)
    return received + relativedelta(**_PERIODS[regime][extended])


def add(
    files: Transaction, people: tuple[str, ...], received: date | None, regime: Regime, ticket: str
) -> list[Request]:
    received = received.date() if isinstance(received, datetime) else received or today()
    # Somewhere it is tomorrow already.
    if (received - today()).days > 1:
        raise InputError(f"The date received, {received}, is in the future. Write it as YYYY-MM-DD.")
    deadline, register = deadline_for(received, regime), Register(files)
    ticket = _text(ticket, "--ticket")
    ids = {files.pseudonym(person).hex(): person for person in people}
    waiting = {name: request for name in ids if (request := register.open_request(name))}
    if waiting:
        warn(f"{listing(ids[name] for name in waiting)}: a request is open already, and keeps its deadline.")
    for name, request in waiting.items():
        register.update(
            request.number, person=ids[name], ticket=request.ticket or without_ids(ticket, [ids[name]])
        )
    numbers = [request.number for request in waiting.values()]
    if new := tuple(name for name in ids if name not in waiting):
        details = {"received": received.isoformat(), "regime": regime, "deadline": deadline.isoformat()}
        for name, number in zip(new, _log(files, register, "request", new, details), strict=True):
            numbers.append(register.update(number, person=ids[name], ticket=without_ids(ticket, [ids[name]])))
    return _saved(files, register, people, numbers, ticket)


def extend(files: Transaction, people: tuple[str, ...], reason: str) -> list[Request]:
    register = Register(files)
    requests = _open_requests(files, register, people)
    if done := [person for person, request in zip(people, requests, strict=True) if request.extended]:
        raise InputError(
            f"The deadline for {listing(done)} was extended before, and cannot be extended again."
        )
    if any(request.days_left(today()) < 0 for request in requests):
        warn("The first deadline has passed. The person had to be told of an extension before it.")
    deadlines = [
        deadline_for(request.received, request.regime, extended=True).isoformat() for request in requests
    ]
    return _with_reason(files, register, people, "extend", requests, reason, {"deadlines": deadlines})


def refuse(files: Transaction, people: tuple[str, ...], reason: str) -> list[Request]:
    register = Register(files)
    return _with_reason(
        files, register, people, "refuse", _open_requests(files, register, people), reason, {}
    )


def _open_requests(files: Transaction, register: Register, people: tuple[str, ...]) -> list[Request]:
    found = {person: register.open_request(files.pseudonym(person).hex()) for person in people}
    if absent := [person for person, request in found.items() if request is None]:
        raise InputError(f"There is no open request for {listing(absent)}. See `oblivia request list`.")
    return [request for request in found.values() if request]


def _with_reason(
    files: Transaction,
    register: Register,
    people: tuple[str, ...],
    action: str,
    requests: list[Request],
    reason: str,
    details: dict[str, Any],
) -> list[Request]:
    if not (reason := _text(reason, "--reason")):
        raise InputError("The reason is empty. Give the one that the person is told, with --reason.")
    _log(files, register, action, tuple(request.pseudonym for request in requests), details)
    numbers = [
        register.update(
            request.number, reason="; ".join(filter(None, (request.reason, without_ids(reason, [person]))))
        )
        for person, request in zip(people, requests, strict=True)
    ]
    return _saved(files, register, people, numbers, reason)


def _log(
    files: Transaction, register: Register, action: str, names: tuple[str, ...], details: dict[str, Any]
) -> list[int]:
    annex = Annex(requested=names)
    entry = journal.append(files, action, annex=annex, details=details | {"requests": len(names)})
    return register.apply(entry, annex)


def _saved(
    files: Transaction, register: Register, people: tuple[str, ...], numbers: list[int], text: str
) -> list[Request]:
    # Struck at once, since a report written today must not hold an id that is erased tomorrow.
    register.strike(people)
    barred, words = journal.barred(files), re.findall(r"\w+", text) + re.findall(r"\w(?:[\w@.+-]*\w)?", text)
    register.strike(word for word in set(words) if files.pseudonym(word) in barred)
    register.save(files)
    return [register.requests[number - 1] for number in numbers]


def _text(text: str, flag: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{flag} is longer than the limit of {MAX_TEXT_LENGTH:,} characters. Shorten it.")
    return text.strip().encode(errors="replace").decode()
