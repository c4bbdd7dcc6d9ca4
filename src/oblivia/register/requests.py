"""The steps of `request add`, `amend`, `extend` and `refuse`."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any

from oblivia.bookkeeping import journal
from oblivia.bookkeeping.barring import Barred
from oblivia.core.errors import InputError, UnreachableError, listing, warn
from oblivia.ledger.entries import AMEND, Annex
from oblivia.people.mentions import without_ids
from oblivia.register.deadlines import Regime, binding_deadline, checked_received, deadline_for, today
from oblivia.register.records import Request, Submission
from oblivia.register.register import Register
from oblivia.standings.holder import Holder
from oblivia.standings.resolving import Resolution, resolve
from oblivia.store.transaction import Transaction

MAX_TEXT_LENGTH = 10_000

_Terms = tuple[date, date, Regime]
"""The first deadline, the day received and the regime. The least of them is the most pressing."""


def add(
    files: Transaction,
    register: Register,
    submissions: Sequence[Submission],
    received: date | None,
    regime: Regime,
    ticket: str,
) -> list[Request]:
    """Ids are canonical. A person has one open request, which has the earliest deadline and every ticket."""
    _check_ids(register.holder, [one.person for one in submissions])
    terms_for = cache(_terms)
    terms: dict[str, _Terms] = {}
    tickets = defaultdict(list)
    for one in submissions:
        own = terms_for(one.received or received or today(), one.regime or regime)
        terms[one.person] = min(own, terms.get(one.person, own))
        tickets[one.person].append(_text(one.ticket or ticket, "--ticket"))
    names = {person: files.pseudonym(person).hex() for person in terms}
    entries: dict[tuple[str, _Terms], list[str]] = defaultdict(list)
    repeats = []
    for person, name in names.items():
        if (request := register.open_request(name)) is None:
            entries["request", terms[person]].append(name)
            continue
        repeats.append(person)
        if terms[person] < terms_for(request.received, request.regime):
            entries["advance", terms[person]].append(name)
    if repeats:
        warn(
            f"{listing(repeats)}: a request is open already. The earlier one's deadline holds, with any "
            "extension."
        )
    for (action, (deadline, day, law)), batch in entries.items():
        details = {"received": day.isoformat(), "regime": law, "deadline": deadline.isoformat()}
        _log(files, register, action, tuple(batch), details)
    requests, doubtful = _open_requests(files, register, tuple(names)), Barred(files).doubtful
    cleaned = cache(register.without_anyone)
    for person, request in zip(names, requests, strict=True):
        texts = (cleaned(without_ids(text, [person], own=True)) for text in tickets[person])
        register.update(
            request.number,
            person=person,
            ticket=_joined(request.ticket, *texts),
            doubtful=bytes.fromhex(request.pseudonym) in doubtful,
        )
    return _saved(files, register, tuple(names), requests)


def amend(
    files: Transaction,
    register: Register,
    person: str,
    new_id: str | None,
    received: date | None,
    regime: Regime | None,
) -> Request:
    """Ids are canonical. What is None stays as it is."""
    if new_id is None and received is None and regime is None:
        raise InputError("Say what to correct, with --new-id, --received or --regime.")
    (request,) = _open_requests(files, register, (person,))
    received = request.received if received is None else checked_received(received)
    new_id, regime = new_id or person, request.regime if regime is None else regime
    deadline = binding_deadline(received, regime, request.extended_on)
    differs = {
        "id": new_id != person,
        "received": received != request.received,
        "regime": regime != request.regime,
    }
    if not (changed := [name for name in differs if differs[name]]):
        warn(f"Request {request.number} says that already, so nothing was corrected.")
        return request
    annex = _new_id(files, register, request, new_id) if differs["id"] else None
    details = {"received": received.isoformat(), "regime": regime, "deadline": deadline.isoformat()}
    _log(files, register, AMEND, (request.pseudonym,), details | {"changed": changed}, annex)
    register.update(request.number, person=new_id, doubtful=files.pseudonym(new_id) in Barred(files).doubtful)
    (amended,) = _saved(files, register, (person, new_id), [request])
    if deadline > request.deadline:
        warn(
            f"The deadline moves from {request.deadline} to {deadline}. The register and the report keep "
            "the former one too, and say so if the answer comes after it."
        )
    elif deadline < min(request.deadline, today()):
        warn(f"The deadline is now {deadline}, so the request is overdue.")
    return amended


def extend(files: Transaction, register: Register, people: tuple[str, ...], reason: str) -> list[Request]:
    requests = _open_requests(files, register, people)
    if done := [person for person, request in zip(people, requests, strict=True) if request.extended]:
        raise InputError(
            f"The deadline for {listing(done)} was extended before, and cannot be extended again."
        )
    if any(request.days_left(today()) < 0 for request in requests):
        warn(
            "The first deadline has passed. The person had to be told of an extension before it, so the "
            "extension is recorded, but the answer will count as late."
        )
    deadlines = [binding_deadline(r.received, r.regime, today()).isoformat() for r in requests]
    return _with_reason(files, register, people, "extend", requests, reason, {"deadlines": deadlines})


def refuse(files: Transaction, register: Register, people: tuple[str, ...], reason: str) -> list[Request]:
    return _with_reason(
        files, register, people, "refuse", _open_requests(files, register, people), reason, {}
    )


def resolve_pending(register: Register) -> Resolution:
    """Whom the open requests mean. One that cannot be answered stays open, and holds up no other."""
    holder, waiting = register.holder, register.waiting
    lost = {bytes.fromhex(request.pseudonym) for request in waiting if request.person is None}
    people = [request.person for request in waiting if request.person] + sorted(holder.named(lost))
    resolution = resolve(holder, people)
    if resolution.unanswerable:
        warn(f"{holder.cannot_say(resolution.unanswerable)} The request stays open.")
    unknown = lost - set(map(holder.snapshot.pseudonym, people))
    if numbers := [str(r.number) for r in waiting if bytes.fromhex(r.pseudonym) in unknown]:
        warn(
            f"The request(s) numbered {listing(numbers)} lost their ids with a restored backup, so their "
            "twins cannot be looked for. They stay open. Enter them again with `oblivia request add`."
        )
    return resolution


def _check_ids(holder: Holder, people: list[str]) -> None:
    """A mistyped id would be answered as not found, and its person would stay."""
    root = holder.snapshot.root
    try:
        resolution = resolve(holder, dict.fromkeys(people))
    except UnreachableError as cause:  # The deadline runs all the same.
        warn(f"The ids were not looked up, since the store of {root} cannot be read. {cause}")
        return
    resolution.refuse_unanswerable(holder)
    if unknown := resolution.not_found:
        warn(
            f"{root} holds no rows of {listing(unknown)}, so the answer will be 'not found'. Check the "
            f"spelling. {holder.why_absent}".strip()
        )
    if doubtful := resolution.doubtful:
        hint = resolution.hint(doubtful)
        warn(f"{root} holds no rows of {listing(doubtful)}, and the request will be doubtful. {hint}".strip())


def _new_id(files: Transaction, register: Register, request: Request, new_id: str) -> Annex:
    name = files.pseudonym(new_id).hex()
    if other := register.open_request(name):
        raise InputError(
            f"Request {other.number} is open for {new_id!r} already, and a person has only one. Enter this "
            "one's date, regime and ticket for them with `oblivia request add`, so that the earlier deadline "
            f"holds. Then close request {request.number} with `oblivia request refuse`."
        )
    _check_ids(register.holder, [new_id])
    old = (request.pseudonym,)
    # Nobody asked under the mistyped id, so there is no doubt left to settle.
    in_doubt = bytes.fromhex(request.pseudonym) in Barred(files).doubtful
    return Annex(requested=old, corrected=(name,), withdrawn=old * in_doubt)


def _terms(received: date, regime: Regime) -> _Terms:
    received = checked_received(received)
    return deadline_for(received, regime), received, regime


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
    cleaned = cache(register.without_anyone)
    for person, request in zip(people, requests, strict=True):
        text = cleaned(without_ids(reason, [person], own=True))
        register.update(request.number, reason=_joined(request.reason, text))
    return _saved(files, register, people, requests)


def _log(
    files: Transaction,
    register: Register,
    action: str,
    names: tuple[str, ...],
    details: dict[str, Any],
    annex: Annex | None = None,
) -> None:
    annex = annex or Annex(requested=names)
    entry = journal.append(
        files,
        action,
        annex=annex,
        details=details | {"requests": len(names)},
        date_only=register.holder.discreet,
    )
    register.apply(entry, annex)


def _saved(
    files: Transaction, register: Register, people: tuple[str, ...], requests: list[Request]
) -> list[Request]:
    # Struck at once, since a report written today must not hold an id that is erased tomorrow.
    register.strike(people)
    register.save(files)
    return [register.requests[request.number - 1] for request in requests]


def _joined(*texts: str) -> str:
    """Each part once, so that entering the same request again changes nothing."""
    return "; ".join(dict.fromkeys(part for text in texts for part in text.split("; ") if part))


def _text(text: str, flag: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{flag} is longer than the limit of {MAX_TEXT_LENGTH:,} characters. Shorten it.")
    return text.strip().encode(errors="replace").decode()
