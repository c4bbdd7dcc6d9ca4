"""Who has which items. An item's code is its position in the catalogue, which is sorted by id."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from oblivia.dataset.parts import column
from oblivia.tables.arrow.arrays import Array, distinct

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_PAIRS = 2**22
"""About so many counts are in memory at once."""


def codes_of(catalogue: Sequence[str], ids: pa.Array | pa.ChunkedArray) -> Array:
    """The code of each id, or −1."""
    values, positions = distinct(ids)
    places = ((bisect_left(catalogue, item), item) for item in values.to_pylist())
    codes = [at if at < len(catalogue) and catalogue[at] == item else -1 for at, item in places]
    return np.asarray(np.array(codes, np.int32)[positions])


@dataclass(frozen=True)
class Baskets:
    """The person `slots[p]` has the items `codes[starts[p]:starts[p + 1]]`, each once. Both are sorted."""

    slots: Array
    starts: Array
    codes: Array

    @classmethod
    def of(cls, rows: pa.Table, cell: str, catalogue: Sequence[str]) -> "Baskets":
        slots, owners = np.unique(column(rows, "slot"), return_inverse=True)
        pairs = np.sort(owners * len(catalogue) + codes_of(catalogue, rows[cell]))
        owners, codes = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(catalogue))
        return cls(slots, np.searchsorted(owners, np.arange(len(slots) + 1)), codes.astype(np.int32))

    def popularity(self, items: int) -> Array:
        """How many people have each item."""
        return np.bincount(self.codes, minlength=items)

    def replacing(self, slots: Array, new: "Baskets") -> "Baskets":
        """Without the baskets of `slots`, and with the `new` ones, which some of those people still have."""
        everyone = np.concatenate([self.slots, new.slots])
        kept = np.flatnonzero(np.concatenate([~np.isin(self.slots, slots), np.ones(len(new.slots), bool)]))
        order = kept[np.argsort(everyone[kept], kind="stable")]
        bounds = np.concatenate([self.starts[:-1], new.starts + len(self.codes)])
        sizes = np.diff(bounds)[order]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.repeat(bounds[order] - starts[:-1], sizes) + np.arange(starts[-1])
        return Baskets(everyone[order], starts, np.concatenate([self.codes, new.codes])[places])


class Pairs:
    """How many people have each two items together, worked out for any rows of that table."""

    def __init__(self, baskets: Baskets, items: int) -> None:
        from scipy.sparse import csr_array  # Here, so that recommending does without it.

        starts = baskets.starts.astype(np.int32 if len(baskets.codes) < 2**31 else np.int64)
        parts: Any = (np.ones(len(baskets.codes), np.int32), baskets.codes, starts)
        self._by_person = csr_array(parts, shape=(len(baskets.slots), items), dtype=np.int32)
        self._by_item = self._by_person.T.tocsr()
        self._most = np.minimum(self._by_item @ np.diff(baskets.starts), items)

    def blocks(self, codes: Array) -> Iterator[tuple[Array, "csr_array[Any, tuple[int, int]]"]]:
        """Some of `codes` at a time, with their rows. The entries of a row are in no order."""
        cuts = np.flatnonzero(np.diff(np.cumsum(self._most[codes]) // BLOCK_PAIRS)) + 1
        for block in np.split(codes, cuts) if len(codes) else ():
            yield block, self._by_item[block] @ self._by_person
