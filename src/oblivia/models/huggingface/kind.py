"""`--model hf:NAME_OR_FOLDER`."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from oblivia.core.errors import InputError, listing, warn
from oblivia.core.evidence import Guarantee
from oblivia.core.extras import require
from oblivia.core.tasks import Task
from oblivia.language.recipes import usual_text_recipe
from oblivia.models.huggingface import MODEL_FILE
from oblivia.models.kind import Kind
from oblivia.models.learner import Learner
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.shards import check_shards
from oblivia.networks.pretrained.base_model import EXTRA, BaseModel, full_name
from oblivia.networks.recipe import Recipe

PREFIX = "hf:"

CLASSIFIER_RECIPE = Recipe(epochs=3.0, learning_rate=5e-5, batch_size=16, warmup_steps=10)
_PARAMS: dict[Task, tuple[str, ...]] = {
    "classification": ("max_tokens", "revision"),
    "language": ("r", "lora_alpha", "target_modules", "max_tokens", "revision"),
}


class HuggingFaceKind(Kind):
    names = (f"{PREFIX}NAME_OR_FOLDER",)
    description = "Hugging Face models"
    options = frozenset({"recipe", "params", "shards", "weights", "classes"})
    tasks = ("classification", "language")
    model_file = MODEL_FILE
    flat_export = True

    def answers_to(self, name: str) -> bool:
        """The slash, which `stored_name` sees to, tells it from a factory in a module named hf."""
        return name.startswith(PREFIX) and "/" in name

    def stored_name(self, name: str) -> str | None:
        given = name.removeprefix(PREFIX)
        if given == name or _is_factory(given):
            return None
        require("torch", extra=EXTRA)  # That extra brings all that a light install lacks here.
        return PREFIX + full_name(given)

    def usual_recipe(self, name: str, task: Task) -> Recipe:
        return usual_text_recipe() if task == "language" else CLASSIFIER_RECIPE

    def usual_picture_size(self, name: str, task: Task, params: Mapping[str, Any]) -> int | None:
        if task != "classification":
            return None
        from oblivia.models.huggingface.classifier.pictures import usual_side

        return usual_side(_base_model(name, params))

    def learner(self, settings: ModelSettings, runtime: Runtime) -> Learner:
        if settings.schema.task == "language":
            from oblivia.models.huggingface.language.shards import RoutedLearner
            from oblivia.models.huggingface.language.single import SingleLearner

            return (SingleLearner if settings.shards == 1 else RoutedLearner)(settings, runtime)
        from oblivia.models.huggingface.classifier.learners import ShardedClassifier, SingleClassifier

        return (SingleClassifier if settings.shards == 1 else ShardedClassifier)(
            settings, runtime, self.model_file
        )

    def completed(self, settings: ModelSettings, runtime: Runtime) -> ModelSettings:
        task = settings.schema.task
        check_shards(settings.shards)
        if settings.embed:
            raise InputError("A Hugging Face model reads the rows itself. Drop --embed.")
        if settings.own_weights and settings.shards > 1:
            raise InputError("Oblivia trains each shard itself. Drop --shards, or --weights.")
        if settings.classes and not (settings.own_weights and task == "classification"):
            raise InputError("--classes names the logits of a classifier that --weights gives. Drop it.")
        if strange := sorted(set(settings.params) - set(_PARAMS[task])):
            raise InputError(
                f"--param has {listing(strange)}, which --task {task} does not take. "
                f"Choose from {listing(_PARAMS[task])}."
            )
        for name in ("r", "lora_alpha", "max_tokens"):
            if type(value := settings.params.get(name, 1)) is not int or value < 1:
                raise InputError(f"--param gives {name} the value {value!r}. Give a whole number from 1.")
        base = _base_model(settings.model, settings.params)
        if task == "classification" and settings.lacks_recipe:
            settings = replace(settings, recipe=CLASSIFIER_RECIPE)
            warn(
                "No recipe came with your weights, so a retrain fine-tunes the base model by the usual one. "
                "Give your own with --epochs, --learning-rate and --batch-size."
            )
        recipe = settings.recipe or (
            None if settings.own_weights else self.usual_recipe(settings.model, task)
        )
        return replace(settings, base_model=base, recipe=recipe)

    def retraining(self, settings: ModelSettings) -> Guarantee | None:
        return None if settings.lacks_recipe else Guarantee.EXACT


def _base_model(name: str, params: Mapping[str, Any]) -> BaseModel:
    revision = params.get("revision")
    return BaseModel.pinned(name.removeprefix(PREFIX), revision and str(revision))


def _is_factory(name: str) -> bool:
    """Whether the user means MODULE:FACTORY, with a module of their own that is named hf."""
    if not name.replace(".", "_").isidentifier() or Path(name).is_dir():
        return False
    installed = find_spec("hf")
    return Path("hf.py").is_file() or Path("hf/__init__.py").is_file() or bool(installed and installed.origin)
