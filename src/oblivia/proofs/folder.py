"""A proof on disk.

    proof.json                    the log, and the signed terms, with each other file's size and hash
    rows.jsonl, rows.bin          the retained rows: their text, and their owners, salts and arrays
    removed.bin                   the owner and seal of each row erased since rows were last added
    checkpoint-NNNN.safetensors   a network's state at the start and after each segment
    model.safetensors             the released model

The names are fixed, so nothing in a proof chooses a path.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from oblivia.core.errors import CheckFailedError, InputError
from oblivia.core.hashing import sha256
from oblivia.core.records import Record, from_json, read_limited, to_json
from oblivia.ledger.envelope import Envelope
from oblivia.ledger.keys import PrivateKey, PublicKey
from oblivia.ledger.merkle import Count, Hash, Tree
from oblivia.proofs.messages import MAX_LOG_BYTES, Ingest, Log, Run
from oblivia.proofs.terms import MAX_FILE_BYTES, MAX_ROWS, Terms, check_size

INDEX = "proof.json"
ROW_TEXT, ROW_BYTES, REMOVED, MODEL = "rows.jsonl", "rows.bin", "removed.bin", "model.safetensors"
MANIFEST = "proof-manifest"

_ALWAYS = (ROW_TEXT, ROW_BYTES, REMOVED, MODEL)
_CHECKPOINT = re.compile(r"checkpoint-[0-9]{4}\.safetensors")


class File(Record, frozen=True, kw_only=True):
    size: Count
    sha256: Hash


class ProofManifest(Record, frozen=True, kw_only=True):
    head: Hash
    terms: Terms
    files: dict[str, File]


class Index(Record, frozen=True, kw_only=True):
    format: Literal[1]
    log: tuple[Envelope, ...]
    manifest: Envelope


def checkpoint_name(number: int) -> str:
    return f"checkpoint-{number:04}.safetensors"


def checkpoints_root(files: dict[str, File]) -> str:
    names = sorted(filter(_CHECKPOINT.fullmatch, files))
    return Tree(bytes.fromhex(files[name].sha256) for name in names).root


class Writer:
    """Notes each file's hash. With no folder it writes nothing, for a run that is only logged."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.files: dict[str, File] = {}

    def put(self, name: str, content: bytes) -> None:
        with self._open(name) as write:
            write(content)

    def put_rows(self, rows: Iterable[tuple[bytes, bytes]], removed: Iterable[tuple[bytes, bytes]]) -> None:
        """`rows` has the text and the binary part of one batch after another."""
        with self._open(ROW_TEXT) as write_text, self._open(ROW_BYTES) as write_binary:
            for text, binary in rows:
                write_text(text)
                write_binary(binary)
        with self._open(REMOVED) as write:
            for owner, seal in removed:
                write(owner + seal)

    def finish(self, log: Log, terms: Terms, key: PrivateKey) -> None:
        manifest = Envelope.seal(MANIFEST, ProofManifest(head=log.head, terms=terms, files=self.files), key)
        self.put(INDEX, to_json(Index(format=1, log=tuple(log.envelopes), manifest=manifest), indent=2))

    @contextmanager
    def _open(self, name: str) -> Iterator[Callable[[bytes], None]]:
        state, size = hashlib.sha256(), 0
        with ExitStack() as stack:
            file = stack.enter_context((self.folder / name).open("wb")) if self.folder else None

            def write(piece: bytes) -> None:
                nonlocal size
                state.update(piece)
                size += len(piece)
                if file:
                    check_size(size, MAX_FILE_BYTES, "bytes in a file")
                    file.write(piece)

            yield write
        self.files[name] = File(size=size, sha256=state.hexdigest())


class ListedFile:
    """A file that is read in pieces, and never past its signed size. They count only once `check` passes."""

    def __init__(self, path: Path, listed: File) -> None:
        self._name, self._listed = path.name, listed
        self._left, self._state = listed.size, hashlib.sha256()
        try:
            self._file = path.open("rb")
        except OSError as cause:
            raise InputError(f"Cannot read {path}: {cause.strerror}. Check the path.") from None

    def read(self, size: int) -> bytes:
        return self._noted(self._file.read(min(size, self._left)))

    def lines(self, size: int) -> list[bytes]:
        """About `size` bytes of whole lines, without their ends."""
        return (self.read(size) + self._noted(self._file.readline(self._left))).split(b"\n")[:-1]

    def check(self) -> None:
        _check_hash(self._name, self._listed, self._state.hexdigest())

    def close(self) -> None:
        self._file.close()

    def _noted(self, piece: bytes) -> bytes:
        self._left -= len(piece)
        self._state.update(piece)
        return piece


@dataclass(frozen=True)
class Files:
    """The listed files of a proof. Each is checked whenever it is read."""

    folder: Path
    listed: dict[str, File]

    @property
    def checkpoints(self) -> int:
        return len(self.listed) - len(_ALWAYS)

    def read(self, name: str) -> bytes:
        content = read_limited(self.check_size(name), self.listed[name].size)
        _check_hash(name, self.listed[name], sha256(content))
        return content

    def open(self, name: str) -> ListedFile:
        return ListedFile(self.check_size(name), self.listed[name])

    def pieces(self, name: str, size: int) -> Iterator[bytes]:
        """The check comes after the last piece, so nothing may be concluded before then."""
        with closing(self.open(name)) as file:
            while piece := file.read(size):
                yield piece
            file.check()

    def check_size(self, name: str) -> Path:
        check_size(self.listed[name].size, MAX_FILE_BYTES, "bytes in a file")
        path = _inside(self.folder, name)
        if not path.is_file():
            raise CheckFailedError(f"{name} is missing from the proof, or is not a plain file.")
        if path.stat().st_size != self.listed[name].size:
            raise CheckFailedError(f"{name} does not have its signed size: it was cut short or changed.")
        return path


def read_index(folder: Path) -> Index:
    if not folder.is_dir() or not (path := _inside(folder, INDEX)).exists():
        raise InputError(f"{folder} is not a proof: it has no {INDEX}. Name the proof's folder.")
    return from_json(read_limited(path, MAX_LOG_BYTES), Index, str(path))


def open_proof(folder: Path, key: PublicKey) -> tuple[Log, Terms, Files]:
    """Check all that can be checked without reading the rows or the checkpoints."""
    index = read_index(folder)
    log, manifest = Log.open(index.log, key), index.manifest.open(MANIFEST, ProofManifest, key)
    if not isinstance(run := log.last, Run) or manifest.head != log.head:
        raise CheckFailedError("The log does not end in the run that this proof is of.")
    ingest = log.latest(Ingest)[1]
    if manifest.terms.ingest(ingest.roots) != ingest:
        raise CheckFailedError("The code, the recipe or the columns are not those logged with the rows.")
    check_size(max(ingest.roots.rows, run.roots.rows), MAX_ROWS, "rows")
    files = Files(folder, manifest.files)
    for name in files.listed:
        if name not in _ALWAYS and not _CHECKPOINT.fullmatch(name):
            raise CheckFailedError(f"The proof lists {name[:80]!r}, which is no file of a proof's folder.")
    for name in (*_ALWAYS, *map(checkpoint_name, range(files.checkpoints))):
        if name not in files.listed:
            raise CheckFailedError(f"The proof does not list {name}.")
        files.check_size(name)
    if (checkpoints_root(files.listed), files.listed[MODEL].sha256) != (
        run.checkpoints_root,
        run.model_sha256,
    ):
        raise CheckFailedError("The checkpoints or the model are not those that the log's run signed.")
    return log, manifest.terms, files


def _check_hash(name: str, listed: File, found: str) -> None:
    if found != listed.sha256:
        raise CheckFailedError(f"{name} does not match its signed hash: it was changed or swapped.")


def _inside(folder: Path, name: str) -> Path:
    if (path := folder / name).is_symlink():
        raise CheckFailedError(f"{name} is a link, which could lead outside the proof's folder.")
    return path
