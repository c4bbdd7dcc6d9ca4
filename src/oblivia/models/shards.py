"""Which people go to which shard, for every kind of model that has shards."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.core.errors import InputError
from oblivia.dataset.parts import column
from oblivia.unlearning.policy import Policy
from oblivia.unlearning.routes import RETRAIN

MAX_SHARDS = 1024
SHARDS = "shards"
"""The method that refits only some of them."""
SHARD_PREFIX = "shard-"
"""With its number, the name of a shard's folder in an export."""
EXACT_ONLY = "a sharded model is only ever retrained, which keeps every later request exact"


def check_shards(shards: int) -> None:
    if not 1 <= shards <= MAX_SHARDS:
        raise InputError(f"--shards is {shards}. It must be from 1 to {MAX_SHARDS:,}.")


def shard_of(rows: pa.Table, shards: int) -> NDArray[np.uint64]:
    return column(rows, "rank") % np.uint64(shards)


def shard_counts(shards: int, retrained: int) -> dict[str, int]:
    """For the ledger. Which shards is left out, since it would tell a reader something of the ids."""
    return {"shards": shards, "shards_retrained": retrained}


def touched_shards(tables: Iterable[pa.Table], shards: int) -> set[int]:
    return {int(shard) for rows in tables for shard in np.unique(shard_of(rows, shards))}


def exact_method(policy: Policy) -> str:
    if policy.method not in ("auto", RETRAIN, SHARDS):
        raise InputError(f"Cannot use {policy.method!r}: {EXACT_ONLY}. Use 'shards'.")
    return SHARDS if policy.method == "auto" else policy.method
