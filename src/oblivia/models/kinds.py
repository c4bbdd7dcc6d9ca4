"""The table of kinds. Nothing else outside a kind's folder knows it by name."""

from collections.abc import Iterable

from oblivia.core.errors import InputError, unknown
from oblivia.core.tasks import Task
from oblivia.models.huggingface.kind import HuggingFaceKind
from oblivia.models.kind import Kind, Option
from oblivia.models.neural.kind import PYTHON, NeuralKind
from oblivia.models.recommenders.kind import EaseKind, ItemKnnKind
from oblivia.models.ridge.kind import RidgeKind
from oblivia.models.script.kind import SCRIPT, ScriptKind
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.trees.kind import LightGBMKind, XGBoostKind

KINDS: list[Kind] = [
    RidgeKind(),
    LightGBMKind(),
    XGBoostKind(),
    HuggingFaceKind(),
    NeuralKind(),
    ScriptKind(),
    EaseKind(),
    ItemKnnKind(),
]
"""The first is the default, but for recommendation."""


def kind_named(name: str) -> Kind:
    if kind := next((kind for kind in KINDS if kind.answers_to(name)), None):
        return kind
    raise unknown("model", name, (offered for kind in KINDS for offered in kind.names))


def is_refitted(name: str) -> bool:
    """Whether a verifier fits this model anew. A proof may call its own network by any name."""
    return any(kind.replay == "refit" and kind.answers_to(name) for kind in KINDS)


def name_for(model: object, *, has_script: bool, task: Task = "classification") -> str:
    """The name under which a workspace stores the model that `train` was asked for."""
    if has_script and model not in (None, SCRIPT):
        raise InputError("--retrain-command brings its own model. Drop --model.")
    if isinstance(model, str):
        return next(filter(None, (kind.stored_name(model) for kind in KINDS)), model)
    usual = EaseKind.names if task == "recommendation" else KINDS[0].names
    return PYTHON if callable(model) else SCRIPT if has_script else usual[0]


def checked(settings: ModelSettings, runtime: Runtime) -> ModelSettings:
    """The settings of a new workspace, once it is clear that its options go together."""
    kind = kind_named(settings.model)
    if not isinstance(settings.seed, int) or not 0 <= settings.seed < 2**63:
        raise InputError(f"--seed is {settings.seed!r}. Give a whole number from 0 to 2⁶³ − 1.")
    if settings.provable and kind.replay is None:
        raise InputError(f"The training of {kind.description} cannot be replayed. Drop --provable.")
    if (task := settings.schema.task) not in kind.tasks:
        takers = _listed(other for other in KINDS if task in other.tasks)
        raise InputError(f"--task {task} is for {takers}, and the model is {settings.model}. Choose another.")
    given: dict[Option, tuple[str, object]] = {
        "ridge": ("--penalty or --random-features", settings.ridge),
        "params": ("--param", settings.params),
        "row_weight": ("--row-weight", settings.schema.row_weight),
        "script": ("--retrain-command", settings.script),
        "recipe": ("--epochs, --learning-rate or --batch-size", settings.recipe),
        "shards": ("--shards", settings.shards != 1),
        "weights": ("--weights", settings.own_weights),
        "base_weights": ("--base-weights", runtime.base_weights),
        "classes": ("--classes", settings.classes),
        "trainer": ("trainer=", settings.own_trainer),
        "preprocess": ("preprocess=", settings.own_preprocess),
    }
    for option, (flag, value) in given.items():
        if value and option not in kind.options:
            takers = _listed(other for other in KINDS if option in other.options)
            raise InputError(
                f"{flag} is for {takers}, and the model is {settings.model}. Drop it, or choose --model."
            )
    return kind.completed(settings, runtime)


def _listed(kinds: Iterable[Kind]) -> str:
    *others, last = (kind.description for kind in kinds)
    return f"{', '.join(others)} and {last}" if others else last
