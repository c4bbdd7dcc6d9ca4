"""What Chroma's client cannot do, on its SQLite file: reading without writing, and purging.

The client writes to any store that it opens. Its tables are no public interface, so a newer layout than those
that were tested is refused, and the client checks every result.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from oblivia.core.errors import InputError, WorkspaceError, unknown
from oblivia.indexes.store import NOBODY, Address
from oblivia.tables.cells.values import column_key

FILE = "chroma.sqlite3"
NEWEST_LAYOUT = {"embeddings_queue": 2, "metadb": 6, "sysdb": 10}
_BUSY_SECONDS = 30
_OWN_ROWS = "SELECT id FROM embeddings WHERE segment_id = ?"


@dataclass(frozen=True)
class Listed:
    """A collection, and the ids of its two segments. That of its vectors is the name of a folder."""

    id: str
    tenant: str
    database: str
    metadata: str
    vectors: str


@contextmanager
def opened(folder: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} is no Chroma store: it has no {FILE}. Check the folder.")
    uri = f"{(folder / FILE).as_uri()}?mode={'rw' if write else 'ro'}"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)) as database:
            layout = database.execute("SELECT dir, max(version) FROM migrations GROUP BY dir")
            if any(version > NEWEST_LAYOUT.get(part, 0) for part, version in layout):
                raise InputError(f"A newer Chroma wrote {folder}, in a layout unknown here. Upgrade Oblivia.")
            yield database
    except sqlite3.Error as cause:
        raise WorkspaceError(
            f"Cannot use {folder / FILE}: {cause}. The store was not changed. Check the free space and the "
            "permissions. After a crash of Chroma, open the store with it once."
        ) from None


def find(database: sqlite3.Connection, name: str) -> Listed:
    rows = database.execute(
        "SELECT c.name, c.id, d.tenant_id, d.name FROM collections c JOIN databases d ON d.id = database_id"
    ).fetchall()
    if not rows:
        raise InputError("The Chroma store has no collections. Check the folder.")
    named = [row[1:] for row in rows if row[0] == name]
    named = named or [row[1:] for row in rows if "/".join((*row[2:], row[0])) == name]
    if not named:
        raise unknown("collection", name, sorted({row[0] for row in rows}))
    if len(named) > 1:
        raise InputError(f"Several databases have a collection {name!r}. Name it as TENANT/DATABASE/{name}.")
    segments = dict(database.execute("SELECT scope, id FROM segments WHERE collection = ?", named[0][:1]))
    own, tenant, place = named[0]
    return Listed(own, tenant, place, segments["METADATA"], segments["VECTOR"])


def fields(database: sqlite3.Connection, listed: Listed) -> set[str]:
    queries = (
        f"SELECT DISTINCT key FROM {table} WHERE id IN ({_OWN_ROWS})" for table in _value_tables(database)
    )
    keys = {key for query in queries for (key,) in database.execute(query, (listed.metadata,))}
    return {key for key in keys if not key.startswith("chroma:")}


def census(database: sqlite3.Connection, address: Address) -> Counter[str]:
    """The field is gone with the last row that has it."""
    database.execute("BEGIN")
    listed, owners = find(database, address.collection), Counter[str]()
    if alike := [key for key in fields(database, listed) if column_key(key) == column_key(address.person)]:
        for table in _value_tables(database):
            values = database.execute(
                "SELECT coalesce(string_value, int_value, float_value), bool_value, count(*) "
                f"FROM {table} WHERE key = ? AND id IN ({_OWN_ROWS}) GROUP BY 1, 2",
                (address.field_among(alike), listed.metadata),
            )
            for value, truth, count in values:
                value = value if truth is None else bool(truth)
                owners[address.owner([value] if table.endswith("array") else value)] += count
    (rows,) = database.execute(f"SELECT count(*) FROM ({_OWN_ROWS})", (listed.metadata,)).fetchone()
    owners[NOBODY] += rows - owners.total()
    return +owners


def empty(database: sqlite3.Connection, listed: Listed) -> None:
    """Leave the collection with its id and settings, and no byte of any row. Use it on a copy alone."""
    database.execute("PRAGMA journal_mode = OFF")
    database.execute("PRAGMA synchronous = OFF")
    database.execute("PRAGMA secure_delete = OFF")
    # Temporary files must stay in the draft, which is purged after a kill.
    database.execute("PRAGMA temp_store = MEMORY")
    # The index of words keeps what is deleted from it, so it is made anew from the remaining texts.
    words = "embedding_fulltext_search"
    for table in (*_value_tables(database), f"{words}_content", "embeddings"):
        database.execute(f"DELETE FROM {table} WHERE id IN ({_OWN_ROWS})", (listed.metadata,))
    database.execute(f"INSERT INTO {words}({words}) VALUES ('rebuild')")
    database.execute("DELETE FROM embeddings_queue WHERE topic LIKE ?", (f"%/{listed.id}",))
    database.execute("DELETE FROM max_seq_id WHERE segment_id IN (?, ?)", (listed.metadata, listed.vectors))
    _forget_keys(database, listed)
    # A new write gets the number after the queue's last, and a segment ignores one that it has passed.
    (lag,) = database.execute(
        "SELECT coalesce(max(seq_id), 0) - (SELECT coalesce(max(seq_id), 0) FROM embeddings_queue) "
        "FROM max_seq_id WHERE segment_id IN (SELECT id FROM segments)"
    ).fetchone()
    if lag > 0:
        database.execute(
            "INSERT INTO embeddings_queue (seq_id, operation, topic, id) "
            "SELECT coalesce(max(seq_id), 0) + ?, 3, 'placeholder', '' FROM embeddings_queue",
            (lag,),
        )


def _forget_keys(database: sqlite3.Connection, listed: Listed) -> None:
    """The schema notes each metadata key that any row ever had. The kept rows will bring theirs back."""
    row = database.execute("SELECT * FROM collections WHERE id = ?", (listed.id,))
    if not (
        text := dict(zip((column[0] for column in row.description), row.fetchone(), strict=True)).get(
            "schema_str"
        )
    ):
        return
    schema = json.loads(text)
    schema["keys"] = {
        key: types
        for key, types in schema["keys"].items()
        if key.startswith("#") or any(own != schema["defaults"].get(kind) for kind, own in types.items())
    }
    database.execute("UPDATE collections SET schema_str = ? WHERE id = ?", (json.dumps(schema), listed.id))


def _value_tables(database: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE name IN ('embedding_metadata', 'embedding_metadata_array')"
    return [name for (name,) in database.execute(query)]
