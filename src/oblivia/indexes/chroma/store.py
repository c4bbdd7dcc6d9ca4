"""Rebuilding one collection in a copy of the store. Other collections' vectors are copied as they are."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from oblivia.core.errors import WorkspaceError
from oblivia.core.extras import require
from oblivia.core.progress import track
from oblivia.indexes.chroma import catalogue, client
from oblivia.indexes.chroma.client import ChromaRow
from oblivia.indexes.chroma.writer import written
from oblivia.indexes.files.folders import check_swappable
from oblivia.indexes.files.store import FileStore, Rebuilt
from oblivia.indexes.files.traces import Content
from oblivia.people.ids import as_uuid
from oblivia.tables.cells.values import column_key

ROUNDING = 1e-6
"""Of a vector that Chroma keeps at unit length, and stretches again when it is read."""
_SEGMENT_FILE = "data_level0.bin"


class ChromaStore(FileStore):
    @property
    def folder(self) -> Path:
        return Path(self.address.place).resolve()

    def census(self) -> Counter[str]:
        with catalogue.opened(self.folder) as database:
            return catalogue.census(database, self.address)

    def check(self) -> str:
        require("chromadb", extra="chroma")
        with catalogue.opened(self.folder) as database:
            fields = catalogue.fields(database, catalogue.find(database, self.address.collection))
        check_swappable(self.folder)
        # A collection without rows may still have the bytes of deleted ones.
        return self.address.field_among(fields) if fields else self.address.person

    def rebuild(self, people: Collection[str], draft: Path, *, accept: bool) -> Rebuilt:
        old, new = draft / "old", draft / "new"
        listed = self._copy(old, new)
        rows, kept, erased = Counter[str](), Counter[str](), list[Content]()

        def sorting(source: Any) -> Iterator[list[ChromaRow]]:
            for page in track(client.pages(source), "Rebuilding"):
                for row in page:
                    if (owner := self._owner(row)) in people:
                        erased.append(self._content([row]))
                    (rows if owner in people else kept)[owner] += 1
                yield without_them(page)

        def without_them(page: list[ChromaRow]) -> list[ChromaRow]:
            return [row for row in page if self._owner(row) not in people]

        with client.collection_in(old, listed) as source, written(new, listed, sorting(source)) as stored:
            rescaled = _is_cosine(source)
            wanted = chain.from_iterable(map(without_them, client.pages(source)))
            for row, other in zip_longest(wanted, stored):
                if not (row and other and _is_same(row, other, rescaled=rescaled)):
                    raise _not_whole("A kept row did not come through the rebuild unchanged")
        with catalogue.opened(old) as database:
            if rows + kept != catalogue.census(database, self.address):
                raise _not_whole("Chroma gives other rows than its own tables list")

        def kept_content() -> Iterator[Content]:
            """From the old copy, since this process must never open the new one."""
            with client.collection_in(old, listed) as source:
                for vectors, texts in map(
                    self._content, filter(None, map(without_them, client.pages(source)))
                ):
                    yield Content([np.stack(vectors)], [b"\0".join(texts)])

        return Rebuilt(
            folder=new,
            rows=rows,
            kept=kept,
            erased_content=erased,
            kept_content=kept_content,
            rescaled=rescaled,
        )

    def _copy(self, old: Path, new: Path) -> catalogue.Listed:
        """`old` gets the collection as it is, and `new` all else, with the collection empty."""
        folder = self.folder
        with catalogue.opened(folder) as database:
            listed = catalogue.find(database, self.address.collection)
            live = {name for (name,) in database.execute("SELECT id FROM segments")} - {listed.vectors}
        # Chroma leaves the folder of a deleted collection behind, with all its vectors.
        dead = {path.parent.name for path in folder.glob(f"*/{_SEGMENT_FILE}") if as_uuid(path.parent.name)}
        left_out = [catalogue.FILE, f"{catalogue.FILE}-journal", listed.vectors, *(dead - live)]
        shutil.copytree(folder, new, ignore=lambda place, _: left_out if Path(place) == folder else ())
        old.mkdir()
        if (folder / listed.vectors).exists():
            shutil.copytree(folder / listed.vectors, old / listed.vectors)
        shutil.copyfile(folder / catalogue.FILE, old / catalogue.FILE)
        with catalogue.opened(old, write=True) as database:
            catalogue.empty(database, listed)
            database.execute("VACUUM INTO ?", (str(new / catalogue.FILE),))
        shutil.copyfile(folder / catalogue.FILE, old / catalogue.FILE)
        return listed

    def _owner(self, row: ChromaRow) -> str:
        metadata, field = row.metadata or {}, self.address.person
        if field not in metadata:
            field = next((key for key in metadata if column_key(key) == column_key(field)), field)
        return self.address.owner(metadata.get(field))

    def _content(self, rows: list[ChromaRow]) -> Content:
        values: list[object] = []
        for row in rows:
            own = (value for key, value in (row.metadata or {}).items() if key != self.address.person)
            values += [row.document, row.uri]
            values += chain.from_iterable(value if isinstance(value, list) else [value] for value in own)
        return Content([row.vector for row in rows], [one.encode() for one in values if isinstance(one, str)])


def _is_cosine(collection: Any) -> bool:
    return bool((collection.configuration_json.get("hnsw") or {}).get("space") == "cosine")


def _is_same(row: ChromaRow, other: ChromaRow, *, rescaled: bool) -> bool:
    if (row.id, *row[2:]) != (other.id, *other[2:]):
        return False
    if row.vector.tobytes() == other.vector.tobytes():
        return True
    return rescaled and bool(np.abs(row.vector - other.vector).max() <= ROUNDING * np.abs(row.vector).max())


def _not_whole(cause: str) -> WorkspaceError:
    return WorkspaceError(f"{cause}, so the store was not changed. Open it with Chroma once, and try again.")
