"""A ridge model is proved by fitting it again. It has no schedule, so the nonce plays no part."""

import math

import numpy as np
import safetensors
import safetensors.numpy

from oblivia.core.errors import CheckFailedError, InputError
from oblivia.core.progress import track
from oblivia.features.encoder import Encoder
from oblivia.features.statistics import Statistics
from oblivia.models.ridge.algebra import Ridge, feature_map
from oblivia.models.ridge.counting import RowCounter
from oblivia.models.ridge.long_sums import rounded_weights
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.folder import MODEL
from oblivia.proofs.leaves import schema_of
from oblivia.proofs.replay import Replay, Replayed
from oblivia.proofs.terms import RidgeTerms
from oblivia.tables.arrow.arrays import Array, whole
from oblivia.tables.roles import check_amounts, row_weights_of
from oblivia.tables.schema import Schema
from oblivia.targets.checks import check_classes


def refit_ridge(replay: Replay, terms: RidgeTerms) -> Replayed:
    rows, schema = replay.rows, schema_of(replay.terms.layout)
    if replay.files.checkpoints:
        raise CheckFailedError("A proof of a ridge model has no checkpoints, but this one lists some.")
    statistics = _checked_statistics(rows, schema)
    replay.check_preprocessing(encoder := Encoder.fit(statistics, schema))
    features, is_regression = feature_map(encoder, schema, terms.settings, terms.seed), not encoder.classes
    blank = Ridge(features, np.zeros((features.width, 1 if is_regression else len(encoder.classes))))
    free = {"weights"} if is_regression else {"weights", "scale"}
    claimed = _claimed_weights(replay.files.read(MODEL), safetensors.numpy.load(blank.to_bytes()), free)
    counter = RowCounter(features, encoder, schema)
    sums = counter.zero()
    counter.count(sums, track(rows, "Refitting"))
    weights, drift = sums.solve(terms.settings), 0.0
    if weights.tobytes() != claimed.tobytes():
        # A label far from 0 has a long intercept, behind which any change of the rest could hide.
        length = np.linalg.norm(weights[:-1] if is_regression else weights)
        drift = max(math.ulp(0), float(np.linalg.norm(weights - claimed) / length)) if length else math.inf
    if not drift <= replay.tolerance:
        raise replay.mismatch(f"The model's weights are {drift:.2g} of their length away from a refit's")
    return Replayed(segments=1, drifts={1: drift})


def _checked_statistics(batches: RowBatches, schema: Schema) -> Statistics:
    """No workspace would have trained on rows that this refuses."""
    statistics, any_counts = Statistics(), False
    for rows in batches:
        try:
            for name in schema.amounts:
                check_amounts(whole(rows[schema.stored(name)]), name, schema, str)
        except InputError:
            raise CheckFailedError(
                "A row's label or weight is not a number that can be trained on."
            ) from None
        weights = row_weights_of(rows, schema)
        any_counts |= weights is None or bool(rounded_weights(weights).any())
        statistics += Statistics.of(rows, schema)
    if not any_counts:
        raise CheckFailedError("Every row has the weight 0, so these rows give no model.")
    if schema.task == "classification":
        check_classes(statistics)
    return statistics


def _claimed_weights(content: bytes, wanted: dict[str, Array], free: set[str]) -> Array:
    """The model's weights, if all in its file but the `free` arrays is as the terms give it."""
    try:
        given = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError):
        raise CheckFailedError(f"{MODEL} is signed, but is not a safetensors file.") from None
    forms = [
        {name: (array.shape, array.dtype) for name, array in arrays.items()} for arrays in (given, wanted)
    ]
    fixed = set(wanted) - free
    if forms[0] != forms[1] or not all(np.array_equal(given[name], wanted[name]) for name in fixed):
        raise CheckFailedError(f"{MODEL} does not have the features that the terms and the rows give.")
    if not np.isfinite(given["weights"]).all() or not 0 < given["scale"].item() < math.inf:
        raise CheckFailedError(f"{MODEL} holds NaN or infinity, or a temperature that is not above 0.")
    return given["weights"]
