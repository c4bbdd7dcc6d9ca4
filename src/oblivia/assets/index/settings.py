"""What `index attach` was told."""

from oblivia.core.records import Record
from oblivia.indexes.store import Address

INDEX = "index.json"


class Service(Record, frozen=True, kw_only=True):
    """The user's commands for the process that has the store open, and the folder in which they run."""

    stop: tuple[str, ...]
    start: tuple[str, ...]
    folder: str


class IndexSettings(Record, frozen=True, kw_only=True):
    address: Address
    service: Service | None = None
