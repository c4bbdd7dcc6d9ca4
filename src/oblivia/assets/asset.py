"""What the erasure procedure asks of a thing that holds people.

An asset finds a person, takes them out, and says what it now is. Ids, twins, the register, the ledger, the
commit, `restore`, `scan` and the report are written once, above it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from oblivia.auditing.finding import Finding
from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.ledger.entries import Annex, Entry, Erasure
from oblivia.ledger.log import Item
from oblivia.ledger.receipts import Claim
from oblivia.register.register import Register
from oblivia.standings.holder import Holder
from oblivia.standings.resolving import Resolution
from oblivia.standings.screening import LaterTwins
from oblivia.store.snapshot import Snapshot
from oblivia.store.transaction import Transaction
from oblivia.tables.options import ReadOptions
from oblivia.targets.quality import Quality
from oblivia.unlearning.policy import Policy

if TYPE_CHECKING:
    from oblivia.tables.searching.pieces import Sought, Table

Newer = Sequence[tuple[Entry, Item]]
"""The entries that a backup has just taken over from a newer ledger."""


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What taking people out did to an asset."""

    rows: int
    people: int
    method: str
    guarantee: Guarantee
    audit: Finding | None = None
    accepted: bool = False
    rebuilt: bool = False
    """Whether the asset was made anew, which ends what earlier approximate erasures left."""
    only_planned: bool = False
    """Whether a dry run stopped before the work."""
    column: str | None = None
    """That by whose value the rows were chosen, if they were."""
    row_keys: tuple[str, ...] = ()
    contents: tuple[str, ...] = ()
    """These two are for the `Annex`, so that a backup finds rows that no id names."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """An asset as a report shows it. What is None is left out."""

    noun: str
    kind: str
    guarantee: Guarantee
    unit: str = "row"
    rows: int | None = None
    people: int | None = None
    sha256: str | None = None
    withdrawn: bool = False
    quality: Quality | None = None
    notices: tuple[str, ...] = ()
    task: str | None = None
    base_model: str | None = None
    """The sentence which says that a pretrained model is out of scope."""


class Lost(Record, frozen=True, kw_only=True):
    """An entry of the ledger whose rows or file a backup does not have."""

    entry: int
    time: str
    action: str
    rows: int | None
    leave_out: tuple[int, ...] = ()
    """Without a person column: the rows of that file, from 1, whose erasure has been asked for since."""


E = TypeVar("E", bound=Effect)


class Asset(ABC, Generic[E]):
    """One state of an asset. Give it a `Transaction` to change it."""

    can_undo: ClassVar[bool] = True
    """Whether abandoning the transaction takes back the work of `erase`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @property
    def files(self) -> Transaction:
        assert isinstance(self.snapshot, Transaction)
        return self.snapshot

    @cached_property
    def register(self) -> Register:
        return Register(self.holder)

    @property
    @abstractmethod
    def holder(self) -> Holder: ...

    @abstractmethod
    def erase(self, named: Resolution, policy: Policy, *, dry_run: bool = False) -> E:
        """Take out the people who are `held`, and all that was learnt from them."""

    @abstractmethod
    def limits(self, effect: E, guarantee: Guarantee) -> tuple[str, ...]:
        """What a receipt for this does not prove."""

    @abstractmethod
    def sign(self, action: str, effect: E, annex: Annex, erasure: Erasure) -> Entry:
        """Store the new state, and sign an entry with whatever may be said of it."""

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def sought(self, reading: ReadOptions) -> "Sought":
        """What the tables that it learnt from look like, for `scan`."""

    @property
    def retraining(self) -> Guarantee | None:
        """The guarantee that `retrain` would give, if it can be run."""
        return None

    @property
    def is_on_a_server(self) -> bool:
        """Whether asking its holder opens a connection."""
        return False

    def outline(self) -> Description:
        """As much of `describe` as the workspace's own files give."""
        return self.describe()

    def returned(self) -> list[str]:
        """The people who were answered and have rows now, where nothing can keep those out."""
        return []

    def begin(self) -> None:
        """The first step of any change."""
        self.files.signer()  # A missing key should stop the work before it starts.

    def with_evidence(self, claim: Claim, person: str) -> Claim:
        """A person's part of a receipt, with any proof of its own that the asset can add."""
        return claim

    def has_committed_to_erase(self, person: str) -> bool:
        """Whether an auditor was told that the next state is without this person."""
        return False

    def catch_up(self, newer: Newer, people: set[str], policy: Policy, *, drop_rows: bool) -> E:
        """In a backup, erase again what `newer` erased. `people` are those of them whom it holds."""
        return self.erase(Resolution(held=people), policy)

    def caught_up(self, newer: Newer, effect: E) -> tuple[Lost, ...]:
        """The last step of `restore`. Returns the additions that the backup does not have."""
        return tuple(lost(entry) for entry, _ in newer if entry.action in ("add", "replace"))

    def row_keys_in(self, table: "Table", reading: ReadOptions) -> Iterable[str]:
        """The `Effect.row_keys` that a table's rows would have."""
        return ()

    def live_traces(self, twins: LaterTwins) -> Iterable[tuple[str, str]]:
        """For `scan`: where the asset itself has erased people again, and a sentence on how many."""
        return ()

    def own_files(self) -> Iterable[bytes]:
        """The files that an export of this state has, beside those whose hash is in the ledger."""
        return ()


AnyAsset = Asset[Any]


def lost(entry: Entry) -> Lost:
    return Lost(entry=entry.index, time=entry.time, action=entry.action, rows=entry.details.get("rows"))
