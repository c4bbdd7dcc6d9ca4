"""Exact forgetting at a share of the cost: one network for each shard of the people, and a vote among them.

This is the sharding of SISA (Bourtoule et al., 2021) without its slices, whose checkpoints would each have to
be purged. A shard's weights are a function of the seed, the preprocessing and its present rows alone. So no
request can bring back the rows of an earlier one, and it makes no difference who trains which shard.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import partial

import msgspec
import pyarrow as pa
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.core.hashing import derive_seed
from oblivia.core.progress import track
from oblivia.dataset.intake import training_rows
from oblivia.dataset.parts import read_rows
from oblivia.models.learner import Erased, Job, Trained
from oblivia.models.neural.learner import NeuralLearner
from oblivia.models.neural.pipeline import Pipeline
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.shards import (
    EXACT_ONLY,
    check_shards,
    exact_method,
    shard_counts,
    shard_of,
    touched_shards,
)
from oblivia.networks.ensemble import Ensemble, MeanEnsemble
from oblivia.networks.weights import from_bytes, load_into, to_bytes
from oblivia.store.snapshot import StoredFile
from oblivia.store.spill import Spill
from oblivia.tables.arrow.arrays import keep
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import ExactRoute, closed_routes, plan_network, plan_without_training

ROUTES = ("retrain", "shards")


class ShardedLearner(NeuralLearner):
    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        check_shards(settings.shards)
        if settings.own_weights or settings.own_trainer:
            raise InputError(
                "Oblivia trains each shard itself. Drop --shards, or your own weights and trainer."
            )

    def fit(self, job: Job) -> Trained:
        return self._retrain(job, set(range(self.settings.shards)), "retrain")

    def add(self, job: Job, added: Iterable[pa.Table]) -> Trained:
        return self._retrain(job, self._touched(map(training_rows, added)), "shards")

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        method = exact_method(policy)
        if not len(erased.training):
            return plan_without_training(method, Guarantee.EXACT)
        stale = self._stale(job, self._fresh_pipeline(job), self._touched([erased.training]))
        seconds = {"retrain": job.fit_seconds, "shards": job.fit_seconds * len(stale) / self.settings.shards}
        if self.settings.schema.task == "regression":
            ours = [Route(method=name, guarantee=Guarantee.EXACT, seconds=seconds[name]) for name in ROUTES]
            return self._plan(job, erased, [*ours, *closed_routes(EXACT_ONLY)], method)
        exact = [ExactRoute(name, seconds[name], lambda: None) for name in ROUTES]
        plan = plan_network(self._request(job, erased), msgspec.structs.replace(policy, method=method), exact)
        closed = partial(msgspec.structs.replace, seconds=None, available=False, reason=EXACT_ONLY)
        routes = tuple(route if route.method in ROUTES else closed(route) for route in plan.routes)
        return msgspec.structs.replace(plan, routes=routes)

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        if exact_method(policy) == "retrain":
            return self.fit(job)
        return self._retrain(job, self._touched([erased.training]), "shards")

    def _load(self, pipeline: Pipeline, file: StoredFile) -> nn.Module:
        return _ensemble(pipeline, self._weights(pipeline, file))

    def _weights(self, pipeline: Pipeline, file: StoredFile) -> dict[str, Tensor]:
        """Under the names that they have in an `Ensemble`."""
        return from_bytes(file.read())

    def _put(self, job: Job, pipeline: Pipeline, weights: dict[str, Tensor]) -> nn.Module:
        """Store such weights, and return their ensemble."""
        job.files.put(self.model_file, to_bytes(weights))
        return _ensemble(pipeline, weights)

    def _retrain(self, job: Job, touched: set[int], method: str) -> Trained:
        pipeline = self._fresh_pipeline(job)
        stale = self._stale(job, pipeline, touched)
        everything = len(stale) == self.settings.shards
        old = {} if everything else self._weights(pipeline, job.files.file(self.model_file))
        weights = {key: tensor for key, tensor in old.items() if int(key.split(".")[1]) not in stale}
        train = partial(_train_shard, pipeline, job.rows.parts(), job.files.spill)
        results = self.runtime.workers.map(train, sorted(stale))
        for content in track(results, "Training shards", total=len(stale)):
            weights |= from_bytes(content)
        trained = self._trained(job, pipeline, self._put(job, pipeline, weights), method, Guarantee.EXACT)
        counts = shard_counts(self.settings.shards, len(stale))
        return replace(trained, retrained=everything, details=trained.details | counts)

    def _touched(self, tables: Iterable[pa.Table]) -> set[int]:
        return touched_shards(tables, self.settings.shards)

    def _stale(self, job: Job, pipeline: Pipeline, touched: set[int]) -> set[int]:
        """New preprocessing or classes change what every shard sees."""
        return touched if pipeline.encoder == job.encoder else set(range(self.settings.shards))


def _train_shard(pipeline: Pipeline, parts: Sequence[StoredFile], spill: Spill, shard: int) -> bytes:
    """A worker's job. It reads the parts for itself, and a shard without rows that count has no network."""
    tables = (training_rows(read_rows(part)) for part in parts)
    own = (keep(one, shard_of(one, pipeline.settings.shards) == shard) for one in tables)
    with closing(copy(spill)) as room:
        examples = pipeline.spooled(own, room)
        if not len(examples.counted()):
            return to_bytes({})
        model = pipeline.train(examples, seed=derive_seed("shard", pipeline.settings.seed, shard))
    return to_bytes(Ensemble({str(shard): model}))


def _ensemble(pipeline: Pipeline, weights: dict[str, Tensor]) -> nn.Module:
    shards = sorted({key.split(".")[1] for key in weights}, key=int)
    ensemble = (MeanEnsemble if pipeline.is_regression else Ensemble)(
        {shard: pipeline.blank() for shard in shards}
    )
    return load_into(ensemble, weights, "the workspace's weights").eval()
