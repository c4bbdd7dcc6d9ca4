"""What a workspace knows about its current model."""

from typing import Literal

from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.targets.quality import Quality

STATE = "state.json"
ENCODER = "encoder.json"
POOL = "pool.json"

RETRAIN_AFTER_REQUESTS = 10
RETRAIN_AFTER_SHARE = 0.1
_COARSE = ("rmse", "loss", "ndcg_at_100")


class Copy(Record, frozen=True, kw_only=True):
    """Something that was written outside the workspace, where no request can reach it."""

    kind: Literal["export", "proof"]
    path: str
    time: str
    stale: bool = False
    """Whether it was made from rows that have since been erased."""


class State(Record, frozen=True, kw_only=True):
    model_sha256: str | None = None
    """None before the first training, and once erasures have left too few rows for a model."""
    guarantee: Guarantee = Guarantee.EXACT
    quality: Quality | None = None
    fit_seconds_per_row: float = 0.0
    approximate_requests: int = 0
    approximate_rows: int = 0
    numbered: int = 0
    """The last row number that was given out as an id."""
    sources: tuple[str, ...] = ()
    """Keyed digests of the files that were read."""
    withheld: dict[str, tuple[int, ...]] = {}  # noqa: RUF012 (msgspec copies an empty default)
    """For the digest of a file that a restored backup lost, the rows that may not come back with it."""
    replaced: str | None = None
    """When a snapshot last took the place of the rows."""
    copies: tuple[Copy, ...] = ()

    @property
    def heldout_accuracy(self) -> float | None:
        return self.quality.accuracy if self.quality else None

    @property
    def public_quality(self) -> dict[str, float | None]:
        """For the ledger, whose entries reach erased people.

        Errors are coarse, since two exact means that differ by one held-out person give that person's own.
        """
        errors = {f"heldout_{name}": getattr(self.quality, name, None) for name in _COARSE}
        coarse = {name: float(f"{error:.3g}") for name, error in errors.items() if error is not None}
        return {"heldout_accuracy": self.heldout_accuracy, **coarse}

    def retrain_due(self, rows: int) -> bool:
        """Approximate requests add up, and each is audited only by itself."""
        enough_rows = self.approximate_rows >= RETRAIN_AFTER_SHARE * rows > 0
        return self.approximate_requests >= RETRAIN_AFTER_REQUESTS or enough_rows
