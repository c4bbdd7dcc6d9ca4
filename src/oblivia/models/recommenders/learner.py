"""What both recommenders do in a workspace: from its rows to baskets, and from arrays to a model."""

from abc import abstractmethod
from itertools import compress
from typing import ClassVar, NamedTuple

import pyarrow as pa
from safetensors.numpy import load, save

from oblivia.auditing.finding import Finding
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.dataset.intake import training_rows
from oblivia.features.encoder import Encoder
from oblivia.models.learner import WEIGHTS, Erased, Job, Learner, Trained
from oblivia.models.recommenders.baskets import Baskets
from oblivia.models.recommenders.rankers import Ranker
from oblivia.store.snapshot import StoredFile
from oblivia.tables.arrow.arrays import Array
from oblivia.targets.ranking import NO_AUDIT
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import DOWNDATE, RETRAIN, plan_exact

Arrays = dict[str, Array]


class Shrinkage(NamedTuple):
    """The baskets of the people who lost rows. After `--where`, they may still have some items."""

    before: Baskets
    after: Baskets


class RecommenderLearner(Learner):
    needs_variety = False
    tally: ClassVar[str]
    """The file of whole numbers from which the model is worked out."""
    ranks_with: ClassVar[type[Ranker]]

    @abstractmethod
    def _build(self, job: Job, baskets: Baskets, items: int) -> Arrays:
        """Store the tally of everyone's baskets, and return the model."""

    @abstractmethod
    def _downdate(self, job: Job, change: Shrinkage, items: int) -> tuple[Arrays, Array]:
        """Bring the tally in line. Returns the model, and marks the items that someone still has."""

    def _check_size(self, items: int) -> None:
        """Refuse a catalogue that is too large. An erasure never asks."""

    def fit(self, job: Job) -> Trained:
        baskets, catalogue = self._everyone(job)
        self._check_size(len(catalogue))
        return self._store(job, self._build(job, baskets, len(catalogue)), catalogue, RETRAIN)

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        routes = [
            Route(method=DOWNDATE, guarantee=Guarantee.EXACT, seconds=None),
            Route(method=RETRAIN, guarantee=Guarantee.EXACT, seconds=job.fit_seconds),
        ]
        return plan_exact(routes, self._method(policy), Finding.untested(NO_AUDIT))

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        if self._method(policy) == RETRAIN:
            baskets, catalogue = self._everyone(job)
            return self._store(job, self._build(job, baskets, len(catalogue)), catalogue, RETRAIN)
        assert job.encoder is not None
        if not len(erased.training):
            return _trained(job.encoder, self.scorer(job.files.file(WEIGHTS), job.encoder), DOWNDATE)
        catalogue = job.encoder.items
        arrays, stays = self._downdate(job, self._shrinkage(job, erased.training, catalogue), len(catalogue))
        return self._store(job, arrays, tuple(compress(catalogue, stays.tolist())), DOWNDATE)

    def withdraw(self, job: Job) -> None:
        job.files.drop(self.tally)

    def scorer(self, model: StoredFile, encoder: Encoder) -> Ranker:
        arrays = load(model.read())
        if any(len(array) != len(encoder.items) for array in arrays.values()):
            raise InputError(f"{model.path} does not fit its list of items. Export the model again.")
        return self.ranks_with(arrays, encoder.items, self._cell)

    def ranker(self, model: StoredFile, encoder: Encoder) -> Ranker:
        return self.scorer(model, encoder)

    @property
    def _cell(self) -> str:
        return self.settings.schema.item_cell

    def _method(self, policy: Policy) -> str:
        if policy.method not in ("auto", DOWNDATE, RETRAIN):
            raise InputError(f"{policy.method} is no method for a recommender. Use downdate or retrain.")
        return DOWNDATE if policy.method == "auto" else policy.method

    def _everyone(self, job: Job) -> tuple[Baskets, tuple[str, ...]]:
        rows = pa.concat_tables(map(training_rows, job.rows.tables(["slot", "heldout", self._cell])))
        catalogue = tuple(sorted(rows[self._cell].unique().to_pylist()))
        return Baskets.of(rows, self._cell, catalogue), catalogue

    def _shrinkage(self, job: Job, erased: pa.Table, catalogue: tuple[str, ...]) -> Shrinkage:
        """Repeats count once, so an item leaves a basket only with its last row."""
        columns, people = ["slot", self._cell], set(erased["person"].unique().to_pylist())
        left = pa.concat_tables(job.rows.of_people(people, columns)).select(columns)
        before = pa.concat_tables([left, erased.select(columns)])
        return Shrinkage(*(Baskets.of(rows, self._cell, catalogue) for rows in (before, left)))

    def _store(self, job: Job, arrays: Arrays, catalogue: tuple[str, ...], method: str) -> Trained:
        job.files.put(WEIGHTS, save(arrays))
        encoder = Encoder(classes=(), features=(), x_size=0, x_scale=None, items=catalogue)
        return _trained(encoder, self.ranks_with(arrays, catalogue, self._cell), method)


def _trained(encoder: Encoder, ranker: Ranker, method: str) -> Trained:
    return Trained(
        encoder=encoder, scorer=ranker, method=method, guarantee=Guarantee.EXACT, retrained=method == RETRAIN
    )
