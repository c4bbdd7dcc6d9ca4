"""What one network and a set of shards have in common: their options, their pipeline, and their receipts."""

from abc import abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from torch import nn

from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.dataset.samples import MEMBERS
from oblivia.features.columns import Scale
from oblivia.features.encoder import Encoder
from oblivia.models.learner import WEIGHTS, Erased, Job, Learner, Scorer, Trained
from oblivia.models.neural import own_model
from oblivia.models.neural.own_model import BASE, origin_of
from oblivia.models.neural.pipeline import Pipeline
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.networks.architecture import NETWORKS, names_factory
from oblivia.networks.factory import Factory, load_factory
from oblivia.networks.inference import logits, numbers
from oblivia.networks.inputs import network_encoder
from oblivia.networks.runtime import resolve_device
from oblivia.store.snapshot import StoredFile
from oblivia.unlearning.request import NetworkRequest


class NeuralLearner(Learner):
    needs_variety = False
    model_file = WEIGHTS

    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        resolve_device(runtime.device)
        own = settings.own_weights or settings.own_preprocess or settings.own_trainer
        if settings.model in NETWORKS and (own or settings.classes or runtime.base_weights):
            raise InputError(
                "Your own weights, classes, trainer or preprocessing need your own network, not "
                f"{settings.model}. Name it with --model MODULE:FACTORY, or give a function as model=."
            )
        if settings.own_trainer and runtime.base_weights:
            raise InputError("Your own trainer chooses its starting point. Drop base_weights=.")
        if settings.own_trainer and settings.schema.row_weight:
            raise InputError(
                "Your own trainer is given inputs and labels alone, so it cannot honour --row-weight. "
                "Drop that, or give a recipe in place of trainer=."
            )
        if settings.classes and settings.schema.task == "regression":
            raise InputError("A model that predicts a number has no classes. Drop --classes.")

    def scorer(self, model: StoredFile, encoder: Encoder) -> Scorer:
        pipeline, network = self._opened(model, encoder)
        return pipeline.scorer(network)

    @abstractmethod
    def _load(self, pipeline: Pipeline, file: StoredFile) -> nn.Module: ...

    def _present(self, job: Job) -> tuple[Pipeline, nn.Module]:
        """The model before the change, and its pipeline."""
        assert job.encoder is not None
        return self._opened(job.files.file(self.model_file), job.encoder, job)

    def _opened(
        self, file: StoredFile, encoder: Encoder, job: Job | None = None
    ) -> tuple[Pipeline, nn.Module]:
        pipeline = self._pipeline(encoder, job)
        return pipeline, self._load(pipeline, file)

    def _fresh_pipeline(self, job: Job) -> Pipeline:
        """Preprocessing fitted to the present rows. The user's own network keeps the classes that it has."""
        statistics, schema = job.rows.statistics, self.settings.schema
        if self.settings.model in NETWORKS:
            return self._pipeline(network_encoder(statistics, schema))
        labels = tuple(statistics.classes)
        scale = Scale.fit(statistics.moments(schema.label)) if schema.task == "regression" else None
        plain = Encoder(classes=labels, features=(), x_size=0, x_scale=None, target_scale=scale)
        encoder = plain if self.settings.own_preprocess else Encoder.fit(statistics, schema, raw=True)
        trial = self._pipeline(encoder)
        own_model.check_makes_new(trial)
        blank, probe = trial.blank(), trial.examples(job.rows.sample(MEMBERS).slice(0, 2))
        if trial.is_regression:
            numbers(blank, probe)  # It refuses any other number of outputs than one.
            classes: tuple[str, ...] = ()
        else:
            known = self.settings.classes if job.encoder is None else job.encoder.classes
            classes = own_model.classes_for(logits(blank, probe).shape[1], labels, known)
        if job.encoder is None and self.runtime.base_weights is not None:
            own_model.store_base(job, blank, self.runtime.base_weights)
        own_model.check_labels(labels, classes)
        return self._pipeline(msgspec.structs.replace(encoder, classes=classes), job)

    def _request(self, job: Job, erased: Erased) -> NetworkRequest:
        pipeline, model = self._present(job)
        kept = pipeline.training(job)
        retain = kept.counted()
        if self.settings.lacks_recipe and len(retain.labels.unique()) < 2:
            retain = kept  # Nothing can retrain, and every method needs rows of two classes.
        return NetworkRequest(
            model=model,
            retain=retain,
            forget=pipeline.examples(erased.training),
            unseen=pipeline.examples(erased.unseen) if len(erased.unseen) else None,
            recipe=pipeline.recipe(len(retain)),
            factory=pipeline.start,
            seed=self.settings.seed,
            device=self.runtime.device,
        )

    def _trained(
        self, job: Job, pipeline: Pipeline, model: nn.Module, method: str, guarantee: Guarantee
    ) -> Trained:
        limits: list[str] = []
        details: dict[str, Any] = {}
        if base := origin_of(job).base_sha256:
            details["base_weights_sha256"] = base
            limits.append(f"Training starts from the weights {base}, which are outside the guarantee.")
        elif pipeline.factory is not None:
            limits.append("Any pretrained weights that the model's factory loads are outside the guarantee.")
        if pipeline.preprocess is not None:
            limits.append("Whatever the operator's own preprocessing holds is outside the guarantee.")
        return Trained(
            encoder=pipeline.encoder,
            scorer=pipeline.scorer(model),
            method=method,
            guarantee=guarantee,
            limits=tuple(limits),
            details=details,
        )

    def _pipeline(self, encoder: Encoder, job: Job | None = None) -> Pipeline:
        """Without a job it can score, but lacks the base weights that training needs."""
        if self.settings.own_preprocess and self.runtime.preprocess is None:
            raise InputError(
                "This workspace has your own preprocessing. Open it in Python, with preprocess=."
            )
        return Pipeline(
            settings=self.settings,
            encoder=encoder,
            device=self.runtime.device,
            factory=self._factory(),
            preprocess=self.runtime.preprocess if self.settings.own_preprocess else None,
            base=job.files.file(BASE) if job is not None and BASE in job.files else None,
        )

    def _factory(self) -> Factory | None:
        name, folder = self.settings.model, self.settings.factory_folder
        if name in NETWORKS:
            return None
        if self.runtime.factory is not None:
            return self.runtime.factory
        if not names_factory(name):
            raise InputError(
                "This workspace's network comes from a function. Open it in Python, with factory=."
            )
        return partial(_call_factory, name, Path(folder) if folder else Path.cwd())


def _call_factory(name: str, folder: Path) -> nn.Module:
    """By name, so that a worker imports the module for itself."""
    return load_factory(name, folder)()
