"""What a workspace would have in service now, and what it has on record of that place."""

from typing import NamedTuple

from oblivia.assets.model.exports.card import Card, card_of
from oblivia.assets.model.exports.exporting import copy_at
from oblivia.models.kind import Kind
from oblivia.models.kinds import kind_named
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.models.state import STATE, Copy, State
from oblivia.store.snapshot import Snapshot


class Present(NamedTuple):
    card: Card | None
    copy: Copy | None
    kind: Kind

    @classmethod
    def of(cls, snapshot: Snapshot, place: str) -> "Present":
        state = snapshot.record(STATE, State)
        card = card_of(snapshot, state) if state.model_sha256 else None
        kind = kind_named(snapshot.record(SETTINGS, ModelSettings).model)
        return cls(card, copy_at(state, place), kind)

    @property
    def export_sha256(self) -> str | None:
        return self.card.export_sha256 if self.card else None

    @property
    def is_on_record(self) -> bool:
        """Whether the workspace says that the place holds nothing stale, and holds a model if it has one."""
        return bool(self.copy and not self.copy.stale) if self.card else self.copy is None
