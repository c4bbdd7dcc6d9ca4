"""The ridge model in a workspace: its sums follow the rows, unless the preprocessing has moved."""

from collections.abc import Iterable, Sequence
from functools import partial

import pyarrow as pa
from msgspec.structs import replace

from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.core.progress import track
from oblivia.dataset.intake import training_rows
from oblivia.dataset.parts import read_rows
from oblivia.dataset.samples import HELDOUT, MEMBERS
from oblivia.features.cells import Cells
from oblivia.features.encoder import Encoder
from oblivia.models.learner import WEIGHTS, Erased, Job, Learner, Scorer, Trained
from oblivia.models.ridge.algebra import (
    MAX_INPUTS,
    FeatureBlock,
    Ridge,
    check_inputs,
    feature_map,
    pieces,
    stacked,
)
from oblivia.models.ridge.blas import pool_of_threads, side_by_side
from oblivia.models.ridge.counting import BATCH_ROWS, AnySums, RowCounter
from oblivia.models.ridge.long_sums import LongSums
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.store.snapshot import StoredFile
from oblivia.tables.roles import row_weights_of
from oblivia.targets.calibration import fit_scale
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import DOWNDATE, RETRAIN

SUMS = "sums.safetensors"

_PARTS_PER_THREAD, _PARTS_PER_JOB = 4, 32


class RidgeLearner(Learner):
    needs_variety = False

    def check_first_rows(self, rows: pa.Table) -> None:
        schema = self.settings.schema
        names = [name for name in schema.features if not schema.is_literal(name)]
        if len(names) + schema.x_size > MAX_INPUTS:
            cells = Cells.of(rows, names)
            numeric = cells.is_number[cells.codes].any(axis=1) & ~cells.is_text[cells.codes].any(axis=1)
            check_inputs(int(numeric.sum()) + schema.x_size)

    def fit(self, job: Job) -> Trained:
        counter, parts = self._counter(job), job.rows.parts()
        sums = counter.zero()
        workers = self.runtime.workers
        # A job that crosses to another process must be worth sending its sums back.
        fan_out, size = (
            (side_by_side, _PARTS_PER_THREAD) if workers.in_process else (workers.map, _PARTS_PER_JOB)
        )
        groups = [parts[start : start + size] for start in range(0, len(parts), size)]
        for result in track(fan_out(partial(_sums_of_parts, counter), groups), "Training", len(groups)):
            sums.merge(result)  # type: ignore[arg-type]  # One counter's sums are all of one form.
        return self._finish(job, counter, sums, RETRAIN)

    def add(self, job: Job, added: Iterable[pa.Table]) -> Trained:
        return self._update(job, added, sign=1)

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        method = self._method(policy)
        moved = _moved(job.encoder, self._encoder(job))
        # Loading the sums, solving and calibrating cost about as much as training on one batch.
        share = min(1, (len(erased.training) + BATCH_ROWS) / job.rows.counts.rows)
        classes = "" if self._is_regression else " or the classes"
        downdate = Route(
            method=DOWNDATE,
            guarantee=Guarantee.EXACT,
            seconds=None if moved else share * job.fit_seconds,
            available=not moved,
            reason=f"The request changes the preprocessing{classes}." if moved else "",
        )
        retrain = Route(method=RETRAIN, guarantee=Guarantee.EXACT, seconds=job.fit_seconds)
        return self._plan(job, erased, [downdate, retrain], RETRAIN if moved else method)

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        if self._method(policy) == RETRAIN:
            return self.fit(job)
        return self._update(job, [erased.training], sign=-1, audited=len(erased.training) > 0)

    def withdraw(self, job: Job) -> None:
        job.files.drop(SUMS)

    def scorer(self, model: StoredFile, encoder: Encoder) -> Scorer:
        ridge = Ridge.from_bytes(model.read())
        if len(ridge.features.signs) != encoder.width:
            raise InputError(f"{model.path} does not fit its preprocessing. Export the model again.")
        return self._scorer(ridge, encoder)

    @property
    def _options(self) -> RidgeSettings:
        assert self.settings.ridge is not None
        return self.settings.ridge

    @property
    def _is_regression(self) -> bool:
        return self.settings.schema.task == "regression"

    def _method(self, policy: Policy) -> str:
        if policy.method not in ("auto", DOWNDATE, RETRAIN):
            raise InputError(f"{policy.method} is a method for networks. For ridge, use downdate or retrain.")
        return DOWNDATE if policy.method == "auto" else policy.method

    def _encoder(self, job: Job) -> Encoder:
        return Encoder.fit(job.rows.statistics, self.settings.schema)

    def _counter(self, job: Job) -> RowCounter:
        encoder, schema = self._encoder(job), self.settings.schema
        return RowCounter(feature_map(encoder, schema, self._options, self.settings.seed), encoder, schema)

    def _update(self, job: Job, tables: Iterable[pa.Table], *, sign: int, audited: bool = False) -> Trained:
        counter = self._counter(job)
        if _moved(job.encoder, counter.encoder):
            return self.fit(job)
        sums = counter.load(job.files.read(SUMS))
        counter.count(sums, map(training_rows, tables), sign)
        return self._finish(job, counter, sums, DOWNDATE, audited=audited)

    def _finish(
        self, job: Job, counter: RowCounter, sums: AnySums, method: str, *, audited: bool = False
    ) -> Trained:
        """The solve is the longest step and has one thread, so all that can do without it runs beside it."""
        features, encoder = counter.features, counter.encoder
        output = FeatureBlock.numbers if self._is_regression else FeatureBlock.scores
        if isinstance(sums, LongSums):
            sums.carry()
        with pool_of_threads() as pool:
            solving = pool.submit(sums.solve, self._options)
            storing = pool.submit(lambda: job.files.put(SUMS, sums.to_bytes()))
            blocks = [
                pool.map(features.block, pieces(encoder.encode(job.rows.sample(sample))))
                for sample in ((HELDOUT, MEMBERS) if audited else (HELDOUT,))
            ]
            weights = solving.result()
            scores, *others = (
                stacked(pool.map(partial(output, weights=weights), sample), weights) for sample in blocks
            )
            storing.result()
        heldout, scale = job.rows.sample(HELDOUT), 1.0
        if not self._is_regression:
            scale = fit_scale(scores, encoder.labels(heldout), row_weights_of(heldout, counter.schema))
        model = Ridge(features, weights, scale)
        job.files.put(WEIGHTS, model.to_bytes())
        return Trained(
            encoder=encoder,
            scorer=self._scorer(model, encoder),
            method=method,
            guarantee=Guarantee.EXACT,
            retrained=method == RETRAIN,
            heldout_outputs=scale * scores,
            member_outputs=scale * others[0] if audited else None,
        )

    def _scorer(self, model: Ridge, encoder: Encoder) -> Scorer:
        outputs = model.numbers if self._is_regression else model.logits
        return lambda rows: outputs(encoder.encode(rows))


def _moved(before: Encoder | None, after: Encoder) -> bool:
    """Whether the stored sums are of no more use. They do not depend on the label's scale."""
    return before is None or replace(before, target_scale=after.target_scale) != after


def _sums_of_parts(counter: RowCounter, parts: Sequence[StoredFile]) -> AnySums:
    sums = counter.zero()
    counter.count(sums, map(training_rows, map(read_rows, parts)))
    return sums
