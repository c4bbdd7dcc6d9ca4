"""`--model ease` and `itemknn`."""

from typing import ClassVar

import msgspec
from msgspec.structs import fields, replace

from oblivia.core.errors import InputError, unknown
from oblivia.core.records import Record, to_json
from oblivia.models.kind import Kind
from oblivia.models.learner import Learner
from oblivia.models.recommenders.options import EaseOptions, ItemKnnOptions
from oblivia.models.settings import ModelSettings, Runtime


class _RecommenderKind(Kind):
    options = frozenset({"params"})
    tasks = ("recommendation",)
    params: ClassVar[type[Record]]

    def completed(self, settings: ModelSettings, runtime: Runtime) -> ModelSettings:
        """The defaults are stored too, so that a later version's cannot change the model."""
        known = [field.name for field in fields(self.params)]
        for name, value in settings.params.items():
            if name not in known:
                raise unknown(f"{self.description} option", str(name), known)
            try:
                msgspec.json.decode(to_json({name: value}), type=self.params)
            except (msgspec.ValidationError, NotImplementedError, TypeError) as cause:
                reason = str(cause).partition(" - at ")[0]
                raise InputError(f"--param gives {name!r} the value {value!r}. {reason}. Mend it.") from None
        return replace(
            settings, params=msgspec.json.decode(to_json(settings.params), type=self.params).to_dict()
        )


class EaseKind(_RecommenderKind):
    names = ("ease",)
    description = "ease"
    params = EaseOptions

    def learner(self, settings: ModelSettings, runtime: Runtime) -> Learner:
        from oblivia.models.recommenders.ease import EaseLearner

        return EaseLearner(settings, runtime)


class ItemKnnKind(_RecommenderKind):
    names = ("itemknn",)
    description = "itemknn"
    params = ItemKnnOptions

    def learner(self, settings: ModelSettings, runtime: Runtime) -> Learner:
        from oblivia.models.recommenders.itemknn import ItemKnnLearner

        return ItemKnnLearner(settings, runtime)
