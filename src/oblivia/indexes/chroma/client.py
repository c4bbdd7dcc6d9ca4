"""Rows through Chroma's own client, which is given only copies."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oblivia.core.errors import ObliviaError, WorkspaceError
from oblivia.core.extras import require
from oblivia.indexes.chroma.catalogue import Listed
from oblivia.indexes.files.folders import refuse_if_open
from oblivia.indexes.files.traces import Vector

PAGE_ROWS = 4000


class ChromaRow(NamedTuple):
    id: str
    vector: Vector
    metadata: dict[str, Any] | None
    document: str | None
    uri: str | None


@contextmanager
def collection_in(folder: Path, listed: Listed) -> Iterator[Any]:
    chromadb = require("chromadb", extra="chroma")
    settings = chromadb.Settings(anonymized_telemetry=False)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
            chromadb.PersistentClient(folder, settings, listed.tenant, listed.database) as client,
        ):
            yield next(one for one in client.list_collections() if str(one.id) == listed.id)
    except ObliviaError:
        raise
    except (chromadb.errors.ChromaError, ValueError, RuntimeError) as cause:
        # Its own message may quote a row.
        raise WorkspaceError(
            f"Chroma failed on a copy of the store, with {type(cause).__name__}. The store was not changed. "
            "Check that its disk has room for twice its size, and that this version of Chroma opens it."
        ) from cause
    refuse_if_open(folder, extra="chroma")


def pages(collection: Any) -> Iterator[list[ChromaRow]]:
    """In the order in which the rows were added."""
    for offset in range(0, collection.count(), PAGE_ROWS):
        page = collection.get(
            limit=PAGE_ROWS, offset=offset, include=["embeddings", "metadatas", "documents", "uris"]
        )
        vectors = np.asarray(page["embeddings"], np.float32)
        columns = page["ids"], vectors, page["metadatas"], page["documents"], page["uris"]
        yield [ChromaRow(*row) for row in zip(*columns, strict=True)]


def add(collection: Any, rows: list[ChromaRow]) -> None:
    if rows:
        ids, vectors, metadata, documents, uris = map(list, zip(*rows, strict=True))
        collection.add(ids, np.stack(vectors), [one or None for one in metadata], documents, uris=uris)
