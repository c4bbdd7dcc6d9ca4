"""What a user does today: read the table with pyarrow, drop the people, and fit 100 rounds of LightGBM.

As a script: boosting.py TABLE IDS
"""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

PERSON, LABEL, IGNORED = "patient_nbr", "readmitted", "encounter_id"


def read(path):
    return pa.csv.read_csv(path, convert_options=pa.csv.ConvertOptions(column_types={PERSON: pa.string()}))


def numbers(column):
    if pa.types.is_string(column.type):
        column = column.combine_chunks().dictionary_encode().indices
    return column.to_numpy()


def encode(rows):
    """The inputs and the classes. Declaring the codes as categories is slower here, and less accurate."""
    columns = rows.drop_columns([PERSON, LABEL, IGNORED]).columns
    return np.array(list(map(numbers, columns)), np.float32).T, numbers(rows[LABEL])


def fit(inputs, labels):
    classes = int(labels.max()) + 1
    task = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    return lightgbm.train(task | {"verbosity": -1}, lightgbm.Dataset(inputs, labels), 100)


def refit(table, ids):
    everyone, leaving = read(table), pa.array(Path(ids).read_text().split())
    return fit(*encode(everyone.filter(pc.invert(pc.is_in(everyone[PERSON], leaving)))))


if __name__ == "__main__":
    refit(*sys.argv[1:])
