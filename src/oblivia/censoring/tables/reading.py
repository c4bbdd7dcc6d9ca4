"""From a user's table to three samples that share no person, with the sensitive columns out of the inputs."""

import re
from collections.abc import Sequence
from dataclasses import replace as replace_fields
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from oblivia.censoring.tables.sample import Attribute, Floats, GroupedRows, Integers, Parts, split_by_person
from oblivia.core.errors import InputError, unknown
from oblivia.features.encoder import Encoder
from oblivia.features.remarks import warn_about_features
from oblivia.features.statistics import Statistics
from oblivia.tables.arrow.arrays import distinct, take
from oblivia.tables.cells.values import UNKNOWN, label_key, match_column
from oblivia.tables.limits import check_limit
from oblivia.tables.options import ReadOptions, Source
from oblivia.tables.rows import open_rows
from oblivia.tables.schema import Schema
from oblivia.targets.checks import check_trainable

MAX_ROWS = 1_000_000


class PreparedTable(NamedTuple):
    schema: Schema
    encoder: Encoder
    inputs: list[int]
    parts: Parts
    reading: ReadOptions


def prepare(
    data: Source,
    *,
    sensitive: Sequence[str],
    label: str,
    person: str | None,
    ignore: Sequence[str],
    options: ReadOptions,
    seed: int,
) -> PreparedTable:
    stream = open_rows(data, label=label, person=person, ignore=ignore, options=options)
    wanted = _sensitive_columns(sensitive, stream.schema)
    features = tuple(name for name in stream.schema.features if name not in wanted)
    if not features:
        raise InputError(
            "No column is left to learn from. Give a table with more than the label and attributes."
        )
    schema = msgspec.structs.replace(
        stream.schema, features=features, ignore=(*stream.schema.ignore, *wanted)
    )
    batches, count = [stream.empty()], 0
    for batch in stream:
        batches.append(batch)
        count += len(batch)
        check_limit(
            count, MAX_ROWS, "The table", "rows", "Train on a sample: `censor apply` takes any number."
        )
    rows = pa.concat_tables(batches)
    warn_about_features(rows, schema)

    found = [_groups(rows[schema.cell(column)], column, value) for column, value in wanted.items()]
    attributes, s = tuple(attribute for attribute, _ in found), np.column_stack([own for _, own in found])
    people = np.arange(count) if schema.person is None else distinct(rows["person"])[1].astype(np.int64)
    split = split_by_person(s, people, attributes, np.random.default_rng(seed))
    statistics = Statistics.of(take(rows, split[0]), schema)
    check_trainable(statistics)
    encoder = Encoder.fit(statistics, schema)
    whole = GroupedRows(
        encoder.encode(rows), encoder.labels(rows), s, people, len(encoder.classes), attributes
    )
    inputs = _informative(whole.x[split[0]])
    if not len(inputs):
        raise InputError("Every column but the label and the attributes is constant. Give more columns.")
    whole = replace_fields(whole, x=whole.x[:, inputs])
    return PreparedTable(schema, encoder, inputs.tolist(), Parts(*map(whole.take, split)), stream.habits())


def _informative(x: Floats) -> Integers:
    """The columns that vary, less those that repeat another up to sign, as a category's two buckets do."""
    weights = np.random.default_rng(0).integers(2**30, size=len(x)).astype(np.float64)
    _, firsts = np.unique(np.abs(np.einsum("n,nd->d", weights, x)), return_index=True)
    return np.intersect1d(firsts, np.flatnonzero(np.ptp(x, axis=0)))


def _sensitive_columns(sensitive: Sequence[str], schema: Schema) -> dict[str, str | None]:
    """Each column, with the value that is set against the rest if it was given as COLUMN=VALUE."""
    if not sensitive:
        raise InputError("No column is named as sensitive. Name one with --sensitive.")
    wanted: dict[str, str | None] = {}
    for text in sensitive:
        name, equals, value = (text, "", "") if match_column(schema.columns, text) else text.partition("=")
        column = schema.find(name)
        if column in (schema.label, schema.person):
            role = "label" if column == schema.label else "person"
            raise InputError(f"{column!r} cannot be both the {role} and sensitive. Name different columns.")
        if column in wanted:
            raise InputError(f"{column!r} is named twice as sensitive. Name it once.")
        wanted[column] = value.strip() if equals else None
    return wanted


def _groups(cells: pa.ChunkedArray, column: str, value: str | None) -> tuple[Attribute, Integers]:
    """Spellings such as `Male` and `male` are one group. An empty or unknown cell is in none."""
    found, codes = distinct(cells)
    texts: list[str] = found.to_pylist()
    known = sorted(text for text in texts if text and not re.fullmatch(UNKNOWN, text))
    names = {label_key(text): text for text in reversed(known)}
    if value is not None:
        if label_key(value) not in names:
            raise unknown(f"group in {column!r} named", value, sorted(names.values()))
        chosen = names[label_key(value)]
        names = {key: name if name == chosen else f"not {chosen}" for key, name in names.items()}
    groups = tuple(sorted(set(names.values())))
    numbers = {name: number for number, name in enumerate(groups)}
    of_text = [numbers[names[key]] if (key := label_key(text)) in names else -1 for text in texts]
    return Attribute(column, groups), np.array(of_text, np.int64)[codes]
