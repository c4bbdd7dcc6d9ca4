"""What LanceDB's client cannot do, on the manifests of the published Lance format.

A table that the client creates has default settings, new ids for its fields and rows, and the version 1. A
writer with an old handle would then commit the next of its own versions, which lists files that are gone. So
the new table begins as the old one's next version, with no rows. That version has no transaction that an old
handle could follow, so its writes fail.
"""

import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oblivia.indexes.lance import wire

VERSIONS = "_versions"
_FOOTER, _LENGTH = struct.Struct("<Q8s"), struct.Struct("<I")
_COUNTED_DOWN_FROM = 2**64 - 1
"""The newer way to name a manifest, which lists the latest first."""

# The fields of `Manifest` in Lance's table.proto.
_FRAGMENTS, _VERSION, _SCHEMA_METADATA, _TIME, _READER_FLAGS, _NEXT_ROW_ID, _BASES = 2, 3, 5, 7, 9, 14, 18
_SETTINGS = {1, _SCHEMA_METADATA, 15, 16, 19}  # The columns, the storage version, config and table metadata.
_LINEAGE = {_READER_FLAGS, 10, 11, 13, _NEXT_ROW_ID, 24}  # Flags, the writer, and the ids that are used up.
_OF_ONE_VERSION = {_FRAGMENTS, _VERSION, 4, 6, _TIME, 8, 12, 21, 23}
_STABLE_ROW_IDS = 2
_FRAGMENT_ROWS, _FRAGMENT_ROW_IDS, _BASE_PATH = 4, 5, 4


@dataclass(frozen=True)
class LanceManifest:
    """
    Attributes:
        head, tail: The bytes of the file around the message.
    """

    path: Path
    head: bytes
    items: list[wire.Item]
    tail: bytes

    @classmethod
    def latest(cls, table: Path) -> Self:
        path = max(_manifests(table), key=_version_of)
        content = path.read_bytes()
        start, tail = _FOOTER.unpack(content[-_FOOTER.size :])
        (length,) = _LENGTH.unpack_from(content, start)
        return cls(path, content[:start], wire.decode(content[start + _LENGTH.size :][:length]), tail)

    @property
    def is_understood(self) -> bool:
        return {field for field, _ in self.items} <= {*_SETTINGS, *_LINEAGE, *_OF_ONE_VERSION, _BASES}

    @property
    def has_stable_row_ids(self) -> bool:
        return bool(wire.number(self.items, _READER_FLAGS) & _STABLE_ROW_IDS)

    @property
    def bases(self) -> list[str]:
        """The other places where it has files."""
        return [wire.inside(base, _BASE_PATH).decode() for base in wire.parts(self.items, _BASES)]

    @property
    def settings(self) -> list[object]:
        """For comparing. A map's entries have no order, and those of a column are inside its message."""
        columns = [sorted(wire.decode(column)) for column in wire.parts(self.items, 1)]
        others = sorted(item for item in self.items if item[0] in _SETTINGS - {1})
        return [columns, others, self.has_stable_row_ids, _counts_down(self.path)]

    def begin_successor(self, table: Path) -> None:
        """It lacks the schema's metadata for now, or the client would load the embedding functions."""
        version = _version_of(self.path) + 1
        name = f"{_COUNTED_DOWN_FROM - version:020}" if _counts_down(self.path) else version
        items = [item for item in self.items if item[0] in (_SETTINGS | _LINEAGE) - {_SCHEMA_METADATA}]
        items += [(_VERSION, version), (_TIME, wire.encode([(1, int(time.time()))]))]
        (table / VERSIONS).mkdir(parents=True)
        LanceManifest(table / VERSIONS / f"{name}.manifest", b"", items, self.tail)._write()

    def finish_successor(self, table: Path, row_ids: NDArray[np.uint64]) -> None:
        """Give the filled table the schema's metadata, and its rows the stable ids that they had."""
        new, restored = self.latest(table), (_SCHEMA_METADATA, _NEXT_ROW_ID)
        items = [item for item in new.items if item[0] not in (*restored, _FRAGMENTS)]
        items += [item for item in self.items if item[0] in restored]
        for fragment in wire.parts(new.items, _FRAGMENTS):
            if self.has_stable_row_ids:
                own = wire.decode(fragment)
                ids, row_ids = np.split(row_ids, [wire.number(own, _FRAGMENT_ROWS)])
                own = [item for item in own if item[0] != _FRAGMENT_ROW_IDS]
                fragment = wire.encode([*own, (_FRAGMENT_ROW_IDS, _as_ranges(ids))])
            items.append((_FRAGMENTS, fragment))
        LanceManifest(new.path, new.head, items, new.tail)._write()

    def _write(self) -> None:
        message = wire.encode(self.items)
        self.path.write_bytes(
            self.head + _LENGTH.pack(len(message)) + message + _FOOTER.pack(len(self.head), self.tail)
        )


def is_table(folder: Path) -> bool:
    return bool(_manifests(folder))


def _manifests(table: Path) -> list[Path]:
    return [path for path in (table / VERSIONS).glob("*.manifest") if path.stem.isdecimal()]


def _counts_down(path: Path) -> bool:
    return len(path.stem) == len(str(_COUNTED_DOWN_FROM))


def _version_of(path: Path) -> int:
    return _COUNTED_DOWN_FROM - int(path.stem) if _counts_down(path) else int(path.stem)


def _as_ranges(ids: NDArray[np.uint64]) -> bytes:
    """A `RowIdSequence` of rowids.proto."""
    runs = np.split(ids, np.flatnonzero(ids[1:] != ids[:-1] + 1) + 1)
    ranges = (wire.encode([(1, int(run[0])), (2, int(run[-1]) + 1)]) for run in runs)
    return wire.encode((1, wire.encode([(1, one)])) for one in ranges)
