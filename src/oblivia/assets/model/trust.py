"""`assets.trust` for the code that a model's settings name."""

from oblivia.assets import trust
from oblivia.models.kinds import kind_named
from oblivia.models.settings import ModelSettings
from oblivia.store.snapshot import Snapshot


def code_of(settings: ModelSettings) -> tuple[str, ...]:
    return kind_named(settings.model).code(settings)


def allow(snapshot: Snapshot, settings: ModelSettings) -> None:
    trust.allow(snapshot, code_of(settings))


def is_trusted(snapshot: Snapshot, settings: ModelSettings) -> bool:
    return trust.is_allowed(snapshot, code_of(settings))


def require_trust(snapshot: Snapshot, settings: ModelSettings) -> None:
    trust.require(snapshot, code_of(settings))
