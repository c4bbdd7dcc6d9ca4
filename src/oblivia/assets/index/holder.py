"""The people in an index. It asks the store in every command, since an erased person can come back."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from oblivia.assets.index.intents import Intent, read_intents
from oblivia.core.errors import ObliviaError, UnreachableError
from oblivia.indexes.store import NOBODY, VectorStore
from oblivia.people import twins
from oblivia.standings.holder import Holder
from oblivia.store.snapshot import Snapshot


class StoreHolder(Holder):
    def __init__(self, snapshot: Snapshot, store: VectorStore) -> None:
        super().__init__(snapshot)
        self._store, self.id_kind, self.person_column = store, store.address.id_kind, store.address.person

    @cached_property
    def census(self) -> Counter[str]:
        """A store that was attached and now fails is no fault of this command's arguments."""
        try:
            return self._store.census()
        except (ObliviaError, OSError) as cause:
            raise UnreachableError(str(cause)) from cause

    @cached_property
    def intents(self) -> dict[str, Intent]:
        return read_intents(self.snapshot, self._store)

    def near(self, people: Collection[str]) -> Mapping[str, set[str]]:
        return twins.near(people, self.people() if people else ())

    def people(self) -> Iterable[str]:
        return {*self.census, *self.intents} - {NOBODY}

    def named(self, pseudonyms: set[bytes]) -> set[str]:
        held = self.people() if pseudonyms else ()
        return {person for person in held if self.snapshot.pseudonym(person) in pseudonyms}

    def cannot_say(self, people: list[str]) -> str:
        raise AssertionError("An index knows its people by their ids.")

    @property
    def why_absent(self) -> str:
        return (
            "Rows that the store's own delete took out are still in its files, until a request is answered."
        )
