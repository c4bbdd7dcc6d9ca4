"""Merkle trees as in RFC 9162, section 2.1, with proofs of inclusion and of consistency.

Hashes in proofs are hex, as they travel in JSON.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Annotated

from msgspec import Meta

from oblivia.core.records import Record

Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Hashes = Annotated[tuple[Hash, ...], Meta(max_length=128)]

EMPTY_ROOT = hashlib.sha256().hexdigest()
BLOCK_LEAVES = 2**12
"""What a `PrunedTree` hashes at once. As a power of two, each block is a subtree."""


def _leaf(content: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + content).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


class Inclusion(Record, frozen=True, kw_only=True):
    """Shows that a leaf stands at `index`. The tree's size and root must come from a signed message."""

    index: Count
    path: Hashes

    def holds(self, leaf: bytes, *, size: int, root: str) -> bool:
        if self.index >= size:
            return False
        sides = _sibling_sides(self.index, size - 1)
        if len(sides) != len(self.path):
            return False
        value = _leaf(leaf)
        for on_left, sibling in zip(sides, map(bytes.fromhex, self.path), strict=True):
            value = _node(sibling, value) if on_left else _node(value, sibling)
        return value.hex() == root


class Tree:
    def __init__(self, leaves: Iterable[bytes]) -> None:
        self._levels = _levels_above([_leaf(leaf) for leaf in leaves])
        self.size = len(self._levels[0])
        self.root = _root(self._levels)

    def inclusion(self, index: int) -> Inclusion:
        return Inclusion(index=index, path=_siblings(self._levels, index))

    def consistency(self, old_size: int) -> tuple[str, ...]:
        """Shows that the first `old_size` leaves form an earlier tree."""
        if old_size in (0, self.size):
            return ()
        height, index = _last_full_subtree(old_size)
        start = (self._levels[height][index].hex(),) if index else ()
        return start + _siblings(self._levels[height:], index)


class PrunedTree:
    """The `Tree` of a stream. It keeps one hash for each block, and whole only the blocks of `wanted`."""

    def __init__(self, leaves: Iterable[bytes], wanted: Collection[int] = ()) -> None:
        self._blocks: dict[int, list[list[bytes]]] = {}
        self.size, hashes, kept = 0, map(_leaf, leaves), {index // BLOCK_LEAVES for index in wanted}
        tops: list[bytes] = []
        while block := list(islice(hashes, BLOCK_LEAVES)):
            levels = _levels_above(block)
            if len(tops) in kept:
                self._blocks[len(tops)] = levels
            tops += levels[-1]
            self.size += len(block)
        self._crown = _levels_above(tops)
        self.root = _root(self._crown)

    def inclusion(self, index: int) -> Inclusion:
        block, place = divmod(index, BLOCK_LEAVES)
        path = _siblings(self._blocks[block], place) + _siblings(self._crown, block)
        return Inclusion(index=index, path=path)


def is_consistent(proof: Sequence[str], *, old_size: int, old_root: str, size: int, root: str) -> bool:
    """Whether the tree (`size`, `root`) only appended leaves to the tree (`old_size`, `old_root`)."""
    if old_size > size:
        return False
    if old_size in (0, size):
        return not proof and old_root == (root if old_size else EMPTY_ROOT)
    height, index = _last_full_subtree(old_size)
    hashes = [bytes.fromhex(value) for value in (proof if index else (old_root, *proof))]
    sides = _sibling_sides(index, (size - 1) >> height)
    if len(hashes) != len(sides) + 1:
        return False
    old = new = hashes[0]
    for on_left, sibling in zip(sides, hashes[1:], strict=True):
        old, new = (_node(sibling, old), _node(sibling, new)) if on_left else (old, _node(new, sibling))
    return (old.hex(), new.hex()) == (old_root, root)


class Frontier(Record, frozen=True, kw_only=True):
    """The roots of a tree's full subtrees, largest first: enough to append without reading the leaves."""

    size: Count = 0
    roots: Hashes = ()

    @property
    def root(self) -> str:
        if not self.roots:
            return EMPTY_ROOT
        value = bytes.fromhex(self.roots[-1])
        for left in reversed(self.roots[:-1]):
            value = _node(bytes.fromhex(left), value)
        return value.hex()

    def append(self, leaf: bytes) -> "Frontier":
        roots, value, carry = list(self.roots), _leaf(leaf), self.size
        while carry & 1:
            value, carry = _node(bytes.fromhex(roots.pop()), value), carry >> 1
        return Frontier(size=self.size + 1, roots=(*roots, value.hex()))


def _levels_above(nodes: list[bytes]) -> list[list[bytes]]:
    # Lifting an unpaired last node to the next level gives the RFC's split at a power of two.
    levels = [nodes]
    while len(below := levels[-1]) > 1:
        pairs = list(map(_node, below[::2], below[1::2]))
        levels.append(pairs + below[2 * len(pairs) :])
    return levels


def _root(levels: list[list[bytes]]) -> str:
    return levels[-1][0].hex() if levels[-1] else EMPTY_ROOT


def _siblings(levels: list[list[bytes]], index: int) -> tuple[str, ...]:
    positions = ((level, (index >> up) ^ 1) for up, level in enumerate(levels))
    return tuple(level[position].hex() for level, position in positions if position < len(level))


def _last_full_subtree(size: int) -> tuple[int, int]:
    """The height, and the index at that height, of the largest full subtree that ends at `size`."""
    height = (size & -size).bit_length() - 1
    return height, (size >> height) - 1


def _sibling_sides(index: int, last: int) -> list[bool]:
    """For each sibling on the way from a node to the root, whether it stands on the left."""
    sides = []
    while last:
        if index & 1 or index < last:
            sides.append(bool(index & 1))
        index, last = index >> 1, last >> 1
    return sides
