"""The table of tasks."""

from collections.abc import Callable

from oblivia.core.tasks import Task
from oblivia.tables.schema import Schema
from oblivia.targets.classes import CLASSES
from oblivia.targets.language import Language
from oblivia.targets.nothing import Nothing
from oblivia.targets.number import Number
from oblivia.targets.ranking import Ranking
from oblivia.targets.target import Target

TASKS: dict[Task, Callable[[Schema], Target]] = {
    "classification": lambda _: CLASSES,
    "regression": lambda schema: Number(schema.label),
    "recommendation": lambda _: Ranking(),
    "language": lambda _: Language(),
    "none": lambda _: Nothing(),
}
