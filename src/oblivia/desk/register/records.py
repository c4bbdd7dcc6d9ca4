"""A request as the desk shows it. None of it names the person."""

from datetime import date
from typing import Literal

from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.desk.storage.papers import Note
from oblivia.ledger.entries import Standing
from oblivia.register.deadlines import Regime

RequestStatus = Literal["open", "needs-attention", "done", "refused"]
Trouble = Literal["missing-identifier", "unusable-identifier", "twin", "gate", "failed", "publish"]
Noun = Literal["model", "index"]
"""What an officer calls a linked workspace. An agent is a model."""

WAITING = "status IN ('open', 'needs-attention')"
"""The condition on requests that have not ended."""

REASONS: dict[Trouble, str] = {
    "missing-identifier": "The {noun} {name} knows people by {id_name}, and the request gives none.",
    "unusable-identifier": "The request's {id_name} cannot be an id in the {noun} {name}.",
    "twin": "The {noun} {name} holds an id that is nearly the same, and may be the same person's.",
    "gate": "The {noun} {name} was not changed, since the result failed its check.",
    "failed": "The {noun} {name} could not be changed.",
    "publish": "The {noun} {name} has answered, but its new version could not be put into service.",
}


class AssetAnswer(Record, frozen=True, kw_only=True):
    """
    Attributes:
        standing: None until the model has answered.
        final: Whether it has answered with no doubt and, if it has somewhere to go, been published.
        decided: Whether an officer's decision waits for the next batch.
    """

    name: str
    noun: Noun = "model"
    id_name: str
    standing: Standing | None
    guarantee: Guarantee | None
    entry: int | None
    final: bool
    problem: Trouble | None
    reason: str | None
    decided: bool


class DeskRequest(Record, frozen=True, kw_only=True):
    """
    Attributes:
        id: The ticket system's own. Once the request ends, a person's id within it is struck.
        reason: Why it needs attention, or was refused.
        extended_on: An extension that came after the first deadline leaves `deadline` where it was.
    """

    id: str
    number: int
    status: RequestStatus
    reason: str | None
    received: date
    regime: Regime
    deadline: date
    extended_on: date | None
    closed: date | None
    ticket: str
    notes: tuple[Note, ...]
    assets: tuple[AssetAnswer, ...]
    warnings: tuple[str, ...] = ()

    @property
    def is_waiting(self) -> bool:
        return self.closed is None

    def days_left(self, today: date) -> int:
        """Negative if the request is, or was answered, past its deadline."""
        return (self.deadline - (self.closed or today)).days


class Accepted(Record, frozen=True, kw_only=True):
    """The result of `submit`. `new` is false for a repeat."""

    request: DeskRequest
    new: bool
    warnings: tuple[str, ...] = ()


class RegisterCounts(Record, frozen=True, kw_only=True):
    """`overdue` and `due_soon` are among those that are open or need attention."""

    open: int
    needs_attention: int
    done: int
    refused: int
    overdue: int
    due_soon: int
