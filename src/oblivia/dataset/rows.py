"""All the rows of a workspace: reading them, and changing them together with everything derived from them."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oblivia.core.errors import InputError
from oblivia.core.progress import track
from oblivia.core.records import Record
from oblivia.dataset import parts
from oblivia.dataset.duplicates import index_duplicates
from oblivia.dataset.intake import STRICT_BITS, Intake, training_rows
from oblivia.dataset.ordering import in_training_order
from oblivia.dataset.parts import column, put_rows, read_rows
from oblivia.dataset.samples import HELDOUT, MEMBERS, SAMPLES, UNSEEN, Smallest, StoredSample
from oblivia.dataset.settings import DataSettings
from oblivia.features.statistics import Statistics
from oblivia.people import twins
from oblivia.store.snapshot import Snapshot, StoredFile
from oblivia.store.transaction import Transaction
from oblivia.tables.arrow.arrays import keep, to_numpy

STATISTICS = "statistics.json"
COUNTS = "counts.json"
TWIN_INDEX = "twin-index.json"

Matcher = Callable[[pa.Table], NDArray[np.bool_]]


class TwinIndex(Record, frozen=True, kw_only=True):
    """Its presence says that the rows are stored by their homes, which those of format 1 are not."""

    misanswered: tuple[int, ...] = ()
    """The homes of held ids that are twins of someone whom format 1 signed as not found."""


class Counts(Record, frozen=True, kw_only=True):
    rows: int = 0
    people: int = 0
    heldout_rows: int = 0

    def moved(self, old: pa.Table, new: pa.Table) -> "Counts":
        """The counts once a part's rows `old` have become `new`."""
        return Counts(
            rows=self.rows + len(new) - len(old),
            people=self.people + len(new["person"].unique()) - len(old["person"].unique()),
            heldout_rows=self.heldout_rows
            + int(to_numpy(new["heldout"]).sum() - to_numpy(old["heldout"]).sum()),
        )

    def of(self, sample: StoredSample) -> int:
        return self.heldout_rows if sample.heldout else self.rows - self.heldout_rows


class Rows:
    def __init__(self, snapshot: Snapshot, settings: DataSettings) -> None:
        self._snapshot, self._settings = snapshot, settings
        self._samples: dict[str, pa.Table] = {}
        known = COUNTS in snapshot
        self.counts = snapshot.record(COUNTS, Counts) if known else Counts()
        self.statistics = snapshot.record(STATISTICS, Statistics) if known else Statistics()
        """Of the training rows alone."""
        self.indexed = TWIN_INDEX in snapshot

    def parts(self) -> list[StoredFile]:
        return [self._snapshot.file(name) for name in parts.part_names(self._snapshot)]

    def tables(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """Every row, held-out ones included, a part at a time and in no meaningful order."""
        return (read_rows(part, columns) for part in self.parts())

    def training(self) -> pa.Table:
        """The training rows, in memory, in an order that depends only on the seed, people and content."""
        return in_training_order(pa.concat_tables(self.training_parts()))

    def training_parts(self) -> Iterator[pa.Table]:
        """The training rows, a part at a time. `OrderedRows` brings them into the order of `training`."""
        return map(training_rows, self.tables())

    def sample(self, sample: StoredSample) -> pa.Table:
        rows = self._with_reserve(sample).slice(0, self._sized(sample).size)
        if self._settings.schema.item is None or len(rows) == self.counts.of(sample):
            return rows
        ranks = column(rows, "rank")  # The last basket may be cut short.
        return rows.slice(0, int(np.searchsorted(ranks, ranks[-1])) or len(rows))

    @property
    def unseen(self) -> StoredSample:
        """The sample of people on whom the model never trained, with whom an audit compares."""
        return UNSEEN if self._settings.schema.heldout_from else HELDOUT

    def feature_sample(self) -> pa.Table | None:
        """The features of some training rows, without their x or their prose, which may be large."""
        schema = self._settings.schema
        if not schema.features or schema.untyped:
            return None
        rows = read_rows(self._snapshot.file(MEMBERS.file), list(map(schema.cell, schema.features)))
        return rows.slice(0, MEMBERS.size)

    def repeats(self, tables: Iterable[pa.Table]) -> int:
        """How many rows of `tables` have the person and the content of a row that is held."""
        named = not self._settings.numbered
        marks = [_marks(rows, named) for rows in self.tables(["slot", "key"])]
        held = np.sort(np.concatenate([np.zeros(0, np.uint64), *marks]))
        return sum(int(_among(_marks(rows, named), held).sum()) for rows in tables)

    def home(self, person: str) -> int:
        return parts.home_of(self._snapshot, person)

    def locate(self, homes: Iterable[int]) -> list[str]:
        """The parts that can hold these homes."""
        names = parts.part_names(self._snapshot)
        return sorted({parts.part_holding(names, home) for home in homes}) if names else []

    def people(self, homes: Collection[int] | None = None) -> Iterator[str]:
        """The ids that are held: all, or those of some homes."""
        wanted = None if homes is None else np.sort(np.fromiter(homes, np.uint64))
        for name in parts.part_names(self._snapshot) if homes is None else self.locate(homes):
            rows = read_rows(self._snapshot.file(name), ["person", "slot"])
            if wanted is not None:
                rows = keep(rows, _among(column(rows, "slot") // parts.HALF, wanted))
            yield from rows["person"].unique().to_pylist()

    def of_people(self, people: set[str], columns: list[str]) -> Iterator[pa.Table]:
        """Their rows, a part at a time, with `person` and these columns."""
        for name in self.locate(map(self.home, people)):
            rows = read_rows(self._snapshot.file(name), ["person", *columns])
            yield keep(rows, owned_by(people)(rows))

    def near(self, people: Collection[str]) -> dict[str, set[str]]:
        """For each of `people`, the held ids that are theirs or are twins of it."""
        return twins.near(people, self.people(set(map(self.home, people)) if self.indexed else None))

    def named(self, pseudonyms: set[bytes]) -> set[str]:
        """The held ids that have these pseudonyms. A pseudonym has no home, so every part is read."""
        marks, found = np.array(sorted(map(parts.mark_of, pseudonyms)), np.uint64), set()
        for rows in self.tables(["person", "slot"]) if pseudonyms else ():
            likely = keep(rows, _among(column(rows, "slot") % parts.HALF, marks))["person"].to_pylist()
            found |= {person for person in likely if self._snapshot.pseudonym(person) in pseudonyms}
        return found

    def _with_reserve(self, sample: StoredSample) -> pa.Table:
        if sample.file not in self._samples:
            self._samples[sample.file] = read_rows(self._snapshot.file(sample.file))
        return self._samples[sample.file]

    def _sized(self, sample: StoredSample) -> StoredSample:
        return sample if self._settings.schema.item is None else sample.of_baskets()


class EditableRows(Rows):
    def __init__(self, transaction: Transaction, settings: DataSettings) -> None:
        super().__init__(transaction, settings)
        self._transaction = transaction

    def clear(self) -> None:
        for name in (*parts.part_names(self._transaction), *(sample.file for sample in (*SAMPLES, UNSEEN))):
            self._transaction.drop(name)
        self._samples, self.counts, self.statistics = {}, Counts(), Statistics()

    def insert(self, intake: Intake) -> None:
        keys = [column(table, "key") for table in self.tables(["key"])]
        collectors: dict[StoredSample, Smallest] = {}
        for rows in track(intake, "Storing rows"):
            collectors = collectors or {one: self._collector(self._sized(one), rows) for one in SAMPLES}
            for collector in collectors.values():
                collector.offer(rows)
            keys.append(column(rows, "key").copy())
            for old, new in parts.insert(self._transaction, rows):
                if self.unseen is HELDOUT:
                    _refuse_people_on_both_sides(new)
                self.counts = self.counts.moved(old, new)
        for sample, collector in collectors.items():
            self._put_sample(sample, collector.rows())
        if self.unseen is UNSEEN:
            self._put_sample(UNSEEN, self._collected(UNSEEN))
        index_duplicates(self._transaction, np.concatenate(keys))
        self._put_totals(self.statistics + intake.statistics)

    def remove(self, matches: Matcher, names: Iterable[str] | None = None) -> pa.Table | None:
        """Take out the matching rows and return them, if any. `names` are the parts of whole people."""
        removed = []
        for name in track(parts.part_names(self._transaction) if names is None else names, "Removing rows"):
            old = read_rows(self._transaction.file(name))
            if (found := matches(old)).any():
                new = keep(old, ~found)
                put_rows(self._transaction, name, new)
                removed.append(keep(old, found))
                self.counts = self.counts.moved(old, new)
        if not removed:
            return None
        for sample in SAMPLES:
            self._remove_from_sample(self._sized(sample), matches, self.counts.of(sample))
        if self.unseen is UNSEEN and names is None:
            # Whoever loses only some rows may be wholly held out now.
            self._put_sample(UNSEEN, self._collected(UNSEEN))
        elif self.unseen is UNSEEN:
            self._remove_from_sample(UNSEEN, matches, None)
        erased = pa.concat_tables(removed).combine_chunks()
        self._put_totals(self.statistics - Statistics.of(training_rows(erased), self._settings.schema))
        return erased

    def remove_people(self, people: set[str]) -> pa.Table | None:
        return self.remove(owned_by(people), self.locate(map(self.home, people)))

    def _collector(self, sample: StoredSample, like: pa.Table) -> Smallest:
        rows = self._with_reserve(sample) if sample.file in self._transaction else like.slice(0, 0)
        return Smallest(sample, rows, complete=len(rows) == self.counts.of(sample))

    def _remove_from_sample(self, sample: StoredSample, matches: Matcher, candidates: int | None) -> None:
        """Where the number of `candidates` is not known, a sample that was short already held them all."""
        before = self._with_reserve(sample)
        if not (found := matches(before)).any():
            return
        rows = keep(before, ~found)
        if candidates is None:
            candidates = len(rows) if len(before) < sample.size else sample.size
        self._put_sample(
            sample, self._collected(sample) if len(rows) < min(sample.size, candidates) else rows
        )

    def _collected(self, sample: StoredSample) -> pa.Table:
        collector = Smallest(sample, self._with_reserve(MEMBERS).slice(0, 0), complete=True)
        for table in self.tables():
            collector.offer(table)
        return collector.rows()

    def _put_sample(self, sample: StoredSample, rows: pa.Table) -> None:
        self._samples[sample.file] = rows
        put_rows(self._transaction, sample.file, rows)

    def _put_totals(self, statistics: Statistics) -> None:
        self.statistics = statistics
        self._transaction.put_record(STATISTICS, statistics)
        self._transaction.put_record(COUNTS, self.counts)


def owned_by(people: set[str]) -> Matcher:
    return lambda rows: np.array([person in people for person in rows["person"].to_pylist()], bool)


def _marks(rows: pa.Table, named: bool) -> NDArray[np.uint64]:
    """With a person to go by, the loose part of the key is enough."""
    keys = column(rows, "key")
    return np.asarray(
        (keys >> STRICT_BITS << STRICT_BITS) ^ column(rows, "slot") if named else keys, np.uint64
    )


def _among(values: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """`np.isin`, without sorting the second array again for each part."""
    return np.searchsorted(ordered, values, side="right") > np.searchsorted(ordered, values)


def _refuse_people_on_both_sides(rows: pa.Table) -> None:
    slots, heldout = column(rows, "slot"), to_numpy(rows["heldout"])
    clashes = np.flatnonzero((slots[1:] == slots[:-1]) & (heldout[1:] != heldout[:-1]))
    if len(clashes):
        raise InputError(
            f"The person {rows['person'][int(clashes[0])].as_py()!r} has both training and held-out rows, "
            "which would mislead the audit. Split the data by person."
        )
