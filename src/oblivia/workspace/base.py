"""What every workspace offers, whatever its asset: the register, receipts, `restore` and `scan`."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar

from msgspec.structs import replace

from oblivia.assets.asset import AnyAsset, Asset, E
from oblivia.assets.kinds import asset_of
from oblivia.bookkeeping import journal, ledger_files
from oblivia.core.errors import InputError, ObliviaError, warn
from oblivia.core.files import PathLike
from oblivia.core.results import with_warnings
from oblivia.ledger.entries import Entry
from oblivia.ledger.log import Head
from oblivia.ledger.receipts import Claim, Receipt
from oblivia.people.ids import PersonId, as_ids, as_list, canonical
from oblivia.register import requests
from oblivia.register.deadlines import Regime
from oblivia.register.records import Request, Submission
from oblivia.register.register import shown_requests
from oblivia.standings.holder import Holder
from oblivia.standings.present import PresentStanding, present_standings
from oblivia.standings.resolving import Missing, Twins, check_not_found, named_ids, resolve
from oblivia.store.snapshot import AssetKind, Snapshot
from oblivia.store.store import Store
from oblivia.tables.databases.database import Database
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.unlearning.policy import Policy
from oblivia.workspace import restoring, unbarring
from oblivia.workspace.erasure import Answered, erase_people
from oblivia.workspace.restoring import Restoration
from oblivia.workspace.unbarring import Unbarring

if TYPE_CHECKING:
    from oblivia.standings.screening import LaterTwins
    from oblivia.tables.id_lists import IdList
    from oblivia.workspace.scanning.results import Scan


T = TypeVar("T")
W = TypeVar("W", bound="BaseWorkspace")


class BaseWorkspace:
    _KIND: ClassVar[AssetKind | None] = None
    _takes_ids = True
    warnings: tuple[str, ...] = ()
    """Those of `create`, on the workspace that it returns."""

    def __init__(self, path: PathLike, *, signing_key: PathLike | None = None) -> None:
        self.path = Path(path)
        self._store = Store(path, self._KIND, signing_key=signing_key)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @property
    def public_key(self) -> Path:
        """The file with which anyone can check this workspace's receipts."""
        return self._store.view(Snapshot.public_key_path)

    def log(self) -> list[Entry]:
        """Every entry of the ledger, oldest first, with its signature and its place checked."""
        return [entry for entry, _ in self._store.view(journal.read_all)]

    def export_ledger(self, output: PathLike) -> Head:
        """Write the signed ledger with its pseudonyms and row keys, for `restore`."""
        return ledger_files.export_ledger(self._store, self._outside(output))

    def export_head(self, output: PathLike, *, since: PathLike | None = None) -> Head:
        """Write a signed head of the ledger and, given an older head, the proof that this one extends it."""
        return ledger_files.export_head(self._store, self._outside(output), since)

    def receipt(self, person: PersonId) -> Receipt:
        """One person's receipt. It names them, so give it to them and keep no copy."""
        self._check_takes_ids()
        (text,) = as_ids([person])
        claim = self._store.view(lambda snapshot: self._claim(snapshot, text))
        return Receipt(format=2, person=text, claims=(claim,))

    def read_ids(self, source: Source, *, reading: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
        """The ids in a file that has one a line, or in a table with this workspace's person column."""
        return self._id_list(source, reading).ids()

    def read_requests(self, source: Source, *, reading: ReadOptions = DEFAULT_OPTIONS) -> list[Submission]:
        """The same for `add_requests`, with any `received`, `regime` and `ticket` that the table gives."""
        from oblivia.register.request_files import read_submissions

        return read_submissions(self._id_list(source, reading))

    def knows(self, people: Iterable[PersonId]) -> set[str]:
        """Those of `people` who have rows here, or for whom a request was answered."""
        texts = as_ids(people)
        return set(texts) - set(self._strangers(texts))

    def standings(self, people: Iterable[PersonId]) -> dict[str, PresentStanding]:
        """For each id, as text, the answer that holds for it today. Nothing is changed."""
        self._check_takes_ids()
        texts = as_ids(people)
        return self._look(lambda holder: present_standings(holder, texts))

    def add_requests(
        self,
        people: Iterable[PersonId | Submission],
        *,
        received: date | None = None,
        regime: Regime = "gdpr",
        ticket: str = "",
    ) -> list[Request]:
        """Queue a request for each person, received today unless it or `received` says otherwise."""
        given = [
            one if isinstance(one, Submission) else Submission(person=as_ids([one])[0])
            for one in as_list(people)
        ]
        with self._changing() as asset:
            ids = self._canonical(asset.holder, (one.person for one in given))
            submissions = [replace(one, person=person) for one, person in zip(given, ids, strict=True)]
            return requests.add(asset.files, asset.register, submissions, received, regime, ticket)

    def amend_request(
        self,
        person: PersonId,
        *,
        new_id: PersonId | None = None,
        received: date | None = None,
        regime: Regime | None = None,
    ) -> Request:
        """Correct the id, the date or the regime of an open request. The register keeps that it was."""
        with self._changing() as asset:
            (old,) = self._ids(asset.holder, [person])
            new = None if new_id is None else self._ids(asset.holder, [new_id])[0]
            request = requests.amend(asset.files, asset.register, old, new, received, regime)
            if new not in (None, old) and asset.has_committed_to_erase(old):
                warn(
                    "The last commitment leaves out the former id, and a proof for it would erase that id's "
                    "rows. Run `oblivia proof commit` again."
                )
            return request

    def extend_requests(self, people: Iterable[PersonId], *, reason: str) -> list[Request]:
        """Move open requests to their regime's later deadline, unless the first has passed."""
        with self._changing() as asset:
            return requests.extend(asset.files, asset.register, self._ids(asset.holder, people), reason)

    def refuse_requests(self, people: Iterable[PersonId], *, reason: str) -> list[Request]:
        """Close open requests without erasing anything."""
        with self._changing() as asset:
            return requests.refuse(asset.files, asset.register, self._ids(asset.holder, people), reason)

    def requests(self) -> list[Request]:
        """The whole register, oldest first."""
        return self._look(shown_requests)

    @with_warnings
    def unbar(self, people: Iterable[PersonId]) -> Unbarring:
        """Let people who have consented again be added. No erased row comes back."""
        with self._changing() as asset:
            return unbarring.unbar(asset, self._ids(asset.holder, people))

    @with_warnings
    def restore(self, ledger: PathLike, *, accept: bool = False, drop_rows: bool = False) -> Restoration:
        """On an old copy, take over a newer exported ledger and erase again whatever it erased.

        Args:
            drop_rows: Erase all the copy's rows, where a fresh export has replaced them since.
        """
        with self._changing() as asset:
            return restoring.restore(asset, Path(ledger), accept=accept, drop_rows=drop_rows)

    @with_warnings
    def scan(
        self,
        folders: Sequence[PathLike | Database] = (),
        *,
        exclude: Sequence[str] = (),
        twins: "LaterTwins" = None,
        reading: ReadOptions | None = None,
    ) -> "Scan":
        """Verify every file here, and search `folders` for old models and erased rows. Nothing is deleted.

        The folders are clean only if the result has neither `traces` nor anything `unread`.

        Args:
            exclude: Patterns for the files and folders to leave out, such as `.git` or `*.png`.
            twins: With `erase`, ids that are loosely equal to an erased one count as traces too.
        """
        from oblivia.workspace.scanning import scan

        paths = [folders] if isinstance(folders, str | Path | Database) else list(folders)
        globs, options = as_list(exclude), reading or ReadOptions()
        return self._store.view(lambda snapshot: scan(self._asset(snapshot), paths, globs, options, twins))

    def _asset(self, snapshot: Snapshot) -> AnyAsset:
        return asset_of(snapshot)

    @contextmanager
    def _changing(self) -> Iterator[AnyAsset]:
        with self._store.change() as files:
            asset = self._asset(files)
            asset.begin()
            yield asset

    def _look(self, at: Callable[[Holder], T]) -> T:
        return self._store.view(lambda snapshot: at(self._asset(snapshot).holder))

    def _erase_people(
        self,
        asset: Asset[E],
        people: Iterable[PersonId] | None,
        policy: Policy,
        *,
        missing: Missing,
        twins: Twins | None,
        dry_run: bool = False,
    ) -> Answered[E]:
        """None stands for everyone who has an open request."""
        if people is None and asset.register.waiting:
            self._check_takes_ids()
        ids = None if people is None else self._ids(asset.holder, people)
        return erase_people(asset, ids, policy, missing=missing, twins=twins, dry_run=dry_run)

    def _ids(self, holder: Holder, people: Iterable[PersonId]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._canonical(holder, people)))

    def _canonical(self, holder: Holder, people: Iterable[PersonId]) -> list[str]:
        self._check_takes_ids()
        return named_ids(holder, people)

    def _strangers(self, people: Sequence[str], twins: Twins | None = None) -> dict[str, str]:
        """Those who have neither rows nor an answer here, each with any hint at a twin."""

        def look(holder: Holder) -> dict[str, str]:
            resolution = resolve(holder, ids := self._canonical(holder, people), twins)
            unknown = {*resolution.unknown, *resolution.unanswerable}
            pairs = zip(people, ids, strict=True)
            return {text: resolution.advice(person) for text, person in pairs if person in unknown}

        return self._look(look)

    def _id_list(self, source: Source, reading: ReadOptions) -> "IdList":
        from oblivia.tables.id_lists import IdList

        def held_among(texts: Iterable[str]) -> list[str]:
            return [text for text, held in self._look(lambda now: now.near(list(texts))).items() if held]

        holder = self._look(lambda holder: holder)
        return IdList(source, holder.person_column, holder.list_options(reading), holder.id_kind, held_among)

    def _outside(self, path: PathLike) -> Path:
        return outside(path, self.path)

    def _among_named(self) -> Self:
        """This workspace, which numbers its rows, as one of several of which others name people."""
        guarded = copy.copy(self)
        guarded._takes_ids = False
        return guarded

    def _check_takes_ids(self) -> None:
        if not self._takes_ids:
            raise _by_number_error(self.path)

    def _claim(self, snapshot: Snapshot, text: str) -> Claim:
        asset = self._asset(snapshot)
        person = canonical(text, asset.holder.id_kind)
        claim = journal.claim_for(snapshot, person)
        if claim is None or claim.membership is None:
            raise InputError(
                f"{self.path} has not erased {person!r}, so there is no receipt. Check the id, and whether "
                "their request is still open or was refused."
            )
        if claim.readmission:  # They may be held today, so nothing may be said of their absence.
            return claim
        if claim.membership.standing == "not-found":
            check_not_found(asset.holder, person)
        return claim if claim.membership.standing == "doubtful" else asset.with_evidence(claim, person)


def joint_receipt(workspaces: Sequence[BaseWorkspace], person: PersonId) -> Receipt:
    """One document for a person, with a part signed by each workspace."""
    if numbered := numbered_among_named(workspaces):
        raise _by_number_error(numbered[0].path)
    return receipt_under_ids([(workspace, person) for workspace in workspaces])


def receipt_under_ids(asked: Sequence[tuple[BaseWorkspace, PersonId]]) -> Receipt:
    """The same, where each workspace knows the person by an id of its own."""
    receipts = [workspace.receipt(person) for workspace, person in asked]
    if not receipts:
        raise InputError("A receipt needs at least one workspace.")
    claims = (
        replace(claim, person=None if receipt.person == receipts[0].person else receipt.person)
        for receipt in receipts
        for claim in receipt.claims
    )
    return replace(receipts[0], claims=tuple(claims))


def numbered_among_named(workspaces: Sequence[W]) -> list[W]:
    """Those that number their rows, unless all do. There, a person's id would mean someone else's row."""
    numbered = []
    for workspace in workspaces if len(workspaces) > 1 else ():
        with suppress(ObliviaError):  # One that cannot be read may have a person column.
            if workspace._look(lambda holder: holder.numbered):
                numbered.append(workspace)
    return numbered if len(numbered) < len(workspaces) else []


def _by_number_error(path: Path) -> InputError:
    return InputError(
        f"{path} has no person column, so an id that names a person elsewhere would here be the number of "
        "someone else's row. Run the command on this workspace alone, with the numbers of its own rows."
    )


def outside(path: PathLike, root: Path) -> Path:
    """No request would purge a stray file in a workspace, so none is written there."""
    if Path(os.path.realpath(path)).is_relative_to(root.resolve()):  # `resolve` raises at a loop of links.
        raise InputError(f"{path} is inside the workspace. Choose a place outside it.")
    return Path(path)
