"""A set of 32-byte hashes as a Merkle tree, which can also show that a hash is not in it.

The leaves are sorted between two sentinels, so two adjacent leaves that enclose a value exclude it. That is
sound only if someone has checked that the tree really is sorted, as `proof verify` does.
"""

import base64
import bisect
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from oblivia.core.records import Record
from oblivia.ledger.merkle import Count, Inclusion, Tree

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
        return Absence(index=index - 1, below=self._packed(index - 1), above=self._packed(index))

    def _packed(self, index: int) -> str:
        path = bytes.fromhex("".join(self._tree.inclusion(index).path))
        return base64.b64encode(self._leaves[index] + path).decode()


def _unpack(text: str) -> list[bytes]:
    """The hashes, or none unless `text` is their one right spelling."""
    try:
        content = base64.b64decode(text)
    except ValueError:
        return []
    if len(content) % 32 or base64.b64encode(content).decode() != text:
        return []
    return [content[start : start + 32] for start in range(0, len(content), 32)]
