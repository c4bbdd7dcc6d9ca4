"""Rows on their way in: numbered, hashed, screened against the erased, and sorted in a fixed memory.

Each row gains four columns:
- `slot`, from the workspace's secret and the person, says only where the row is stored.
- `rank` and `heldout`, from the seed and the person (the content, where there are no ids), decide the split,
  the samples and the shards.
- `key`, from the content alone, orders rows for training and finds copies.
"""

import hashlib
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from oblivia.core.hashing import digest
from oblivia.data.arrays import distinct, keep, strings, to_arrow, to_numpy
from oblivia.data.rows import content_keys
from oblivia.data.statistics import Statistics
from oblivia.workspace.parts import column, sort_by_slot
from oblivia.workspace.settings import Settings
from oblivia.workspace.transaction import Transaction

BUFFER_BYTES = 64 * 2**20
_BUCKETS = 256


class Intake:
    """Read rows with `read`. Iterating then gives them as tables of rising slots, as often as needed."""

    def __init__(
        self, transaction: Transaction, settings: Settings, *, numbered: int, barred: Container[bytes]
    ) -> None:
        self._transaction, self._settings, self._barred = transaction, settings, barred
        self._buffer: list[pa.Table] = []
        self._runs: list[Path] = []
        self.digests: list[str] = []
        """One for each `read`. It recognises the same rows again, however their file is named or spelled."""
        self.numbered = numbered
        self.rows = 0
        self.skipped_rows = 0
        self.statistics = Statistics()

    def read(self, batches: Iterable[pa.Table], *, heldout: bool = False) -> None:
        """`heldout` puts every row in the held-out set."""
        schema = self._settings.schema
        # A workspace that numbers its rows gives the same rows new ids each time.
        texts = {
            name: hashlib.sha256()
            for name in [*map(schema.cell, schema.ignore), *["person"] * bool(schema.person)]
        }
        keys = hashlib.sha256()
        for batch in batches:
            rows, barred = self._tagged(batch, heldout)
            keys.update(column(rows, "key").tobytes())
            for name, state in texts.items():
                state.update("\x00".join([*rows[name].to_pylist(), ""]).encode())
            if barred.any():
                rows = keep(rows, ~barred)
            self.rows += len(rows)
            self.skipped_rows += int(barred.sum())
            self.statistics += Statistics.of(training_rows(rows), schema)
            self._buffer.append(rows)
            if sum(table.nbytes for table in self._buffer) > BUFFER_BYTES:
                self._spill()
        content = b"".join(state.digest() for state in (keys, *texts.values()))
        self.digests.append(self._transaction.keyed("source", content).hex())

    def __iter__(self) -> Iterator[pa.Table]:
        if not self._runs:
            if self._buffer:
                yield sort_by_slot(pa.concat_tables(self._buffer))
            return
        self._spill()
        pieces: list[pa.RecordBatch] = []
        size = 0
        for bucket in range(_BUCKETS):
            for run in self._runs:
                with pa.OSFile(str(run)) as file:
                    pieces.append(pa.ipc.open_file(file).get_batch(bucket))
                size += pieces[-1].nbytes
            if size > BUFFER_BYTES or bucket == _BUCKETS - 1:
                yield sort_by_slot(pa.Table.from_batches(pieces))
                pieces, size = [], 0

    def _tagged(self, rows: pa.Table, heldout: bool) -> tuple[pa.Table, np.ndarray]:
        schema = self._settings.schema
        keys = content_keys(rows, schema)
        if schema.person:
            values, codes = distinct(rows["person"])
            people = values.to_pylist()
            identities = [person.encode() for person in people]
        else:
            people = [str(self.numbered + offset) for offset in range(1, len(rows) + 1)]
            self.numbered += len(rows)
            rows = rows.set_column(rows.column_names.index("person"), "person", strings(people))
            codes, identities = np.arange(len(rows)), keys
        pseudonyms = [self._transaction.pseudonym(person) for person in people]
        seed = digest("rank", self._settings.seed)
        draws = _words([hashlib.blake2s(identity, key=seed).digest() for identity in identities], 32)[codes]
        if heldout:
            split = np.ones(len(rows), bool)
        elif rows["heldout"].null_count:
            split = draws[:, 1] / 2**64 < self._settings.heldout_share
        else:
            split = to_numpy(rows["heldout"])
        rows = rows.drop_columns("heldout")
        tags = {"heldout": split, "slot": _words(pseudonyms, 32)[codes, 0], "rank": draws[:, 0]}
        for name, tag in (tags | {"key": _words(keys, 16)[:, 0]}).items():
            rows = rows.append_column(name, to_arrow(np.ascontiguousarray(tag)))
        return rows, np.array([pseudonym in self._barred for pseudonym in pseudonyms], bool)[codes]

    def _spill(self) -> None:
        if not self._buffer:
            return
        rows = sort_by_slot(pa.concat_tables(self._buffer)).combine_chunks()
        self._buffer = []
        batch = rows.to_batches()[0]
        cuts = np.searchsorted(column(rows, "slot") // np.uint64(2**64 // _BUCKETS), np.arange(_BUCKETS + 1))
        path = self._transaction.scratch() / "run.arrow"
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, rows.schema) as writer:
            for bucket in range(_BUCKETS):
                writer.write_batch(batch.slice(cuts[bucket], cuts[bucket + 1] - cuts[bucket]))
        self._runs.append(path)


def training_rows(rows: pa.Table) -> pa.Table:
    return keep(rows, ~to_numpy(rows["heldout"]))


def _words(hashes: list[bytes], length: int) -> np.ndarray:
    return np.frombuffer(b"".join(hashes), ">u8").astype(np.uint64).reshape(-1, length // 8)
