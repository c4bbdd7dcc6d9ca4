"""What the ledger says. An entry is signed and can be shown to anyone; its annex stays with the owner.

Each entry signs the Merkle root of all entries before it, so it is also a signed head of the ledger.
"""

import hashlib
from collections.abc import Iterable
from datetime import date
from typing import Any, Final, Literal

from oblivia.core.evidence import Guarantee, Verdict
from oblivia.core.hashing import digest, sha256
from oblivia.core.records import Record, to_json
from oblivia.ledger.merkle import Count, Hash, Tree
from oblivia.people.ids import IdKind, canonical

KIND = "entry"

Standing = Literal["erased", "not-found", "doubtful"]
AMEND, CONFIGURE = "amend", "configure"
UNBAR = "unbar"
READMITTED: Final = "readmitted"
"""What the leaves of an `unbar` entry have in place of a standing."""


def salt_of(secret: bytes, person: str) -> bytes:
    return hashlib.blake2s(person.encode(), key=secret, person=b"salt").digest()


def pseudonym_of(salt: bytes, person: str) -> bytes:
    """Stands for a person wherever the id may not. Without the salt, a guessed id cannot be tested."""
    return hashlib.sha256(b"person" + salt + person.encode()).digest()


def batch_leaf(standing: Standing | Literal["readmitted"], pseudonym: bytes) -> bytes:
    return digest("batch", standing, pseudonym)


class Annex(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The pseudonyms and opaque row keys behind an entry."""

    erased: tuple[Hash, ...] = ()
    not_found: tuple[Hash, ...] = ()
    requested: tuple[Hash, ...] = ()
    row_keys: tuple[Hash, ...] = ()
    doubtful: tuple[Hash, ...] = ()
    loose: tuple[tuple[Hash, Hash], ...] = ()
    """Each pseudonym of the batch with a keyed hash of its id's loose form, by which its twins are known."""
    distinct: tuple[Hash, ...] = ()
    """Hashes of the pairs of twins that the operator declared to be two people."""
    settled: tuple[Hash, ...] = ()
    contents: tuple[Hash, ...] = ()
    """Keys of erased rows that leave out the row's number, which a fresh export has changed."""
    readmitted: tuple[Hash, ...] = ()
    corrected: tuple[Hash, ...] = ()
    """The pseudonyms that take the place of those under `requested`, whose ids were mistyped."""
    withdrawn: tuple[Hash, ...] = ()
    """Those of the mistyped ids that had been barred as doubtful."""

    @property
    def sha256(self) -> str:
        return sha256(to_json(self))

    @property
    def batch(self) -> list[tuple[Standing, bytes]]:
        """The people whom the entry bars, in the order of the batch's Merkle tree."""
        groups: dict[Standing, tuple[str, ...]] = {
            "erased": self.erased,
            "not-found": self.not_found,
            "doubtful": self.doubtful,
        }
        return [(standing, bytes.fromhex(name)) for standing, names in groups.items() for name in names]

    def batch_tree(self) -> Tree:
        """An entry either bars people or readmits them."""
        readmitted = (batch_leaf(READMITTED, bytes.fromhex(name)) for name in self.readmitted)
        return Tree([*(batch_leaf(*member) for member in self.batch), *readmitted])


class Audit(Record, frozen=True, kw_only=True):
    verdict: Verdict
    rate: float | None
    interval: tuple[float, float] | None
    reason: str


class Erasure(Record, frozen=True, kw_only=True):
    """What was erased, how, and what the evidence does not cover."""

    selection: Literal["people", "class", "where", "restore"] = "people"
    column: str | None = None
    """`where` with no column stands for `--containing`, so that checkers of any age read its receipts."""
    rows: Count
    people: Count
    not_found: Count = 0
    doubtful: Count = 0
    method: str
    guarantee: Guarantee
    audit: Audit | None = None
    accepted: bool = False
    """Whether the operator overrode a failed check."""
    limits: tuple[str, ...] = ()


class Entry(Record, frozen=True, kw_only=True, omit_defaults=True):
    ledger_id: Hash
    index: Count
    previous_root: Hash
    time: str
    local_day: date | None = None
    """The operator's own date at that time, where it is not UTC's."""
    action: str
    id_kind: IdKind = "text"
    """Which spellings of an id the batch covers."""
    annex_sha256: Hash
    batch_root: Hash
    batch_size: Count
    model_sha256: Hash | None = None
    export_sha256: Hash | None = None
    """Of the model together with its classes and preprocessing, as `export` writes them."""
    retrained: Guarantee | None = None
    """Set when the model was built anew, which upgrades the approximate erasures before it."""
    erasure: Erasure | None = None
    details: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies an empty default)

    @property
    def day(self) -> date:
        return self.local_day or date.fromisoformat(self.time[:10])

    def canonical(self, person: str) -> str:
        """The spelling of an id that its pseudonym was made from."""
        return canonical(person, self.id_kind)

    def follows(self, earlier: "Entry") -> bool:
        return self.ledger_id == earlier.ledger_id and self.index > earlier.index

    def upgrades(self, earlier: "Entry") -> bool:
        """Whether this entry built the model anew, with a stronger guarantee than an earlier erasure had."""
        return bool(
            self.retrained
            and earlier.erasure
            and self.follows(earlier)
            and self.retrained.strength > earlier.erasure.guarantee.strength
        )


def short_ledger_id(ledger_id: str) -> str:
    """As a receipt's page and the console both show it, so that an officer can match the two."""
    return ledger_id[:16]


def is_of_index(entry: Entry) -> bool:
    """An index names its kind of store when it is attached or configured, and in each erasure."""
    return "store" in entry.details


def find_upgrade(entry: Entry, later: Iterable[Entry]) -> Entry | None:
    """The first retraining that strengthens an erasure. `later` is read only as far as needed."""
    if entry.erasure is None or entry.erasure.guarantee == Guarantee.EXACT:
        return None
    return next((other for other in later if other.upgrades(entry)), None)
