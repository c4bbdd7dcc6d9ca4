"""A whole `forget` from 100,000 vectors of 384 numbers, beside the store's own bulk load from Parquet.

The vectors are made up, and lie near a space of 16 dimensions, as embeddings of one subject do. Each person
has ten rows, each with a short text. Recall@10 is against an exact search, over 1,000 new vectors.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import oblivia
from benchmarks.harness import Page, measure_process
from benchmarks.indexes.stores import NAME, nearest

TIMED = True
ROWS, WIDTH, DEPTH, ROWS_EACH, QUERIES, BATCH = 100_000, 384, 16, 10, 1000, 40
STORES = {"chroma": "Chroma", "lancedb": "LanceDB, with IVF-PQ", "lancedb-flat": "LanceDB, with no index"}


def made_up(count):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(count + QUERIES, DEPTH)) @ random.normal(size=(DEPTH, WIDTH))
    vectors = (vectors + 0.3 * random.normal(size=vectors.shape)).astype(np.float32)
    table = pa.table(
        {
            "id": list(map(str, range(count))),
            "customer": [f"C{row // ROWS_EACH}" for row in range(count)],
            "text": [
                f"Order {random.bytes(6).hex()} has not arrived, and I want a refund." for _ in range(count)
            ],
            "vector": pa.FixedSizeListArray.from_arrays(vectors[:count].reshape(-1), WIDTH),
        }
    )
    return table, vectors[:count], vectors[count:]


def recall(kind, folder, vectors, queries, erased=0):
    """The erased rows are the first ones."""
    kept, hits = vectors[erased:], 0
    distances = (kept**2).sum(1) - 2 * queries @ kept.T
    for row, found in zip(distances, nearest(kind, folder, queries), strict=True):
        hits += len(set(np.argpartition(row, 10)[:10] + erased) & set(map(int, found)))
    return hits / (10 * len(queries))


def measured(kind, count, *, briefly=False):
    table, vectors, queries = made_up(count)
    with tempfile.TemporaryDirectory() as name:
        file, folder, workspace = (Path(name, part) for part in ("rows.parquet", "store", "ws"))
        pq.write_table(table, file)
        load = measure_process(sys.executable, "-m", "benchmarks.indexes.stores", kind, file, folder)
        store = f"{kind.removesuffix('-flat')}:{folder}"
        attached = oblivia.IndexWorkspace.attach(workspace, store, collection=NAME, person="customer")
        searches = not briefly and kind != "lancedb-flat"  # That search is exact.
        before = recall(kind, folder, vectors, queries) if searches else None
        command = (
            sys.executable,
            "-m",
            "oblivia",
            "forget",
            "-w",
            workspace,
            "--require",
            "exact",
            "--person",
        )
        one = measure_process(*command, "C0")
        if briefly:
            return one
        many = measure_process(*command, *(f"C{number}" for number in range(1, BATCH + 1)))
        erased = (BATCH + 1) * ROWS_EACH
        assert attached.status().rows == count - erased
        after = recall(kind, folder, vectors, queries, erased) if searches else None
    print(kind, load, one, many, before, after, flush=True)
    return load, one, many, before, after


def run(page: Page) -> None:
    rows, targets = [], []
    for kind, name in STORES.items():
        small, (load, one, many, before, after) = (
            measured(kind, ROWS // 10, briefly=True),
            measured(kind, ROWS),
        )
        rows.append(
            (
                name,
                *(f"{usage.seconds:.1f}" for usage in (load, one, many)),
                " / ".join(f"{usage.peak_megabytes:,.0f}" for usage in (load, one, small)),
                "–" if before is None else f"{before:.3f} / {after:.3f}",
            )
        )
        for words, ratio, most in (
            ("`forget` takes at most 1.5 times the bulk load", one.seconds / load.seconds, 1.5),
            (f"{BATCH} people take at most 1.2 times one", many.seconds / one.seconds, 1.2),
        ):
            targets.append((f"{name}: {words}", f"{ratio:.2f}", ratio <= most))
        if before is not None:
            targets.append(
                (f"{name}: recall@10 within 0.01", f"{after - before:+.3f}", abs(after - before) <= 0.01)
            )
    page.table(
        [
            "Store",
            "Bulk load, s",
            "One person, s",
            f"{BATCH} people, s",
            "Peak MB: load / `forget` / `forget` at a tenth of the rows",
            "Recall@10 before / after",
        ],
        rows,
    )
    page.targets(*targets)
