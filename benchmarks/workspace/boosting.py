"""What a user does today: read the table, drop the people, and refit gradient boosting.

As a script: boosting.py TABLE IDS
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

NO_FEATURES = ["encounter_id", "patient_nbr", "readmitted"]


def read(path):
    return pd.read_csv(path, dtype={"patient_nbr": str}, keep_default_na=False, low_memory=False)


def fit(rows):
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (codes, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    model = make_pipeline(columns, HistGradientBoostingClassifier(random_state=0))
    return model.fit(rows.drop(columns=NO_FEATURES), rows["readmitted"])


if __name__ == "__main__":
    everyone = read(sys.argv[1])
    fit(everyone[~everyone["patient_nbr"].isin(Path(sys.argv[2]).read_text().split())])
