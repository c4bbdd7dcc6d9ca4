"""Use a saved censor of either kind. One for tables loads without torch."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from oblivia.censoring import storage
from oblivia.censoring.evidence import AppliedToPictures, AppliedToTable
from oblivia.censoring.tables.censor import TableCensor
from oblivia.core.errors import InputError
from oblivia.core.files import PathLike
from oblivia.core.results import with_warnings
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.sources import path_of

if TYPE_CHECKING:
    from oblivia.censoring.pictures.censor import PictureCensor
else:
    PictureCensor = object  # The annotations must resolve without torch.


def load_censor(folder: PathLike) -> TableCensor | PictureCensor:
    description, arrays = storage.read(Path(folder))
    if isinstance(description, storage.TableDescription):
        return TableCensor.restore(description, arrays)
    from oblivia.censoring.pictures.censor import PictureCensor

    return PictureCensor.restore(description, arrays)


@with_warnings
def apply_censor(
    censor: PathLike | TableCensor | PictureCensor,
    data: Source,
    *,
    output: PathLike,
    options: ReadOptions = DEFAULT_OPTIONS,
    sheet: PathLike | None = None,
    grow: int = 0,
    lossless: bool = False,
    device: str = "cpu",
) -> AppliedToTable | AppliedToPictures:
    """Write the codes and predictions of a table, or censored copies of a folder's pictures.

    Args:
        censor: A censor, or the folder in which one is saved.
        options: How to read a table.
        sheet: Where the before-and-after sheet of pictures goes. By default, beside `output`.
        grow: Also replace this many pixels around each mark.
        lossless: Add .png to the names of JPEG and GIF files, which cannot hold every pixel exactly.
    """
    if isinstance(censor, str | os.PathLike):
        name, loaded = str(censor), load_censor(censor)
        if Path(output).resolve().is_relative_to(Path(censor).resolve()):
            raise InputError(f"{output} is in the censor's own folder. Write it somewhere else.")
    else:
        name, loaded = "This censor", censor
    if isinstance(loaded, TableCensor):
        if sheet or grow or lossless:
            raise InputError(f"{name} is for tables. Leave out --sheet, --grow and --lossless.")
        return loaded.write(data, output, options=options)
    if path_of(data) is None:
        raise InputError(f"{name} is for pictures. Give it a folder of them.")
    return loaded.write(data, output, sheet=sheet, grow=grow, lossless=lossless, device=device)
