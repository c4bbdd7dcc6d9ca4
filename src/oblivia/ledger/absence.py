"""A set of 32-byte hashes as a Merkle tree, which can also show that a hash is not in it.

The leaves are sorted between two sentinels, so two adjacent leaves that enclose a value exclude it. That is
sound only if someone has checked that the tree really is sorted, as `proof verify` does.
"""

import base64
import bisect
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Annotated

from msgspec import Meta

from oblivia.core.records import Record
from oblivia.ledger.merkle import Count, Inclusion, PrunedTree, Tree

LOWEST, HIGHEST = b"\x00" * 32, b"\xff" * 32

_Packed = Annotated[str, Meta(max_length=4096)]


class Absence(Record, frozen=True, kw_only=True):
    """The leaves at `index` and the next place, each followed by its path. Base64 keeps them short."""

    index: Count
    below: _Packed
    above: _Packed

    def holds(self, leaf: bytes, *, count: int, root: str) -> bool:
        """`count` is the number of leaves in the set, without the sentinels."""
        sides = _unpack(self.below), _unpack(self.above)
        return (
            all(sides)
            and sides[0][0] < leaf < sides[1][0]
            and all(
                Inclusion(index=index, path=tuple(map(bytes.hex, path))).holds(
                    neighbour, size=count + 2, root=root
                )
                for index, (neighbour, *path) in enumerate(sides, self.index)
            )
        )


class SortedTree:
    """Whole in memory, for many proofs about one set."""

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
        return _absence(self._tree, index - 1, self._leaves[index - 1], self._leaves[index])


class SortedStream:
    """The `SortedTree` of the leaves that `read` gives in rising order. Each answer reads them anew."""

    def __init__(self, read: Callable[[], Iterable[bytes]]) -> None:
        self._read = read

    def count_and_root(self) -> tuple[int, str]:
        tree = PrunedTree(self._leaves())
        return tree.size - 2, tree.root

    def inclusion(self, leaf: bytes) -> Inclusion:
        index, _, above = self._around(leaf)
        if above != leaf:
            raise KeyError("the leaf is not in the set")
        return PrunedTree(self._leaves(), [index + 1]).inclusion(index + 1)

    def absence(self, leaf: bytes) -> Absence:
        index, below, above = self._around(leaf)
        if above == leaf:
            raise KeyError("the leaf is in the set")
        return _absence(PrunedTree(self._leaves(), [index, index + 1]), index, below, above)

    def _leaves(self) -> Iterator[bytes]:
        return chain([LOWEST], self._read(), [HIGHEST])

    def _around(self, leaf: bytes) -> tuple[int, bytes, bytes]:
        """The place of the last leaf that is below `leaf`, that leaf, and the next."""
        pairs = enumerate(pairwise(self._leaves()))
        return next((index, below, above) for index, (below, above) in pairs if above >= leaf)


def _absence(tree: Tree | PrunedTree, index: int, below: bytes, above: bytes) -> Absence:
    def packed(leaf: bytes, place: int) -> str:
        return base64.b64encode(leaf + bytes.fromhex("".join(tree.inclusion(place).path))).decode()

    return Absence(index=index, below=packed(below, index), above=packed(above, index + 1))


def _unpack(text: str) -> list[bytes]:
    """The hashes, or none unless `text` is their one right spelling."""
    try:
        content = base64.b64decode(text)
    except ValueError:
        return []
    if len(content) % 32 or base64.b64encode(content).decode() != text:
        return []
    return [content[start : start + 32] for start in range(0, len(content), 32)]
