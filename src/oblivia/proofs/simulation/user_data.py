"""A trial on a sample of the user's own rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.core.errors import InputError, unknown
from oblivia.core.hashing import derive_seed
from oblivia.core.results import with_warnings
from oblivia.features.encoder import Encoder
from oblivia.features.statistics import Statistics
from oblivia.features.where import where_mask
from oblivia.proofs.simulation.trial import PAPER_RECIPE, PROVIDERS, Trial, run_trial
from oblivia.tables.arrow.arrays import take, to_arrow, to_numpy
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.rows import RowStream, open_rows
from oblivia.targets.checks import check_trainable

TEST_SHARE = 0.2
SKEW = 0.9
CANARY_SHARE = 0.02


@with_warnings
def trial(
    data: Source,
    *,
    label: str | None = None,
    person: str | None = None,
    ignore: Sequence[str] = (),
    classes: Sequence[str] = (),
    rows: int = 5000,
    canary_rows: int | None = None,
    epochs: float = PAPER_RECIPE.epochs,
    learning_rate: float = PAPER_RECIPE.learning_rate,
    providers: Sequence[str] = tuple(PROVIDERS),
    tolerance: float = 0.05,
    seed: int = 0,
    reading: ReadOptions = DEFAULT_OPTIONS,
) -> Trial:
    """Run every simulated provider against every verifier, with a small perceptron.

    Args:
        classes: Also erase 90% of these classes, which is where imitating the erased rows pays most.
        rows: The size of the sample, of which a fifth is kept for testing.
        canary_rows: By default 2% of the training rows.
    """
    recipe = replace(PAPER_RECIPE, epochs=epochs, learning_rate=learning_rate)
    if rows < 20:
        raise InputError(f"--rows is {rows}. A trial needs at least 20.")
    random = np.random.default_rng(derive_seed("sample", seed))
    stream = open_rows(data, label=label, person=person, ignore=ignore, options=reading)
    sample, schema = _sample(stream, rows, random), stream.schema
    if len(sample) < 20:
        raise InputError(f"There are {len(sample)} rows, and a trial needs at least 20.")
    check_trainable(statistics := Statistics.of(sample, schema))
    encoder, split = Encoder.fit(statistics, schema), round(TEST_SHARE * len(sample))
    x, y = encoder.encode(sample), encoder.labels(sample)
    forget = np.zeros(len(sample), bool)
    for name in classes:
        if not (found := where_mask(sample, schema, schema.sure_label, name)).any():
            raise unknown("class", name, encoder.classes)
        forget |= found
    forget &= random.random(len(sample)) < SKEW
    return run_trial(
        (x[split:], y[split:]),
        (x[:split], y[:split]),
        forget=forget[split:],
        canary_rows=max(1, round(CANARY_SHARE * (len(y) - split))) if canary_rows is None else canary_rows,
        recipe=recipe,
        providers=providers,
        tolerance=tolerance,
        seed=seed,
    )


def _sample(stream: RowStream, size: int, random: np.random.Generator) -> pa.Table:
    """Rows in a random order, without holding the whole source."""
    kept = stream.empty().append_column("draw", to_arrow(np.zeros(0)))
    for batch in stream:
        kept = pa.concat_tables([kept, batch.append_column("draw", to_arrow(random.random(len(batch))))])
        kept = take(kept, np.argsort(to_numpy(kept["draw"]))[:size])
    return kept
