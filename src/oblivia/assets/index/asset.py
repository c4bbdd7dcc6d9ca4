"""Erasing people from an index, in the order that survives a kill."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from oblivia.assets import trust
from oblivia.assets.asset import Asset, Description, Effect, Newer
from oblivia.assets.index.holder import StoreHolder
from oblivia.assets.index.intents import Intent, put_intents
from oblivia.assets.index.limits import GAPS, WEAKER_BEFORE, guarantee_of, limits_of
from oblivia.assets.index.service import code_of, paused
from oblivia.assets.index.settings import INDEX, IndexSettings
from oblivia.bookkeeping import journal
from oblivia.core.errors import CheckFailedError, WorkspaceError, warn
from oblivia.core.evidence import Guarantee
from oblivia.indexes.kinds import NAMES, store_at
from oblivia.indexes.store import NOBODY, Gap, Prepared, Searched, VectorStore
from oblivia.ledger.entries import Annex, Entry, Erasure
from oblivia.people.twins import near
from oblivia.standings.resolving import Resolution
from oblivia.standings.screening import LaterTwins
from oblivia.store.purging import clear_drafts
from oblivia.tables.options import ReadOptions
from oblivia.unlearning.policy import Policy
from oblivia.unlearning.routes import NO_METHOD

if TYPE_CHECKING:
    from oblivia.tables.searching.pieces import Sought

REBUILD = "rebuild"


@dataclass(frozen=True, kw_only=True)
class IndexEffect(Effect):
    gaps: frozenset[Gap] = frozenset()
    ownerless: bool = False
    vectors: Searched | None = None
    texts: Searched | None = None


class IndexAsset(Asset[IndexEffect]):
    can_undo = False

    @cached_property
    def settings(self) -> IndexSettings:
        return self.snapshot.record(INDEX, IndexSettings)

    @cached_property
    def store(self) -> VectorStore:
        return store_at(self.settings.address)

    @cached_property
    def holder(self) -> StoreHolder:
        return StoreHolder(self.snapshot, self.store)

    def erase(self, named: Resolution, policy: Policy, *, dry_run: bool = False) -> IndexEffect:
        if dry_run or not _needs_rebuild(named):
            return self._planned(named, dry_run=dry_run)
        trust.require(self.snapshot, code_of(self.settings.service))
        with (
            paused(self.settings.service),
            self.store.preparing(named.held, self.files.draft, accept=policy.accept) as prepared,
        ):
            intents = self._intents(named, prepared)
            gaps = frozenset({*prepared.gaps, *(gap for one in intents.values() for gap in one.gaps)})
            _check_required(policy, gaps)
            others = {person: one for person, one in self.holder.intents.items() if person not in intents}
            put_intents(self.files, others | intents)
            self.files.commit()
            prepared.carry_out()
        if clear_drafts(self.files.root, locked=True):
            raise WorkspaceError(
                "An old copy of the store could not be deleted, so nothing was signed. Delete the draft that "
                "the warning names, and run the command again."
            )
        put_intents(self.files, others)
        self.holder.intents, self.holder.census = others, prepared.kept
        _warn_about(gaps, prepared.kept[NOBODY])
        return IndexEffect(
            rows=sum(one.rows for one in intents.values()),
            people=len(intents),
            method=REBUILD,
            guarantee=guarantee_of(gaps),
            gaps=gaps,
            ownerless=prepared.kept[NOBODY] > 0,
            vectors=prepared.vectors,
            texts=prepared.texts,
        )

    def catch_up(self, newer: Newer, people: set[str], policy: Policy, *, drop_rows: bool) -> IndexEffect:
        """A backup of the workspace is none of the store. Whoever was readmitted has a right to be there."""
        barred = self.holder.barred()
        answered = {name for _, item in newer for name in item.annex.erased}
        stale = {person for person in self.holder.intents if self.files.pseudonym(person).hex() in answered}
        self.holder.intents = {key: one for key, one in self.holder.intents.items() if key not in stale}
        put_intents(self.files, self.holder.intents)
        held = {person for person in people if person in barred and person in self.holder.census}
        return self.erase(Resolution(held=held), policy)

    def limits(self, effect: IndexEffect, guarantee: Guarantee) -> tuple[str, ...]:
        if effect.method == NO_METHOD:
            return ()
        limits = limits_of(effect.gaps, has_rows=effect.rows > 0, ownerless=effect.ownerless)
        return (*limits, *[WEAKER_BEFORE] * (guarantee != effect.guarantee))

    def sign(self, action: str, effect: IndexEffect, annex: Annex, erasure: Erasure) -> Entry:
        return journal.append(
            self.files,
            action,
            annex=annex,
            erasure=erasure,
            id_kind=self.holder.id_kind,
            details=self.details,
        )

    @property
    def details(self) -> dict[str, object]:
        """For the ledger. A path or a host is nothing for a receipt."""
        return {"store": self.settings.address.store}

    def describe(self) -> Description:
        census = self.holder.census
        notices = [
            f"Rows of {len(back):,} erased person(s) are in the store again. Erase them once more."
            for back in [self.returned()]
            if back
        ]
        notices += [_ownerless(census[NOBODY])] * (census[NOBODY] > 0)
        notices += ["An erasure was interrupted, and is not signed. Run it again."] * bool(
            self.holder.intents
        )
        people = len(census.keys() - {NOBODY})
        return replace(self.outline(), rows=census.total(), people=people, notices=tuple(notices))

    def outline(self) -> Description:
        address = self.settings.address
        kind = f"the collection “{address.collection}” in {NAMES[address.store]}"
        return Description(noun="Index", kind=kind, guarantee=self._guarantee)

    @property
    def is_on_a_server(self) -> bool:
        return "server" in self.store.gaps

    def returned(self) -> list[str]:
        """Those who were answered as erased or not found, and have rows now."""
        barred, pseudonym = self.holder.barred(), self.snapshot.pseudonym
        held = self.holder.census.keys() - {NOBODY} if len(barred) else ()
        return sorted(one for one in held if one in barred and pseudonym(one) not in barred.doubtful)

    def live_traces(self, twins: LaterTwins) -> Iterator[tuple[str, str]]:
        census, address, barred = self.holder.census, self.settings.address, self.holder.barred()
        back = set(self.returned())
        twinned = {one for one in census.keys() - back - {NOBODY} if len(barred) and barred.has_twin_of(one)}
        if twins == "erase":
            back |= twinned
        elif twinned:
            warn(
                f"{sum(map(census.__getitem__, twinned)):,} row(s) of the index are under ids that are "
                "loosely equal to an erased one. Count them with --twins erase."
            )
        if back:
            rows = sum(map(census.__getitem__, back))
            yield (
                address.place,
                f"{address.collection!r} holds {rows:,} row(s) of {len(back):,} erased person(s)",
            )

    def sought(self, reading: ReadOptions) -> "Sought":
        from oblivia.tables.searching.pieces import Sought

        person = self.settings.address.person
        return Sought(person=person, columns=(person,), measures=(), typed_ids=True, options=reading)

    @property
    def _guarantee(self) -> Guarantee:
        """The weakest that it has given, or can give."""
        erasures = (entry.erasure for entry, _ in journal.read_all(self.snapshot))
        return Guarantee.weakest([self._best, *(one.guarantee for one in erasures if one and one.rows)])

    @property
    def _best(self) -> Guarantee:
        return guarantee_of(self.store.gaps)

    def _planned(self, named: Resolution, *, dry_run: bool) -> IndexEffect:
        holder = self.holder
        return IndexEffect(
            rows=sum(holder.census[person] or holder.intents[person].rows for person in named.held),
            people=len(named.held),
            method=REBUILD if _needs_rebuild(named) else NO_METHOD,
            guarantee=self._best,
            only_planned=dry_run,
        )

    def _intents(self, named: Resolution, prepared: Prepared) -> dict[str, Intent]:
        """What was found of each person now, and by an earlier run that was killed."""
        asked = [*named.erased, *named.not_found]
        now = _near_among(asked, {*prepared.rows, *prepared.kept})
        if not now <= _near_among(asked, self.holder.people()):
            raise WorkspaceError("Rows under an id of the request have just arrived. Run the command again.")
        intents = {}
        for person in named.held:
            rows, gaps, earlier = prepared.rows[person], set(prepared.gaps), self.holder.intents.get(person)
            if earlier and earlier.is_done:
                rows, gaps = rows + earlier.rows, gaps | set(earlier.gaps)
            elif not rows:
                rows = earlier.rows if earlier else self.holder.census[person]
                gaps |= set() if self.store.gaps else {"unsearched"}
            is_done = bool(earlier and earlier.is_done and not prepared.rows[person])
            intents[person] = Intent(rows=rows, gaps=tuple(sorted(gaps)), mark=prepared.mark, is_done=is_done)
        return intents


def _needs_rebuild(named: Resolution) -> bool:
    """A store that has no rows of someone may only be hiding them, so it is rebuilt for them too."""
    return bool(named.held or named.not_found or named.earlier)


def _near_among(people: list[str], held: Iterable[str]) -> set[str]:
    return set().union(*near(people, set(held) - {NOBODY}).values())


def _check_required(policy: Policy, gaps: frozenset[Gap]) -> None:
    """Before the store is touched, since that cannot be undone."""
    if policy.require and guarantee_of(gaps) != Guarantee.EXACT:
        why = " ".join(sentence for gap, sentence in GAPS.items() if gap in gaps)
        raise CheckFailedError(
            f"The result would be attested, short of --require {policy.require}, so nothing was changed. "
            f"Its receipt would say: {why} Remove the cause, or ask for less."
        )


def _warn_about(gaps: frozenset[Gap], ownerless: int) -> None:
    if "elsewhere" in gaps:
        warn(f"{GAPS['elsewhere']} Attach the store's other collections too, and erase the people there.")
    if ownerless:
        warn(_ownerless(ownerless))


def _ownerless(rows: int) -> str:
    return f"{rows:,} row(s) of the index have no id in the person field, so no request can reach them."
