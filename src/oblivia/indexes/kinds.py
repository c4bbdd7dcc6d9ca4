"""The table of vector stores."""

from pathlib import Path

from oblivia.core.errors import InputError
from oblivia.core.extras import require
from oblivia.indexes.store import Address, StoreKind, VectorStore
from oblivia.tables.databases.urls import has_database_scheme

NAMES: dict[StoreKind, str] = {"chroma": "Chroma", "lancedb": "LanceDB", "pgvector": "pgvector"}


def locate(store: str) -> tuple[StoreKind, str]:
    """The kind and the place of what `--store` names."""
    prefix, _, place = store.strip().partition(":")
    if prefix.lower() in ("postgres", "postgresql") and has_database_scheme(store.strip()):
        require("psycopg", extra="sql")
        from oblivia.indexes.pgvector.store import stored_url

        return "pgvector", stored_url(store.strip())
    kind = next((kind for kind in ("chroma", "lancedb") if kind == prefix.lower()), None)
    if kind is None or not place or "//" in place:  # It may hold a password, so it is not quoted.
        raise InputError(
            "--store takes chroma:FOLDER or lancedb:FOLDER, with a folder of this machine, or "
            "postgresql://USER@HOST/DATABASE. Give one of those."
        )
    return kind, str(Path(place).expanduser().absolute())


def store_at(address: Address) -> VectorStore:
    """Only the one in use is imported."""
    if address.store == "chroma":
        from oblivia.indexes.chroma.store import ChromaStore

        return ChromaStore(address)
    if address.store == "lancedb":
        from oblivia.indexes.lance.store import LanceStore

        return LanceStore(address)
    require("psycopg", extra="sql")
    from oblivia.indexes.pgvector.store import PgvectorStore

    return PgvectorStore(address)
