"""`oblivia censor table`, `text`, `images` and `apply`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from oblivia.cli.options import Data, Device, Json, Seed
from oblivia.cli.output import columns, emit, say
from oblivia.cli.reading import PLAIN, Reading
from oblivia.core.errors import InputError, listing

if TYPE_CHECKING:
    from oblivia.censoring.auc import Auc

app = App(
    name="censor",
    help="Hide an attribute in a table, or text in pictures. This does not erase a person.\n\n"
    "```\noblivia censor table people.csv --sensitive sex --label income -o censor\n```",
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Columns = Annotated[list[str], Parameter(consume_multiple=True)]
Switch = Annotated[bool, Parameter(show_default=False)]
LOOK = "The sheet shows the marks, so keep it private. Look at it: no figure proves that text is unreadable."


@app.command(sort_key=0)
def table(
    data: Data,
    /,
    *,
    sensitive: Columns,
    label: str,
    output: Output,
    person: str | None = None,
    ignore: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    method: Literal["quantised", "alfr", "lfr"] = "quantised",
    max_leakage: float | None = None,
    t: float | None = None,
    settings: int | None = None,
    steps: int | None = None,
    seed: Seed = 0,
    device: Device = "cpu",
    reading: Reading = PLAIN,
    json: Json = False,
) -> int:
    """Learn a code for each row that predicts the label and hides an attribute.

    ```
    oblivia censor table people.csv --sensitive sex --label income --max-leakage 0.56 -o censor
    ```

    Args:
        data: The table.
        sensitive: The columns to hide. COLUMN=VALUE hides one value against all the others.
        label: The column that the code must still predict.
        output: A new folder for the censor, its evidence and its plot.
        person: The column that says whose a row is, so that the evidence comes from other people.
        ignore: Columns to leave out.
        method: alfr and lfr are the published methods, whose codes leak more.
        max_leakage: Exit 3 if a fresh attacker's AUC is above this. Without it, missing 0.56 only warns.
        t: Choose by accuracy minus t times discrimination. 0.1 for quantised, and else 1.
        settings: How many settings to try. 5 for quantised, and else 20.
        steps: How long each setting trains.
    """
    from oblivia.censoring.tables.censor import PLOT
    from oblivia.censoring.tables.learning import censor_table

    found = censor_table(
        reading.source(data),
        sensitive=sensitive,
        label=label,
        output=output,
        person=person,
        ignore=ignore or (),
        method=method,
        max_leakage=max_leakage,
        t=t,
        settings=settings,
        steps=steps,
        seed=seed,
        device=device,
        options=reading.options(),
    ).evidence
    leakage = f"{found.leakage:.3f} ± {found.leakage_standard_error:.3f}"
    figures = [
        (f"On {found.rows['test']:,} test rows", "Censored", "Column dropped", "Guessing"),
        ("Accuracy", *(f"{a:.3f}" for a in (found.accuracy, found.accuracy_before, found.accuracy_guessing))),
        ("Discrimination", f"{found.discrimination:.3f}", f"{found.discrimination_before:.3f}", "0"),
        ("Leakage (AUC)", leakage, f"{found.leakage_before:.3f}", "0.5"),
    ]
    text = f"{columns(figures)}\nSaved {output}, with a plot in {output / PLOT}.\n{found.scope}"
    emit(found.to_dict() | {"censor": output, "plot": output / PLOT}, text, json=json)
    return 0


@app.command(sort_key=1)
def text(
    folder: Path,
    /,
    *,
    output: Output,
    sheet: Path | None = None,
    megapixels: float = 2.5,
    fill_spared: Switch = False,
    grow: int = 0,
    lossless: Switch = False,
    json: Json = False,
) -> int:
    """Fill in the text that a pretrained detector finds in pictures, and drop their metadata.

    ```
    oblivia censor text photos -o public
    ```

    Args:
        folder: The pictures, which may be in subfolders.
        output: A new folder for pictures of the same names and formats.
        sheet: The contact sheet, on which to look for text that was missed. By default OUTPUT-sheet.png.
        megapixels: Larger pictures are reduced to this size for the search. Raise it for small print.
        fill_spared: Also fill the large shapes that may be text, and are more often objects.
        grow: Also replace this many pixels around each line of text.
        lossless: Write JPEG and GIF files as PNG, so that every other pixel stays exactly as it was.
    """
    from oblivia.censoring.text.folder import censor_text

    done = censor_text(
        folder,
        output=output,
        sheet=sheet,
        megapixels=megapixels,
        fill_spared=fill_spared,
        grow=grow,
        lossless=lossless,
    )
    lines = [_written(done.pictures, output, done.changed)]
    if done.untouched:
        lines.append(f"Nothing was filled in {listing(done.untouched)}.")
    pages = f" to {done.sheet_pages[-1]}" if len(done.sheet_pages) > 1 else ""
    lines.append(f"The contact sheet is {done.sheet}{pages}. It shows the copies. Keep it private.")
    emit(done, "\n".join([*lines, done.scope]), json=json)
    return 0


def _written(pictures: int, output: Path, changed: float) -> str:
    count = "1 picture" if pictures == 1 else f"{pictures:,} pictures"
    return f"Wrote {count} to {output}, with {changed:.1%} of the pixels replaced."


@app.command(sort_key=2)
def images(
    *,
    marked: Path,
    clean: Path,
    output: Output,
    method: Literal["mask", "patch"] = "mask",
    steps: int | None = None,
    working_size: int = 1024,
    sheet: Path | None = None,
    seed: Seed = 0,
    device: Device = "auto",
    json: Json = False,
) -> int:
    """Learn to remove text from pictures, from a folder with it and a folder without.

    ```
    oblivia censor images --marked captioned --clean plain -o censor
    ```

    Args:
        marked: Pictures with the text or other marks.
        clean: Pictures of the same kind without. They need not be the same pictures.
        output: A new folder for the censor.
        method: patch is the published model, which leaves more behind.
        steps: How long to train.
        working_size: Marks are looked for in a copy that is reduced to at most this many pixels a side.
        sheet: The before-and-after sheet. By default OUTPUT-sheet.png.
    """
    from oblivia.censoring.pictures.learning import censor_images

    found = censor_images(
        marked=marked,
        clean=clean,
        output=output,
        method=method,
        steps=steps,
        working_size=working_size,
        sheet=sheet,
        seed=seed,
        device=device,
    ).evidence
    tested = found.pictures["marked_test"], found.pictures["clean_test"]
    kept = "" if found.clean_psnr is None else f" (PSNR {found.clean_psnr:.1f} dB)"
    figures = [
        (f"{tested[0]:,} unseen marked pictures", f"{found.changed_marked:.1%} of pixels replaced"),
        ("  with nothing found", found.untouched),
        (f"{tested[1]:,} unseen clean pictures", f"{found.changed_clean:.1%} of pixels replaced{kept}"),
        ("Fresh detector (AUC), before", _detection(found.detection_before)),
        ("Fresh detector (AUC), after", _detection(found.detection)),
    ]
    text = f"{columns(figures)}\nSaved {output} and {found.sheet}.\n{LOOK}\n{found.scope}"
    emit(found.to_dict() | {"censor": output}, text, json=json)
    return 0


def _detection(found: "Auc | None") -> str:
    return "too few pictures" if found is None else f"{found.value:.3f} ± {found.standard_error:.3f}"


@app.command(sort_key=3)
def apply(
    censor: Path,
    data: Data,
    /,
    *,
    output: Output,
    sheet: Path | None = None,
    grow: int = 0,
    lossless: Switch = False,
    device: Device = "cpu",
    reading: Reading = PLAIN,
    json: Json = False,
) -> int:
    """Apply a censor to a table, which needs no sensitive column, or to a folder of pictures.

    ```
    oblivia censor apply censor people.csv -o codes.csv
    ```

    Args:
        censor: The folder that `censor table` or `censor images` made.
        data: A table or a folder of pictures.
        output: A table of `code` and `prediction`, or a new folder for pictures of the same names.
        sheet: The before-and-after sheet of pictures. By default OUTPUT-sheet.png.
        grow: Also replace this many pixels around each mark.
        lossless: Write JPEG and GIF files as PNG, so that every other pixel stays exactly as it was.
    """
    from oblivia.censoring.applying import apply_censor
    from oblivia.censoring.evidence import AppliedToTable

    if json and str(output) == "-":
        raise InputError("The table and --json cannot share standard output. Name a file with -o.")
    done = apply_censor(
        censor,
        reading.source(data),
        output=output,
        options=reading.options(),
        sheet=sheet,
        grow=grow,
        lossless=lossless,
        device=device,
    )
    if isinstance(done, AppliedToTable):
        text = f"Wrote {done.rows:,} rows to {output}."
    else:
        text = _written(done.pictures, output, done.changed)
        if done.untouched:
            text += f"\nNothing was found in {listing(done.untouched)}."
        text += f"\nSaved {done.sheet}. {LOOK}"
    if str(output) == "-":
        say(done.scope)
    else:
        emit(done, f"{text}\n{done.scope}", json=json)
    return 0
