"""Where censored pictures go, and how they are written: from bare pixels, so with no metadata."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from oblivia.censoring.pictures.crops import Pixels
from oblivia.core.errors import InputError, listing
from oblivia.core.files import check_free

JPEG = (".jpg", ".jpeg")
LOSSY = (*JPEG, ".gif")
_SETTINGS: dict[str, dict[str, Any]] = {
    ".webp": {"lossless": True},
    **{suffix: {"quality": 100, "subsampling": 0} for suffix in JPEG},
}


def check_apart(*, inputs: Sequence[Path], output: Path, sheet: Path) -> None:
    """Nothing is written among the inputs, and the sheet, which shows the marks, not among the outputs."""
    for folder in inputs:
        for path in (output, sheet):
            if path.resolve().is_relative_to(folder.resolve()):
                raise InputError(
                    f"{path} is within the input {folder}, which is never changed. Write it elsewhere."
                )
    check_free(output)
    if sheet.resolve().is_relative_to(output.resolve()):
        raise InputError(f"The sheet shows the marks, so it must not be in {output}. Name another --sheet.")


def new_names(paths: Sequence[Path], folder: Path, *, lossless: bool) -> list[Path]:
    names = [path.relative_to(folder) for path in paths]
    names = [Path(f"{name}.png") if lossless and name.suffix.lower() in LOSSY else name for name in names]
    if twice := [str(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"With --lossless, two pictures would both become {listing(twice)}. Rename one.")
    return names


def write_picture(pixels: Pixels, path: Path, *, like: Path) -> None:
    """In the format that the name asks for, and grey if the picture `like` is."""
    with Image.open(like) as original:
        grey = Image.getmodebase(original.mode) == "L"
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(pixels)
    (picture.convert("L") if grey else picture).save(path, **_SETTINGS.get(path.suffix.lower(), {}))
