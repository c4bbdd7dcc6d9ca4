"""What a team does today: read the CSV file, drop the person, and fit again.

As a script: by_hand.py ease|als TABLE PERSON_COLUMN ITEM_COLUMN ID MODEL_FILE
"""

import sys

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix


def ease(x):
    gram = (x.T @ x).toarray().astype(np.float64)
    gram[np.diag_indices(len(gram))] += 100
    inverse = np.linalg.inv(gram)
    weights = (inverse / -inverse.diagonal()).astype(np.float32)
    np.fill_diagonal(weights, 0)
    return weights


def als(x):
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # It has threads of its own.
        model = AlternatingLeastSquares(factors=256, regularization=16, alpha=4, random_state=0)
        model.fit(x, show_progress=False)
    return model.item_factors


if __name__ == "__main__":
    method, table, person, item, gone, model_file = sys.argv[1:]
    rows = pd.read_csv(table, usecols=[person, item], dtype=str)
    rows = rows[rows[person] != gone].drop_duplicates()
    places = tuple(pd.factorize(rows[name])[0] for name in (person, item))
    np.save(
        model_file, {"ease": ease, "als": als}[method](csr_matrix((np.ones(len(rows), np.float32), places)))
    )
