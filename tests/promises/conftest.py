import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the files of format 1, as the current folder. Its rows and keys are made for tests."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "stored"))
