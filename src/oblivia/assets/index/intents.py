"""The people who are being taken out of a store.

The store and the ledger cannot commit together. So this is committed first, and until the entry is signed
they count as held. Otherwise a kill in between would make the next run sign that they were not found.
"""

from msgspec.structs import replace

from oblivia.core.records import Record
from oblivia.indexes.store import Gap, VectorStore
from oblivia.store.snapshot import Snapshot
from oblivia.store.transaction import Transaction

INTENTS = "intents.json"


class Intent(Record, frozen=True, kw_only=True):
    """
    Attributes:
        mark: That of the store without the person's rows.
        is_done: Whether the store has been seen with that mark.
    """

    rows: int
    gaps: tuple[Gap, ...]
    mark: int | None
    is_done: bool = False


def read_intents(snapshot: Snapshot, store: VectorStore) -> dict[str, Intent]:
    if INTENTS not in snapshot:
        return {}
    # A mark that the store does not bear is void, and a later build may get it again.
    mark = store.mark()
    return {
        person: replace(one, is_done=one.is_done or (mark is not None and one.mark == mark), mark=None)
        for person, one in snapshot.record(INTENTS, dict[str, Intent]).items()
    }


def put_intents(files: Transaction, intents: dict[str, Intent]) -> None:
    if intents:
        files.put_record(INTENTS, intents)
    else:
        files.drop(INTENTS)
