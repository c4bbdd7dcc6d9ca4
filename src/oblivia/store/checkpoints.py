"""Unfinished training, kept so that a killed command goes on where it stopped.

Checkpoints belong to one state of a workspace. Any commit deletes them all, so none outlives an erasure.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from oblivia.core.errors import WorkspaceError
from oblivia.core.files import sync
from oblivia.store.purging import checkpoint_prefix, make_folder
from oblivia.store.snapshot import CHECKPOINTS
from oblivia.store.transaction import Transaction, file_mode, write_new

_HASH_BYTES = 32


@dataclass(frozen=True)
class Checkpoints:
    """It can be sent to a worker. A key must cover all that its content depends on.

    A worker can outlive its command. So it makes no folder, and writes by way of the change's own scratch
    folder, which every later change deletes before it begins.
    """

    folder: Path
    scratch: Path
    prefix: str
    shared: bool

    @classmethod
    def of(cls, files: Transaction) -> "Checkpoints":
        root, state = files.root.absolute(), files.before.manifest
        make_folder(root, CHECKPOINTS, state.shared)
        return cls(root / CHECKPOINTS, files.scratch(), checkpoint_prefix(state), state.shared)

    def get(self, key: bytes) -> bytes | None:
        """None too for one that is damaged, since the work can be done again."""
        try:
            with self._path(key).open("rb", buffering=0) as file:
                expected, content = file.read(_HASH_BYTES), file.read()
        except FileNotFoundError:
            return None
        return content if hashlib.sha256(content).digest() == expected else None

    def put(self, key: bytes, content: bytes) -> None:
        draft = self.scratch / f"{key.hex()}.{os.getpid()}"
        try:
            write_new(draft, hashlib.sha256(content).digest(), file_mode(self.shared))
            with draft.open("r+b") as file:
                file.seek(_HASH_BYTES)
                file.write(content)
            sync(draft)
            draft.replace(self._path(key))
        except FileNotFoundError:
            raise WorkspaceError(
                f"The command that began this training in {self.folder.parent} has ended. Run it again."
            ) from None

    def _path(self, key: bytes) -> Path:
        return self.folder / f"{self.prefix}{key.hex()}"
