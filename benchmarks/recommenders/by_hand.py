"""What a team does today: read the CSV file, drop the person, and fit again.

As a script: by_hand.py ease|als TABLE PERSON_COLUMN ITEM_COLUMN ID MODEL_FILE
"""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.sparse import csr_matrix


def read(table, person, item, gone):
    """Who has which item, without the person who has gone. Nothing here loads pandas, which takes time."""
    coded = dict.fromkeys((person, item), pa.dictionary(pa.int32(), pa.string()))
    options = csv.ConvertOptions(include_columns=list(coded), column_types=coded)
    people, items = (one.combine_chunks() for one in csv.read_csv(table, convert_options=options).columns)
    rows, columns = (np.from_dlpack(one.indices) for one in (people, items))
    stays = rows != people.dictionary.to_pylist().index(gone)
    x = csr_matrix((np.ones(stays.sum(), np.float32), (rows[stays], columns[stays])))
    x.data[:] = 1  # Repeated lines were added up.
    return x


def ease(x):
    from scipy.linalg import lapack

    gram = (x.T @ x).toarray().astype(np.float64)
    gram[np.diag_indices(len(gram))] += 100
    # By Cholesky's factor, which takes under half the work of a general inverse.
    upper = lapack.dpotri(lapack.dpotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0]
    inverse = upper + np.triu(upper, 1).T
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
    np.save(model_file, {"ease": ease, "als": als}[method](read(table, person, item, gone)))
