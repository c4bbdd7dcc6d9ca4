"""Real Chroma stores, written and read with nothing but Chroma."""

import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

WORDS = ["refund", "parcel", "invoice", "broken", "late", "login", "address", "voucher", "cancel", "courier"]


def tickets(count=120, people=12, width=32, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "id": f"t{number}",
            "customer": f"C{number % people:04}",
            "text": f"Ticket {random.bytes(8).hex()}: {' '.join(random.choice(WORDS, 8))}",
            "vector": random.normal(size=width).astype(np.float32),
        }
        for number in range(count)
    ]


@contextmanager
def client_of(folder):
    import chromadb

    with chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False)) as client:
        yield client
    # It lets go of its files a moment after it is closed.
    while any(Path(file.path).is_relative_to(folder) for file in psutil.Process().open_files()):
        time.sleep(0.01)


def build(folder, rows, name="tickets", **options):
    """It adds to a collection that is there."""
    with client_of(folder) as client:
        collection = client.get_or_create_collection(name, embedding_function=None, **options)
        for start in range(0, len(rows), 5000):
            page = rows[start : start + 5000]
            collection.add(
                [row["id"] for row in page],
                np.stack([row["vector"] for row in page]),
                [{k: v for k, v in row.items() if k not in ("id", "text", "vector")} or None for row in page],
                [row["text"] for row in page],
            )
    return folder


def rows_in(folder, name="tickets"):
    with client_of(folder) as client:
        got = client.get_collection(name, embedding_function=None).get(
            include=["embeddings", "metadatas", "documents"]
        )
    columns = zip(got["ids"], got["metadatas"], got["documents"], got["embeddings"], strict=True)
    return [
        {"id": key, **(metadata or {}), "text": text, "vector": vector.astype(np.float32)}
        for key, metadata, text, vector in columns
    ]


def plain(rows):
    """In a form that can be compared."""
    return {row["id"]: row | {"vector": np.asarray(row["vector"], np.float32).tobytes()} for row in rows}


def traces_in(folder, rows):
    """How many of their vectors and of their texts the files hold, by the plainest search."""
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return (
        sum(row["vector"].tobytes() in content for row in rows),
        sum(row["text"].encode() in content for row in rows),
    )
