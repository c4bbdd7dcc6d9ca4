"""Rows that are arrays: `.npz` files, IDX files and tuples. Files are streamed, and never unpickled."""

import math
import re
import sys
import tokenize
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from oblivia.core.errors import InputError, listing
from oblivia.people.ids import UUID_BYTES, id_text
from oblivia.tables.arrow.arrays import Array, strings, to_arrow
from oblivia.tables.arrow.columnar import cell_text, column_text
from oblivia.tables.damage import reading
from oblivia.tables.limits import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_LOADED_BYTES,
    MAX_ROW_VALUES,
    check_limit,
    check_unpacked,
)
from oblivia.tables.options import Source
from oblivia.tables.raw.walking import Walk
from oblivia.tables.sources import ZIP, path_of, unpacked

_IDX_IMAGES = re.compile(r"(.*)images([-.])idx\d(-ubyte(?:\.gz)?)")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}

Opened = tuple[IO[bytes], tuple[int, ...], bool, np.dtype[Any]]
"""A stream at an array's first value, its shape, whether it is in Fortran's order, and its type."""


@dataclass(frozen=True)
class Tensor:
    """An array that is read some rows at a time."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: Callable[[int], Iterator[Array]]

    @classmethod
    def in_memory(cls, name: str, values: Any) -> "Tensor":
        try:
            array = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as cause:
            raise InputError(f"{name} is not an array: {cause}") from None
        return cls(name, array.shape, array.dtype, partial(_slices, array))

    @classmethod
    def stored(cls, name: str, opener: Callable[[], AbstractContextManager[Opened]]) -> "Tensor":
        with reading(name), opener() as (_, shape, fortran, dtype):
            if dtype.hasobject:
                raise InputError(
                    f"{name} holds pickled objects, which could run code. Save it with astype(str)."
                )
            if min((*shape, dtype.itemsize - 1)) < 0 or dtype.shape:
                raise OSError("its header is impossible")
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        if shape and fortran:
            check_limit(shape[0] * row_bytes, MAX_LOADED_BYTES, name, "bytes", "Add it in parts.")

        def chunks(size: int) -> Iterator[Array]:
            with reading(name), opener() as (file, *_):
                if fortran:
                    yield from _slices(_read(file, shape[::-1], dtype).T, size)
                    return
                for start in range(0, shape[0], size):
                    yield _read(file, (min(size, shape[0] - start), *shape[1:]), dtype)
                file.read(1)  # Reaching the end checks the checksum.

        return cls(name, shape, dtype, chunks)


def _slices(array: Array, size: int) -> Iterator[Array]:
    return (array[start : start + size] for start in range(0, len(array), size))


def _read(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    if len(content := file.read(size)) < size:
        raise EOFError("it ends before its last row")
    return np.frombuffer(content, dtype).reshape(shape)


@dataclass(frozen=True)
class ArrayPart:
    """Arrays of equal length. `heldout` is None unless the source gives the split."""

    x: Tensor
    y: Tensor | None = None
    person: Tensor | None = None
    heldout: bool | None = None

    def __post_init__(self) -> None:
        x = self.x
        if x.dtype.kind not in "biuf" or not x.shape or min(x.shape[1:], default=1) < 1:
            raise InputError(
                f"{x.name} must hold numbers, a row for each example. Pass other data as a table."
            )
        check_limit(math.prod(self.shape), MAX_ROW_VALUES, f"A row of {x.name}", "values", "Scale it down.")
        for other in (self.y, self.person):
            if other is not None and other.dtype.names is not None:
                raise InputError(f"{other.name} holds records. Give one plain value for each row.")
            if other is not None and other.shape not in (x.shape[:1], (*x.shape[:1], 1)):
                raise InputError(
                    f"{other.name} has the shape {other.shape}, but needs one value for each of the "
                    f"{x.shape[0]:,} rows of x. Turn one-hot labels into numbers with argmax."
                )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape[1:] or (1,)

    @property
    def dtype(self) -> str:
        """The type in which rows are kept: bytes, or the smaller float that holds the values."""
        if self.x.dtype == np.uint8:
            return "uint8"
        return "float32" if np.can_cast(self.x.dtype, np.float32) else "float64"

    def batches(self, dtype: str, *, typed_ids: bool) -> Iterator[tuple[int, Array, dict[str, pa.Array]]]:
        """The first row's index, x, and the text of y and person."""
        size = max(1, min(BATCH_ROWS, BATCH_BYTES // (math.prod(self.shape) * np.dtype(dtype).itemsize)))
        others = {"label": (_text, self.y), "person": (_id_text if typed_ids else _text, self.person)}
        texts = {name: map(text, tensor.chunks(size)) for name, (text, tensor) in others.items() if tensor}
        for number, chunk in enumerate(self.x.chunks(size)):
            with np.errstate(all="ignore"):
                x = chunk.astype(dtype)
            sound = (x == chunk if dtype == "uint8" else np.isfinite(x)).reshape(len(x), -1).all(axis=1)
            if not sound.all():
                fault = "more than whole numbers from 0 to 255" if dtype == "uint8" else "NaN or infinity"
                row = number * size + sound.argmin()
                raise InputError(f"{self.x.name}[{row}] holds {fault}. Mend or remove that row.")
            yield number * size, x, {name: next(cells) for name, cells in texts.items()}


def _text(values: Array) -> pa.Array:
    values = np.ravel(values)
    if values.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            values = values.astype(np.float64) if values.itemsize > 8 else values  # Arrow has no long double.
        return column_text(to_arrow(values.astype(values.dtype.newbyteorder("="))))
    if values.dtype.kind == "U" and (values.view(f"{values.dtype.str[0]}u4") > sys.maxunicode).any():
        raise InputError("An array of text holds what are no characters. It is damaged; save it again.")
    return strings([cell_text(value).strip() for value in values.tolist()])


def _id_text(values: Array) -> pa.Array:
    values = np.ravel(values)
    if values.dtype.kind not in "OSV":
        return _text(values)
    texts = list(map(id_text, values.tolist()))
    if values.dtype == f"S{UUID_BYTES}":
        # NumPy drops the zero bytes at the end of a value, which a UUID may have.
        for row, value in enumerate(values.tolist()):
            if not value.isascii() and texts[row] == value.hex():
                texts[row] = id_text(value.ljust(UUID_BYTES, b"\0"))
    return strings(texts)


def array_parts(source: Source) -> list[ArrayPart] | None:
    """The arrays of a source, or None if it is of another kind."""
    if isinstance(source, tuple | np.ndarray):
        arrays = source if isinstance(source, tuple) else (source,)
        if not 1 <= len(arrays) <= 3:
            raise InputError("Give arrays as (x, y) or (x, y, person).")
        x, y, person = (*arrays, None, None)[:3]
        given = {"y": y, "person": person}
        y, person = (
            None if values is None else Tensor.in_memory(name, values) for name, values in given.items()
        )
        return [ArrayPart(Tensor.in_memory("x", x), y, person)]
    if (path := path_of(source)) is None:
        return None
    with reading(str(path)):
        if path.is_dir():
            images = [file for file in sorted(path.iterdir()) if _IDX_IMAGES.fullmatch(file.name)]
            # Where a file lies beside its packed copy, one of them is enough.
            images = [file for file in images if file.suffix != ".gz" or file.with_suffix("") not in images]
            if images:
                _name_others(path, images)
            return [_idx_part(file, split=len(images) > 1) for file in images] or None
        if _IDX_IMAGES.fullmatch(path.name):
            return [_idx_part(path, split=False)]
        if path.is_file():
            with path.open("rb") as file:
                return _npz_parts(path) if file.read(4) == ZIP else None
    return None


def _npz_parts(path: Path) -> list[ArrayPart] | None:
    with zipfile.ZipFile(path) as archive:
        members = {
            entry.filename[:-4].lower(): entry
            for entry in archive.infolist()
            if entry.filename[-4:] == ".npy"
        }

    def tensor(key: str) -> Tensor | None:
        if (entry := members.get(key)) is None:
            return None
        check_unpacked(entry.file_size, entry.compress_size, str(path))
        return Tensor.stored(f"{path}: {key}", partial(_open_npy, path, entry.filename))

    splits = {"": None} if "x" in members else {"_train": False, "_test": True}
    parts = [
        ArrayPart(x, tensor(f"y{end}"), tensor(f"person{end}"), heldout if "x_test" in members else None)
        for end, heldout in splits.items()
        if (x := tensor(f"x{end}"))
    ]
    if members and not parts:
        raise InputError(
            f"{path} holds the arrays {listing(members)}. Name them x, y and optionally person, or x_train, "
            "y_train, x_test and y_test."
        )
    return parts or None


@contextmanager
def _open_npy(path: Path, member: str) -> Iterator[Opened]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        try:
            first = np.lib.format.read_magic(file) == (1, 0)
            header = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(
                file
            )
        except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as cause:
            raise OSError(str(cause)) from None
        yield file, *header


def _labels_of(images: Path) -> Path:
    return images.with_name(_IDX_IMAGES.sub(r"\1labels\2idx1\3", images.name))


def _name_others(folder: Path, images: list[Path]) -> None:
    walk, read = Walk(folder, lambda _: False), {*images, *map(_labels_of, images)}
    for path in sorted(set(folder.iterdir()) - read):
        walk.pass_over(path, "a packed copy" if path.with_suffix("") in read else "no IDX file of pictures")
    walk.name_passed()


def _idx_part(images: Path, *, split: bool) -> ArrayPart:
    labels = _labels_of(images)
    x = Tensor.stored(str(images), partial(_open_idx, images))
    y = Tensor.stored(str(labels), partial(_open_idx, labels)) if labels.exists() else None
    return ArrayPart(x, y, heldout="train" not in images.name if split else None)


@contextmanager
def _open_idx(path: Path) -> Iterator[Opened]:
    with path.open("rb") as packed:
        file, _ = unpacked(packed, str(path))
        *zeros, kind, rank = _read(file, (4,), np.dtype("u1")).tolist()
        if any(zeros) or kind not in _IDX_TYPES:
            raise OSError("it does not start as an IDX file does")
        yield file, tuple(_read(file, (rank,), np.dtype(">u4")).tolist()), False, np.dtype(_IDX_TYPES[kind])
