"""The desk's records in a privacy officer's words. A tone is good, warn, bad or calm."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime

from oblivia.core.evidence import INDEX_MEANINGS
from oblivia.core.flags import command_line
from oblivia.desk.register.records import AssetAnswer, DeskRequest, Noun
from oblivia.desk.register.views import SOON
from oblivia.desk.storage.events import Event

REGIMES = {"gdpr": "GDPR", "ccpa": "CCPA"}

STATUSES = {
    "open": ("calm", "Open"),
    "needs-attention": ("warn", "Needs attention"),
    "done": ("good", "Done"),
    "refused": ("plain", "Refused"),
}

GUARANTEES = {
    "exact": "The model is one that never saw the erased data.",
    "attested": "Your team's own code trained the model again, and was given none of the erased data. "
    "Oblivia cannot see inside that code.",
    "approximate": "The model was adjusted, not rebuilt, so a trace of the erased data may remain "
    "until it is trained again.",
}
INDEX_GUARANTEES = {name.value: f"{text[0].upper()}{text[1:]}." for name, text in INDEX_MEANINGS.items()}

_TROUBLES = {
    "missing-identifier": "An identifier is missing",
    "unusable-identifier": "An identifier cannot be used",
    "twin": "A near match needs a decision",
    "gate": "The result failed its check",
    "failed": "The {} could not be changed",
    "publish": "The new version is not in service",
}

RUNS = {
    "queued": ("calm", "Waiting to start"),
    "running": ("calm", "Running"),
    "done": ("good", "Finished"),
    "failed": ("bad", "Failed"),
    "interrupted": ("warn", "Interrupted"),
}

STAGES = {
    "waiting": "Waiting for its turn",
    "erasing": "Erasing",
    "publishing": "Putting the new version into service",
    "done": "Finished",
    "failed": "Failed",
}

DELIVERIES = {
    "waiting": ("calm", "Not yet told"),
    "delivered": ("good", "Told"),
    "failed": ("bad", "Not told"),
}

_DEEDS = {
    "submit": "Entered",
    "extend": "Deadline extended",
    "postpone": "That correction put off the deadline of {}",
    "refuse": "Refused",
    "stays-erased": "{} had already erased the identifier that was given before",
    "done": "Done: every model has answered",
    "receipt": "Receipt fetched",
    "twins-erase": "Near match in {} judged to be the same person",
    "twins-distinct": "Near match in {} judged to be someone else",
    "accept": "Result in {} accepted despite its check",
}
_CORRECTED = {"identifiers": "Identifiers", "received": "Date received", "regime": "Law"}
_ACTORS = {"user": "{}", "token": "the connected system {}", "batch": "run {}", "operator": "the engineer {}"}


def plain(message: object) -> str:
    """A message without its advice for the command line."""
    with command_line():
        text = re.sub(r" with `oblivia [^`]*`", "", str(message))
    kept = (one for one in re.split(r"(?<=[.?]) (?=[A-Z])", text) if not re.search(r"`|(?<!\S)--[a-z]", one))
    return re.sub(r"\b([Aa]) batch\b", r"\1 run", " ".join(kept)) or "That cannot be used as it is."


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def moment(time: str) -> str:
    """In the server's time zone, which deadlines follow too."""
    when = datetime.fromisoformat(time).astimezone()
    return f"{day(when)}, {when:%H:%M %Z}"


def label(id_name: str) -> str:
    return re.sub(r"\bid\b", "ID", id_name.replace("_", " ").capitalize(), flags=re.IGNORECASE)


def timing(request: DeskRequest, today: date) -> tuple[str, str]:
    if (left := request.days_left(today)) < 0:
        return "bad", f"{count(-left, 'day')} late"
    if not request.is_waiting:
        return "plain", "In time"
    return "warn" if left <= SOON.days else "plain", f"{count(left, 'day')} left" if left else "Due today"


def trouble(problem: str, noun: Noun) -> str:
    return _TROUBLES[problem].format(noun)


def meaning(guarantee: str, noun: Noun) -> str:
    return (INDEX_GUARANTEES if noun == "index" else GUARANTEES)[guarantee]


def kinds(answers: Iterable[AssetAnswer], joint: str) -> str:
    """As in "each model and index"."""
    return f" {joint} ".join(sorted({one.noun for one in answers}, reverse=True)) or "model"


def progress(request: DeskRequest) -> str:
    """One line for a list."""
    if troubled := [one for one in request.assets if one.problem and not one.decided]:
        first = troubled[0]
        others = f" and {len(troubled) - 1} more" if troubled[1:] else ""
        return f"{trouble(str(first.problem), first.noun)} ({first.name}{others})"
    if request.status == "refused":
        return "Closed with a reason"
    if request.is_waiting:
        return "Waits for the next run" if request.assets else "Waits for a model to be linked"
    erased = Counter(one.noun for one in request.assets if one.standing == "erased")
    if not erased:
        return f"Found in no {kinds(request.assets, 'or')}"
    places = [count(erased["model"], "model")] * ("model" in erased)
    places += [count(erased["index"], "index", "indexes")] * ("index" in erased)
    unknown = len(request.assets) - erased.total()
    return f"Erased from {' and '.join(places)}" + f", not found in {unknown}" * bool(unknown)


def standing(answer: AssetAnswer, request: DeskRequest) -> tuple[str, str]:
    if answer.decided:
        return "calm", "Decided, waits for the next run"
    if answer.problem:
        return "bad" if answer.problem in ("failed", "gate", "publish") else "warn", trouble(
            answer.problem, answer.noun
        )
    if answer.standing in ("erased", "not-found"):
        found = "Erased" if answer.standing == "erased" else "Not found"
        return ("good", found) if answer.final else ("calm", f"{found}, not yet confirmed")
    return ("calm", "Waits for the next run") if request.is_waiting else ("plain", "Not erased")


def actor(name: str) -> str:
    kind, _, rest = name.partition(" ")
    return _ACTORS[kind].format(rest) if kind in _ACTORS and rest else name


def deed(event: Event) -> str:
    if event.action == "amend":
        return f"{_CORRECTED[str(event.subject)]} corrected"
    return _DEEDS.get(event.action, event.action.replace("-", " ").capitalize()).format(event.subject)
