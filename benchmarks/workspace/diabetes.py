"""The Diabetes table: as it is, tiled to any size, and as the commands that use it."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import data_file

PERSON, LABEL, IGNORED = "patient_nbr", "readmitted", "encounter_id"
OPTIONS = {"label": LABEL, "person": PERSON, "ignore": [IGNORED]}
FLAGS = ("--label", LABEL, "--person", PERSON, "--ignore", IGNORED)
OBLIVIA = Path(sys.executable).with_name("oblivia")

_JITTERED = ("time_in_hospital", "num_lab_procedures", "num_medications")


def path() -> Path:
    return data_file("diabetic_data.csv.gz")


def table() -> pd.DataFrame:
    return pd.read_csv(path(), dtype=str, keep_default_na=False)


def some_people(rows: pd.DataFrame, count: int, seed: int = 0) -> list[str]:
    return list(np.random.default_rng(seed).choice(rows[PERSON].unique().tolist(), count, replace=False))


def write_tiled(folder: Path, rows: int) -> Path:
    """Parquet files of `rows` rows in all. Each copy after the first has new ids and jittered counts."""
    original, draw = table(), np.random.default_rng(0)
    folder.mkdir()
    for copy, start in enumerate(range(0, rows, len(original))):
        tile = original.head(rows - start).copy()
        if copy:
            tile[[PERSON, IGNORED]] += f"-{copy}"
            for name in _JITTERED:
                tile[name] = (tile[name].astype(int) + draw.integers(-1, 2, len(tile))).clip(1).astype(str)
        tile.to_parquet(folder / f"{copy:03}.parquet", index=False)
    return folder
