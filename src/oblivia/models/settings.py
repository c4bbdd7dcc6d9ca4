"""What `train` was asked for, which stays fixed, and what a single command may bring along."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oblivia.core.workers import IN_PROCESS, Workers
from oblivia.dataset.settings import DataSettings
from oblivia.models.ridge.settings import RidgeSettings
from oblivia.models.script.settings import Script
from oblivia.networks.pretrained.base_model import BaseModel
from oblivia.networks.recipe import Recipe
from oblivia.targets.target import Target
from oblivia.targets.tasks import TASKS

SETTINGS = "settings.json"
NO_RECIPE = (
    "Retraining your own weights needs their recipe, and this workspace has none. "
    "Make it with --epochs, --learning-rate and --batch-size"
)


class ModelSettings(DataSettings, frozen=True, kw_only=True):
    model: str
    """A name that one of the kinds of model answers to."""
    ridge: RidgeSettings | None = None
    script: Script | None = None
    recipe: Recipe | None = None
    """None leaves a built-in network its default recipe."""
    params: dict[str, Any] = {}  # noqa: RUF012 - msgspec copies an empty default.
    """The options of the model's own library."""
    shards: int = 1
    embed: str | None = None
    embed_sha256: str | None = None
    """Of the embedding model's weights, so that later rows are embedded by the same ones."""
    base_model: BaseModel | None = None
    """The pretrained model that is fine-tuned."""
    factory_folder: str | None = None
    """Where a MODULE:FACTORY is looked for first."""
    classes: tuple[str, ...] | None = None
    """The order of the logits of the user's own weights."""
    own_weights: bool = False
    own_trainer: bool = False
    own_preprocess: bool = False
    provable: bool = False
    undo_ending: bool = False
    """Whether training looks behind a last softmax or sigmoid. Version 0.1 took such outputs for logits."""

    @property
    def target(self) -> Target:
        return TASKS[self.schema.task](self.schema)

    @property
    def lacks_recipe(self) -> bool:
        """Whether the user's own weights came with nothing that says how to train them anew."""
        return self.own_weights and self.recipe is None and not self.own_trainer


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """What is never stored: where the work runs, and the caller's own Python functions."""

    workers: Workers = IN_PROCESS
    device: str = "auto"
    factory: Callable[..., Any] | None = None
    trainer: Callable[..., Any] | None = None
    preprocess: Callable[..., Any] | None = None
    weights: Path | None = None
    base_weights: Path | None = None
