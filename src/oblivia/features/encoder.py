"""Rows as vectors, by preprocessing that holds nothing of any one person.

A number v becomes asinh((v − m)/s). Here s is the standard deviation rounded to a power of two, and m the
mean rounded to a multiple of s/4, so that erasing a few rows seldom moves either. Categories and words are
hashed into shared buckets, each with two signed hashes (Weinberger et al., 2009), so there is no vocabulary.

A vector holds the numbers and dates, then their flags for missing values, then the buckets, then x.
"""

from typing import Literal

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.core.errors import InputError, listing
from oblivia.core.records import Record
from oblivia.features.cells import Cells, hash_texts, in_batches
from oblivia.features.columns import Feature, Scale
from oblivia.features.statistics import Statistics, class_keys, is_code
from oblivia.tables.arrow.arrays import Array, distinct
from oblivia.tables.cells.values import column_key, label_key
from oblivia.tables.schema import Schema, flat_x

BUCKETS = 512
MAX_CODES = 24
"""More columns of small whole numbers than this are amounts, such as pixels, that would crowd the buckets."""
CATEGORY_WEIGHT = 0.5
TEXT_WEIGHT = 2.0
"""Each of a cell's n words weighs this over √n, so that long and short texts have like norms."""


class NativeColumn(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One input of a model that takes numbers and categories as they are, for whoever serves that model.

    Attributes:
        name: As the model knows it.
        source: As the data has it.
        type: What a cell is. All but a category become a number.
        reading: How, in words.
        categories: In the order of their codes, unless the input is a number.
    """

    name: str
    source: str
    type: Literal["number", "date", "boolean", "category", "unused"]
    reading: str
    categories: tuple[str | int, ...] = ()


class Encoder(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Two equal encoders give the same vectors. A row's vector does not depend on the other rows.

    Proofs sign the hash of its JSON, so the fields of format 1 are always written, and others only if set.
    """

    classes: tuple[str, ...]
    features: tuple[Feature, ...]
    x_size: int
    x_scale: Scale | None
    target_scale: Scale | None = None
    """For regression, the label's centre and spread."""
    native: tuple[NativeColumn, ...] = ()
    """For trees, which take no vectors. These do hold the categories of the remaining people."""
    templated: bool = False
    """For a language model, whether a prompt goes through its chat template."""
    items: tuple[str, ...] = ()
    """For a recommender, the sorted ids of the items that the remaining training people have."""

    @classmethod
    def fit(cls, statistics: Statistics, schema: Schema, *, raw: bool = False) -> "Encoder":
        """With `raw`, numbers pass unchanged and in the source's order, as a user's own model expects."""
        number = Scale.fit(statistics.moments(schema.label)) if schema.task == "regression" else None
        base = cls(
            classes=tuple(statistics.classes),
            features=(),
            x_size=schema.x_size,
            x_scale=None,
            target_scale=number,
        )
        features = tuple(
            Feature.fit(name, statistics, schema)
            for name in (schema.features if raw else schema.ordered_features)
        )
        if not raw:
            # Booleans give way first, since a category adds nothing to their number.
            codes = [one for one in features if one.kind == "code"]
            crowded = {True: len(codes) > MAX_CODES, False: sum(not one.boolean for one in codes) > MAX_CODES}
            features = tuple(
                replace(one, kind="number") if one.kind == "code" and crowded[one.boolean] else one
                for one in features
            )
            scale = Scale.fit(statistics.x) if schema.x_size else None
            return replace(base, features=features, x_scale=scale)
        if unfit := [one.name for one in features if not _is_raw_number(one, schema)]:
            raise InputError(
                f"Your own model is given numbers as they are, but not every cell under {listing(unfit)} "
                "is one. Encode those columns as you did for training, or leave them out with --ignore."
            )
        plain = tuple(replace(feature, kind="number", scale=None) for feature in features)
        return replace(base, features=plain)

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
        keys = class_keys(labels.to_pylist(), boolean=False)
        if not set(keys) <= set(positions):
            truths = class_keys(self.classes, boolean=True)
            if sorted(truths) in (["0"], ["1"], ["0", "1"]):
                positions = {key: position for position, key in enumerate(truths)}
                keys = class_keys(keys, boolean=True)
        return np.array([positions.get(key, -1) for key in keys], np.int64)[codes]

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
                buckets.add(name, feature.identities(cells, codes))
            else:
                values = feature.amounts(cells, codes)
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


def _is_raw_number(feature: Feature, schema: Schema) -> bool:
    """Only the user knows whether their model took 5% as 5 or as 0.05."""
    vouched = not feature.unit or feature.name in schema.types
    return feature.kind in ("number", "code") and not feature.flagged and vouched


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
