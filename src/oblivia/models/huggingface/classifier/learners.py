"""The networks' learners, with a base model for their start and a Transformers folder for their file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from torch import Tensor, nn

from oblivia.core.errors import InputError, warn
from oblivia.core.evidence import Guarantee
from oblivia.features.encoder import Encoder
from oblivia.models.folders import folder_details, pack, unpacked
from oblivia.models.huggingface.classifier.blueprint import CONFIG, WEIGHTS_FILE, Blueprint
from oblivia.models.huggingface.classifier.importing import import_classifier, own_classes
from oblivia.models.huggingface.classifier.pipeline import FineTuning
from oblivia.models.huggingface.classifier.texts import TextReader
from oblivia.models.learner import Erased, Job, Scorer, Trained
from oblivia.models.neural.learner import NeuralLearner
from oblivia.models.neural.network import NetworkLearner
from oblivia.models.neural.own_model import origin_of
from oblivia.models.neural.pipeline import Pipeline
from oblivia.models.neural.shards import ShardedLearner
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.shards import SHARD_PREFIX
from oblivia.networks.ensemble import Ensemble
from oblivia.networks.inference import GIVES_LOGITS
from oblivia.networks.pretrained.transformers_folders import quietly
from oblivia.networks.weights import from_bytes, tensors_of
from oblivia.store.checkpoints import Checkpoints
from oblivia.store.snapshot import StoredFile
from oblivia.tables.cells.values import label_key
from oblivia.targets.target import Outputs
from oblivia.unlearning.policy import Policy

_CUT = "An erased text was adjusted and tested only up to a length that the operator set."


class _FineTuner(NeuralLearner):
    needs_variety = True  # Transformers takes a single output for a regression.

    def __init__(self, settings: ModelSettings, runtime: Runtime, model_file: str) -> None:
        super().__init__(settings, runtime)
        assert settings.base_model is not None
        self.model_file, self._base = model_file, settings.base_model

    def check_first_rows(self, rows: pa.Table) -> None:
        plain = Encoder(classes=("0", "1"), features=(), x_size=0, x_scale=None)
        self._pipeline(plain).check_padding(rows)

    def scorer(self, model: StoredFile, encoder: Encoder) -> Scorer:
        pipeline, network = self._opened(model, encoder)
        scorer = pipeline.scorer(network)

        def score(rows: pa.Table) -> Outputs:
            self._warn_if_cut(pipeline.blueprint, [rows])
            return scorer(rows)

        return score

    @cached_property
    def _blueprint(self) -> Blueprint:
        return Blueprint.of_base(self.settings, self._base.folder(), self._base.name)

    def _pipeline(
        self, encoder: Encoder, job: Job | None = None, stored: Blueprint | None = None
    ) -> FineTuning:
        return FineTuning(
            settings=self.settings,
            encoder=encoder,
            device=self.runtime.device,
            blueprint=stored or self._blueprint,
            checkpoints=None if job is None else Checkpoints.of(job.files),
        )

    def _fresh_pipeline(self, job: Job) -> FineTuning:
        """A new head has the classes of the present rows. The user's own keep their order and spelling."""
        labels = classes = tuple(job.rows.statistics.classes)
        if job.encoder is None and self.runtime.weights is not None:
            classes = own_classes(self.runtime.weights, labels, self.settings.classes)
        elif job.encoder is not None and self.settings.own_weights:
            classes = _in_order_of(job.encoder.classes, labels)
        return self._pipeline(Encoder(classes=classes, features=(), x_size=0, x_scale=None), job)

    def _opened(
        self, file: StoredFile, encoder: Encoder, job: Job | None = None
    ) -> tuple[FineTuning, nn.Module]:
        """From the stored folder alone, so that a prediction needs no base model."""
        folders: dict[str, dict[str, memoryview]] = defaultdict(dict)
        for name, content in unpacked(file.read()).items():
            shard, _, own = name.partition("/") if self.settings.shards > 1 else ("", "", name)
            folders[shard.removeprefix(SHARD_PREFIX)][own] = content
        if not folders or any({CONFIG, WEIGHTS_FILE} - set(files) for files in folders.values()):
            raise InputError(
                f"{file.path} holds no whole Transformers folder. Export or retrain the model again."
            )
        blueprint = Blueprint.of_files(next(iter(folders.values())), self.settings.schema, self._base.name)
        networks = {
            shard: blueprint.network(from_bytes(bytes(files[WEIGHTS_FILE])), encoder.classes)
            for shard, files in folders.items()
        }
        network = _ensemble(networks) if self.settings.shards > 1 else networks[""]
        return self._pipeline(encoder, job, blueprint), network

    def _load(self, pipeline: Pipeline, file: StoredFile) -> nn.Module:
        return self._opened(file, pipeline.encoder)[1]

    def _put_folders(self, job: Job, networks: Mapping[str, nn.Module]) -> None:
        """Each under its name. The draft is in the workspace, which purges it after a kill too."""
        with TemporaryDirectory(dir=job.files.scratch()) as draft, quietly():
            for name, network in networks.items():
                self._blueprint.save(network, Path(draft, name))
            job.files.put(self.model_file, pack(Path(draft)))

    def _trained(
        self, job: Job, pipeline: Pipeline, model: nn.Module, method: str, guarantee: Guarantee
    ) -> Trained:
        trained = super()._trained(job, pipeline, model, method, guarantee)
        details = self._base.details | folder_details(job.files, job.files.read(self.model_file))
        return replace(
            trained,
            limits=(*trained.limits, self._base.limit),
            details=trained.details | details,
        )

    def _warn_if_cut(self, blueprint: Blueprint, tables: Iterable[pa.Table]) -> None:
        if not isinstance(reader := blueprint.reader, TextReader):
            return
        counts = [(reader.count_cut(self.settings.schema, rows), len(rows)) for rows in tables]
        if cut := sum(cut for cut, _ in counts):
            chosen = "max_tokens" in self.settings.params
            warn(
                f"{cut:,} of {sum(rows for _, rows in counts):,} rows have more than the "
                f"{reader.most_tokens:,} tokens that {'max_tokens allows' if chosen else 'the model reads'}, "
                "and are cut to that length. Split such rows if all of their text matters."
            )


class SingleClassifier(_FineTuner, NetworkLearner):
    def fit(self, job: Job) -> Trained:
        self._warn_if_cut(self._blueprint, job.rows.tables())
        return super().fit(job)

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        """Weights from elsewhere may have learnt what lies past `max_tokens`."""
        is_foreign, trained = origin_of(job).attested, super().forget(job, erased, policy)
        if not (
            is_foreign and trained.guarantee == Guarantee.APPROXIMATE and "max_tokens" in self.settings.params
        ):
            return trained
        reader = self._blueprint.reader
        cut = isinstance(reader, TextReader) and reader.count_cut(self.settings.schema, erased.training) > 0
        return replace(trained, limits=(*trained.limits, *[_CUT] * cut))

    def _put(self, job: Job, model: nn.Module) -> None:
        self._put_folders(job, {"": model})

    def _imported(self, job: Job, pipeline: Pipeline, given: Path) -> tuple[nn.Module, Path]:
        assert isinstance(pipeline, FineTuning)
        return import_classifier(job, pipeline, given)


class ShardedClassifier(_FineTuner, ShardedLearner):
    def fit(self, job: Job) -> Trained:
        self._warn_if_cut(self._blueprint, job.rows.tables())
        return super().fit(job)

    def add(self, job: Job, added: Iterable[pa.Table]) -> Trained:
        self._warn_if_cut(self._blueprint, job.rows.tables())
        return super().add(job, added)

    def _weights(self, pipeline: Pipeline, file: StoredFile) -> dict[str, Tensor]:
        return tensors_of(self._load(pipeline, file))

    def _put(self, job: Job, pipeline: Pipeline, weights: dict[str, Tensor]) -> nn.Module:
        shards: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for name, tensor in weights.items():
            _, shard, own = name.split(".", 2)
            shards[shard][own] = tensor
        classes = pipeline.encoder.classes
        networks = {shard: self._blueprint.network(own, classes) for shard, own in shards.items()}
        self._put_folders(job, {SHARD_PREFIX + shard: network for shard, network in networks.items()})
        return _ensemble(networks)


def _ensemble(networks: Mapping[str, nn.Module]) -> nn.Module:
    ensemble = Ensemble({shard: networks[shard] for shard in sorted(networks, key=int)})
    setattr(ensemble, GIVES_LOGITS, True)
    return ensemble.eval()


def _in_order_of(known: Sequence[str], labels: Sequence[str]) -> tuple[str, ...]:
    """The known classes that still have rows, and then any new ones."""
    present, old = ({label_key(name) for name in names} for names in (labels, known))
    kept = [name for name in known if label_key(name) in present]
    return (*kept, *(name for name in labels if label_key(name) not in old))
