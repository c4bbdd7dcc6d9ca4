"""Walking the folders of a scan. Every file ends as searched, unread or excluded."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from oblivia.assets.asset import AnyAsset
from oblivia.assets.kinds import asset_of
from oblivia.bookkeeping import journal
from oblivia.bookkeeping.barring import Barred
from oblivia.core.drafts import is_draft
from oblivia.core.errors import ObliviaError, UnreachableError
from oblivia.core.progress import track
from oblivia.ledger.entries import Entry
from oblivia.ledger.log import Item
from oblivia.standings.screening import LaterTwins
from oblivia.store.purging import names, old_checkpoints
from oblivia.store.snapshot import (
    CHECKPOINTS,
    FILES,
    MANIFEST,
    OWN_NAMES,
    SCRATCH,
    UNFINISHED,
    Snapshot,
    read_manifest,
)
from oblivia.tables.databases.database import Database
from oblivia.tables.limits import BATCH_ROWS
from oblivia.tables.options import ReadOptions
from oblivia.tables.parquet.folders import partition_keys
from oblivia.tables.searching import pieces
from oblivia.tables.searching.queries import query_pieces
from oblivia.tables.searching.unpacking import Unpacker
from oblivia.workspace.scanning.matching import ErasedMatcher, Findings
from oblivia.workspace.scanning.models import Models, last_erasure
from oblivia.workspace.scanning.results import Trace, TraceKind, UnreadKind

_NAMED = "a partition folder is named for an erased person"
_STOPPED = (
    "It is a workspace whose training has not ended, and may hold erased people. Delete it once none runs."
)
_UNFINISHED = "It holds an unfinished model, which may have learnt from erased people. Delete it."


class Search:
    def __init__(
        self, asset: AnyAsset, ledger: list[tuple[Entry, Item]], reading: ReadOptions, twins: LaterTwins
    ) -> None:
        self._asset, self._snapshot, self._twins = asset, asset.snapshot, twins
        self._entries = [entry for entry, _ in ledger]
        self._models = Models(asset, self._entries)
        keys = {key for _, item in ledger for key in item.annex.row_keys}
        self.erased = ErasedMatcher(asset, keys, reading, twins)
        self._named: set[Path] = set()
        self.files_searched = 0
        self.traces: list[Trace] = []
        self.unread: dict[str, str] = {}
        self.unread_kinds: dict[str, UnreadKind] = {}
        self.excluded: dict[str, str] = {}

    def run(self, folders: Sequence[Path], exclude: Sequence[str]) -> None:
        for path in sorted(self._snapshot.root.iterdir()):
            if path.name not in OWN_NAMES:
                self._found(path, "stray", "not a file of the workspace, so no request purges it")
        for path in old_checkpoints(root := self._snapshot.root, read_manifest(root)):
            self._found(path, "stray", "a checkpoint from before the last change, which was not deleted")
        try:
            for place, detail in self._asset.live_traces(self._twins):
                self._found(place, "rows", detail)
        except UnreachableError as cause:
            self._skip(root, f"Its store was not searched. {cause}")
        for path in track(list(self._files(folders, exclude)), "Searching"):
            try:
                self._inspect(path)
            except OSError as cause:
                self._skip(path, f"Cannot read it: {cause.strerror or cause}.")

    def query(self, database: Database) -> None:
        findings = Findings(self.erased)
        for piece in query_pieces(database, self.erased.sought):
            findings.take(piece)
        for detail in findings.details():
            self._found(str(database), "rows", detail)
        if unread := findings.unread():
            self._skip(str(database), unread[1], unread[0])
        else:
            self.files_searched += 1

    def _files(self, folders: Sequence[Path], exclude: Sequence[str]) -> Iterator[Path]:
        waiting, seen = list(folders)[::-1], set()
        while waiting:
            path = waiting.pop()
            if glob := next(filter(path.absolute().match, exclude), None):
                self.excluded[_shown(path)] = _shown(glob)
                continue
            try:
                self._inspect_name(path)
                mode = path.stat().st_mode
                if stat.S_ISDIR(mode) and path.is_symlink() and path not in folders:
                    self._skip(path, "It is a link to a folder. Name that folder to search it.")
                    continue
                # A link to a file keeps its own place, since the folders around it may name a person.
                place = path.resolve() if stat.S_ISDIR(mode) else path.parent.resolve() / path.name
                if place in seen:
                    continue
                seen.add(place)
                if stat.S_ISDIR(mode):
                    waiting += reversed(self._children(path))
                elif stat.S_ISREG(mode):
                    yield path
                else:
                    self._skip(path, "It is a pipe, a socket or a device, and was not opened.")
            except OSError as cause:
                self._skip(path, f"Cannot read it: {cause.strerror or cause}.")

    def _inspect_name(self, path: Path) -> None:
        """The folders above a searched one are not its content, so only the last name counts."""
        if path in self._named or (self._is_erased(_keys_of(path)) and path.is_dir()):
            return  # A partition is a trace by its files.
        self._named.add(path)
        findings = Findings(self.erased)
        findings.take(pieces.Name(path.name or path.resolve().name, "its name"))
        if path.is_symlink():
            findings.take(pieces.Name(path.readlink().name, "the name to which it links"))
        if findings.details():
            self._found(path, "rows", "named for an erased person")
        if unread := findings.unread():
            self._skip(path, unread[1], unread[0])

    def _children(self, folder: Path) -> list[Path]:
        children = sorted(folder.iterdir())
        if is_draft(folder):
            self._skip(
                folder, "It is a command's draft, which may hold a model. Delete it once none runs.", "copy"
            )
        if not children and self._is_erased(_keys_of(folder)):
            self._found(folder, "rows", _NAMED)
        if not (folder / MANIFEST).is_file():
            if (folder / UNFINISHED).is_file() and (folder / FILES).is_dir():
                self._skip(folder, _STOPPED, "copy")
            if (folder / UNFINISHED).is_file() and names(folder / CHECKPOINTS):
                self._skip(folder / CHECKPOINTS, _UNFINISHED, "copy")
                children.remove(folder / CHECKPOINTS)
            return children
        try:
            other = Snapshot(folder, read_manifest(folder))
        except ObliviaError:
            return children
        inner = [path for child in children if child.name in OWN_NAMES for path in (child, *child.rglob("*"))]
        if not all(path.is_file() or path.is_dir() for path in inner):
            return children  # Reading it as a workspace could block.
        if ours := folder.samefile(self._snapshot.root):
            children = []  # Its strays are traces already.
        try:
            if not ours and self._is_stale(other):
                self._found(folder, "workspace", "a copy of this workspace from before an erasure")
                return [child for child in children if child.name not in OWN_NAMES]
        except ObliviaError as cause:
            self._skip(folder, str(cause), "copy")
        # A backup that was made over an older one keeps that one's files.
        if not ours and old_checkpoints(folder, other.manifest):
            self._skip(folder / CHECKPOINTS, _UNFINISHED, "copy")
        listed = {other.file(name).path.name for name in other.names()}
        left = [
            *(folder / SCRATCH).glob("*"),
            *(p for p in (folder / FILES).glob("*") if p.name not in listed),
        ]
        return sorted(left) + [child for child in children if child.name not in OWN_NAMES]

    def _is_stale(self, other: Snapshot) -> bool:
        """Whether it is a copy that lacks the last erasure. Any other workspace is searched for ids."""
        last = last_erasure(self._entries)
        if other.manifest.ledger_id == self._snapshot.manifest.ledger_id:
            # A backup that was changed has as many entries, but other ones.
            if (
                other.manifest.ledger.size <= last
                or journal.read_entry(other, last)[0] != self._entries[last]
            ):
                return True
            if self.erased.barred.entries.keys() - Barred(other).entries.keys():
                self._skip(
                    other.root, "It is a copy from before a request was answered, and may name them.", "copy"
                )
            return False
        if (asset := asset_of(other)).is_on_a_server:  # A file that turns up must not choose whom we call.
            self._skip(
                other.root, "It is another workspace, whose server was not asked. Forget there too.", "copy"
            )
            return False
        findings, people = Findings(self.erased), iter(asset.holder.people())
        while self.erased.sought.person and (batch := list(islice(people, BATCH_ROWS))):
            findings.take(pieces.Leftovers(batch, "the ids that it holds"))
        if findings.details():
            self._found(other.root, "rows", "another workspace, which holds erased people")
        self._skip(
            other.root, "It is another workspace. Only its ids were searched; forget there too.", "copy"
        )
        return False

    def _inspect(self, path: Path) -> None:
        findings, keys = Findings(self.erased), _keys_of(path.parent)
        named = {self._is_erased(keys)}

        def recognise(item: pieces.SearchedFile, sha256: str) -> bool:
            named.add(self._is_erased(item.keys))
            member = item.name.removeprefix(str(path)).removeprefix(": ")
            if old := self._models.old(item, sha256):
                self._found(path, "model", f"{member}: {old}" if member else old)
            elif self._models.is_part(sha256):
                for detail in self._rows_in_part(item) if self._models.may_hold_rows(item) else ():
                    self._found(path, "rows", f"{member}: {detail}" if member else detail)
                return True
            return bool(old) or self._models.is_clean(item, sha256)

        # It may have become a pipe since it was listed, and some of the kernel's plain files block too.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            unpacker = Unpacker(self.erased.sought, os.fstat(file.fileno()).st_size, recognise)
            for piece in unpacker.pieces(pieces.SearchedFile(str(path), file, path, keys)):
                findings.take(piece)
        for detail in findings.details() or [_NAMED] * any(named):
            self._found(path, "rows", detail)
        if unread := findings.unread():
            self._skip(path, unread[1], unread[0])
        elif _shown(path) not in self.unread:
            self.files_searched += 1

    def _rows_in_part(self, item: pieces.SearchedFile) -> list[str]:
        """What cannot be read in a model's folder is the model."""
        findings, size = Findings(self.erased), item.file.seek(0, os.SEEK_END)
        item.file.seek(0)
        for piece in Unpacker(self.erased.sought, size, lambda *_: False).pieces(item):
            findings.take(piece)
        return findings.details()

    def _is_erased(self, keys: Iterable[tuple[str, str]]) -> bool:
        owner = self.erased.sought.owner(keys)
        return owner is not None and self.erased.standing(self.erased.canonical(owner)) == "erased"

    def _found(self, path: Path | str, kind: TraceKind, detail: str) -> None:
        self.traces.append(Trace(path=_shown(path), kind=kind, detail=_shown(detail)))

    def _skip(self, path: Path | str, reason: str, kind: UnreadKind = "unopened") -> None:
        name, reason = _shown(path), _shown(reason)
        earlier = self.unread.get(name, "")
        self.unread[name] = earlier if reason in earlier else f"{earlier} {reason}".lstrip()
        self.unread_kinds.setdefault(name, kind)


def _keys_of(folder: Path) -> tuple[tuple[str, str], ...]:
    """By the path as it was given and as its links lead, since either may name a person."""
    return tuple((partition_keys(folder.absolute()) | partition_keys(folder.resolve())).items())


def _shown(text: Path | str) -> str:
    """A file's name need not be valid text, but JSON must be."""
    return str(text).encode(errors="backslashreplace").decode()
