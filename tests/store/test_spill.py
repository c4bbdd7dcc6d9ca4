import copy

import numpy as np
import pyarrow as pa
import pytest
import torch

from oblivia.core.errors import InputError
from oblivia.networks.sources import OnDisk
from oblivia.store import spill
from oblivia.store.spill import Spill
from oblivia.store.spooled_array import SpooledArray
from oblivia.store.spooled_table import SpooledTable
from oblivia.tables.schema import x_column


@pytest.mark.parametrize("budget", [0, 500, 2**20])
@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 3, 2)])
def test_rows_come_back_in_any_order_from_memory_from_disk_and_in_a_copy(
    tmp_path, monkeypatch, budget, shape
):
    monkeypatch.setattr(spill, "HELD_BYTES", budget)
    rng, array = np.random.default_rng(0), SpooledArray(Spill(tmp_path))
    rows = np.asfortranarray(rng.normal(size=(100, *shape)))
    for piece in np.split(rows, [0, 7, 7, 60]):
        array.append(piece)
    assert (array.held() is None) == (rows.nbytes > budget)
    for chosen in (rng.integers(100, size=300), np.arange(0)):
        assert np.array_equal(array.take(chosen), rows[chosen])
        assert np.array_equal(copy.deepcopy(array).take(chosen), rows[chosen])
    with pytest.raises(IndexError):
        array.take(np.array([100]))


def test_a_closed_spool_says_that_its_rows_are_gone(tmp_path):
    room = Spill(tmp_path)
    spool = room.spool(held_bytes=0)
    spool.append(b"rows")
    assert spool.read([1], [2]) == b"ow"
    room.close()
    with pytest.raises(InputError, match="only while it was being changed"):
        spool.read([1], [2])


@pytest.mark.parametrize("budget", [0, 2**20])
@pytest.mark.parametrize("names", [["a"], ["x"], ["b", "a", "x"]])
def test_cells_of_any_length_come_back_as_they_were(tmp_path, budget, names):
    rng, spooled = np.random.default_rng(0), SpooledTable(Spill(tmp_path, budget), names)
    cells = {name: ["é\0,"[: rng.integers(4)] * rng.integers(300) for _ in range(50)] for name in "abc"}
    rows = pa.table(cells | {"x": x_column(rng.normal(size=(50, 3)))})
    for start, size in [(0, 0), (0, 7), (7, 1), (8, 42)]:
        spooled.append(rows.slice(start, size))
    for chosen in (rng.integers(50, size=120), np.arange(0)):
        assert spooled.take(chosen) == rows.select(names).take(chosen)


def test_rows_on_the_disk_reach_a_device_in_their_order(tmp_path):
    array, rows = SpooledArray(Spill(tmp_path, 0)), torch.randn(600, 2, 3)
    array.append(rows.numpy())
    chosen = torch.randperm(600)[:550]
    assert torch.equal(OnDisk(array).onto(torch.device("cpu"), chosen), rows[chosen])
