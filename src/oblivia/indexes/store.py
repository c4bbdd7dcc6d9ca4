"""What an index asks of the store that holds it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from oblivia.core.errors import InputError, unknown
from oblivia.core.records import Record
from oblivia.people.ids import DeclaredKind, canonical, id_text
from oblivia.tables.cells.values import column_key

StoreKind = Literal["chroma", "lancedb", "pgvector"]
Gap = Literal["server", "blind", "elsewhere", "unsearched", "partly"]
"""Where the evidence falls short. `assets.index.limits` has the sentence for each."""
Drafting = Callable[[Path], AbstractContextManager[Path]]
"""Gives a private folder inside the given one, which is deleted afterwards, even after a kill."""

NOBODY = ""
"""The owner of a row whose person field is empty."""


class Address(Record, frozen=True, kw_only=True):
    """
    Attributes:
        place: An absolute path, or a URL without its password.
        person: The field that holds each row's id.
    """

    store: StoreKind
    place: str
    collection: str
    person: str
    id_kind: DeclaredKind = "text"

    def owner(self, value: object) -> str:
        """The id that a value of the person field stands for."""
        if isinstance(value, list | tuple | dict):
            raise InputError(
                f"The field {self.person!r} of {self.collection!r} holds a list or a record, and a row can "
                "have only one person. Name a field that holds one id."
            )
        return canonical(id_text(value), self.id_kind)

    def field_among(self, fields: Collection[str]) -> str:
        """The store's own spelling of the person field."""
        alike = sorted(name for name in fields if column_key(name) == column_key(self.person))
        if not alike:
            raise unknown(f"field in {self.collection!r} named", self.person, sorted(fields))
        if len(alike) > 1:
            raise InputError(
                f"Rows of {self.collection!r} have both {alike[0]!r} and {alike[1]!r}, so a person could be "
                "missed. Keep the ids in one field."
            )
        return alike[0]


class Searched(Record, frozen=True, kw_only=True):
    """How many of the erased rows' vectors, or texts, the search of a store's files found.

    Attributes:
        sought: Those that are long enough to tell, and that no kept row has too.
    """

    sought: int = 0
    before: int = 0
    after: int = 0


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """An erasure that has not yet touched the store.

    Attributes:
        rows: How many each person has.
        kept: The owners of the other rows.
        mark: What `VectorStore.mark` will give once this is carried out.
    """

    rows: Counter[str]
    kept: Counter[str]
    gaps: frozenset[Gap]
    carry_out: Callable[[], None]
    mark: int | None = None
    vectors: Searched | None = None
    texts: Searched | None = None


class VectorStore(ABC):
    """Its errors are Oblivia's own, and quote no row."""

    gaps: ClassVar[frozenset[Gap]] = frozenset()
    """Those that every erasure from it has."""

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def census(self) -> Counter[str]:
        """How many rows each owner has now. It writes nothing, and is safe while the store is in use."""

    @abstractmethod
    def check(self) -> str:
        """Refuse a collection or a field from which nobody could be erased. Returns the field's spelling."""

    @abstractmethod
    def preparing(
        self, people: Collection[str], drafting: Drafting, *, accept: bool
    ) -> AbstractContextManager[Prepared]:
        """With no people, it still purges what earlier deletes left. No copy outlives the block.

        Args:
            accept: Go on although something that the user keeps, other than a present row, would be lost.
        """

    def mark(self) -> int | None:
        """What tells this build of the store from any other, if anything does."""
        return None
