"""The folder of a workspace: its lock and its atomic commits.

A change writes new files, renames the manifest, then deletes whatever the manifest does not list. A failure
before the rename leaves the old state and one after it the new.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from oblivia.core.errors import InputError, WorkspaceError, warn
from oblivia.core.files import PathLike, atomic_file, sync
from oblivia.core.signals import uninterrupted, unwinding
from oblivia.ledger.keys import PrivateKey, private_pem, public_pem, read_private_key
from oblivia.store import purging
from oblivia.store.snapshot import (
    CHECKPOINTS,
    FILES,
    LEDGER,
    LOCK,
    MANIFEST,
    OWN_NAMES,
    PUBLIC_KEY,
    SCRATCH,
    SECRET,
    SIGNING_KEY,
    UNFINISHED,
    AssetKind,
    Manifest,
    Snapshot,
    read_manifest,
)
from oblivia.store.transaction import Transaction, file_mode, folder_mode, write_new

LOCK_WAIT_SECONDS = 10.0
_OTHER_KIND = {
    "agent": "holds an agent, and this is for a model that was trained on rows. See `oblivia agent`.",
    "classifier": "holds a classifier, not an agent or an index. Use it with the commands for a model.",
    "index": "holds a vector index, which has no model to train, ask or export. Use `oblivia forget` on it.",
}

T = TypeVar("T")


class Store:
    """A workspace's folder.

    Args:
        kind: The kind of workspace that the caller can handle, or None for any.
        signing_key: The private key, if it is kept outside the workspace.
    """

    def __init__(
        self, root: PathLike, kind: AssetKind | None = None, *, signing_key: PathLike | None = None
    ) -> None:
        self.root = Path(root)
        self._kind = kind
        self._signing_key = Path(signing_key).absolute() if signing_key else None

    def view(self, read: Callable[[Snapshot], T]) -> T:
        """Call `read` on the current state without waiting for a writer, and again if one replaces it."""
        manifest = self._manifest()
        # A reader finishes an interrupted clean-up if it can, but works as well on a read-only copy.
        try:
            if purging.strays(self.root, manifest):
                with self._locked(manifest.shared, wait=0):
                    purging.sweep(self.root)
        except purging.OverwrittenError:
            raise
        except (OSError, WorkspaceError):
            with suppress(OSError):
                purging.clear_drafts(self.root, locked=False)
        while True:
            try:
                return read(Snapshot(self.root, manifest))
            except WorkspaceError:
                if (newer := self._manifest()).generation == manifest.generation:
                    raise
                manifest = newer

    @contextmanager
    def change(self) -> Iterator[Transaction]:
        """Hold the lock, and commit whatever the block wrote if it ends well."""
        with unwinding(), self._locked(self._manifest().shared):
            purging.sweep(self.root)
            transaction = Transaction(self.root, self._manifest(), self._signing_key)
            try:
                transaction.write(self.root / SCRATCH / purging.CHANGING, b"")
                sync(self.root / SCRATCH)
                with closing(transaction.spill):
                    yield transaction
                if transaction.changed:
                    transaction.commit()
            except BaseException as failure:
                with suppress(WorkspaceError):
                    purging.sweep(self.root)
                self._explain(failure, committed=transaction.committed)
                raise
            purging.sweep(self.root)

    @contextmanager
    def create(self, *, group: str | None = None) -> Iterator[Transaction]:
        """Make the workspace. If the block fails, the folder is left as it was found, but for checkpoints."""
        assert self._kind is not None
        existed = self.root.exists()
        self._refuse_if_in_use()
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with unwinding(), self._locked(shared=bool(group)):
            self._refuse_if_in_use()
            resuming = bool(purging.names(self.root / CHECKPOINTS))
            try:
                transaction = self._begin(self._kind, group)
                with closing(transaction.spill):
                    yield transaction
                sync(self.root)
                transaction.commit()
            except BaseException as failure:
                if not (self.root / MANIFEST).exists():
                    with uninterrupted(), suppress(OSError):
                        self._abandon(remove_folder=not existed, keep_checkpoints=resuming or _stops(failure))
                self._explain(failure)
                raise
            purging.sweep(self.root)

    def _manifest(self) -> Manifest:
        manifest = read_manifest(self.root)
        if self._kind not in (None, manifest.kind):
            raise InputError(f"{self.root} {_OTHER_KIND[manifest.kind]}")
        return manifest

    @contextmanager
    def _locked(self, shared: bool, wait: float | None = None) -> Iterator[None]:
        lock = FileLock(self.root / LOCK, mode=file_mode(shared))
        try:
            lock.acquire(timeout=LOCK_WAIT_SECONDS if wait is None else wait)
        except Timeout:
            raise WorkspaceError(
                f"Another command is changing {self.root}. Try again when it ends."
            ) from None
        except OSError as cause:
            raise WorkspaceError(
                f"Cannot lock {self.root}: {cause.strerror}. Check its permissions."
            ) from None
        try:
            yield
        finally:
            # The time at which the lock was taken would give away how long an agent's request took.
            with suppress(OSError):
                os.utime(self.root / LOCK)
            lock.release()

    def _explain(self, failure: BaseException, *, committed: bool = False) -> None:
        if isinstance(failure, OSError):
            state = "It is recorded, but its output may be missing" if committed else "Nothing was changed"
            raise WorkspaceError(
                f"Could not {'finish the change of' if committed else 'change'} {self.root}: {failure}. "
                f"{state}. Check the free space and the permissions, then run the command again."
            ) from failure

    def _refuse_if_in_use(self) -> None:
        if (self.root / MANIFEST).exists():
            self.view(lambda _: None)
            raise InputError(
                f"{self.root} already holds a workspace. Keep using it, or choose another folder."
            )
        if self.root.is_file() or (set(purging.names(self.root)) - {LOCK} and not self._is_unfinished()):
            raise InputError(f"{self.root} is already in use. Choose a new or empty folder.")

    def _is_unfinished(self) -> bool:
        names = set(purging.names(self.root))
        return UNFINISHED in names and names <= OWN_NAMES

    def _begin(self, kind: AssetKind, group: str | None) -> Transaction:
        shared = bool(group)
        self._clear()
        # Tells an interrupted `train`, which may be redone, from a workspace that lost its manifest.
        (self.root / UNFINISHED).touch()
        if group:
            try:
                for path in (self.root, self.root / LOCK):
                    shutil.chown(path, group=group)
            except (LookupError, PermissionError):
                raise InputError(f"You are not in a Unix group named {group!r}. Check --group.") from None
        self.root.chmod(folder_mode(shared))
        for name in (FILES, LEDGER, SCRATCH):
            purging.make_folder(self.root, name, shared)
        key = self._new_key(shared)
        write_new(self.root / PUBLIC_KEY, public_pem(key.public_key()), 0o644)
        manifest = Manifest(
            kind=kind,
            ledger_id=secrets.token_hex(32),
            public_key=key.public_key().public_bytes_raw().hex(),
            signing_key=str(self._signing_key) if self._signing_key else None,
            shared=shared,
        )
        transaction = Transaction(self.root, manifest, self._signing_key)
        transaction.put(SECRET, secrets.token_bytes(32))
        return transaction

    def _new_key(self, shared: bool) -> PrivateKey:
        if self._signing_key is None:
            write_new(self.root / SIGNING_KEY, private_pem(PrivateKey.generate()), file_mode(shared))
        elif self._signing_key.resolve().is_relative_to(self.root.resolve()):
            raise InputError(
                "--signing-key names a place inside the workspace. Name one outside, or leave it out."
            )
        elif not self._signing_key.exists():
            with atomic_file(self._signing_key) as draft:
                write_new(draft, private_pem(PrivateKey.generate()), 0o600)
        return read_private_key(self._signing_key or self.root / SIGNING_KEY)

    def _clear(self) -> None:
        purging.wait_for_scripts(self.root)
        for name in set(purging.names(self.root)) - {LOCK, UNFINISHED, CHECKPOINTS}:
            purging.remove(self.root / name)

    def _abandon(self, *, remove_folder: bool, keep_checkpoints: bool) -> None:
        self._clear()
        if keep_checkpoints and purging.names(self.root / CHECKPOINTS):
            warn(
                f"{self.root} keeps an unfinished model, which has learnt from the rows and which no request "
                "can reach. Train there again to go on, or delete the folder."
            )
            return
        if (checkpoints := self.root / CHECKPOINTS).exists():
            purging.remove(checkpoints)
        for name in (UNFINISHED, LOCK):
            (self.root / name).unlink(missing_ok=True)
        if remove_folder:
            self.root.rmdir()


def _stops(failure: BaseException) -> bool:
    """Whether the work was told to stop, and so may be taken up again."""
    return isinstance(failure, KeyboardInterrupt | SystemExit)
