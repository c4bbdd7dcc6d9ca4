"""One network in a workspace: retrained for an exact erasure, or changed and audited otherwise."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from torch import nn

from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.core.hashing import sha256_of_file
from oblivia.forgetting.methods import METHODS
from oblivia.models.learner import Erased, Job, Trained, unchanged
from oblivia.models.neural.learner import NeuralLearner
from oblivia.models.neural.own_model import ORIGIN, answer_for_heldout, import_weights, origin_of
from oblivia.models.neural.pipeline import Pipeline
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.networks.examples import Examples
from oblivia.networks.runtime import seeded
from oblivia.networks.weights import from_bytes, load_into, tensors_of, to_bytes
from oblivia.store.snapshot import StoredFile
from oblivia.unlearning import path
from oblivia.unlearning.policy import Plan, Policy
from oblivia.unlearning.request import NetworkRequest
from oblivia.unlearning.routes import ExactRoute, plan_network, plan_without_training
from oblivia.unlearning.timing import retrain_seconds


class NetworkLearner(NeuralLearner):
    pools_requests = True

    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        if settings.lacks_recipe:
            self.needs_variety = True  # No approximate method works with one.

    def fit(self, job: Job) -> Trained:
        pipeline = self._fresh_pipeline(job)
        if job.encoder is None and self.runtime.weights is not None:
            model, given = self._imported(job, pipeline, self.runtime.weights)
            trained = self._store(job, pipeline, model, "import")
            # The stored model has other bytes, so `scan` could not tell this file by that model's hash.
            return replace(trained, details=trained.details | {"weights_sha256": sha256_of_file(given)})
        return self._store(job, pipeline, self._train(pipeline, pipeline.training(job)))

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        if not len(erased.training):
            return plan_without_training(*self._without_training(job, policy))
        request = self._request(job, erased)
        return plan_network(request, policy, self._exact_routes(job, request, refits=[]))

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        if not len(erased.training):
            return self._trained(job, *self._present(job), *self._without_training(job, policy))
        request, before = self._request(job, erased), job.files.file(self.model_file).sha256
        refits: list[Trained] = []
        result = path.erase(request, policy, self._exact_routes(job, request, refits))
        if refits:
            trained = refits[0]
        else:
            assert job.encoder is not None
            assert result.model is not None
            pipeline = self._pipeline(job.encoder)
            self._put(job, result.model)
            trained = self._trained(job, pipeline, result.model, result.method, result.guarantee)
        return replace(
            trained,
            finding=None if result.model is None else result.audit,
            overridden=result.overridden + self._if_unchanged(job, before, result.guarantee, policy),
            limits=(*trained.limits, *result.notes),
        )

    def _if_unchanged(self, job: Job, before: str, guarantee: Guarantee, policy: Policy) -> tuple[str, ...]:
        if guarantee != Guarantee.ATTESTED or job.files.file(self.model_file).sha256 != before:
            return ()
        return unchanged(policy, "The trainer", "It must train a new model on the rows that it is given.")

    def _trainer_seconds(self, job: Job) -> float | None:
        """Only a training that the workspace ran says how long the user's loop takes."""
        return None if self.settings.own_weights else job.fit_seconds

    def _load(self, pipeline: Pipeline, file: StoredFile) -> nn.Module:
        return load_into(pipeline.blank(), from_bytes(file.read()), "the workspace's weights").eval()

    def _put(self, job: Job, model: nn.Module) -> None:
        job.files.put(self.model_file, to_bytes(model))

    def _imported(self, job: Job, pipeline: Pipeline, given: Path) -> tuple[nn.Module, Path]:
        """The user's own trained model, and the file that holds its weights."""
        return import_weights(job, pipeline, given), given

    def _request(self, job: Job, erased: Erased) -> NetworkRequest:
        request = super()._request(job, erased)
        if not self.settings.own_trainer or job.encoder is None:
            return request
        return replace(request, trainer=partial(self._train, self._pipeline(job.encoder), request.retain))

    def _train(
        self, pipeline: Pipeline, examples: Examples, share: float = 1.0, seed: int | None = None
    ) -> nn.Module:
        seed = self.settings.seed if seed is None else seed
        if not self.settings.own_trainer:
            return pipeline.train(examples, seed=seed)
        if self.runtime.trainer is None:
            raise InputError("This workspace retrains with your own loop. Open it in Python, with trainer=.")
        with seeded(seed):
            trained: object = self.runtime.trainer(examples, share)
        if not isinstance(trained, nn.Module):
            raise InputError(
                f"The trainer returned a {type(trained).__name__}. It must return the new model."
            )
        # Into a new model, since later commands have only the factory to load the weights with.
        return load_into(pipeline.blank(), tensors_of(trained), "what the trainer returned").eval()

    def _store(self, job: Job, pipeline: Pipeline, model: nn.Module, method: str = "retrain") -> Trained:
        attested = self.settings.own_trainer or method == "import"
        self._put(job, model)
        job.files.put_record(ORIGIN, msgspec.structs.replace(origin_of(job), attested=attested))
        guarantee = Guarantee.ATTESTED if attested else Guarantee.EXACT
        return replace(self._trained(job, pipeline, model, method, guarantee), retrained=True)

    def _exact_routes(self, job: Job, request: NetworkRequest, refits: list[Trained]) -> list[ExactRoute]:
        """Running the route stores its model, and appends the outcome to `refits`."""

        def retrain() -> nn.Module | None:
            pipeline = self._fresh_pipeline(job)
            alike = pipeline.encoder == job.encoder
            model = self._train(pipeline, request.retain if alike else pipeline.training(job))
            refits.append(self._store(job, pipeline, model))
            return model if alike else None

        if self.settings.own_trainer:
            return [ExactRoute("retrain", self._trainer_seconds(job), retrain, Guarantee.ATTESTED)]
        if request.recipe is None:
            return []
        task = request.task
        return [ExactRoute("retrain", retrain_seconds(task.model, task.retain, request.recipe), retrain)]

    def _without_training(self, job: Job, policy: Policy) -> tuple[str, Guarantee]:
        """The method and the guarantee for rows that were all held out."""
        if policy.method not in ("auto", "retrain", *METHODS):
            raise InputError(f"Cannot use {policy.method!r} on a single network. Use 'auto' or 'retrain'.")
        return answer_for_heldout(job, policy)
