"""A set of 32-byte hashes as a Merkle tree, which can also show that a hash is not in it.

The leaves are sorted between two sentinels, so two adjacent leaves that enclose a value exclude it. That is
sound only if someone has checked that the tree really is sorted, as `proof verify` does.
"""

import bisect
from collections.abc import Iterable

from oblivia.core.records import Record
from oblivia.ledger.merkle import Hash, Inclusion, Tree

LOWEST, HIGHEST = b"\x00" * 32, b"\xff" * 32


class Absence(Record, frozen=True, kw_only=True):
    below: Hash
    above: Hash
    below_inclusion: Inclusion
    above_inclusion: Inclusion

    def holds(self, leaf: bytes, *, count: int, root: str) -> bool:
        """`count` is the number of leaves in the set, without the sentinels."""
        below, above = bytes.fromhex(self.below), bytes.fromhex(self.above)
        return (
            below < leaf < above
            and self.above_inclusion.index == self.below_inclusion.index + 1
            and self.below_inclusion.holds(below, size=count + 2, root=root)
            and self.above_inclusion.holds(above, size=count + 2, root=root)
        )


class SortedTree:
    def __init__(self, leaves: Iterable[bytes]) -> None:
        self._leaves = [LOWEST, *sorted(leaves), HIGHEST]
        self._tree = Tree(self._leaves)
        self.count = len(self._leaves) - 2
        self.root = self._tree.root

    def inclusion(self, leaf: bytes) -> Inclusion:
        """Check it with `size=count + 2`."""
        index = bisect.bisect_left(self._leaves, leaf)
        if self._leaves[index] != leaf:
            raise KeyError("the leaf is not in the set")
        return self._tree.inclusion(index)

    def absence(self, leaf: bytes) -> Absence:
        index = bisect.bisect_left(self._leaves, leaf)
        if self._leaves[index] == leaf:
            raise KeyError("the leaf is in the set")
        return Absence(
            below=self._leaves[index - 1].hex(),
            above=self._leaves[index].hex(),
            below_inclusion=self._tree.inclusion(index - 1),
            above_inclusion=self._tree.inclusion(index),
        )
