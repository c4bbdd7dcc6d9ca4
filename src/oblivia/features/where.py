"""The rows that hold one value in one column."""

import numpy as np
import pyarrow as pa

from oblivia.features.cells import Cells
from oblivia.features.columns import Feature
from oblivia.features.statistics import NO_ROWS, Statistics, class_keys
from oblivia.tables.arrow.arrays import Array, distinct, matches, strings
from oblivia.tables.cells.values import BLANK, numbers
from oblivia.tables.roles import as_amounts
from oblivia.tables.schema import Schema


def where_mask(
    rows: pa.Table, schema: Schema, column: str, value: str, statistics: Statistics = NO_ROWS
) -> Array:
    """The rows whose `column` holds `value`, which is in its plain spelling.

    Labels and features match as a model with these `statistics` sees them. Ids, paths and ignored columns
    match to the letter, since they may tell people apart.
    """
    name, value = schema.find(column), value.strip()
    values, codes = distinct(rows[schema.stored(name)])
    values = pa.concat_arrays([strings([value]), values])
    # Floats cannot tell long codes apart, and NA may be a place.
    blurred = abs(numbers(values[:1])[0]) >= 2**53 or matches(values[:1], BLANK)[0]
    if name in schema.features and name != schema.item and not blurred:
        cells, feature = Cells([values], len(values)), Feature.fit(name, statistics, schema)
        identities = feature.identities(cells, cells.codes[0])
        same = identities == identities[0]
        if feature.kind in ("number", "code"):
            amounts = feature.amounts(cells, cells.codes[0])
            same |= amounts == amounts[0]
    elif name in schema.amounts:
        amounts = as_amounts(values)
        same = amounts == amounts[0]
    else:
        texts = values.to_pylist()
        keys = class_keys(texts, boolean=statistics.has_boolean_label) if name == schema.label else texts
        same = np.array([key == keys[0] for key in keys])
    return np.asarray(same[1:][codes])
