"""Room on a workspace's disk for rows that do not fit in memory.

The files have no names, so nothing can find them, and the system frees them however the process ends.
"""

import os
import tempfile
import weakref
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any

from oblivia.core.errors import InputError

HELD_BYTES = 128 * 2**20
"""What one spool keeps in memory before it moves to the disk."""


class Spill:
    """Makes spools in a scratch folder, and ends them. A copy, as a worker gets one, has none of them."""

    def __init__(self, folder: Path, held_bytes: int | None = None) -> None:
        self._folder, self._held_bytes = folder, HELD_BYTES if held_bytes is None else held_bytes
        self._spools: weakref.WeakSet[Spool] = weakref.WeakSet()

    def spool(self, held_bytes: int | None = None) -> "Spool":
        self._spools.add(spool := Spool(self._folder, self._held_bytes if held_bytes is None else held_bytes))
        return spool

    def close(self) -> None:
        for spool in list(self._spools):
            spool.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, (self._folder, self._held_bytes)


class Spool:
    """Bytes that grow at their end and are read anywhere. It maps nothing, as a map's pages stay resident.

    Attributes:
        held: All the bytes, until they pass the budget.
    """

    def __init__(self, folder: Path, held_bytes: int) -> None:
        self._folder, self._held_bytes = folder, held_bytes
        self.held: bytearray | None = bytearray()
        self.size = 0
        self._file: Any = None

    def append(self, content: Any) -> None:
        """`content` is any flat buffer."""
        view = memoryview(content).cast("B")
        if self.held is not None and self.size + len(view) > self._held_bytes:
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._write(memoryview(self.held))
            self.held = None
        if self.held is None:
            self._write(view)
        else:
            self.held += view
        self.size += len(view)

    def read(self, starts: Iterable[int], sizes: Iterable[int]) -> bytes:
        """These pieces, joined. Each must be under 2 GB, which is the most that one read gives."""
        if self.held is not None:
            view = memoryview(self.held)
            return b"".join(view[start : start + size] for start, size in zip(starts, sizes, strict=False))
        if self._file.closed:
            raise InputError(
                "These rows were on the workspace's disk only while it was being changed. "
                "Copy what you need of them before your trainer returns."
            )
        return b"".join(map(os.pread, repeat(self._file.fileno()), sizes, starts))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def __getstate__(self) -> dict[str, Any]:
        """Another process cannot open a file without a name, so it is sent the bytes."""
        if self.held is not None:
            return vars(self)
        held = bytearray()
        for start in range(0, self.size, step := 2**24):
            held += self.read([start], [step])
        return vars(self) | {"held": held, "_file": None}

    def _write(self, view: memoryview) -> None:
        while len(view):
            view = view[self._file.write(view) :]
