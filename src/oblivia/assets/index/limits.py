"""What a receipt for an index says was searched, and what is out of reach."""

from collections.abc import Collection

from oblivia.core.evidence import Guarantee
from oblivia.indexes.store import Gap

GAPS: dict[Gap, str] = {
    "server": "The table was rewritten by its server, whose files could not be searched. The server's "
    "write-ahead log, statistics, replicas and backups are out of reach, and may still hold deleted rows.",
    "blind": "Some erased rows could not be found in the store's files even beforehand, so the search "
    "does not show that they are gone.",
    "elsewhere": "Some vectors or texts of the erased rows are still in the store's files, as in "
    "another collection. Those were not erased.",
    "unsearched": "Some of the rows had left the store by other means after the work began, so their bytes "
    "could not be searched for.",
    "partly": "Some vectors or texts could not be seen in the files beforehand, as when a store compresses "
    "them. For those, the search shows nothing.",
}
WEAKER_BEFORE = "An earlier answer to one of these people was attested, and what it left may still be there."
_REBUILT = "The index was built anew from the rows that remain, and its old files were deleted."
_SEARCHED = (
    "The files that hold the index were searched for the vectors and texts of the erased rows, before and "
    "afterwards. What is too short to tell, or is in a kept row too, does not count."
)
_NONE_LEFT = "Each erased row was found beforehand, and nothing of them afterwards."
_OUT_OF_REACH = (
    "This is the operator's signed statement about one index. Other collections, backups and snapshots, the "
    "disk's free space, the source documents and the model that made the vectors are out of reach."
)
_BY_ID = (
    "It covers the rows whose person field held one of the ids. Other rows may name the same person, and "
    "nothing stops the store from taking their rows in again."
)
_OWNERLESS = "Some rows of the index have no id in that field, so whose they are is unknown. They remain."


def guarantee_of(gaps: Collection[Gap]) -> Guarantee:
    """A row that was seen by its vector needs no sight of its text."""
    return Guarantee.ATTESTED if set(gaps) - {"partly"} else Guarantee.EXACT


def limits_of(gaps: Collection[Gap], *, has_rows: bool, ownerless: bool) -> tuple[str, ...]:
    has_files = "server" not in gaps
    return (
        *[_REBUILT] * has_files,
        *[_SEARCHED] * (has_files and has_rows and "unsearched" not in gaps),
        *[_NONE_LEFT] * (has_rows and guarantee_of(gaps) == Guarantee.EXACT),
        *(sentence for gap, sentence in GAPS.items() if gap in gaps),
        _OUT_OF_REACH,
        _BY_ID,
        *[_OWNERLESS] * ownerless,
    )
