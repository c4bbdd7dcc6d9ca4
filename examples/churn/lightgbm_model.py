"""A LightGBM model for `--retrain-command` and `--score-command`: lightgbm_model.py train|score"""

import os
import sys

import lightgbm
import pandas as pd


def read(path):
    rows = pd.read_parquet(path)
    return rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))


def train():
    rows = read(os.environ["OBLIVIA_TRAIN"])
    subscribed = rows.pop(os.environ["OBLIVIA_LABEL"]) == "yes"
    model = lightgbm.train({"objective": "binary", "verbosity": -1}, lightgbm.Dataset(rows, subscribed))
    model.save_model(os.environ["OBLIVIA_MODEL"])


def score():
    yes = lightgbm.Booster(model_file=os.environ["OBLIVIA_MODEL"]).predict(read(os.environ["OBLIVIA_ROWS"]))
    pd.DataFrame({"prob_no": 1 - yes, "prob_yes": yes}).to_csv(os.environ["OBLIVIA_SCORES"], index=False)


if __name__ == "__main__":
    {"train": train, "score": score}[sys.argv[1]]()
