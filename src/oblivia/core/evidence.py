"""The words in which every result says how much it can be trusted."""

from enum import StrEnum


class Guarantee(StrEnum):
    EXACT = "exact"
    """The model is one that never saw the erased rows."""
    APPROXIMATE = "approximate"
    """The model was changed to behave like one, and the audit's verdict stands beside it."""
    ATTESTED = "attested"
    """The user's own code retrained it, and was given none of the erased rows."""


class Verdict(StrEnum):
    FORGOTTEN = "forgotten"
    NOT_FORGOTTEN = "not-forgotten"
    OVER_FORGOTTEN = "over-forgotten"
    INCONCLUSIVE = "inconclusive"

    @property
    def refuses(self) -> bool:
        """Whether the audit found something wrong, rather than nothing or too little to tell."""
        return self in (Verdict.NOT_FORGOTTEN, Verdict.OVER_FORGOTTEN)
