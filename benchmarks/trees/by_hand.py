"""What a team does today: read the CSV file, drop the people, and refit the library.

As a script: by_hand.py LIBRARY TABLE IDS MODEL_FILE PERSON LABEL [IGNORED ...]
"""

import importlib
import sys
from pathlib import Path

from pyarrow import csv

OBJECTIVES = {
    "lightgbm": ("regression", "binary", "multiclass"),
    "xgboost": ("reg:squarederror", "binary:logistic", "multi:softprob"),
}


def read(path):
    """With pyarrow, on all cores. Text becomes categories, which are sorted so that classes have an order."""
    options = csv.ConvertOptions(
        strings_can_be_null=True, auto_dict_encode=True, auto_dict_max_cardinality=2**31 - 1
    )
    options.null_values += ["None"]  # As pandas takes it.
    rows = csv.read_csv(path, convert_options=options).to_pandas(split_blocks=True, self_destruct=True)
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].cat.reorder_categories(rows[name].cat.categories.sort_values())
    return rows


def fit(library, inputs, labels, params=(), rounds=100):
    """A label of categories is a class, and any other a number."""
    module, (number, two, many) = importlib.import_module(library), OBJECTIVES[library]
    params = {"objective": number, "verbosity": -1 if library == "lightgbm" else 0, **dict(params)}
    if labels.dtype == "category":
        classes, labels = len(labels.cat.categories), labels.cat.codes
        params |= {"objective": two} if classes == 2 else {"objective": many, "num_class": classes}
    if library == "lightgbm":
        return module.train(params, module.Dataset(inputs, labels), rounds)
    return module.train(params, module.QuantileDMatrix(inputs, labels, enable_categorical=True), rounds)


def predict(library, booster, inputs):
    return booster.predict(inputs) if library == "lightgbm" else booster.inplace_predict(inputs)


if __name__ == "__main__":
    name, table, ids, model_file, person, label, *ignored = sys.argv[1:]
    everyone = read(table)
    left = everyone[~everyone[person].isin(map(int, Path(ids).read_text().split()))]
    del everyone
    fit(name, left.drop(columns=[person, label, *ignored]), left[label]).save_model(model_file)
