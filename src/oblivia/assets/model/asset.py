"""A model that was trained on rows, as an asset."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa

from oblivia.assets.asset import Asset, Description, Lost, Newer
from oblivia.assets.model.change import Change
from oblivia.assets.model.erasing import restoring
from oblivia.assets.model.erasing.limits import limits_of
from oblivia.assets.model.erasing.selection import remove_where, row_keys
from oblivia.assets.model.erasing.updating import ModelEffect, Update
from oblivia.assets.model.erasing.words import TextSearch
from oblivia.assets.model.exports.card import card_of
from oblivia.assets.model.format_1.upgrading import current_settings, upgrade
from oblivia.assets.model.holder import RowHolder
from oblivia.assets.model.status import description_of
from oblivia.core.errors import InputError
from oblivia.core.evidence import Guarantee
from oblivia.core.records import to_json
from oblivia.ledger.entries import Annex, Entry, Erasure
from oblivia.ledger.receipts import Claim
from oblivia.models.settings import SETTINGS, ModelSettings, Runtime
from oblivia.models.state import STATE, State
from oblivia.standings.holder import Holder
from oblivia.standings.resolving import Resolution
from oblivia.store.snapshot import Snapshot
from oblivia.tables.options import ReadOptions
from oblivia.unlearning.policy import Policy

if TYPE_CHECKING:
    from oblivia.tables.searching.pieces import Sought, Table

_PLAIN = Runtime()


class ModelAsset(Asset[ModelEffect]):
    def __init__(self, snapshot: Snapshot, runtime: Runtime = _PLAIN) -> None:
        super().__init__(snapshot)
        self._runtime = runtime
        self._change: Change | None = None
        self._lost: tuple[Lost, ...] = ()

    def begin(self) -> None:
        upgrade(self.files)
        self._change = Change(self.files, self._runtime)

    @property
    def change(self) -> Change:
        assert self._change is not None
        return self._change

    @property
    def holder(self) -> Holder:
        return self._change.holder if self._change else self._stored_holder

    @property
    def retraining(self) -> Guarantee | None:
        return self.change.kind.retraining(self.change.settings)

    def erase(self, named: Resolution, policy: Policy, *, dry_run: bool = False) -> ModelEffect:
        update = Update(self.change, policy, whole_people=True, dry_run=dry_run)
        search = TextSearch(self.change)
        rows = self.change.rows.remove_people(named.held)
        effect = update.after(rows, some_not_found=bool(named.not_found))
        return self._with_contents(replace(effect, mentioned=search.warn_about_mentions(named)), rows)

    def erase_where(self, column: str | None, value: str, policy: Policy, *, dry_run: bool) -> ModelEffect:
        """Take out the rows that have a value in a column, which is the label's by default."""
        schema = self.change.settings.schema
        if column is None and schema.task != "classification":
            raise InputError(f"A model of --task {schema.task} has no classes. Use --where COL=VALUE.")
        name = schema.sure_label if column is None else schema.find(column)
        update = Update(self.change, policy, whole_people=False, dry_run=dry_run)
        rows = remove_where(self.change, name, value)
        effect = replace(update.after(rows), column=name, row_keys=self._keys(rows, with_person=True))
        return self._with_contents(effect, rows)

    def erase_containing(self, phrases: Sequence[str], policy: Policy, *, dry_run: bool) -> ModelEffect:
        """Take out the rows whose text holds any of the phrases, of which nothing is kept."""
        update = Update(self.change, policy, whole_people=False, dry_run=dry_run)
        rows = TextSearch(self.change).remove(phrases)
        effect = replace(update.after(rows), by_words=True, row_keys=self._keys(rows, with_person=True))
        return self._with_contents(effect, rows)

    def limits(self, effect: ModelEffect, guarantee: Guarantee) -> tuple[str, ...]:
        change = self.change
        return limits_of(
            change.settings,
            guarantee,
            effect.trained,
            expired=bool(change.state.replaced),
            no_model=change.state.model_sha256 is None,
            rows_left=change.rows.counts.rows > 0,
            by_words=effect.by_words,
            mentioned=effect.mentioned,
        )

    def sign(self, action: str, effect: ModelEffect, annex: Annex, erasure: Erasure) -> Entry:
        return self.change.log(action, effect.trained, annex=annex, erasure=erasure)

    def with_evidence(self, claim: Claim, person: str) -> Claim:
        if not self.snapshot.record(SETTINGS, ModelSettings).provable:
            return claim
        from oblivia.assets.model.proving.evidence import evidence_for

        return msgspec.structs.replace(claim, rows=evidence_for(self.snapshot, person))

    def has_committed_to_erase(self, person: str) -> bool:
        if not self.change.settings.provable:
            return False
        from oblivia.assets.model.proving.stored import committed_to_erase

        return self.files.pseudonym(person).hex() in committed_to_erase(self.files)

    def catch_up(self, newer: Newer, people: set[str], policy: Policy, *, drop_rows: bool) -> ModelEffect:
        self._lost = restoring.follow(self.change, self.register, newer)
        update = Update(self.change, policy, whole_people=False)
        search = TextSearch(self.change)
        effect = update.after(restoring.remove_again(self.change, newer, people, everything=drop_rows))
        return replace(effect, mentioned=search.warn_about_mentions(Resolution(erased=people)))

    def caught_up(self, newer: Newer, effect: ModelEffect) -> tuple[Lost, ...]:
        restoring.finish(self.change, newer, signed=effect.rows > 0)
        return self._lost

    def describe(self) -> Description:
        return description_of(self.snapshot)

    def sought(self, reading: ReadOptions) -> "Sought":
        from oblivia.tables.searching.pieces import Sought

        source = self._settings.source
        return Sought(
            person=source.person,
            columns=source.columns,
            measures=tuple(filter(None, (source.label, source.row_weight, *source.features))),
            typed_ids=source.typed_ids,
            options=self._settings.remembered(reading),
        )

    def row_keys_in(self, table: "Table", reading: ReadOptions) -> Iterator[str]:
        from oblivia.tables.rows import open_rows_like

        settings = self._settings
        if settings.embed or not table.open:
            raise InputError("Rows cannot be compared in this form.")
        # Pictures are found from the folder of their table.
        source = table.item.path if settings.source.path_column and table.item.path else table.open()
        batches = open_rows_like(source, settings.source, reading, labelled=True)
        return (key for rows in batches for key in row_keys(self.snapshot, rows, settings.schema))

    def own_files(self) -> Iterable[bytes]:
        has_model = self.snapshot.record(STATE, State).model_sha256
        return [to_json(card_of(self.snapshot), indent=2)] if has_model else []

    @cached_property
    def _stored_holder(self) -> Holder:
        return RowHolder.of(self.snapshot)

    @cached_property
    def _settings(self) -> ModelSettings:
        return current_settings(self.snapshot)

    def _keys(self, rows: pa.Table, *, with_person: bool) -> tuple[str, ...]:
        return tuple(
            sorted(set(row_keys(self.files, rows, self.change.settings.schema, with_person=with_person)))
        )

    def _with_contents(self, effect: ModelEffect, rows: pa.Table | None) -> ModelEffect:
        """An older backup holds the same rows under other numbers."""
        if rows is None or not (self.change.settings.numbered and self.change.state.replaced):
            return effect
        return replace(effect, contents=self._keys(rows, with_person=False))
