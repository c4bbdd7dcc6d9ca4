"""Rows on their way in: numbered, hashed, screened against the erased, and sorted.

Each row gains four columns:
- `slot`, from the workspace's secret and the person, says only where the row is stored.
- `rank` and `heldout`, from the seed and the person (the content, where there are no ids), decide the split,
  the samples and the shards.
- `key`, from the content alone, orders rows for training and finds copies. Its high bits are loose, so that
  the order does not depend on how Booleans and money are spelled.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from oblivia.core.errors import warn
from oblivia.core.hashing import digest
from oblivia.dataset.parts import column, slot_of
from oblivia.dataset.settings import DataSettings
from oblivia.dataset.sorting import SlotSorter
from oblivia.features.keys import content_and_loose_keys
from oblivia.features.statistics import Statistics
from oblivia.standings.screening import Screen
from oblivia.store.transaction import Transaction
from oblivia.tables.arrow.arrays import distinct, keep, strings, to_arrow, to_numpy
from oblivia.tables.cells.ids import is_anonymous

STRICT_BITS = 24


class Intake:
    """Read rows with `read`. Iterating then gives them as tables of rising slots, as often as needed."""

    def __init__(
        self, transaction: Transaction, settings: DataSettings, *, numbered: int, screen: Screen
    ) -> None:
        self._transaction, self._settings, self.screen = transaction, settings, screen
        self._sorter = SlotSorter(transaction)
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
        done, anonymous, where = 0, 0, "of the held-out data" if heldout else "of the data"
        for batch in batches:
            rows = self._tagged(batch, heldout)
            barred = self.screen(rows["person"], partial(_place, done, where))
            done += len(rows)
            keys.update(column(rows, "key").tobytes())
            for name, state in texts.items():
                state.update("\x00".join([*rows[name].to_pylist(), ""]).encode())
            if barred.any():
                rows = keep(rows, ~barred)
            if schema.anonymous and (nobody := is_anonymous(rows["person"])).any():
                rows, anonymous = keep(rows, ~nobody), anonymous + int(nobody.sum())
            self.rows += len(rows)
            self.skipped_rows += int(barred.sum())
            self.statistics += Statistics.of(training_rows(rows), schema)
            self._sorter.add(rows)
        if anonymous:
            warn(f"{anonymous:,} of the {done:,} rows {where} name no person, and are left out.")
        content = b"".join(state.digest() for state in (keys, *texts.values()))
        self.digests.append(self._transaction.keyed("source", content).hex())

    def __iter__(self) -> Iterator[pa.Table]:
        return iter(self._sorter)

    def _tagged(self, rows: pa.Table, heldout: bool) -> pa.Table:
        schema = self._settings.schema
        strict, loose = content_and_loose_keys(rows, schema)
        if schema.person:
            values, codes = distinct(rows["person"])
            people = values.to_pylist()
            identities = [person.encode() for person in people]
        else:
            people = [str(self.numbered + offset) for offset in range(1, len(rows) + 1)]
            self.numbered += len(rows)
            rows = rows.set_column(rows.column_names.index("person"), "person", strings(people))
            codes, identities = np.arange(len(rows)), loose
        slots = np.array([slot_of(self._transaction, person) for person in people], np.uint64)
        seed = digest("rank", self._settings.seed)
        draws = _words([hashlib.blake2s(identity, key=seed).digest() for identity in identities], 32)[codes]
        if heldout:
            split = np.ones(len(rows), bool)
        elif rows["heldout"].null_count:
            split = draws[:, 1] / 2**64 < self._settings.heldout_share
        else:
            split = to_numpy(rows["heldout"])
        rows = rows.drop_columns("heldout")
        tags = {"heldout": split, "slot": slots[codes], "rank": draws[:, 0]}
        high, low = (_words(keys, 16)[:, 0] for keys in (loose, strict))
        for name, tag in (tags | {"key": high >> STRICT_BITS << STRICT_BITS | low % 2**STRICT_BITS}).items():
            rows = rows.append_column(name, to_arrow(np.ascontiguousarray(tag)))
        return rows


def training_rows(rows: pa.Table) -> pa.Table:
    return keep(rows, ~to_numpy(rows["heldout"]))


def _place(done: int, where: str, row: int) -> str:
    return f"row {done + row + 1} {where}"


def _words(hashes: list[bytes], length: int) -> np.ndarray:
    return np.frombuffer(b"".join(hashes), ">u8").astype(np.uint64).reshape(-1, length // 8)
