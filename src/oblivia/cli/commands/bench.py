"""`oblivia bench`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oblivia.cli.options import Data, Device, Jobs, Json, Scheduler, Seed
from oblivia.cli.output import columns, emit
from oblivia.cli.reading import PLAIN, Reading
from oblivia.core.workers import Workers
from oblivia.forgetting.methods import DEFAULT_EFFORT

_SEVERAL = Parameter(consume_multiple=True, show_default=False)
_LEGEND = (
    "KL is to a retrain, in nats; the second retrain shows what chance alone gives.\n"
    "Queries: the fewest sampled labels that can tell the model from a retrain.\n"
    "Cost: the share of a retrain's time.\n"
    "no-result: the method declined or diverged, so its figures are those of doing nothing. --json says why."
)


def bench(
    data: Data,
    /,
    *,
    label: str | None = None,
    person: str | None = None,
    ignore: Annotated[tuple[str, ...], _SEVERAL] = (),
    model: str = "mlp",
    epochs: float | None = None,
    method: Annotated[tuple[str, ...], _SEVERAL] = (),
    request: Annotated[tuple[str, ...], _SEVERAL] = (),
    effort: Annotated[tuple[float, ...], Parameter(consume_multiple=True)] = (DEFAULT_EFFORT,),
    seeds: int = 3,
    rows: int = 10_000,
    plot: Path | None = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
    json: Json = False,
) -> int:
    """Compare forgetting methods on your data, against retraining.

    ```
    oblivia bench bank.csv --label y --method scout finetune --effort 0.05 0.2 --plot bench.png
    ```

    Args:
        data: A table, an .npz file, IDX files or a folder of pictures.
        label: The column to predict.
        person: The column that says who owns each row.
        ignore: Columns that the model must not see.
        model: mlp, cnn, resnet18 or MODULE:FACTORY.
        epochs: The length of a full training run.
        method: The methods to compare. All of them by default.
        request: From random, people, class and subclass. By default, all that the data allow.
        effort: The shares of a retrain's work at which to run each method.
        seeds: The number of repeats.
        rows: The most rows to use. A third of them are test rows.
        plot: Draw closeness against cost to this .png, .svg or .pdf file.
    """
    from oblivia.bench.figures import HEADER
    from oblivia.bench.study import compare
    from oblivia.core.plots import kind_of

    if plot is not None:
        kind_of(plot)
    comparison = compare(
        reading.source(data),
        label=label,
        person=person,
        ignore=ignore,
        reading=reading.options(),
        model=model,
        epochs=epochs,
        methods=method,
        requests=request,
        efforts=effort,
        seeds=seeds,
        rows=rows,
        seed=seed,
        device=device,
        workers=Workers(jobs, scheduler),
    )
    tables = [f"Request: {name}\n{columns([HEADER, *lines])}" for name, lines in comparison.tables().items()]
    if plot is not None:
        comparison.plot(plot)
    emit(comparison, "\n\n".join([*tables, _LEGEND]), json=json)
    return 0
