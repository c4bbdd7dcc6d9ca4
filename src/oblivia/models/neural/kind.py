"""`--model mlp`, `cnn`, `resnet18` and MODULE:FACTORY, and a factory that is given in Python."""

from pathlib import Path

from msgspec.structs import replace

from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.core.tasks import Task
from oblivia.models.kind import Kind
from oblivia.models.learner import Learner
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.networks.architecture import NETWORKS, names_factory, usual_recipe
from oblivia.networks.recipe import Recipe

PYTHON = "python"


class NeuralKind(Kind):
    names = (*NETWORKS, "MODULE:FACTORY")
    description = "networks"
    options = frozenset(
        {"recipe", "row_weight", "shards", "weights", "base_weights", "classes", "trainer", "preprocess"}
    )
    tasks = ("classification", "regression")
    replay = "segments"

    def answers_to(self, name: str) -> bool:
        return name in (*NETWORKS, PYTHON) or names_factory(name)

    def usual_recipe(self, name: str, task: Task) -> Recipe:
        return usual_recipe(name, task)

    def learner(self, settings: ModelSettings, runtime: Runtime) -> Learner:
        from oblivia.models.neural.network import NetworkLearner
        from oblivia.models.neural.regression import RegressionLearner
        from oblivia.models.neural.shards import ShardedLearner

        single = RegressionLearner if settings.schema.task == "regression" else NetworkLearner
        return (single if settings.shards == 1 else ShardedLearner)(settings, runtime)

    def completed(self, settings: ModelSettings, runtime: Runtime) -> ModelSettings:
        if settings.model == PYTHON and runtime.factory is None:
            raise InputError("Name your own network with --model MODULE:FACTORY.")
        return replace(settings, factory_folder=str(Path.cwd()) if names_factory(settings.model) else None)

    def retraining(self, settings: ModelSettings) -> Guarantee | None:
        if settings.own_trainer:
            return Guarantee.ATTESTED
        return None if settings.lacks_recipe else Guarantee.EXACT

    def code(self, settings: ModelSettings) -> tuple[str, ...]:
        return (f"{settings.model} (in {settings.factory_folder})",) if names_factory(settings.model) else ()

    def check_loadable(self, settings: ModelSettings, runtime: Runtime) -> None:
        if self.code(settings) and runtime.factory is None:
            raise InputError(
                f"This model is built by {settings.model}. Import that, and pass it as factory=."
            )
