"""A trained censor for tables. Applying it needs neither the sensitive columns nor the label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from oblivia.censoring import storage
from oblivia.censoring.evidence import AppliedToTable, TableEvidence
from oblivia.censoring.tables.codes import ClusterCode, Code, NetworkCode, PrototypeCode
from oblivia.censoring.tables.sample import Floats
from oblivia.core.errors import InputError, listing
from oblivia.core.files import PathLike
from oblivia.core.results import with_warnings
from oblivia.tables.arrow.arrays import distinct, strings, table, take, to_arrow
from oblivia.tables.cells.values import label_key
from oblivia.tables.dialects import dialect_of
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.rows import open_rows_like
from oblivia.tables.sources import path_of
from oblivia.tables.stream import open_table
from oblivia.tables.writing.writers import table_writer

PLOT = "tradeoff.png"
RESPELLED = ReadOptions(decimal=".")
"""For a table that has been read once, and so has its numbers in one spelling."""
_CODES: dict[str, type[Code]] = {"quantised": ClusterCode, "alfr": NetworkCode, "lfr": PrototypeCode}


@dataclass(frozen=True, repr=False, eq=False)
class TableCensor:
    """Made by `censor_table` or `load_censor`."""

    _description: storage.TableDescription
    _code: Code
    warnings: tuple[str, ...] = ()

    @classmethod
    def restore(cls, description: storage.TableDescription, arrays: storage.Arrays) -> "TableCensor":
        return cls(description, _CODES[description.evidence.method](**arrays))

    @property
    def evidence(self) -> TableEvidence:
        return self._description.evidence

    @property
    def width(self) -> int:
        """The number of columns that `features` gives."""
        return int(self._code.features(np.zeros((1, len(self._description.inputs)))).shape[1])

    def apply(self, data: Source, *, options: ReadOptions = DEFAULT_OPTIONS) -> pa.Table:
        """The columns `code` and `prediction`, row for row."""
        return pa.concat_tables(map(self._release, self._inputs(data, options)))

    def features(self, data: Source, *, options: ReadOptions = DEFAULT_OPTIONS) -> Floats:
        """The code as inputs for another model. A cluster number is one-hot."""
        return np.concatenate([self._code.features(x) for x in self._inputs(data, options)])

    @with_warnings
    def write(
        self, data: Source, output: PathLike, *, options: ReadOptions = DEFAULT_OPTIONS
    ) -> AppliedToTable:
        """`apply`, as a stream into a CSV or Parquet file."""
        source, target = path_of(data), Path(output)
        if source and source.exists() and target.exists() and source.samefile(target):
            raise InputError(f"{target} is the input, which is never overwritten. Choose a new name.")
        rows = 0
        with table_writer(target) as append:
            for x in self._inputs(data, options):
                append(self._release(x))
                rows += len(x)
        return AppliedToTable(rows=rows, output=str(target))

    def save(self, folder: PathLike) -> None:
        """Write the censor, its evidence and the plot of its settings into a new folder."""
        from oblivia.censoring.tables.plot import tradeoff

        storage.write(Path(folder), self._description, vars(self._code), {PLOT: tradeoff(self.evidence)})

    def _release(self, x: Floats) -> pa.Table:
        if isinstance(self._code, ClusterCode):
            code = to_arrow(self._code.encode(x))
        else:
            code = strings(
                [" ".join(f"{value:.6g}" for value in row) for row in self._code.features(x).tolist()]
            )
        prediction = take(strings(self._description.encoder.classes), self._code.predict(x))
        return table({"code": code, "prediction": prediction})

    def _inputs(self, data: Source, options: ReadOptions) -> Iterator[Floats]:
        """At least one batch, so that an empty table still gives its columns."""
        described = self._description
        yield np.empty((0, len(described.inputs)), np.float32)
        options = replace(options, header=options.header and described.header, remembered=described.reading)
        for source, own in self._named(data, options):
            for rows in open_rows_like(source, described.schema, own, labelled=False):
                yield described.encoder.encode(rows)[:, described.inputs]

    def _named(self, data: Source, options: ReadOptions) -> Iterator[tuple[Source, ReadOptions]]:
        """The data as it is if it names its columns, or else in batches that have been given their names."""
        if options.header:
            yield data, options
            return
        stream = open_table(data, options)
        stream.follow(dialect_of(self._description.schema, {}))
        names = stream.columns if stream.raw.header is not None else None
        for rows in stream:
            names = names or self._layout(rows)
            yield rows.rename_columns(list(names)), RESPELLED

    def _layout(self, rows: pa.Table) -> tuple[str, ...]:
        """The names of a headerless table's columns, which may lack the label, the attributes or both."""
        schema, attributes = self._description.schema, dict(self._description.attributes)
        label = {schema.sure_label: self._description.encoder.classes}
        omissions = [[], [*label], [*attributes], [*label, *attributes]]
        layouts = [tuple(name for name in schema.columns if name not in omitted) for omitted in omissions]
        fitting = [names for names in layouts if len(names) == rows.num_columns]
        if len(fitting) > 1:
            fitting = [
                names
                for names in fitting
                if all(
                    _holds(rows[names.index(n)], values)
                    for n, values in (label | attributes).items()
                    if n in names
                )
            ]
        if len(fitting) != 1:
            raise InputError(
                f"Cannot tell which of the training data's {len(schema.columns)} columns these "
                f"{rows.num_columns} are. Without a header, give them all, "
                f"or all but {listing([*label, *attributes])}."
            )
        return fitting[0]


def _holds(cells: pa.ChunkedArray, values: Sequence[str]) -> bool:
    """Whether most cells are among `values`."""
    found, codes = distinct(cells)
    keys = set(map(label_key, values))
    return bool(np.array([label_key(text) in keys for text in found.to_pylist()])[codes].mean() > 0.5)
