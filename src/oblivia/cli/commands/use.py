"""`predict`, `export` and `filter`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import oblivia
from oblivia.cli.options import (
    Data,
    Device,
    ItemCount,
    Jobs,
    Json,
    LaterTwins,
    Scheduler,
    SigningKey,
    WorkspacePath,
)
from oblivia.cli.output import emit, say
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.wording import counted
from oblivia.core.errors import InputError

Output = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="A .csv, .jsonl or .parquet file. The default is stdout."),
]


def predict(
    data: Data,
    /,
    *,
    workspace: WorkspacePath,
    output: Output = None,
    k: ItemCount = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    device: Device = "auto",
    reading: Reading = PLAIN,
    json: Json = False,
) -> None:
    """Write each row's id and prediction, with any class probabilities, or its loss for --task none.

    A recommender writes each person's best items, for the baskets in the table or, if that has no column of
    items, for those that the workspace holds.

    ```
    oblivia predict new.csv -w ws -o predictions.csv
    ```

    Args:
        data: Rows with the columns that the model uses, or - for standard input.
    """
    from oblivia.workspace.base import outside

    output = output and outside(output, workspace)
    workers = oblivia.Workers(jobs, scheduler)
    classifier = oblivia.Workspace(workspace, workers=workers, device=device).classifier()
    result: dict[str, object] = {"model_sha256": classifier.model_sha256}
    if json and output is None:
        predictions = classifier.predict(reading.source(data), k=k, reading=reading.options()).to_pylist()
        emit(result | {"rows": len(predictions), "predictions": predictions}, "", json=True)
        return
    rows = classifier.write_predictions(reading.source(data), output, k=k, reading=reading.options())
    if output:
        emit(
            result | {"rows": rows, "output": output},
            f"Wrote {counted(rows, 'prediction')} to {output}.",
            json=json,
        )


def export(
    *,
    workspace: WorkspacePath,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    signing_key: SigningKey = None,
    json: Json = False,
) -> None:
    """Write the current model, a file or a folder, and its model.json.

    A Hugging Face model's files lie directly in the output, for from_pretrained.
    A later `forget` names this copy as stale.

    ```
    oblivia export -w ws -o model
    ```

    Args:
        output: The folder to write. An earlier export there is replaced.
    """
    from oblivia.assets.model.exports.card import flat_files, read_card

    model = oblivia.Workspace(workspace, signing_key=signing_key).export(output)
    card = read_card(output)
    hashes = {"model_sha256": card.model_sha256, "export_sha256": card.export_sha256}
    what = f"the model's files in {output}" if flat_files(card) else model
    text = (
        f"Wrote {what} (SHA-256 {card.model_sha256}) and its model.json.\n"
        f"Receipts know the two together as the export {card.export_sha256}."
    )
    emit({"output": output, "model": model} | hashes, text, json=json)


def filter_table(
    data: Data,
    /,
    *,
    workspace: WorkspacePath,
    output: Output = None,
    twins: LaterTwins = None,
    reading: Reading = PLAIN,
    json: Json = False,
) -> None:
    """Copy a table without the rows of erased people, for your other jobs.

    ```
    oblivia filter export.csv -w ws -o clean.csv
    ```

    Args:
        data: A table with the workspace's person column, or - for standard input.
    """
    if json and output is None:
        raise InputError("The table and the JSON cannot both go to stdout. Add -o FILE.")
    result = oblivia.Workspace(workspace).filter(
        reading.source(data), output, twins=twins, reading=reading.options()
    )
    text = f"Wrote {counted(result.rows, 'row')}, and left out {result.skipped_rows:,} of erased people."
    if output:
        emit(result, text, json=json)
    else:
        say(text)
