"""Rows as vectors, by preprocessing that holds nothing of any one person.

A number v becomes asinh((v − m)/s). Here s is the standard deviation rounded to a power of two, and m the
mean rounded to a multiple of s/4, so that erasing a few rows seldom moves either. Categories and words are
hashed into shared buckets, each with two signed hashes (Weinberger et al., 2009), so there is no vocabulary.

A vector holds the numbers and dates, then their flags for missing values, then the buckets, then x.
"""

from fractions import Fraction
from typing import Literal

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.core.errors import InputError, listing
from oblivia.core.records import Record
from oblivia.data.arrays import Array, distinct, table, to_arrow, whole
from oblivia.data.cells import Cells, hash_texts, in_batches
from oblivia.data.exact import asinh, nearest_root_power
from oblivia.data.schema import Schema, flat_x
from oblivia.data.statistics import NO_CELLS, ColumnStatistics, Moments, Statistics, is_code
from oblivia.data.values import column_key, label_key

BUCKETS = 512
TEXT_WORDS = 4
"""A column whose cells average this many words is free text."""
MAX_CODES = 24
"""More columns of small whole numbers than this are amounts, such as pixels, that would crowd the buckets."""
CATEGORY_WEIGHT = 0.5
TEXT_WEIGHT = 2.0
"""Each of a cell's n words weighs this over √n, so that long and short texts have like norms."""

Kind = Literal["number", "code", "date", "category", "text"]


class Scale(Record, frozen=True, kw_only=True):
    centre: float
    spread: float

    @classmethod
    def fit(cls, moments: Moments) -> "Scale":
        mean = Fraction(moments.total) / max(1, moments.count)
        variance = Fraction(moments.squares) / max(1, moments.count) - mean**2
        # Where all values are equal, a spread of 1 would spell that value out.
        step = nearest_root_power(variance or mean**2 or Fraction(1)) / 4
        return cls(centre=float(round(mean / step) * step), spread=float(4 * step))

    def apply(self, values: Array) -> Array:
        if values.dtype == np.uint8:
            return np.asarray(self.apply(np.arange(256)).astype(np.float32)[values])
        return asinh((values.astype(np.float64) - self.centre) / self.spread)


class Feature(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A `code` is a small whole number, which is used both as an amount and as a category."""

    name: str
    kind: Kind
    scale: Scale | None = None
    flagged: bool = False
    """Whether the vector says when the value is missing."""

    @classmethod
    def fit(cls, name: str, column: ColumnStatistics, rows: int) -> "Feature":
        filled = column.filled
        if filled and column.numbers.count == filled:
            kind: Kind = "code" if column.codes == filled else "number"
            return cls(name=name, kind=kind, scale=Scale.fit(column.numbers), flagged=filled < rows)
        if filled and column.dates.count == filled:
            return cls(name=name, kind="date", scale=Scale.fit(column.dates), flagged=filled < rows)
        return cls(name=name, kind="text" if column.words >= TEXT_WORDS * max(1, filled) else "category")

    @property
    def is_amount(self) -> bool:
        return self.kind in ("number", "code", "date")


class Encoder(Record, frozen=True, kw_only=True):
    """Two equal encoders give the same vectors. A row's vector does not depend on the other rows."""

    classes: tuple[str, ...]
    features: tuple[Feature, ...] = ()
    x_size: int = 0
    x_scale: Scale | None = None

    @classmethod
    def fit(cls, statistics: Statistics, schema: Schema, *, raw: bool = False) -> "Encoder":
        """With `raw`, numbers pass unchanged and in the source's order, as a user's own model expects."""
        classes = tuple(statistics.classes)
        features = tuple(
            Feature.fit(name, statistics.columns.get(name, NO_CELLS), statistics.rows)
            for name in (schema.features if raw else schema.ordered_features)
        )
        if not raw:
            if sum(one.kind == "code" for one in features) > MAX_CODES:
                features = tuple(
                    replace(one, kind="number") if one.kind == "code" else one for one in features
                )
            scale = Scale.fit(statistics.x) if schema.x_size else None
            return cls(classes=classes, features=features, x_size=schema.x_size, x_scale=scale)
        if unfit := [one.name for one in features if one.kind not in ("number", "code") or one.flagged]:
            raise InputError(
                f"Your own model is given numbers as they are, but not every cell under {listing(unfit)} "
                "is one. Encode those columns as you did for training, or leave them out with --ignore."
            )
        plain = tuple(Feature(name=feature.name, kind="number") for feature in features)
        return cls(classes=classes, features=plain, x_size=schema.x_size)

    @property
    def width(self) -> int:
        return sum(one.is_amount + one.flagged for one in self.features) + self._buckets + self.x_size

    @property
    def _buckets(self) -> int:
        return BUCKETS if any(feature.kind != "number" for feature in self.features) else 0

    def labels(self, rows: pa.Table) -> Array:
        """Each row's position in `classes`, or −1."""
        positions = {label_key(name): position for position, name in enumerate(self.classes)}
        labels, codes = distinct(rows["label"])
        return np.array([positions.get(label_key(label), -1) for label in labels.to_pylist()], np.int64)[
            codes
        ]

    def encode(self, rows: pa.Table) -> Array:
        """Float32, of shape (rows, width). A text among numbers or dates counts as missing."""
        vectors = np.zeros((len(rows), self.width), np.float32)
        # Small parts keep the work in the processor's cache.
        for place, part in in_batches(rows, len(self.features) + 16 * self.x_size):
            if self.features:
                self._encode_cells(Cells.of(part, [one.name for one in self.features]), vectors[place])
            if self.x_size:
                x = flat_x(part)
                vectors[place, -self.x_size :] = self.x_scale.apply(x) if self.x_scale else x
        return vectors

    def _encode_cells(self, cells: Cells, vectors: Array) -> None:
        amounts, flags = [], []
        end = self.width - self.x_size
        buckets = _Buckets(vectors, end - self._buckets)
        for feature, codes in zip(self.features, cells.codes, strict=True):
            name = column_key(feature.name)
            if feature.kind == "text":
                buckets.add_words(name, cells, codes)
            elif feature.kind == "category":
                buckets.add(name, cells.identity[codes])
            else:
                values = (cells.day if feature.kind == "date" else cells.number)[codes]
                known = ~np.isnan(values)
                if feature.scale is None and not known.all():
                    raise InputError(f"A cell under {feature.name!r} is no number. Your own model needs one.")
                amounts.append(np.where(known, feature.scale.apply(values), 0) if feature.scale else values)
                flags += [~known] * feature.flagged
                if feature.kind == "code":
                    buckets.add_small(name, values, is_code(values))
                elif feature.kind == "date":
                    day = np.floor(np.nan_to_num(values)).astype(np.int64)
                    month = day.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
                    buckets.add_small(f"{name} weekday", day % 7, known)
                    buckets.add_small(f"{name} month", month, known)
        if amounts:
            vectors[:, : len(amounts) + len(flags)] = np.array(amounts + flags, np.float32).T


class _Buckets:
    """Adds hashed values to the buckets of some vectors, which start at column `first`."""

    def __init__(self, vectors: Array, first: int) -> None:
        self._flat = vectors.reshape(-1)
        self._starts = first + vectors.shape[1] * np.arange(len(vectors))

    def add(self, name: str, identities: Array) -> None:
        self._scatter(name, identities, self._starts, np.float32(CATEGORY_WEIGHT))

    def add_small(self, name: str, values: Array, chosen: Array) -> None:
        self._scatter(
            name, values[chosen].astype(np.uint64), self._starts[chosen], np.float32(CATEGORY_WEIGHT)
        )

    def add_words(self, name: str, cells: Cells, codes: Array) -> None:
        bags = cells.bags_of_words(codes)
        every = [word for bag in bags for word in bag]
        known = {word: position for position, word in enumerate(dict.fromkeys(every))}
        identities = hash_texts(known)[np.fromiter(map(known.__getitem__, every), np.intp, len(every))]
        sizes = np.array([len(bag) for bag in bags])
        weights = (TEXT_WEIGHT / np.sqrt(np.repeat(sizes, sizes))).astype(np.float32)
        self._scatter(name, identities, np.repeat(self._starts, sizes), weights)

    def _scatter(self, name: str, identities: Array, starts: Array, weights: Array | np.float32) -> None:
        # The finaliser of SplitMix64, after which any bits can serve as a hash.
        bits = identities ^ hash_texts([name])
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
        mixed = (bits ^ (bits >> 31)).view(np.int64)
        for half in (mixed, mixed >> 32):
            signs = ((half & 2) - 1).astype(np.float32)
            np.add.at(self._flat, starts + ((half >> 2) & (BUCKETS - 1)), signs * weights)


def typed_table(rows: pa.Table, schema: Schema, encoder: Encoder) -> pa.Table:
    """Rows under the source's own names, with numbers as numbers, for a user's own training script."""
    kinds = {feature.name: feature.kind for feature in encoder.features}
    columns = {}
    for name in schema.columns:
        if name in schema.ignore or schema.stored(name) not in rows.column_names:
            continue
        columns[name] = whole(rows[schema.stored(name)])
        if kinds.get(name) in ("number", "code"):
            cells = Cells.of(rows, [name])
            known = to_arrow(cells.is_number[cells.codes[0]]).buffers()[1]
            content = pa.py_buffer(cells.number[cells.codes[0]])
            columns[name] = pa.Array.from_buffers(pa.float64(), len(rows), [known, content])
    return table(columns | ({"x": rows["x"]} if schema.shape is not None else {}))
