"""What a request may say. No message repeats a value, which may be a person's id."""

from collections.abc import Mapping
from datetime import date
from typing import get_args

from oblivia.core.errors import InputError
from oblivia.desk.errors import FieldError
from oblivia.desk.names import id_name_of
from oblivia.people.ids import PersonId, as_ids
from oblivia.register.deadlines import EARLIEST_YEAR, Regime, checked_received

DEFAULT_ID_NAME = "person"
MAX_ID_LENGTH, MAX_IDENTIFIERS, MAX_IDENTIFIER_LENGTH, MAX_TEXT_LENGTH = 200, 20, 500, 2000


def request_id_of(text: str) -> str:
    text = text_of(text, "id", MAX_ID_LENGTH)
    if not text.isprintable() or not text.strip("."):  # A URL cannot hold . or .. as a step.
        raise FieldError("id", "The request's id must be one line of text, such as the ticket's number.")
    return text


def identifiers_of(person: PersonId | None, identifiers: Mapping[str, PersonId] | None) -> dict[str, str]:
    if (person is None) == (identifiers is None):
        raise FieldError("person", "Give either person or identifiers.")
    field = "identifiers" if person is None else "person"
    given = {DEFAULT_ID_NAME: person} if identifiers is None else identifiers
    if not 0 < len(given) <= MAX_IDENTIFIERS:
        raise FieldError(field, f"Give from 1 to {MAX_IDENTIFIERS} identifiers.")
    found: dict[str, str] = {}
    for name, value in given.items():
        try:
            (text,) = as_ids([None if isinstance(value, bool) else value])
        except InputError:
            text = ""
        if not 0 < len(text) <= MAX_IDENTIFIER_LENGTH or any(mark < " " for mark in text):
            raise FieldError(field, f"A person's id is one line of 1 to {MAX_IDENTIFIER_LENGTH} characters.")
        if found.setdefault(id_name_of(name, field), text) != text:
            raise FieldError(field, "One identifier is given twice, with different values. Give it once.")
    return found


def received_of(day: date) -> date:
    if not isinstance(day, date):
        raise FieldError("received", "The date received must be a datetime.date.")
    try:
        return checked_received(day)
    except InputError:
        raise FieldError(
            "received", f"The date received must be from {EARLIEST_YEAR} on, and not in the future."
        ) from None


def regime_of(regime: str) -> Regime:
    known: dict[str, Regime] = {one: one for one in get_args(Regime)}
    if (name := str(regime).strip().lower()) not in known:
        raise FieldError("regime", f"The regime is {' or '.join(known)}.")
    return known[name]


def text_of(text: str, field: str, most: int = MAX_TEXT_LENGTH) -> str:
    if not isinstance(text, str) or len(text) > most or text != text.encode(errors="replace").decode():
        raise FieldError(field, f"The {field} must be text of at most {most:,} characters.")
    return text.strip()
