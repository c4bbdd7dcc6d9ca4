"""A network in a provable workspace, which is only ever trained from the start, on the committed schedule."""

from dataclasses import replace
from pathlib import Path

from msgspec import UNSET

from oblivia.assets.model.proving.prover import Prover, withdraw
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.models.learner import WEIGHTS, Erased, Job, Trained
from oblivia.models.neural.network import NetworkLearner
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.proofs.code import code_hash
from oblivia.proofs.network import Setup
from oblivia.proofs.terms import NetworkTerms
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import RETRAIN


class ProvableNetwork(NetworkLearner):
    needs_variety = True
    pools_requests = False

    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        unprovable = {
            "--shards": settings.shards != 1,
            "--weights": settings.own_weights,
            "--base-weights": runtime.base_weights,
            "--device cuda": runtime.device.startswith("cuda"),
            "trainer=": settings.own_trainer,
            "preprocess=": settings.own_preprocess,
        }
        for option in filter(unprovable.get, unprovable):
            raise InputError(f"A verifier could not replay a run with {option}. Drop that, or --provable.")
        super().__init__(settings, replace(runtime, device="cpu"))

    def fit(self, job: Job) -> Trained:
        pipeline = self._fresh_pipeline(job)
        recipe = pipeline.recipe(job.rows.statistics.rows)
        assert recipe is not None
        classes = pipeline.encoder.classes if pipeline.factory else None
        undo = True if pipeline.factory and self.settings.undo_ending else UNSET
        terms = NetworkTerms(name=self.settings.model, recipe=recipe, classes=classes, undo_ending=undo)
        prover = Prover(job, self.settings, terms, self._code_hash() if pipeline.factory else None)
        setup = Setup.of(prover.rows.batches, prover.terms, job.files.spill, pipeline.factory)
        model = replace(setup, order=prover.rows.order()).train(prover.seed, prover.writer)
        job.files.put(WEIGHTS, model)
        network = self._load(pipeline, job.files.file(WEIGHTS))
        trained = self._trained(job, pipeline, network, RETRAIN, Guarantee.EXACT)
        return replace(trained, retrained=True, details=prover.finish(pipeline.encoder, model))

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        _check_method(policy)
        seconds = job.fit_seconds if len(erased.training) else 0.0
        route = Route(method=RETRAIN, guarantee=Guarantee.EXACT, seconds=seconds)
        return self._plan(job, erased, [route])

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        _check_method(policy)
        return self.fit(job) if len(erased.training) or job.proof else super().forget(job, erased, policy)

    def _code_hash(self) -> str | None:
        name, folder = self.settings.model, self.settings.factory_folder
        return code_hash(self.runtime.factory or name, name, Path(folder) if folder else None)

    def withdraw(self, job: Job) -> None:
        withdraw(job)


def _check_method(policy: Policy) -> None:
    if policy.method not in ("auto", RETRAIN):
        raise InputError(
            f"A provable workspace always retrains, so it cannot use {policy.method}. Drop --method."
        )
