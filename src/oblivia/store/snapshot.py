"""One committed state of a workspace, read through its manifest.

The manifest lists every live file with its hash, and is replaced in one rename. Files never change once they
are listed, so whoever has read a manifest sees that state whole, or finds that a newer one has replaced it.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from oblivia.core.errors import InputError, WorkspaceError
from oblivia.core.hashing import sha256
from oblivia.core.records import Record, from_json, to_json
from oblivia.ledger.entries import pseudonym_of, salt_of
from oblivia.ledger.keys import PublicKey, public_pem
from oblivia.ledger.merkle import Frontier, Hash

FORMAT = 2

MANIFEST = "manifest.json"
PUBLIC_KEY = "public.pem"
SIGNING_KEY = "signing.pem"
LOCK = "lock"
UNFINISHED = "unfinished"
FILES = "files"
LEDGER = "ledger"
SCRATCH = "scratch"
CHECKPOINTS = "checkpoints"
OWN_NAMES = {MANIFEST, PUBLIC_KEY, SIGNING_KEY, LOCK, UNFINISHED, FILES, LEDGER, SCRATCH, CHECKPOINTS}
SECRET = "secret.bin"

AssetKind = Literal["classifier", "agent", "index"]
T = TypeVar("T")


class Manifest(Record, frozen=True, kw_only=True):
    kind: AssetKind
    ledger_id: Hash
    public_key: Hash
    signing_key: str | None
    """Where the private key was last kept, if outside the workspace."""
    shared: bool
    generation: int = 0
    files: dict[str, tuple[int, str]] = {}  # noqa: RUF012 (msgspec copies an empty default)
    """For each name, the generation that wrote it and its SHA-256."""
    ledger: Frontier = Frontier()


class _Sealed(msgspec.Struct):
    """Parsed loosely, so that a newer format is named as such."""

    format: int
    sha256: str = ""
    manifest: msgspec.Raw = msgspec.Raw()


def damaged(path: Path, cause: str) -> WorkspaceError:
    return WorkspaceError(f"The workspace is damaged: {path} {cause}. Restore it from a backup.")


def read_stored(path: Path) -> bytes:
    with _reading(path):
        return path.read_bytes()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    except OSError as cause:
        raise WorkspaceError(f"Cannot read {path}: {cause.strerror}. Check its permissions.") from None


def manifest_bytes(manifest: Manifest) -> bytes:
    content = to_json(manifest)
    return to_json(_Sealed(FORMAT, sha256(content), msgspec.Raw(content)))


def read_manifest(root: Path) -> Manifest:
    path = root / MANIFEST
    if not path.exists() and ((root / UNFINISHED).exists() or not (root / LEDGER).is_dir()):
        advice = (
            "Its training has not ended, and no request can reach the rows there. If that was stopped, "
            "train there again or delete the folder."
            if (root / UNFINISHED).exists()
            else "Check the path, or train one there first."
        )
        raise InputError(f"There is no workspace in {root}. {advice}")
    sealed = from_json(read_stored(path), _Sealed, str(path), WorkspaceError)
    if sealed.format > FORMAT:
        raise WorkspaceError(
            f"{path} has format {sealed.format}, and this version reads {FORMAT}. Upgrade Oblivia."
        )
    if sealed.format < 1 or sha256(bytes(sealed.manifest)) != sealed.sha256:
        raise damaged(path, "does not match its checksum")
    return from_json(bytes(sealed.manifest), Manifest, str(path), WorkspaceError)


def file_name(name: str, generation: int) -> str:
    return f"{generation:06}-{name}"


@dataclass(frozen=True)
class StoredFile:
    """A file that another process can read and check for itself."""

    path: Path
    sha256: str

    def read(self) -> bytes:
        content = read_stored(self.path)
        self._check(sha256(content))
        return content

    def pieces(self, size: int) -> Iterator[bytes]:
        """The content, `size` bytes at a time. The whole is checked before the first piece."""
        with _reading(self.path), self.path.open("rb") as file:
            self._check(hashlib.file_digest(file, "sha256").hexdigest())
            file.seek(0)
            while piece := file.read(size):
                yield piece

    def _check(self, found: str) -> None:
        if found != self.sha256:
            raise damaged(self.path, "does not match its hash")


class Snapshot:
    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest

    def __contains__(self, name: str) -> bool:
        return name in self.manifest.files

    def names(self, prefix: str = "") -> list[str]:
        return sorted(name for name in self.manifest.files if name.startswith(prefix))

    def file(self, name: str) -> StoredFile:
        generation, content_hash = self.manifest.files[name]
        return StoredFile(self.root.absolute() / FILES / file_name(name, generation), content_hash)

    def read(self, name: str) -> bytes:
        return self.file(name).read()

    def record(self, name: str, shape: type[T]) -> T:
        return from_json(self.read(name), shape, str(self.file(name).path), WorkspaceError)

    @property
    def public_key(self) -> PublicKey:
        return PublicKey.from_public_bytes(bytes.fromhex(self.manifest.public_key))

    def public_key_path(self) -> Path:
        """The file to hand to whoever checks receipts."""
        path = self.root / PUBLIC_KEY
        if read_stored(path) != public_pem(self.public_key):
            raise damaged(path, "is not this workspace's public key")
        return path

    def salt(self, person: str) -> bytes:
        return salt_of(self._secret, person)

    def pseudonym(self, person: str) -> bytes:
        return pseudonym_of(self.salt(person), person)

    def keyed(self, purpose: str, content: bytes) -> bytes:
        """A hash that only the holder of this workspace can compute."""
        return hashlib.blake2s(purpose.encode() + b"\x00" + content, key=self._secret).digest()

    @cached_property
    def _secret(self) -> bytes:
        return self.read(SECRET)


def receipt_path(root: Path, index: int) -> Path:
    return root / LEDGER / f"{index:06}.json"


def annex_path(root: Path, index: int) -> Path:
    return root / LEDGER / f"{index:06}.annex"
