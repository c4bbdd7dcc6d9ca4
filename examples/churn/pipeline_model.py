"""A scikit-learn pipeline for `--retrain-command`. Its scaler and categories are refitted with the rest."""

import os

import joblib
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

rows = pd.read_parquet(os.environ["OBLIVIA_TRAIN"])
labels = rows.pop(os.environ["OBLIVIA_LABEL"])
columns = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
pipeline = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(rows, labels)
# Oblivia stores this file as bytes, and never loads it.
joblib.dump(pipeline, os.environ["OBLIVIA_MODEL"])
