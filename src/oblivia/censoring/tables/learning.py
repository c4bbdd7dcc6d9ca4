"""`censor_table`: read a table, tune a censor to it, and measure what is left."""

from collections.abc import Sequence
from pathlib import Path

from oblivia.censoring import storage
from oblivia.censoring.tables.censor import TableCensor
from oblivia.censoring.tables.reading import prepare
from oblivia.censoring.tables.tuning import Tuning, tune
from oblivia.core.extras import require
from oblivia.core.files import PathLike, check_free
from oblivia.core.results import with_warnings
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source


@with_warnings
def censor_table(
    data: Source,
    *,
    sensitive: str | Sequence[str],
    label: str,
    output: PathLike | None = None,
    person: str | None = None,
    ignore: Sequence[str] = (),
    method: str = "quantised",
    max_leakage: float | None = None,
    t: float | None = None,
    settings: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    options: ReadOptions = DEFAULT_OPTIONS,
) -> TableCensor:
    """Learn a code for each row that predicts `label` and hides `sensitive`.

    Args:
        data: A path, a DataFrame or an Arrow table.
        sensitive: One or more columns. `COLUMN=VALUE` hides that value against all the others.
        output: A new folder in which to save the censor.
        person: The column that says whose a row is. One person's rows stay on one side of every split.
        method: `quantised`, or the published `alfr` or `lfr`.
        max_leakage: The largest AUC that a fresh attacker may reach. If None, missing 0.56 only warns.
        t: The choice maximises accuracy − t·discrimination. By default 0.1 for `quantised`, and else 1.
        settings: How many settings to try.
        steps: How long each trains.

    Raises:
        CheckFailedError: The leakage on the test rows is above `max_leakage`. Nothing is saved.
    """
    tuning = Tuning(
        method=method, max_leakage=max_leakage, t=t, settings=settings, steps=steps, seed=seed, device=device
    )
    if output is not None:
        check_free(Path(output))
        require("matplotlib", extra="plots")  # Saving draws a plot, once all the work is done.
    prepared = prepare(
        data,
        sensitive=[sensitive] if isinstance(sensitive, str) else sensitive,
        label=label,
        person=person,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        options=options,
        seed=tuning.seed_for("split"),
    )
    code, evidence = tune(prepared.parts, tuning)
    description = storage.TableDescription(
        schema=prepared.schema,
        header=options.header,
        reading=prepared.reading,
        encoder=prepared.encoder,
        inputs=prepared.inputs,
        attributes=prepared.parts.train.attributes,
        evidence=evidence,
    )
    censor = TableCensor(description, code)
    if output is not None:
        censor.save(output)
    return censor
