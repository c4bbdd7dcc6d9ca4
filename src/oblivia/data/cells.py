"""The cells of a batch, understood once for each value that they repeat."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from oblivia.data.arrays import Array, distinct, keep, matches, pooled, strings, take
from oblivia.data.limits import rows_per_batch
from oblivia.data.schema import Schema, flat_x
from oblivia.data.values import BLANK, MISSING, days, fold, label_key, numbers, words

KEY_BYTES = 16
_BLANK = 0x7FF8 << 48  # The bits of NaN, which no number has.


def hash_texts(texts: Iterable[str]) -> Array:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


class Cells:
    """`codes[column, row]` is a position in `values`, and in each array that describes them."""

    def __init__(self, columns: Sequence[pa.Array | pa.ChunkedArray], rows: int) -> None:
        self.values, self.codes = pooled(columns, rows)
        self.number = numbers(self.values)
        self.is_number = ~np.isnan(self.number)
        rest = keep(self.values, ~self.is_number)
        self.day = np.full(len(self.values), np.nan)
        self.day[~self.is_number] = days(rest)
        self.is_date = ~np.isnan(self.day)
        self.is_missing = np.zeros(len(self.values), bool)
        self.is_missing[~self.is_number] = matches(rest, MISSING)
        self.is_text = ~(self.is_number | self.is_date | self.is_missing)

    @classmethod
    def of(cls, rows: pa.Table, names: Sequence[str]) -> "Cells":
        """The cells under the source's columns `names`."""
        return cls([rows[Schema.cell(name)] for name in names], len(rows))

    @cached_property
    def identity(self) -> Array:
        """64 bits for each value, the same for 12 and 12.0, for Yes and yes, or for NA and an empty cell."""
        identity = np.where(self.is_date, ~self.day.view(np.uint64), self.number.view(np.uint64))
        written = ~(self.is_number | self.is_date)
        identity[written] = hash_texts(map(fold, keep(self.values, written).to_pylist()))
        identity[self.is_blank] = _BLANK
        return identity

    @cached_property
    def is_blank(self) -> Array:
        return matches(self.values, BLANK)

    def bags_of_words(self, codes: Array) -> list[list[str]]:
        """Each cell's different words, in order. A number or date is one word, however it was spelled."""
        used, positions = np.unique(codes, return_inverse=True)
        bags = [sorted(set(words(text))) for text in self.texts(used)]
        for place in np.flatnonzero((self.is_number | self.is_date | self.is_blank)[used]):
            bags[place] = [] if self.is_blank[used[place]] else [f"#{self.identity[used[place]]}"]
        return [bags[position] for position in positions]

    def texts(self, codes: Array) -> list[str]:
        found: list[str] = take(self.values, codes).to_pylist()
        return found


def in_batches(rows: pa.Table, columns: int) -> Iterator[tuple[slice, pa.Table]]:
    """Parts of a table small enough to bound the memory of work on them, each with its place."""
    size = rows_per_batch(columns)
    for start in range(0, len(rows), size):
        yield slice(start, start + size), rows.slice(start, size)


def content_keys(rows: pa.Table, schema: Schema) -> list[bytes]:
    """A hash of each row's features, x and label, however the file spelled or ordered them."""
    keys: list[bytes] = []
    for _, part in in_batches(rows, len(schema.features) + schema.x_size):
        cells = Cells.of(part, schema.ordered_features)
        pieces = [cells.identity[cells.codes].T]
        if "label" in part.column_names:
            labels, codes = distinct(part["label"])
            pieces.append(hash_texts(map(label_key, labels.to_pylist()))[codes, None])
        if schema.shape is not None:
            pieces.append(flat_x(part))
        content = np.hstack([np.ascontiguousarray(piece).view(np.uint8) for piece in pieces])
        keys += [
            hashlib.blake2b(row, digest_size=KEY_BYTES).digest() for row in np.ascontiguousarray(content)
        ]
    return keys


def where_mask(rows: pa.Table, schema: Schema, column: str, value: str) -> Array:
    """The rows whose `column` holds `value`.

    Labels and features match as the model sees them. Ids, paths and ignored columns match to the letter,
    since they may tell people apart.
    """
    name, value = schema.find(column), value.strip()
    values, codes = distinct(rows[schema.stored(name)])
    # Floats cannot tell long codes apart, and NA may be a place.
    blurred = abs(numbers(strings([value]))[0]) >= 2**53 or matches(strings([value]), BLANK)[0]
    if name in schema.features and not blurred:
        cells = Cells([pa.concat_arrays([strings([value]), values])], len(values) + 1)
        identities = cells.identity[cells.codes[0]]
        return np.asarray((identities[1:] == identities[0])[codes])
    key = label_key if name == schema.label else str
    return np.array([key(text) == key(value) for text in values.to_pylist()], bool)[codes]
