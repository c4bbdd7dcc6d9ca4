"""Sorting any number of byte strings, of which only one run is in memory at a time."""

import heapq
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter

import msgspec

from oblivia.store.spill import Spill

RUN_BYTES = 8 * 2**20
_BLOCKS_PER_RUN = 256
_OBJECT_BYTES = 48
"""What Python needs for a string in a list, beside its content."""

_decode = msgspec.msgpack.Decoder(list[bytes]).decode


class Sorter:
    """Iterating gives what was added, rising, as often as needed. That holds one block of each run."""

    def __init__(self, spill: Spill, strings: Iterable[bytes] = ()) -> None:
        self._spool = spill.spool(held_bytes=0)
        self._buffer: list[bytes] = []
        self._bytes = 0
        self._runs: list[array[int]] = []
        for string in strings:
            self.add(string)

    def add(self, string: bytes) -> None:
        self._buffer.append(string)
        self._bytes += len(string) + _OBJECT_BYTES
        if self._bytes > RUN_BYTES:
            self._write_run()

    def __iter__(self) -> Iterator[bytes]:
        if not self._runs:
            self._buffer.sort()
            return iter(self._buffer)
        if self._buffer:
            self._write_run()
        return heapq.merge(*(chain.from_iterable(map(self._block, pairwise(run))) for run in self._runs))

    def _write_run(self) -> None:
        self._buffer.sort()
        step, offsets = 1 + len(self._buffer) // _BLOCKS_PER_RUN, array("Q", [self._spool.size])
        for start in range(0, len(self._buffer), step):
            self._spool.append(msgspec.msgpack.encode(self._buffer[start : start + step]))
            offsets.append(self._spool.size)
        self._runs.append(offsets)
        self._buffer, self._bytes = [], 0

    def _block(self, span: tuple[int, int]) -> list[bytes]:
        start, end = span
        return _decode(self._spool.read([start], [end - start]))


def distinct(rising: Iterable[bytes]) -> Iterator[bytes]:
    return map(itemgetter(0), groupby(rising))
