"""Whether a folder is one of pictures, and what the names of its folders say: the class and the split."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oblivia.core.errors import InputError, listing, warn
from oblivia.tables.arrow.arrays import Array
from oblivia.tables.options import Source
from oblivia.tables.parquet.folders import holds_table
from oblivia.tables.sources import path_of

# For each name of a split, whether it is held out.
_SPLITS = {"train": False, "test": True, "val": True, "valid": True, "validation": True}
_SPLIT_WORDS = _SPLITS | {"training": False, "testing": True, "eval": True, "evaluation": True, "dev": True}

Levels = Sequence[Sequence[str]]
"""For each picture, the names along its path within the folder."""


def picture_folder(source: Source, *, fewest_classes: int | None = None) -> Path | None:
    """
    Args:
        fewest_classes: Where pictures are expected, a stray Parquet file does not make a table of a folder
            that is mostly pictures, in this many folders or more.
    """
    path = path_of(source)
    if not (path and path.is_dir()):
        return None
    if not holds_table(path):
        return path
    if fewest_classes is None:
        return None
    from oblivia.tables.pictures.reader import SUFFIXES, picture_walk

    files = [file.relative_to(path) for file in picture_walk(path).files()]
    pictures = [file for file in files if file.suffix.lower() in SUFFIXES]
    classes = {file.parent for file in pictures if len(file.parts) > 1}
    return path if 2 * len(pictures) > len(files) and len(classes) >= fewest_classes else None


def splits(levels: Levels, rules: int) -> tuple[bool, Array | None]:
    """Whether the top folders are splits, and which pictures are held out, if they say so."""
    tops = {parts[0] for parts in levels}
    if not any(len(parts) > 2 for parts in levels):
        return False, None
    if all(top.lower() in _SPLITS for top in tops):
        roles: dict[str, bool | None] = {top: _SPLITS[top.lower()] for top in tops}
    else:
        # A class may be called freight_train, so a longer name needs both sides, and classes that they share.
        roles = {top: _role(top) for top in tops}
        if rules == 1 or set(roles.values()) != {False, True} or not _shared_folders(levels):
            return False, None
    given = set(roles.values()) == {False, True}
    return True, np.array([roles[parts[0]] for parts in levels]) if given else None


def classes(folder: Path, levels: Levels, *, split: bool) -> list[str]:
    if loose := [str(folder.joinpath(*parts)) for parts in levels if len(parts) < 2 + split]:
        raise InputError(f"No class is given for {listing(loose, most=2)}. Put each in its class's folder.")
    below = [parts[split:] for parts in levels]
    names = sorted({parts[0] for parts in below})
    if _shared_folders(below) or {False, True} <= set(map(_role, names)):
        warn(
            f"{folder}: the folders {listing(names)} are taken as the classes. If they are splits or "
            "batches, put the classes straight under train/ and test/, or list the pictures in a table."
        )
    return [parts[0].strip() for parts in below]


def _role(name: str) -> bool | None:
    """Whether a name such as seg_test or TrainSet is that of a held-out split. None if it is no split's."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    roles = {_SPLIT_WORDS.get(word.removesuffix("set")) for word in words} - {None}
    return roles.pop() if len(roles) == 1 else None


def _shared_folders(levels: Levels) -> bool:
    """Whether folders of one name lie in several of the top ones."""
    pairs = {(parts[0], parts[1]) for parts in levels if len(parts) > 2}
    return any(count > 1 for count in Counter(inner for _, inner in pairs).values())
