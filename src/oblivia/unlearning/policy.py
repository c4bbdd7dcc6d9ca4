"""What the user asks of an erasure, and the records of what would be and was tried. No torch is needed."""

from typing import Literal

from oblivia.auditing.finding import Finding
from oblivia.core.errors import CheckFailedError, InputError, unknown
from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.forgetting.methods import DEFAULT_EFFORT, METHODS
from oblivia.language.methods import TEXT_METHODS

DEFAULT_BUDGET = 600.0
EXACT_METHODS = ("downdate", "retrain", "shards")

Requirement = Literal["exact", "forgotten"]


class Policy(Record, frozen=True, kw_only=True):
    """
    Args:
        method: `auto`, an exact route or an approximate method.
        budget: The seconds that `auto` may spend on an exact route before it tries an approximate one.
        require: Accept nothing less than an exact route, or than the verdict `forgotten`.
        accept: Let an approximate result stand although it failed the gate's checks.
        effort: The work that an approximate method spends, as a share of a retrain's.
    """

    method: str = "auto"
    budget: float = DEFAULT_BUDGET
    require: Requirement | None = None
    accept: bool = False
    effort: float = DEFAULT_EFFORT

    def __post_init__(self) -> None:
        if self.method not in (names := ("auto", *EXACT_METHODS, *METHODS, *TEXT_METHODS)):
            raise unknown("method", self.method, names)
        if self.require not in (None, "exact", "forgotten"):
            raise unknown("requirement", str(self.require), ("exact", "forgotten"))
        if not self.budget >= 0:
            raise InputError(f"The budget is {self.budget}. It must be a number of seconds, 0 or more.")
        if not 0 < self.effort <= 1:
            raise InputError(
                f"The effort is {self.effort}. It must be a share of a retrain: above 0, up to 1."
            )
        if self.require == "exact" and self.method not in ("auto", *EXACT_METHODS):
            raise InputError(f"{self.method!r} is approximate, but an exact route is required. Use 'auto'.")


class Route(Record, frozen=True, kw_only=True):
    """One way to serve a request.

    Attributes:
        seconds: Its estimated time, where that can be known.
        reason: Why it is not available.
    """

    method: str
    guarantee: Guarantee
    seconds: float | None
    available: bool = True
    reason: str = ""


class Plan(Record, frozen=True, kw_only=True):
    """What an erasure would do.

    Attributes:
        order: The methods that would be tried, until one passes.
        audit_has_power: Whether the audit would catch a method that changed nothing of note.
    """

    routes: tuple[Route, ...]
    order: tuple[str, ...]
    audit_has_power: bool
    audit_reason: str

    def __str__(self) -> str:
        lines = [f"{'Method':<17}{'Guarantee':<13}Time"]
        for route in self.routes:
            time = "time unknown" if route.seconds is None else f"about {route.seconds:,.1f} s"
            detail = time if route.available else f"not available: {route.reason}"
            lines.append(f"{route.method:<17}{route.guarantee:<13}{detail}")
        power = "could tell" if self.audit_has_power else "could not tell"
        lines += [
            f"Would try: {', then '.join(self.order)}.",
            f"An audit {power} whether it worked. {self.audit_reason}",
        ]
        return "\n".join(lines)


class Attempt(Record, frozen=True, kw_only=True):
    """A candidate that was turned down."""

    method: str
    refusal: str
    seconds: float
    audit: Finding | None = None


class RefusedError(CheckFailedError):
    """No candidate passed the gate. `attempts` says what was tried."""

    def __init__(self, message: str, attempts: tuple[Attempt, ...] = ()) -> None:
        super().__init__(message)
        self.attempts = attempts
