"""The words in which every result says how much it can be trusted."""

from collections.abc import Iterable
from enum import StrEnum


class Guarantee(StrEnum):
    EXACT = "exact"
    APPROXIMATE = "approximate"
    ATTESTED = "attested"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]

    @property
    def strength(self) -> int:
        return (Guarantee.APPROXIMATE, Guarantee.ATTESTED, Guarantee.EXACT).index(self)

    @staticmethod
    def weakest(guarantees: "Iterable[Guarantee]") -> "Guarantee":
        return min(guarantees, key=lambda guarantee: guarantee.strength)

    @staticmethod
    def strongest(guarantees: "Iterable[Guarantee]") -> "Guarantee":
        return max(guarantees, key=lambda guarantee: guarantee.strength)


_MEANINGS = {
    Guarantee.EXACT: "the model is one that never saw the erased data",
    Guarantee.APPROXIMATE: "the model was adjusted, not rebuilt, so a trace of the erased data may remain",
    Guarantee.ATTESTED: "the operator's own code retrained the model, and was given none of that data",
}
INDEX_MEANINGS = {
    Guarantee.EXACT: "the index was built anew without the erased rows, and a search of its files found them "
    "before and not afterwards",
    Guarantee.ATTESTED: "the erased rows were taken out of the index, but traces of them may remain "
    "in its store",
}


class Verdict(StrEnum):
    FORGOTTEN = "forgotten"
    NOT_FORGOTTEN = "not-forgotten"
    OVER_FORGOTTEN = "over-forgotten"
    INCONCLUSIVE = "inconclusive"

    @property
    def refuses(self) -> bool:
        """Whether the audit found something wrong, rather than nothing or too little to tell."""
        return self in (Verdict.NOT_FORGOTTEN, Verdict.OVER_FORGOTTEN)
