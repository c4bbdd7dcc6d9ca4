"""Rebuilding one table's folder. The other tables are not touched."""

import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from oblivia.core.errors import InputError, WorkspaceError, listing, unknown, warn
from oblivia.core.extras import require
from oblivia.core.progress import track
from oblivia.indexes.files.folders import check_swappable
from oblivia.indexes.files.store import FileStore, Rebuilt
from oblivia.indexes.files.traces import Content
from oblivia.indexes.lance import client, columns, indices
from oblivia.indexes.lance.client import ROW_ID, SUFFIX
from oblivia.indexes.lance.manifests import VERSIONS, LanceManifest, is_table
from oblivia.tables.arrow.arrays import keep, to_numpy

_OWN_NAMES = {VERSIONS, indices.INDICES, "data", "tree", "_deletions", "_refs", "_transactions"}
_NO_LOSS = {"_latest.manifest", ".lance-reserved", ".DS_Store"}


class LanceStore(FileStore):
    @property
    def folder(self) -> Path:
        return self._named.resolve()

    def census(self) -> Counter[str]:
        with client.explained(self._named):
            return self._census(client.open_table(self._named))

    def check(self) -> str:
        with client.explained(self._named):
            table = client.open_table(self._named)
            path = columns.person_path(table.schema, self.address)
            check_swappable(self.folder)
            self._check_rebuildable(table)
        return ".".join(path)

    def rebuild(self, people: Collection[str], draft: Path, *, accept: bool) -> Rebuilt:
        with client.explained(self._named):
            old, folder = client.open_table(self._named), draft / f"new{SUFFIX}"
            self._check_rebuildable(old)
            self._lose(self._losses(old), accept=accept)
            rebuilt = self._copy(old, folder, set(people))
            changed = list(indices.recreate(old, client.open_table(folder), self.folder))
            self._lose([f"some settings of the index {name!r}" for name in changed], accept=accept)
            self._verify(old, rebuilt)
        return rebuilt

    @property
    def _named(self) -> Path:
        """The client would create a folder that is not there."""
        place, name = Path(self.address.place), self.address.collection
        if is_table(place):
            raise InputError(f"{place} is one table. Give --store the folder that holds it.")
        if "/" not in name and is_table(place / f"{name}{SUFFIX}"):
            return place / f"{name}{SUFFIX}"
        if tables := sorted(path.stem for path in place.glob(f"*{SUFFIX}") if is_table(path)):
            raise unknown("table", name, tables)
        raise InputError(f"{place} is no LanceDB folder: it has no tables. Check the folder.")

    def _census(self, table: Any) -> Counter[str]:
        path, census = columns.person_path(table.schema, self.address), Counter[str]()
        for batch in table.search().select([f"`{path[0].replace('`', '``')}`"]).to_batches():
            census.update(columns.owners(batch.rename_columns([path[0]]), path, self.address))
        return census

    def _check_rebuildable(self, table: Any) -> None:
        manifest, folder = LanceManifest.latest(self.folder), self.folder
        plain = "Copy its rows into a plain table, drop this one, and attach the copy."
        if require("lancedb.schema", extra="lancedb").schema_has_blob_field(table.schema):
            fault = f"has blob columns, which cannot be copied or searched here. {plain}"
        elif manifest.bases:
            fault = f"is a shallow clone, or keeps files in other folders, which would not be purged. {plain}"
        elif table.get_rte_spec() is not None or (folder / "_mem_wal").exists():
            fault = f"has a log of real-time writes, whose rows would be lost. {plain}"
        elif not manifest.is_understood:
            fault = "uses a feature of a newer Lance, which is unknown here. Upgrade Oblivia."
        elif clones := list(self._clones()):
            fault = (
                f"shares its files with the shallow clone(s) {listing(clones)}, which would lose their rows. "
                "Copy those into plain tables, and drop the clones."
            )
        else:
            return
        raise InputError(f"The table {self.address.collection!r} {fault}")

    def _clones(self) -> Iterator[str]:
        """A clone may spell its source relative to any folder, so the last name has to do."""
        names = {self._named.name, self.folder.name}
        for other in sorted(filter(Path.is_dir, self._named.parent.iterdir())):
            with suppress(OSError, ValueError, IndexError, struct.error):  # It is no table that can be read.
                if any(names.intersection(base.split("/")) for base in LanceManifest.latest(other).bases):
                    yield other.stem

    def _losses(self, table: Any) -> list[str]:
        strangers = {path.name for path in self.folder.iterdir()} - _OWN_NAMES - _NO_LOSS
        tantivy = ["fts"] * (self.folder / indices.INDICES / "fts").exists()
        named = {
            "the tag(s)": table.tags.list(),
            "the branch(es)": table.branches.list(),
            "the index(es) of an unknown kind": [*indices.unknown_indices(table), *tantivy],
            "the stray file(s)": strangers,
        }
        return [f"{what} {listing(sorted(names))}" for what, names in named.items() if names]

    def _lose(self, losses: list[str], *, accept: bool) -> None:
        table, lost = repr(self.address.collection), ", and ".join(losses)
        if losses and not accept:
            raise InputError(
                f"Rebuilding the table {table} would lose {lost}, so nothing was changed. Save what you need "
                "of that, and run this again with --accept."
            )
        if losses:
            warn(f"The rebuilt table {table} lacks {lost}.")

    def _copy(self, old: Any, folder: Path, people: set[str]) -> Rebuilt:
        manifest, path = LanceManifest.latest(self.folder), columns.person_path(old.schema, self.address)
        rows, kept, erased = Counter[str](), Counter[str](), list[Content]()
        row_ids = [np.empty(0, np.uint64)]

        def kept_pages() -> Iterator[pa.Table]:
            for page in client.pages(old, row_ids=manifest.has_stable_row_ids):
                owners = columns.owners(page, path, self.address)
                rows.update(filter(people.__contains__, owners))
                kept.update(owner for owner in owners if owner not in people)
                stays = np.array([owner not in people for owner in owners], bool)
                theirs = keep(page, ~stays)
                erased.extend(columns.content_of(theirs.slice(at, 1), path) for at in range(len(theirs)))
                if manifest.has_stable_row_ids:
                    row_ids.append(to_numpy(page[ROW_ID])[stays])
                yield columns.compacted(keep(page, stays))

        def kept_content() -> Iterator[Content]:
            with client.explained(self._named):
                for page in client.pages(client.open_table(folder)):
                    yield columns.content_of(page, path, joined=True)

        manifest.begin_successor(folder)
        client.fill(client.open_table(folder), kept_pages())
        manifest.finish_successor(folder, np.concatenate(row_ids))
        return Rebuilt(folder=folder, rows=rows, kept=kept, erased_content=erased, kept_content=kept_content)

    def _verify(self, old: Any, rebuilt: Rebuilt) -> None:
        """The new table is opened anew, so that what is compared is what reached the disk."""
        new, path = client.open_table(rebuilt.folder), columns.person_path(old.schema, self.address)
        manifest, start = LanceManifest.latest(self.folder), 0
        same_schema = new.schema.equals(old.schema, check_metadata=True)
        if not same_schema or LanceManifest.latest(rebuilt.folder).settings != manifest.settings:
            raise _changed("A setting")
        if (self._census(old), self._census(new)) != (rebuilt.rows + rebuilt.kept, rebuilt.kept):
            raise _changed("The number of rows")
        for page in track(client.pages(old, row_ids=manifest.has_stable_row_ids), "Checking"):
            owners = columns.owners(page, path, self.address)
            wanted = keep(page, np.array([owner in rebuilt.kept for owner in owners], bool))
            if len(wanted):
                found = client.read(new, start, len(wanted), row_ids=manifest.has_stable_row_ids)
                if not columns.is_same(wanted, found):
                    raise _changed("A kept row")
            start += len(wanted)


def _changed(what: str) -> WorkspaceError:
    return WorkspaceError(
        f"{what} did not come through the rebuild unchanged, so the table was left as it is. Pause its "
        "writers, check that LanceDB is no older than the one that wrote it, and try again."
    )
