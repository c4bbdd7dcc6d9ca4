"""What a workspace needs to know of a kind of model before it loads any of that kind's libraries."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from oblivia.core.evidence import Guarantee
from oblivia.core.tasks import Task
from oblivia.models.learner import WEIGHTS, Learner
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.networks.recipe import Recipe

Option = Literal[
    "ridge",
    "params",
    "row_weight",
    "script",
    "recipe",
    "shards",
    "weights",
    "base_weights",
    "classes",
    "trainer",
    "preprocess",
]


class Kind(ABC):
    names: ClassVar[tuple[str, ...]]
    """What `--model` offers."""
    description: ClassVar[str]
    """Completes "is an option of"."""
    options: ClassVar[frozenset[Option]] = frozenset()
    """The options of `train` that only some kinds have. Any other is refused, never ignored."""
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    model_file: ClassVar[str] = WEIGHTS
    flat_export: ClassVar[bool] = False
    """Whether its model is a folder for `from_pretrained`, whose files are exported directly beside the card.

    All that it learns from the rows must be in its `.safetensors` files, but for the classes in config.json.
    """
    replay: ClassVar[Literal["refit", "segments"] | None] = None
    """How a verifier repeats its training, if it can be proved at all."""
    takes_held_cells: ClassVar[bool] = False
    """Whether it gets the cells as their source held them, and encodes them itself."""

    def answers_to(self, name: str) -> bool:
        return name in self.names

    def stored_name(self, name: str) -> str | None:
        """The one spelling of a name that the user gave, if it is of this kind and has several."""
        return None

    def usual_recipe(self, name: str, task: Task) -> Recipe:
        """What --epochs and the like change."""
        return Recipe()

    def usual_picture_size(self, name: str, task: Task, params: Mapping[str, Any]) -> int | None:
        """The side at which to store pictures, if the model has one of its own."""
        return None

    @abstractmethod
    def learner(self, settings: ModelSettings, runtime: Runtime) -> Learner:
        """Import any heavy library here, so that other kinds never pay for it."""

    def completed(self, settings: ModelSettings, runtime: Runtime) -> ModelSettings:
        """The settings of a new workspace, with this kind's defaults."""
        return settings

    def retraining(self, settings: ModelSettings) -> Guarantee | None:
        """The guarantee of a model that is built anew. None if nothing says how to build one."""
        return Guarantee.EXACT

    def code(self, settings: ModelSettings) -> tuple[str, ...]:
        """The user's commands and factories that using the model would run."""
        return ()

    def check_loadable(self, settings: ModelSettings, runtime: Runtime) -> None:  # noqa: B027 (most exports load)
        """Refuse an export that cannot be loaded with no workspace."""
