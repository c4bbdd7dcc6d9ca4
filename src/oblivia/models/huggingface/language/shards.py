"""One adapter for each shard of the people, and a router that chooses among them by the prompt alone.

Averaging adapters ruins them, and a router made of stored embeddings would itself be personal data.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import torch

from oblivia.core.evidence import Guarantee
from oblivia.core.progress import track
from oblivia.dataset.intake import training_rows
from oblivia.language.texts import TokenText
from oblivia.models.huggingface.language.learner import LanguageLearner
from oblivia.models.huggingface.language.tuned import TunedModel
from oblivia.models.learner import Erased, Job, Trained
from oblivia.models.settings import ModelSettings
from oblivia.models.shards import EXACT_ONLY, SHARDS, exact_method, shard_counts, shard_of, touched_shards
from oblivia.networks.runtime import repeatable
from oblivia.store.checkpoints import Checkpoints
from oblivia.tables.arrow.arrays import keep
from oblivia.unlearning.language.request import text_routes
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import RETRAIN, plan_without_training


class RoutedLearner(LanguageLearner):
    def fit(self, job: Job) -> Trained:
        self._check_rows(job)
        return self._retrain(job, set(range(self.settings.shards)), RETRAIN)

    def add(self, job: Job, added: Iterable[pa.Table]) -> Trained:
        if job.encoder is None:
            return self.fit(job)
        self._check_rows(job)
        return self._retrain(job, self._touched(map(training_rows, added)), SHARDS)

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        method = exact_method(policy)
        if not len(erased.training):
            return plan_without_training(method, Guarantee.EXACT)
        shares = {RETRAIN: 1.0, SHARDS: len(self._touched([erased.training])) / self.settings.shards}
        exact = [
            Route(method=name, guarantee=Guarantee.EXACT, seconds=share * job.fit_seconds)
            for name, share in shares.items()
        ]
        return self._plan(job, erased, [*exact, *text_routes(EXACT_ONLY)], method)

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        assert job.encoder is not None
        method, before = exact_method(policy), self._present_scorer(job, job.encoder)
        stale = self._touched([erased.training]) if method == SHARDS else set(range(self.settings.shards))
        return self._with_evidence(job, erased, before, self._retrain(job, stale, method))

    def _retrain(self, job: Job, stale: set[int], method: str) -> Trained:
        """A shard without rows has no adapter."""
        tuned, checkpoints, workers = self._open(job)[0], Checkpoints.of(job.files), self.runtime.workers
        shards = {number: files for number, files in self._stored(job).items() if number not in stale}
        shards |= workers.map(
            partial(_train_here, tuned, checkpoints)
            if workers.in_process
            else partial(
                _train_elsewhere, self.settings, self.runtime.device, torch.get_num_threads(), checkpoints
            ),
            track(self._texts_by_shard(job, stale), "Training shards", len(stale))
            if len(stale) > 1
            else self._texts_by_shard(job, stale),
        )
        trained = self._store(job, shards, method, Guarantee.EXACT)
        counts = shard_counts(self.settings.shards, len(stale))
        return replace(
            trained, retrained=len(stale) == self.settings.shards, details=trained.details | counts
        )

    def _texts_by_shard(self, job: Job, stale: set[int]) -> Iterator[tuple[int, list[TokenText]]]:
        """The rows are read again for each shard, which bounds memory and costs far less than training."""
        tuned, count = self._open(job)[0], self.settings.shards
        for shard in sorted(stale):
            parts = (keep(rows, shard_of(rows, count) == shard) for rows in job.rows.tables())
            if texts := [text for rows in parts for text in tuned.texts(training_rows(rows))]:
                yield shard, texts

    def _touched(self, tables: Iterable[pa.Table]) -> set[int]:
        return touched_shards(tables, self.settings.shards)


def _train_here(
    tuned: TunedModel, checkpoints: Checkpoints, work: tuple[int, list[TokenText]]
) -> tuple[int, dict[str, bytes]]:
    shard, texts = work
    return shard, tuned.train(texts, shard, checkpoints)


def _train_elsewhere(
    settings: ModelSettings,
    device: str,
    threads: int,
    checkpoints: Checkpoints,
    work: tuple[int, list[TokenText]],
) -> tuple[int, dict[str, bytes]]:
    """With the caller's number of threads, which decides the last bits."""
    with repeatable(threads):
        return _train_here(TunedModel(settings, {}, device), checkpoints, work)
