import copy

import numpy as np
import pytest

from oblivia.core.errors import InputError
from oblivia.store import spill
from oblivia.store.spill import Spill
from oblivia.store.spooled_array import SpooledArray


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
