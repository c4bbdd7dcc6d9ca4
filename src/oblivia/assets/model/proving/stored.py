"""What a provable workspace keeps: its log, and a register of every leaf that it ever committed to."""

import secrets
import struct
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

import numpy as np

from oblivia.core.errors import CheckFailedError, warn
from oblivia.ledger.envelope import Envelope
from oblivia.proofs.dates import time_of
from oblivia.proofs.leaves import HASH_BYTES, Sealed, seal_of
from oblivia.proofs.messages import Body, Log
from oblivia.proofs.sorting import Sorter, distinct
from oblivia.store.snapshot import Snapshot, damaged
from oblivia.store.transaction import Transaction
from oblivia.tables.arrow.arrays import Array

LOG, LEAVES, TERMS, PENDING = "proof-log.json", "proof-leaves.bin", "proof-terms.json", "proof-pending.json"

_LEAF = struct.Struct(">32s32s32s32sII")
_FIELDS = np.dtype(
    [*((name, "V32") for name in ("owner", "seal", "content", "salt")), ("added", ">u4"), ("removed", ">u4")]
)
_PIECE_LEAVES = 2**12
_KEY_BYTES = 2 * HASH_BYTES
_INVERTED = bytes(range(255, -1, -1))
_STILL_HERE = 2**32 - 1
_BLANK = bytes(HASH_BYTES)
_UNREMARKABLE_DRIFT = timedelta(minutes=5)


def read_log(snapshot: Snapshot) -> Log:
    if LOG not in snapshot:
        return Log([], [])
    try:
        return Log.open(snapshot.record(LOG, list[Envelope]), snapshot.public_key)
    except CheckFailedError as cause:
        raise damaged(snapshot.file(LOG).path, f"fails its check ({str(cause).rstrip('.')})") from None


def committed_to_erase(snapshot: Snapshot) -> list[str]:
    """The pseudonyms, in hexadecimal, that a waiting commitment leaves out."""
    return snapshot.record(PENDING, list[str]) if PENDING in snapshot else []


def append(files: Transaction, log: Log, body: Body) -> None:
    # Verifiers refuse backdated rows, so a clock that was set back must not spoil the log.
    now = datetime.now(UTC).replace(microsecond=0)
    time = max([now, *map(time_of, log.messages)])
    if time - now > _UNREMARKABLE_DRIFT:
        warn(f"This clock is behind the proof log, so its new messages keep the date {time.isoformat()}.")
    log.append(body, log_id=files.manifest.ledger_id, key=files.signer(), time=time.isoformat())
    files.put_record(LOG, log.envelopes)


class Leaf(NamedTuple):
    """It is in the messages from `added` up to `removed`. Erasing its row blanks `content` and `salt`."""

    owner: bytes
    seal: bytes
    content: bytes
    salt: bytes
    added: int
    removed: int = _STILL_HERE

    @property
    def sealed(self) -> Sealed:
        return self.owner, self.seal


class Leaves:
    """The register is sorted by owner and seal, so that a leaf's place says nothing of its content.

    Every answer reads it anew, a piece at a time, and gives its leaves in that order.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def at(self, index: int) -> Iterator[Leaf]:
        """The leaves as they stood at one message of the log."""
        for leaves in self._pieces():
            yield from map(Leaf._make, _standing(leaves, index).tolist())

    def people_at(self, index: int) -> Iterator[bytes]:
        return distinct(
            one for leaves in self._pieces() for one in _standing(leaves, index)["owner"].tolist()
        )

    def removed_since(self, index: int) -> Iterator[Sealed]:
        for leaves in self._pieces():
            removed = leaves["removed"]
            yield from leaves[(index < removed) & (removed < _STILL_HERE)][["owner", "seal"]].tolist()

    def last_held(self, owner: bytes) -> int | None:
        """The last message at which `owner` had a row."""
        theirs = (leaves["removed"][leaves["owner"] == np.void(owner)] for leaves in self._pieces())
        return max((int(removed.max()) - 1 for removed in theirs if len(removed)), default=None)

    def _pieces(self) -> Iterator[Array]:
        if LEAVES in self._snapshot:
            for piece in self._snapshot.file(LEAVES).pieces(_PIECE_LEAVES * _LEAF.size):
                yield np.frombuffer(piece, _FIELDS)


class EditableLeaves(Leaves):
    """A row is given as its owner, then its content's hash, and then whatever the caller wants back."""

    def __init__(self, files: Transaction) -> None:
        super().__init__(files)
        self._files = files

    def follow(self, rows: Iterable[bytes], index: int, found: Callable[[Leaf, bytes], None]) -> int:
        """Give `found` the leaf and the rest of each row, as of the message `index`. Erase all other leaves.

        Returns the number of leaves that are new.
        """
        register, new = Sorter(self._files.spill), 0
        for row, known in self._matches(rows, index, register):
            leaf = known or _new_leaf(row[:HASH_BYTES], row[HASH_BYTES:_KEY_BYTES], index)
            register.add(_LEAF.pack(*leaf))
            found(leaf, row[_KEY_BYTES:])
            new += leaf.added == index
        self._put(register)
        return new

    def shrink(self, rows: Iterable[bytes], index: int) -> None:
        """Like `follow`, but a row without a leaf gets none, since no ingest will log it."""
        register = Sorter(self._files.spill)
        for _, known in self._matches(rows, index, register):
            if known:
                register.add(_LEAF.pack(*known))
        self._put(register)

    def _matches(
        self, rows: Iterable[bytes], index: int, register: Sorter
    ) -> Iterator[tuple[bytes, Leaf | None]]:
        """Each row with its leaf, if it has one. Every leaf without a row goes to `register`, erased."""
        ordered, held = Sorter(self._files.spill, rows), self._held(register)
        key, leaf = next(held, (b"", None))
        for row in ordered:
            wanted = row[:_KEY_BYTES]
            while leaf and key < wanted:
                register.add(_erased(leaf, index))
                key, leaf = next(held, (b"", None))
            if key == wanted:
                yield row, leaf
                key, leaf = next(held, (b"", None))
            else:
                yield row, None
        while leaf:
            register.add(_erased(leaf, index))
            key, leaf = next(held, (b"", None))

    def _held(self, register: Sorter) -> Iterator[tuple[bytes, Leaf]]:
        """The leaves that have rows, by owner and content. The others go to `register` as they are."""
        held = Sorter(self._files.spill)
        for leaves in self._pieces():
            for owner, seal, content, salt, added, removed in _LEAF.iter_unpack(leaves.tobytes()):
                if removed == _STILL_HERE:
                    # Of equal rows, those with the highest seals stay.
                    held.add(_LEAF.pack(owner, content, seal.translate(_INVERTED), salt, added, removed))
                else:
                    register.add(_LEAF.pack(owner, seal, content, salt, added, removed))
        for packed in held:
            owner, content, inverted, salt, added, _ = _LEAF.unpack(packed)
            yield packed[:_KEY_BYTES], Leaf(owner, inverted.translate(_INVERTED), content, salt, added)

    def _put(self, register: Sorter) -> None:
        leaves = iter(register)
        self._files.put_pieces(LEAVES, iter(lambda: b"".join(islice(leaves, _PIECE_LEAVES)), b""))


def _standing(leaves: Array, index: int) -> Array:
    return leaves[(leaves["added"] <= index) & (index < leaves["removed"])]


def _erased(leaf: Leaf, index: int) -> bytes:
    return _LEAF.pack(leaf.owner, leaf.seal, _BLANK, _BLANK, leaf.added, index)


def _new_leaf(owner: bytes, content: bytes, index: int) -> Leaf:
    salt = secrets.token_bytes(HASH_BYTES)
    return Leaf(owner, seal_of(salt, content), content, salt, added=index)
