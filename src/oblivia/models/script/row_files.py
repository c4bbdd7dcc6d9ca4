"""The Parquet files from which a script trains, written without holding their rows in memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oblivia.dataset.ordering import OrderedRows, gathered
from oblivia.features.encoder import Encoder
from oblivia.features.held import exact_types, held_table, with_held_types
from oblivia.models.learner import Job
from oblivia.models.script.settings import Script
from oblivia.store.spill import Spill
from oblivia.tables.arrow.arrays import in_equal_batches, keep, to_numpy, whole
from oblivia.tables.schema import Schema, flat_x

GROUP_BYTES = 32 * 2**20
"""About how much of the features a row group holds."""
SURVEY_BYTES = 8 * 2**20
_OTHER_BYTES = 64
"""Stands for a row's label, id and hashes."""
_CELLS = pa.schema({"cells": pa.string()})


def write_rows(job: Job, schema: Schema, script: Script, folder: Path) -> tuple[Encoder, dict[str, Path]]:
    """The encoder with the types that the files have, and the files by their variables."""
    encoder, spill = Encoder.fit(job.rows.statistics, schema), job.files.spill
    survey, given = _Survey(encoder, schema, spill), {}
    for name in ("train", "heldout") if script.pass_heldout else ("train",):
        parts = (keep(part, to_numpy(part["heldout"]) == (name == "heldout")) for part in job.rows.tables())
        given[name] = OrderedRows(survey.passing(_needed(part, schema) for part in parts), spill)
    # Settled on all the rows together, so that both files and all their row groups have the same types.
    encoder = with_held_types(encoder, survey.columns, schema, job.encoder)
    exact = exact_types(encoder, survey.columns, schema)
    held = partial(
        held_table, schema=schema, encoder=encoder, labelled=True, with_ids=script.pass_ids, exact=exact
    )
    paths = {}
    for name, ordered in given.items():
        paths[f"OBLIVIA_{name.upper()}"] = path = folder / f"{name}.parquet"
        groups = in_equal_batches(ordered, survey.group_rows) if len(ordered) else ordered
        _write(path, (held(rows).combine_chunks() for rows in groups))
    return encoder, paths


class _Survey:
    """What the choice of types and of row groups needs to know of the rows that have passed."""

    def __init__(self, encoder: Encoder, schema: Schema, spill: Spill) -> None:
        self._features, self._schema, self._spool = encoder.features, schema, spill.spool()
        self._places: dict[str, list[tuple[int, int]]] = {one.name: [] for one in encoder.features}
        self.columns = {name: partial(self._pieces, name) for name in self._places}
        self._rows = self._bytes = 0

    def passing(self, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for rows in gathered(parts, SURVEY_BYTES):
            self._rows += len(rows)
            self._bytes += _OTHER_BYTES * len(rows) + (flat_x(rows).nbytes if self._schema.x_size else 0)
            for feature in self._features:
                cells = rows[self._schema.cell(feature.name)]
                self._bytes += 4 * len(rows) + (pc.sum(pc.binary_length(cells)).as_py() or 0)
                if not self._schema.is_literal(feature.name):
                    self._keep(feature.name, whole(cells) if feature.boolean else cells.unique())
            yield rows

    @property
    def group_rows(self) -> int:
        """It depends on the content alone, since a script that reads by row groups may depend on it."""
        return max(1, GROUP_BYTES * self._rows // self._bytes)

    def _keep(self, name: str, cells: pa.Array) -> None:
        content = pa.record_batch([cells], schema=_CELLS).serialize()
        self._places[name].append((self._spool.size, content.size))
        self._spool.append(content)

    def _pieces(self, name: str) -> Iterator[pa.Array]:
        for start, size in self._places[name]:
            yield pa.ipc.read_record_batch(pa.py_buffer(self._spool.read([start], [size])), _CELLS)[0]


def _needed(rows: pa.Table, schema: Schema) -> pa.Table:
    """Without the columns that were ignored, which may be large."""
    given = (*schema.features, schema.row_weight, schema.path_column)
    return rows.drop_columns([schema.cell(name) for name in schema.others if name not in given])


def _write(path: Path, groups: Iterable[pa.Table]) -> None:
    with ExitStack() as stack:
        writer = None
        for rows in groups:
            writer = writer or stack.enter_context(pq.ParquetWriter(path, rows.schema))
            writer.write_table(rows)
