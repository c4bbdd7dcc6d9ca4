"""A change in progress: new files beside the old ones, which count only once the manifest lists them."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.structs import replace

from oblivia.core.drafts import drafting
from oblivia.core.errors import InputError
from oblivia.core.files import place, sync
from oblivia.core.hashing import sha256
from oblivia.core.records import to_json
from oblivia.core.signals import uninterrupted
from oblivia.ledger.keys import PrivateKey, read_private_key
from oblivia.store.snapshot import (
    FILES,
    LEDGER,
    MANIFEST,
    SCRATCH,
    SIGNING_KEY,
    Manifest,
    Snapshot,
    damaged,
    file_name,
    manifest_bytes,
)
from oblivia.store.spill import Spill

DRAFT_NOTE = ".draft"
"""The ending of a file in the scratch folder that holds the path of a draft outside the workspace."""

_log = logging.getLogger(__name__)


def file_mode(shared: bool) -> int:
    return 0o660 if shared else 0o600


def folder_mode(shared: bool) -> int:
    """In a shared folder, the set-group-id bit gives new files the folder's group."""
    return 0o2770 if shared else 0o700


def write_new(path: Path, content: bytes, mode: int) -> None:
    _write_pieces(path, [content], mode)


def _write_pieces(path: Path, pieces: Iterable[bytes], mode: int) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        os.fchmod(file.fileno(), mode)
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


class Transaction(Snapshot):
    """Reads see the writes made so far. Get one from `Store.change`."""

    def __init__(self, root: Path, manifest: Manifest, signing_key: Path | None) -> None:
        super().__init__(root, _successor(manifest))
        self.before = Snapshot(root, manifest)
        """The committed state, whose files stay readable until the change ends."""
        self.committed = False
        self.spill = Spill(root.absolute() / SCRATCH)
        """Whatever is spilled goes when the change ends."""
        self._signing_key = signing_key

    @property
    def changed(self) -> bool:
        old = self.before.manifest
        return self.manifest.files != old.files or self.manifest.ledger != old.ledger

    def put(self, name: str, content: bytes) -> None:
        generation = self.manifest.generation
        self.write(self.root / FILES / file_name(name, generation), content)
        self.manifest.files[name] = (generation, sha256(content))

    def put_pieces(self, name: str, pieces: Iterable[bytes]) -> None:
        """`put`, for a file that need not fit in memory. The pieces must not be read from that file."""
        generation, state = self.manifest.generation, hashlib.sha256()

        def hashed() -> Iterator[bytes]:
            for piece in pieces:
                state.update(piece)
                yield piece

        path = self.root / FILES / file_name(name, generation)
        _write_pieces(path, hashed(), file_mode(self.manifest.shared))
        self.manifest.files[name] = (generation, state.hexdigest())

    def put_record(self, name: str, record: object) -> None:
        self.put(name, to_json(record))

    def drop(self, name: str) -> None:
        self.manifest.files.pop(name, None)

    def abandon(self) -> None:
        """Commit nothing of what was written so far."""
        self.manifest = self.before.manifest

    def write(self, path: Path, content: bytes) -> None:
        write_new(path, content, file_mode(self.manifest.shared))

    def scratch(self) -> Path:
        """A new private folder. It goes when the change ends or, after a crash, with the next command."""
        folder = Path(tempfile.mkdtemp(dir=self.root.absolute() / SCRATCH))
        folder.chmod(folder_mode(self.manifest.shared))
        return folder

    def draft(self, folder: Path) -> AbstractContextManager[Path]:
        """A draft outside the workspace. It is noted first, so that after a kill the sweep finds it."""

        def note(draft: Path) -> None:
            self.write(self.root / SCRATCH / f"{draft.name}{DRAFT_NOTE}", os.fsencode(draft))
            sync(self.root / SCRATCH)

        return drafting(folder.resolve(), note)

    def publish(self, *drafts: Path) -> None:
        """Commit, and only then put the drafts' outputs in place, so that no copy is ever unrecorded."""
        with uninterrupted():
            self.commit()
            sync(self.root)
            for draft in drafts:
                place(draft)

    def signer(self) -> PrivateKey:
        inside = self.manifest.signing_key is None
        given = self._signing_key or self.manifest.signing_key
        # A key inside wins, so that one flag can serve several workspaces of which some keep their own.
        path = self.root / SIGNING_KEY
        if given and (not inside or not path.exists()):
            path, inside = Path(given), False
        try:
            key = read_private_key(path)
            if key.public_key() != self.public_key:
                raise InputError(f"{path} is the signing key of another workspace.")
        except InputError as cause:
            if inside:
                raise damaged(path, "is missing or altered (if you moved it, give --signing-key)") from None
            raise InputError(f"{cause} Give this workspace's key with --signing-key.") from None
        return key

    def commit(self) -> None:
        """Whatever is written afterwards needs another commit."""
        sync(self.root / FILES)
        sync(self.root / LEDGER)
        draft = self.root / SCRATCH / MANIFEST
        self.write(draft, manifest_bytes(self.manifest))
        draft.replace(self.root / MANIFEST)
        _log.info("Committed generation %d of %s", self.manifest.generation, self.root)
        self.before, self.committed = Snapshot(self.root, self.manifest), True
        self.manifest = _successor(self.manifest)


def _successor(manifest: Manifest) -> Manifest:
    return replace(manifest, generation=manifest.generation + 1, files=dict(manifest.files))
