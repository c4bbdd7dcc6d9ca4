"""Real LanceDB tables, written and read with nothing but LanceDB."""

import numpy as np
import pyarrow as pa


def connect(folder):
    import lancedb

    return lancedb.connect(folder)


def as_arrow(rows):
    vectors = np.stack([row["vector"] for row in rows]).astype(np.float32)
    others = pa.Table.from_pylist([{k: v for k, v in row.items() if k != "vector"} for row in rows])
    return others.append_column(
        "vector", pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    )


def build(folder, rows, name="tickets", **options):
    """It adds to a table that is there."""
    if (folder / f"{name}.lance").exists():
        table_in(folder, name).add(as_arrow(rows))
    else:
        connect(folder).create_table(name, as_arrow(rows), **options)
    return folder


def table_in(folder, name="tickets"):
    return connect(folder).open_table(name)


def rows_in(folder, name="tickets"):
    rows = table_in(folder, name).to_arrow().to_pylist()
    return [row | {"vector": np.array(row["vector"], np.float32)} for row in rows]
