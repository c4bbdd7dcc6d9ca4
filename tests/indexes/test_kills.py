"""Fifty kills at random points, for each store in a folder."""

import importlib
import multiprocessing
import os
import random
import shutil
import time

import pytest

from oblivia import IndexWorkspace
from tests.indexes.chroma_stores import plain, tickets, traces_in

pytestmark = [pytest.mark.slow, pytest.mark.long]
KILLS, GONE = 50, "C0003"


@pytest.mark.parametrize(("kind", "module"), [("chroma", "chroma_stores"), ("lancedb", "lance_stores")])
def test_a_kill_leaves_the_old_store_or_the_new_and_the_next_run_signs_the_truth(kind, module, tmp_path):
    stores, rows = importlib.import_module(f"tests.indexes.{module}"), tickets()
    theirs, kept = ([row for row in rows if (row["customer"] == GONE) == own] for own in (True, False))
    place, processes = tmp_path / "run", multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["chromadb", "lancedb", "psutil", "oblivia.workspace.index"])
    stores.build(place / "store", rows)
    workspace = IndexWorkspace.attach(
        place / "ws", f"{kind}:{place / 'store'}", collection="tickets", person="customer"
    )
    shutil.copytree(place, tmp_path / "start")

    def run(seconds):
        shutil.rmtree(place)
        shutil.copytree(tmp_path / "start", place)
        process = processes.Process(target=workspace.forget, kwargs={"people": [GONE]})
        process.start()
        started = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        return time.monotonic() - started, process.exitcode != 0

    whole, draw, states, kills = run(None)[0], random.Random(0), set(), 0
    while kills < KILLS:
        seconds, was_killed = run(whole * draw.random() ** 0.5)  # The swap comes late.
        if not was_killed:
            whole = seconds
            continue
        kills, whole = kills + 1, whole * 1.02
        states.add(len(left := stores.rows_in(shutil.copytree(place / "store", tmp_path / f"look{kills}"))))
        assert plain(left) in (plain(rows), plain(kept))
        if len(left) == len(rows) and not workspace.status().unsigned_people:  # As if it had never run.
            assert not any(entry.erasure for entry in workspace.log())
            assert sorted(os.listdir(place)) == ["store", "ws"]  # noqa: PTH208
            continue
        workspace.forget(people=[GONE], missing="record")
        (erasure,) = (entry.erasure for entry in workspace.log() if entry.erasure)
        assert (erasure.rows, erasure.not_found, erasure.guarantee) == (len(theirs), 0, "exact")
        assert traces_in(place, theirs) == (0, 0)
        assert sorted(os.listdir(place)) == ["store", "ws"]  # noqa: PTH208
    assert len(rows) in states
    workspace.forget(people=[GONE])
    assert plain(stores.rows_in(place / "store")) == plain(kept)
