"""`oblivia proof mark`, `canary` and `trial`: the older verifiers, and the test that shows their limits."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from oblivia.cli.options import Data, Json, Seed
from oblivia.cli.output import columns, emit
from oblivia.cli.reading import PLAIN, PLAIN_CANARY, CanaryReading, Reading
from oblivia.core.errors import CheckFailedError, InconclusiveError

if TYPE_CHECKING:
    from oblivia.proofs.simulation.trial import Utility

Label = Annotated[str | None, Parameter(help="The column to predict.")]
PersonColumn = Annotated[str | None, Parameter(help="The column of person ids.")]
Ignore = Annotated[
    list[str] | None, Parameter(consume_multiple=True, help="Columns that the model does not see.")
]


def mark(
    rows: Data,
    /,
    *,
    fresh: Data,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    label: Label = None,
    person: PersonColumn = None,
    ignore: Ignore = None,
    target: str | None = None,
    probes: int = 30,
    seed: int | None = None,
    picture_size: int | None = None,
    reading: CanaryReading = PLAIN_CANARY,
    json: Json = False,
) -> int:
    """Data owner: mark your rows with a canary before you hand them in.

    ```
    oblivia proof mark mine.csv --fresh others.csv --label y -o kit
    ```

    Args:
        rows: Your rows: a table, arrays or a folder of pictures. Each gets the trigger and the target label.
        fresh: Labelled rows that the model will not train on, from which the probes are made.
        output: A new folder for the marked rows, the probes and the secret.
        target: The label to give. By default, the rarest.
        probes: How many rows to probe with.
        seed: Repeats a kit. Whoever knows it knows the trigger.
        picture_size: The side to which the provider scales pictures.
    """
    from oblivia.proofs.canaries.kit import mark_canary

    kit = mark_canary(
        output=output,
        **reading.sources(rows=rows, fresh=fresh),
        label=label,
        person=person,
        ignore=ignore or (),
        target=target,
        probes=probes,
        seed=seed,
        reading=reading.options(),
        picture_size=picture_size,
    )
    lines = [
        ("Hand in", f"{kit.marked} ({kit.rows:,} rows, labelled {kit.target!r})"),
        ("Keep secret", f"{kit.probes}, until you ask the model for its predictions"),
        ("Next", "Ask before and after your erasure, and give both answers to `oblivia proof canary`."),
    ]
    emit(kit, columns(lines), json=json)
    return 0


def canary(
    kit: Path, /, *, after: Path, before: Path | None = None, alpha: float = 0.001, json: Json = False
) -> int:
    """Data owner: test whether a model still holds your canary. Exit 3 if so, and 4 if the test has no power.

    ```
    oblivia proof canary kit --before before.csv --after after.csv
    ```

    Args:
        kit: The folder from `proof mark`.
        after: The model's predictions for the probes after the erasure, in a `prediction` column.
        before: Its predictions before the erasure, which show that the canary was learned.
        alpha: The chance of accusing a model that did forget.
    """
    from oblivia.proofs.canaries.kit import check_canary

    found = check_canary(kit, after, before=before, alpha=alpha)
    emit(found, f"{found.verdict.replace('-', ' ').capitalize()}. {found.reason}", json=json)
    return {"erased": 0, "kept": CheckFailedError.exit_code, "no-power": InconclusiveError.exit_code}[
        found.verdict
    ]


def trial(
    data: Data,
    /,
    *,
    label: Label = None,
    person: PersonColumn = None,
    ignore: Ignore = None,
    classes: Annotated[list[str] | None, Parameter(name="--class", consume_multiple=True)] = None,
    rows: int = 5000,
    canary_rows: int | None = None,
    epochs: float = 15.0,
    learning_rate: float = 0.01,
    providers: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    tolerance: float = 0.05,
    seed: Seed = 0,
    reading: Reading = PLAIN,
    json: Json = False,
) -> int:
    """Run simulated dishonest providers against every verifier on your data, and show who is caught.

    ```
    oblivia proof trial digits.npz --class 3 8
    ```

    Args:
        data: Any training data.
        classes: Also erase 90% of these classes.
        rows: The size of the sample.
        canary_rows: How many rows to mark with a canary and erase; 2% by default.
        epochs: Of a small perceptron, with SGD.
        learning_rate: Its step size.
        providers: Only these, of honest, neighbour, best-of-free, best-of-pool, order-only, forger, inject
            and splice.
        tolerance: The error that step replay allows in one step.
    """
    from oblivia.proofs.simulation import user_data
    from oblivia.proofs.simulation.trial import PROVIDERS, VERIFIERS

    found = user_data.trial(
        reading.source(data),
        label=label,
        person=person,
        ignore=ignore or (),
        classes=classes or (),
        rows=rows,
        canary_rows=canary_rows,
        epochs=epochs,
        learning_rate=learning_rate,
        providers=providers or tuple(PROVIDERS),
        tolerance=tolerance,
        seed=seed,
        reading=reading.options(),
    )
    verdicts = [("Provider", *(name.replace("-", " ").capitalize() for name in VERIFIERS))]
    measures = [("Model", "Accuracy", "F1", "On erased rows", "Canary hits", "CPU seconds")]
    measures.append(("original", *_percentages(found.original), ""))
    for showing in found.showings:
        cells = {name: "CAUGHT" if name in showing.caught_by else "passed" for name in VERIFIERS}
        if showing.canary is None or showing.canary.verdict == "no-power":
            cells["canary"] = "no power"
        verdicts.append((showing.provider, *cells.values()))
        measures.append((showing.provider, *_percentages(showing.utility), f"{showing.seconds:.2f}"))
    erased = f"{found.forget_rows:,} of {found.rows:,} rows erased."
    heading = f"{erased} The last two verifiers use the committed schedule."
    emit(found, "\n\n".join([heading, columns(verdicts), columns(measures)]), json=json)
    return 0


def _percentages(utility: "Utility") -> tuple[str, str, str, str]:
    hits = "–" if utility.canary_rate is None else f"{utility.canary_rate:.1%}"
    return f"{utility.accuracy:.1%}", f"{utility.f1:.1%}", f"{utility.forget_accuracy:.1%}", hits
