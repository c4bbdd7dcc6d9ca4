import pytest

from oblivia.dataset import ordering, parts
from oblivia.models.neural import pipeline
from oblivia.models.script import row_files
from oblivia.store import spill


@pytest.fixture
def spill_everything(monkeypatch):
    """Once it is called, no row stays in memory, and even a small table comes in many pieces."""

    def begin(piece_bytes=4000):
        monkeypatch.setattr(spill, "HELD_BYTES", 0)
        monkeypatch.setattr(parts, "PART_ROWS", 48)
        monkeypatch.setattr(ordering, "RUN_BYTES", piece_bytes)
        monkeypatch.setattr(pipeline, "CHUNK_BYTES", piece_bytes)
        monkeypatch.setattr(row_files, "GROUP_BYTES", piece_bytes)
        monkeypatch.setattr(row_files, "SURVEY_BYTES", piece_bytes)

    return begin
