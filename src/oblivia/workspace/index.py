"""`IndexWorkspace`: one Python call for each command on a vector index."""

import time
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Literal, Self

from msgspec.structs import replace

from oblivia.assets import trust
from oblivia.assets.index.asset import IndexAsset
from oblivia.assets.index.service import code_of, service_of
from oblivia.assets.index.settings import INDEX, IndexSettings
from oblivia.bookkeeping import journal
from oblivia.core.errors import InputError, warn
from oblivia.core.evidence import Guarantee
from oblivia.core.files import PathLike
from oblivia.core.records import Record
from oblivia.core.results import with_warnings
from oblivia.indexes.kinds import locate, store_at
from oblivia.indexes.store import NOBODY, Address, Searched, StoreKind
from oblivia.ledger.entries import CONFIGURE
from oblivia.people.ids import DeclaredKind, PersonId, declared_kind
from oblivia.standings.resolving import Missing, Twins, check_options
from oblivia.store.snapshot import MANIFEST, Snapshot
from oblivia.unlearning.policy import Policy
from oblivia.workspace.base import BaseWorkspace


class IndexStatus(Record, frozen=True, kw_only=True):
    """
    Attributes:
        returned_people: Those who were answered, and have rows in the store again.
        returned: Their ids, which no register has any longer.
        unsigned_people: Those whose erasure was interrupted.
    """

    store: StoreKind
    place: str
    collection: str
    person: str
    id_kind: DeclaredKind
    rows: int
    people: int
    ownerless_rows: int
    guarantee: Guarantee
    public_key: Path
    barred_people: int
    returned_people: int
    returned: tuple[str, ...]
    unsigned_people: int
    doubtful_people: int
    open_requests: int
    overdue_requests: int
    next_deadline: date | None
    warnings: tuple[str, ...] = ()


class IndexOutcome(Record, frozen=True, kw_only=True):
    """`vectors` and `texts` are None where no files were searched."""

    rows: int
    people: int
    not_found: int
    already_erased: int
    doubtful: tuple[str, ...]
    twins: tuple[str, ...]
    method: str
    guarantee: Guarantee
    vectors: Searched | None
    texts: Searched | None
    limits: tuple[str, ...]
    receipt: str | None
    dry_run: bool
    seconds: float
    warnings: tuple[str, ...] = ()


class IndexWorkspace(BaseWorkspace):
    """The ledger and the register of one collection in a vector store. This opens one; `attach` makes one.

    Args:
        signing_key: The private key, if it is kept outside the workspace.
    """

    _KIND = "index"

    @classmethod
    @with_warnings
    def attach(
        cls,
        path: PathLike,
        store: str,
        *,
        collection: str,
        person: str,
        id_kind: DeclaredKind = "text",
        stop_command: str | Sequence[str] | None = None,
        start_command: str | Sequence[str] | None = None,
        signing_key: PathLike | None = None,
        group: str | None = None,
    ) -> Self:
        """Make a workspace for a collection. On its own workspace, this changes its place and commands.

        Args:
            store: `chroma:FOLDER`, `lancedb:FOLDER`, or the URL of a PostgreSQL database with pgvector.
            person: The field that holds the id of each row's person.
            stop_command, start_command: They run before and after each rebuild.
        """
        kind, place = locate(store)
        address = Address(
            store=kind, place=place, collection=collection, person=person, id_kind=declared_kind(id_kind)
        )
        workspace, service = cls(path, signing_key=signing_key), service_of(stop_command, start_command)
        if workspace.path.resolve().is_relative_to(Path(place).resolve()):
            raise InputError(f"{path} is inside the store, which is rebuilt. Choose a place outside it.")
        settings = IndexSettings(address=replace(address, person=store_at(address).check()), service=service)
        is_new = not (workspace.path / MANIFEST).exists()
        with workspace._store.create(group=group) if is_new else workspace._store.change() as files:
            changed = [] if is_new else _changes(files.record(INDEX, IndexSettings), settings)
            files.put_record(INDEX, settings)
            asset = IndexAsset(files)
            asset.holder.census = asset.store.census()  # Here alone, what fails is the arguments.
            now = asset.describe()
            if now.rows and not now.people:
                raise InputError(f"No row of {collection!r} has an id under {person!r}. Check --person.")
            for notice in now.notices:
                warn(notice)
            if is_new:
                journal.append(files, "attach", details=asset.details | {"rows": now.rows})
            elif changed:
                journal.append(files, CONFIGURE, details=asset.details | {"changed": changed})
            trust.allow(files, code_of(service))
        return workspace

    @with_warnings
    def status(self) -> IndexStatus:
        def read(snapshot: Snapshot) -> IndexStatus:
            asset = IndexAsset(snapshot)
            now, address, barred = asset.describe(), asset.settings.address, asset.holder.barred()
            for notice in now.notices:
                warn(notice)
            return IndexStatus(
                **address.to_dict(),
                rows=now.rows or 0,
                people=now.people or 0,
                ownerless_rows=asset.holder.census[NOBODY],
                guarantee=now.guarantee,
                public_key=snapshot.public_key_path(),
                barred_people=len(barred),
                returned_people=len(returned := asset.returned()),
                returned=tuple(returned),
                unsigned_people=len(asset.holder.intents),
                doubtful_people=len(barred.doubtful),
                **asset.register.due()._asdict(),
            )

        return self._store.view(read)

    @with_warnings
    def forget(
        self,
        *,
        people: Iterable[PersonId] | None = None,
        pending: bool = False,
        missing: Missing = "error",
        twins: Twins | None = None,
        require: Literal["exact", "forgotten"] | None = None,
        accept: bool = False,
        dry_run: bool = False,
    ) -> IndexOutcome:
        """Rebuild the index without these people, or all who have an open request, and sign a receipt.

        The arguments are those of `Workspace.forget`. With `accept`, a LanceDB table may lose its tags and
        branches, and a PostgreSQL delete may also write to other tables.
        """
        started = time.perf_counter()
        if (people is None) != pending:
            raise InputError("Say whom to erase with exactly one of --person, --from and --pending.")
        check_options(missing, twins, named=not pending)
        with self._changing() as asset:
            policy = Policy(require=require, accept=accept)
            answered = self._erase_people(
                asset, people, policy, missing=missing, twins=twins, dry_run=dry_run
            )
        effect, named = answered.effect, answered.named
        return IndexOutcome(
            rows=effect.rows,
            people=effect.people,
            not_found=len(named.not_found),
            already_erased=len(named.earlier),
            doubtful=tuple(named.doubtful),
            twins=named.remaining_twins,
            method=effect.method,
            guarantee=answered.guarantee,
            vectors=effect.vectors,
            texts=effect.texts,
            limits=answered.limits,
            receipt=None if answered.receipt is None else str(answered.receipt),
            dry_run=dry_run,
            seconds=time.perf_counter() - started,
        )

    def trust(self) -> tuple[str, ...]:
        """Allow this folder to run the commands that it names. Returns them."""

        def allow(snapshot: Snapshot) -> tuple[str, ...]:
            trust.allow(snapshot, code := code_of(IndexAsset(snapshot).settings.service))
            return code

        return self._store.view(allow)


def _changes(old: IndexSettings, new: IndexSettings) -> list[str]:
    """Receipts speak of one collection and its ids, so only the way to it may change."""
    if replace(old.address, place=new.address.place) != new.address:
        raise InputError(
            f"This workspace is for {old.address.collection!r} in {old.address.store}, by the field "
            f"{old.address.person!r} with {old.address.id_kind} ids. Give the same, or choose another folder."
        )
    differs = {"place": old.address != new.address, "commands": old.service != new.service}
    return [name for name, is_changed in differs.items() if is_changed]
