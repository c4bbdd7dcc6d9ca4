"""A store's own bulk load and search, with no Oblivia. `python -m` runs the load as a whole process."""

import sys

import numpy as np
import pyarrow.parquet as pq

NAME, PAGE_ROWS = "tickets", 5000


def vectors_of(table):
    return table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)


def chroma(folder):
    import chromadb

    return chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))


def load(kind, file, folder):
    table = pq.read_table(file)
    if kind == "chroma":
        collection = chroma(folder).create_collection(NAME, embedding_function=None)
        for start in range(0, len(table), PAGE_ROWS):
            page = table.slice(start, PAGE_ROWS)
            metadata = page.select(["customer"]).to_pylist()
            collection.add(page["id"].to_pylist(), vectors_of(page), metadata, page["text"].to_pylist())
    else:
        import lancedb

        stored = lancedb.connect(folder).create_table(NAME, table)
        if kind == "lancedb":
            stored.create_index(index_type="IVF_PQ", num_partitions=64, num_sub_vectors=48)


def nearest(kind, folder, queries):
    """The ids of the ten nearest rows to each query."""
    if kind == "chroma":
        with chroma(folder) as client:
            return client.get_collection(NAME).query(queries, n_results=10, include=[])["ids"]
    import lancedb

    table = lancedb.connect(folder).open_table(NAME)
    found = (table.search(np.asarray(query)).limit(10).select(["id", "_distance"]) for query in queries)
    return [one.to_arrow()["id"].to_pylist() for one in found]


if __name__ == "__main__":
    load(*sys.argv[1:])
