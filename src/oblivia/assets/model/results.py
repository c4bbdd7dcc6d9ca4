"""What the commands on a model return. Each is also the JSON that its command prints."""

from datetime import date

from oblivia.auditing.finding import Finding
from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.core.tasks import Task
from oblivia.models.state import Copy
from oblivia.people.ids import IdKind
from oblivia.targets.quality import Quality
from oblivia.unlearning.policy import Plan


class Addition(Record, frozen=True, kw_only=True):
    """The result of `add`. `rows` and `people` are totals, and `skipped_rows` were those of erased people."""

    rows: int
    people: int
    added_rows: int
    skipped_rows: int
    twin_rows: int = 0
    already_added: bool
    guarantee: Guarantee
    heldout_accuracy: float | None
    model_sha256: str | None
    quality: Quality | None = None
    warnings: tuple[str, ...] = ()


class Filtered(Record, frozen=True, kw_only=True):
    """The result of `filter`: the rows written, and those of erased people that were left out."""

    rows: int
    skipped_rows: int
    twin_rows: int = 0
    warnings: tuple[str, ...] = ()


class Outcome(Record, frozen=True, kw_only=True):
    """The result of `forget`.

    Attributes:
        rows: The rows that this call erased.
        people: The people whom it erased. For a selection of rows, those who have none left.
        not_found: The ids that had no rows. They are barred from now on.
        already_erased: The ids that an earlier request dealt with.
        doubtful: The ids that have no rows while a twin has. They are barred, and their requests stay open.
        twins: The held ids that are loosely equal to one that was named, and were not erased.
        guarantee: The weakest that holds for anyone who was named.
        model_sha256: None if too few rows are left for a model.
        receipt: The path of the batch receipt.
        accepted: Whether `accept` overrode a failed check.
        limits: What the receipt does not prove.
        stale_copies: Exports and proofs that still hold the erased rows or their influence.
        plan: In a dry run, the routes and their estimated times.
    """

    rows: int = 0
    people: int = 0
    not_found: int = 0
    already_erased: int = 0
    doubtful: tuple[str, ...] = ()
    twins: tuple[str, ...] = ()
    method: str
    guarantee: Guarantee
    audit: Finding
    heldout_accuracy: float | None
    quality_before: Quality | None
    quality: Quality | None
    model_sha256: str | None
    export_sha256: str | None = None
    receipt: str | None = None
    seconds: float = 0.0
    accepted: bool = False
    limits: tuple[str, ...] = ()
    stale_copies: tuple[Copy, ...] = ()
    proof: str | None = None
    dry_run: bool = False
    plan: Plan | None = None
    warnings: tuple[str, ...] = ()


class Misanswer(Record, frozen=True, kw_only=True):
    """Someone whom an earlier version signed as not found, though a twin of their id is held."""

    person: str
    twin: str
    entry: int

    def __str__(self) -> str:
        return (
            f"Entry {self.entry} signed 'not found' for {self.person!r}, but its twin {self.twin!r} is held."
        )


class Status(Record, frozen=True, kw_only=True):
    """The result of `train`, `retrain` and `status`. `rows` and `people` include the held-out ones."""

    model: str
    rows: int
    people: int
    heldout_rows: int
    heldout_accuracy: float | None
    quality: Quality | None
    model_sha256: str | None
    guarantee: Guarantee
    public_key: str
    id_kind: IdKind
    barred_people: int
    doubtful_people: int
    misanswered: tuple[Misanswer, ...]
    unsound_answers: int
    """The answers of 'not found' that an earlier version signed without a person column to go by."""
    approximate_requests: int
    retrain_due: bool
    open_requests: int
    overdue_requests: int
    next_deadline: date | None
    stale_copies: tuple[Copy, ...]
    types: dict[str, str] = {}  # noqa: RUF012 - msgspec copies an empty default.
    """The type of each feature, in the source's order."""
    units: dict[str, str] = {}  # noqa: RUF012
    """The unit of each number that has one."""
    task: Task = "classification"
    items: int | None = None
    """How many items a recommender knows."""
    committed_people: int = 0
    """Those whom a commitment names, while it waits for `proof retrain`."""
    warnings: tuple[str, ...] = ()


class Recommendation(Record, frozen=True, kw_only=True):
    """The result of `recommend`: the ids of items, best first, and their scores."""

    items: list[str]
    scores: list[float]
    model_sha256: str
    warnings: tuple[str, ...] = ()
