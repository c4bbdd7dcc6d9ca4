"""Unfinished training, kept so that a killed command goes on where it stopped.

Checkpoints belong to one state of a workspace. Any commit deletes them all, so none outlives an erasure.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from oblivia.store.snapshot import CHECKPOINTS, file_name
from oblivia.store.transaction import Transaction, file_mode, folder_mode, write_new

_HASH_BYTES = 32


@dataclass(frozen=True)
class Checkpoints:
    """It can be sent to a worker. A key must cover all that its content depends on."""

    root: Path
    generation: int
    shared: bool

    @classmethod
    def of(cls, files: Transaction) -> "Checkpoints":
        return cls(files.root.absolute(), files.before.manifest.generation, files.manifest.shared)

    def get(self, key: bytes) -> bytes | None:
        """None too for one that is damaged, since the work can be done again."""
        try:
            stored = self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        content = stored[_HASH_BYTES:]
        return content if hashlib.sha256(content).digest() == stored[:_HASH_BYTES] else None

    def put(self, key: bytes, content: bytes) -> None:
        path = self._path(key)
        if not path.parent.is_dir():
            path.parent.mkdir(exist_ok=True)
            path.parent.chmod(folder_mode(self.shared))
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        write_new(draft, hashlib.sha256(content).digest() + content, file_mode(self.shared))
        draft.replace(path)

    def _path(self, key: bytes) -> Path:
        return self.root / CHECKPOINTS / file_name(key.hex(), self.generation)
