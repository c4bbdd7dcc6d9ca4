"""A model that is a folder.

A learner puts `pack(folder)` under its kind's `model_file`, adds `folder_details` to what it has trained, and
gets the folder back with `unpack`. Hashing, purging and backups then see one file, and `export` writes the
folder. The packed form holds names and contents alone: a first line, and then, in the order of the names,
each file's name and size on a line each, and its bytes.
"""

import hashlib
import io
import os
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oblivia.core.errors import InputError
from oblivia.core.hashing import sha256, sha256_of_file
from oblivia.core.records import Record
from oblivia.models.shards import MAX_SHARDS
from oblivia.store.snapshot import Snapshot, StoredFile
from oblivia.store.transaction import Transaction

MAX_FILES = 10_000
MAX_NAME_BYTES = 512
LISTING = "model-files.json"
WEIGHT_MARKS, MARKS, BROUGHT_MARKS = "weight_marks", "folder_marks", "brought_marks"
"""The details of a ledger's entry by which `scan` knows the files of a model that is no longer stored: its
safetensors files, its other files, and the weights in the folder that the user brought."""

_FIRST_LINE = b"oblivia model folder 1\n"
_MARKED_FILES = 100  # Every receipt carries its entry.
_CHUNK_BYTES = 2**20
_BROUGHT_WEIGHTS = ("*.safetensors", "*model*.bin")


class FolderHashes(Record, frozen=True, kw_only=True):
    model_sha256: str
    files: dict[str, str]


@dataclass(frozen=True)
class ExportedFolder(StoredFile):
    """It reads as the model did in its workspace. `names` picks its files from a folder that has others."""

    names: tuple[str, ...] | None = None

    def read(self) -> bytes:
        if self.names is None:
            content = pack(self.path)
        else:
            content = _pack_files({name: self.path / name for name in self.names}, str(self.path))
        if sha256(content) != self.sha256:
            raise InputError(f"{self.path} was changed after it was exported. Export the model again.")
        return content


def pack(folder: Path, shown: str | None = None) -> bytes:
    """`shown` names the folder in messages. Folders without files are left out, as most copies drop them."""
    shown = shown or str(folder)
    if not (files := files_in(folder, shown)):
        raise InputError(f"{shown} is a folder without any file. Put the model's files in it.")
    return _pack_files(files, shown)


def hashes_of(files: Mapping[str, Path], shown: str) -> FolderHashes:
    """Those of the files and of their packed form, with one reading and hardly any memory."""
    whole, hashes = hashlib.sha256(_FIRST_LINE), {}
    for name in sorted(files):
        own = hashlib.sha256()
        for chunk in _copied(name, files[name], shown, whole.update):
            own.update(chunk)
        hashes[name] = own.hexdigest()
    return FolderHashes(model_sha256=whole.hexdigest(), files=hashes)


def packed(files: Mapping[str, bytes]) -> bytes:
    lines = (
        part for name in sorted(files) for part in (f"{name}\n{len(files[name])}\n".encode(), files[name])
    )
    return b"".join([_FIRST_LINE, *lines])


def unpacked(content: bytes) -> dict[str, memoryview]:
    return dict(_parts(content))


def unpack(content: bytes, folder: Path) -> None:
    """`folder` must not exist yet."""
    folder.mkdir()
    unpack_into(content, folder)


def unpack_into(content: bytes, folder: Path) -> None:
    for name, part in _parts(content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(part)


def is_folder(content: bytes) -> bool:
    return content.startswith(_FIRST_LINE)


def hashes_in(content: bytes) -> dict[str, str]:
    """Each file's SHA-256, by its name."""
    return {name: sha256(part) for name, part in _parts(content)}


def stored_hashes(snapshot: Snapshot, model_file: str) -> dict[str, str] | None:
    """None for a model that is one file. Only a folder that an earlier version stored is read whole."""
    model, start = snapshot.file(model_file), b""
    if LISTING in snapshot and (known := snapshot.record(LISTING, FolderHashes)).model_sha256 == model.sha256:
        return known.files
    with suppress(OSError), model.path.open("rb") as file:  # Whoever needs the model reports its loss.
        start = file.read(len(_FIRST_LINE))
    return hashes_in(model.read()) if is_folder(start) else None


def keep_hashes(files: Transaction, model_file: str) -> None:
    """For a new model, since every later entry signs them."""
    if hashes := stored_hashes(files, model_file):
        files.put_record(LISTING, FolderHashes(model_sha256=files.file(model_file).sha256, files=hashes))
    else:
        files.drop(LISTING)


def folder_details(snapshot: Snapshot, content: bytes) -> dict[str, list[str]]:
    """For `Trained.details`: the marks of the largest files, with room for the weights of every shard."""
    if not is_folder(content):
        return {}
    marks: dict[str, dict[str, None]] = {WEIGHT_MARKS: {}, MARKS: {}}
    for name, part in sorted(_parts(content), key=lambda pair: len(pair[1]), reverse=True):
        key, most = (WEIGHT_MARKS, MAX_SHARDS) if name.endswith(".safetensors") else (MARKS, _MARKED_FILES)
        if len(marks[key]) < most:
            marks[key][file_mark(snapshot, sha256(part))] = None
    return {key: sorted(found) for key, found in marks.items() if found}


def brought_details(snapshot: Snapshot, weights: Path) -> dict[str, list[str]]:
    """For the first entry: the marks of the weight files directly in the folder of --weights."""
    found = [path for glob in _BROUGHT_WEIGHTS for path in weights.glob(glob)] or [weights]
    try:
        hashes = [sha256_of_file(path) for path in found if path.is_file()]
    except OSError as cause:
        raise InputError(f"Cannot read {cause.filename}: {cause.strerror}. Check its mode.") from None
    return {BROUGHT_MARKS: sorted({file_mark(snapshot, one) for one in hashes})}


def file_mark(snapshot: Snapshot, file_sha256: str) -> str:
    """Keyed, since an entry is public, and the plain hash of a small file would confirm a guess at it."""
    return snapshot.keyed("model file", file_sha256.encode())[:8].hex()


def files_in(folder: Path, shown: str) -> dict[str, Path]:
    """Every file by its name, in order. Whatever could not be copied faithfully and safely is refused."""
    if folder.is_symlink():
        raise InputError(f"{shown} is a link. Put the folder itself there.")
    files: dict[str, Path] = {}
    waiting = [folder]
    try:
        while waiting:
            for path in sorted(waiting.pop().iterdir()):
                name, mode = path.relative_to(folder).as_posix(), path.lstat().st_mode
                check_name(name, shown)
                if stat.S_ISDIR(mode):
                    waiting.append(path)
                elif stat.S_ISREG(mode):
                    files[name] = path
                else:
                    what = "a link" if stat.S_ISLNK(mode) else "a pipe, a socket or a device"
                    raise InputError(f"{name!r} in {shown} is {what}. Put a plain file there, or remove it.")
            if len(files) > MAX_FILES:
                raise InputError(f"{shown} has more than {MAX_FILES:,} files. Put some in an archive.")
    except OSError as cause:
        raise InputError(f"Cannot read all of {shown}: {cause.strerror}. Check its folders.") from None
    _check_distinct(files, shown)
    return dict(sorted(files.items()))


def _pack_files(files: Mapping[str, Path], shown: str) -> bytes:
    whole = io.BytesIO()  # It hands over its buffer, where joining the parts would hold the model twice.
    whole.write(_FIRST_LINE)
    for name in sorted(files):
        for _ in _copied(name, files[name], shown, whole.write):
            pass
    return whole.getvalue()


def _copied(name: str, path: Path, shown: str, write: Callable[[bytes], object]) -> Iterator[bytes]:
    """Give `write` one file's part of the packed form, and yield the file's content on the way."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            write(f"{name}\n{size}\n".encode())
            while chunk := file.read(_CHUNK_BYTES):
                write(chunk)
                yield chunk
            if file.tell() != size:
                raise InputError(
                    f"{name!r} in {shown} changed while it was read. Try again once it is whole."
                )
    except OSError as cause:
        raise InputError(f"Cannot read {name!r} in {shown}: {cause.strerror}. Check its mode.") from None


def _parts(content: bytes) -> Iterator[tuple[str, memoryview]]:
    """The names are checked again, since a workspace may have come from anyone."""
    view, start = memoryview(content), len(_FIRST_LINE)
    while start < len(content):
        name, size, *_ = [*content[start : start + MAX_NAME_BYTES + 32].split(b"\n", 2), b""]
        start += len(name) + len(size) + 2
        if not size.isdigit() or start + int(size) > len(content):
            raise InputError("The stored model is no whole folder. Run `oblivia retrain` to make it again.")
        check_name(text := name.decode(errors="surrogateescape"), "the stored model")
        yield text, view[start : start + int(size)]
        start += int(size)


def check_name(name: str, shown: str) -> None:
    parts = name.split("/")
    if "\\" in name or any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        cause = "has a backslash, a control character or bytes that are not UTF-8"
    elif {"", ".", ".."} & set(parts):
        cause = "may lead out of the folder"
    elif any(part.startswith(".oblivia-") for part in parts):
        cause = "starts as Oblivia's own drafts do"
    elif len(os.fsencode(name)) > MAX_NAME_BYTES:
        cause = f"is longer than {MAX_NAME_BYTES} bytes"
    else:
        return
    raise InputError(f"The name {name[:80]!r} in {shown} {cause}. Rename it.")


def _check_distinct(names: Iterable[str], shown: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        for own in (name, *map(str, Path(name).parents)):
            if (other := seen.setdefault(unicodedata.normalize("NFC", own).casefold(), own)) != own:
                raise InputError(
                    f"{other!r} and {own!r} in {shown} would be one name on macOS or Windows. Rename one."
                )
