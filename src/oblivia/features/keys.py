"""Names for rows that depend on their content alone, however a file spelled or ordered it."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from oblivia.features.cells import Cells, hash_texts, in_batches
from oblivia.features.statistics import class_keys
from oblivia.tables.arrow.arrays import Array, distinct
from oblivia.tables.roles import as_amounts
from oblivia.tables.schema import Schema, flat_x

KEY_BYTES = 16


def content_keys(rows: pa.Table, schema: Schema) -> list[bytes]:
    """A hash of each row's features, x, label and weight. Rows that share one are the same to every model."""
    return [key for part in _parts(rows, schema) for key in _hashes(part.content(loose=False))]


def content_and_loose_keys(rows: pa.Table, schema: Schema) -> tuple[list[bytes], list[bytes]]:
    """A loose key is also the same for True, t and 1, and for $5 and 5.

    Whether those are the same to the model depends on the other rows, which no key may.
    """
    strict: list[bytes] = []
    loose: list[bytes] = []
    for part in _parts(rows, schema):
        content = part.content(loose=False)
        strict += (keys := _hashes(content))
        other = content if schema.rules == 1 else part.content(loose=True)
        loose += keys if np.array_equal(other, content) else _hashes(other)
    return strict, loose


class _Part:
    def __init__(self, rows: pa.Table, schema: Schema) -> None:
        names = [] if schema.untyped else schema.ordered_features
        self._rows, self._schema, self._cells = rows, schema, Cells.of(rows, names)
        self._literal = np.array([schema.is_literal(name) for name in names], bool)
        # To a tokenizer, texts that differ only in case or spacing are different.
        self._texts = [_to_the_letter(rows[schema.cell(name)]) for name in schema.untyped]

    def content(self, *, loose: bool) -> Array:
        cells, identity = self._cells, self._cells.identity
        if loose:
            number = np.where(np.isnan(cells.truth), cells.amounts.number, cells.truth)
            identity = np.where(np.isnan(number), identity, number.view(np.uint64))
        features = identity[cells.codes]
        if self._literal.any():
            features[self._literal] = cells.literal[cells.codes[self._literal]]
        pieces = [features.T, *self._texts]
        if "label" in self._rows.column_names:
            pieces += self._for_training(loose=loose)
        if self._schema.shape is not None:
            pieces.append(flat_x(self._rows))
        return np.ascontiguousarray(np.hstack([np.ascontiguousarray(one).view(np.uint8) for one in pieces]))

    def _for_training(self, *, loose: bool) -> list[Array]:
        schema = self._schema
        pieces = [as_amounts(self._rows[schema.stored(name)])[:, None] for name in schema.amounts]
        if schema.task != "regression":
            labels, codes = distinct(self._rows["label"])
            pieces.append(hash_texts(class_keys(labels.to_pylist(), boolean=loose))[codes, None])
        return pieces


def _parts(rows: pa.Table, schema: Schema) -> Iterator[_Part]:
    return (_Part(part, schema) for _, part in in_batches(rows, len(schema.features) + schema.x_size))


def _to_the_letter(texts: pa.ChunkedArray) -> Array:
    values, codes = distinct(texts)
    digests = _hashes(text.as_buffer() for text in values)
    return np.asarray(np.frombuffer(b"".join(digests), np.uint8).reshape(-1, KEY_BYTES)[codes])


def _hashes(content: Iterable[Any]) -> list[bytes]:
    return [hashlib.blake2b(row, digest_size=KEY_BYTES).digest() for row in content]
