from contextlib import closing
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from oblivia.dataset import ordering
from oblivia.dataset.ordering import OrderedRows
from oblivia.store.spill import Spill


@pytest.mark.parametrize("seed", range(12))
def test_the_stream_is_the_stable_sort_of_all_rows_however_many_tie(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(ordering, "RUN_BYTES", [1, 3000, 20_000, 2**20][seed % 4])
    count, variety = int(rng.integers(1, 100 if seed % 4 == 0 else 2000)), [1, 5, 2**63][seed % 3]
    keys, ranks = rng.integers(variety, size=(2, count), dtype=np.uint64).tolist()
    rows = [
        {"key": key, "rank": rank, "cell": f"{row}" * (row % 7)}
        for row, (key, rank) in enumerate(zip(keys, ranks, strict=True))
    ]
    schema = pa.schema({"key": pa.uint64(), "rank": pa.uint64(), "cell": pa.string()})
    cuts = [0, 0, *sorted(rng.integers(count, size=20).tolist()), count, count]
    parts = [pa.Table.from_pylist(rows[a:b], schema) for a, b in pairwise(cuts)]
    with closing(Spill(tmp_path)) as spill:
        ordered = OrderedRows(parts, spill)
        assert len(ordered) == count
        assert not list(tmp_path.iterdir())
        for _ in range(2):
            assert pa.concat_tables(ordered).to_pylist() == sorted(rows, key=lambda r: (r["key"], r["rank"]))


def test_parts_without_rows_give_one_empty_table(tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "RUN_BYTES", 0)
    empty = pa.schema({"key": pa.uint64(), "rank": pa.uint64()}).empty_table()
    assert list(OrderedRows([empty] * 3, Spill(tmp_path))) == [empty]
