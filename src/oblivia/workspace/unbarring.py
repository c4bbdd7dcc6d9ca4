"""The steps of `unbar`: people who have consented again may be added, and nothing that was erased returns."""

from collections.abc import Sequence

from oblivia.assets.asset import AnyAsset
from oblivia.bookkeeping import journal
from oblivia.core.errors import InputError, listing, warn
from oblivia.core.records import Record
from oblivia.ledger.entries import UNBAR, Annex
from oblivia.standings.resolving import SETTLE, resolve
from oblivia.store.snapshot import receipt_path


class Unbarring(Record, frozen=True, kw_only=True):
    people: int
    already_readmitted: int
    receipt: str | None
    """The signed entry. None if everyone had been readmitted before."""
    warnings: tuple[str, ...] = ()


def unbar(asset: AnyAsset, people: Sequence[str]) -> Unbarring:
    """`people` are canonical ids. If one of them cannot be readmitted, none is."""
    files, holder, register = asset.files, asset.holder, asset.register
    if holder.numbered:
        raise InputError(
            f"{files.root} knows people only by numbers, which are never given out again, so it keeps "
            "nobody out. Add their data as you would anyone's."
        )
    barred = holder.barred()
    names = {person: files.pseudonym(person) for person in people}
    kept_out = [person for person in people if names[person] in barred.entries]
    _refuse_unsettled(asset, kept_out)
    if asking := [person for person in people if register.open_request(names[person].hex())]:
        raise InputError(
            f"A request is open for {listing(asking)}, so nobody was readmitted. Carry it out with "
            "`forget --pending` or, if they took it back, close it with `oblivia request refuse`."
        )
    others = (person for person in people if names[person] not in barred.entries)
    if strangers := [person for person in others if names[person] not in barred.readmitted]:
        hint = "A loosely equal id is. " * any(map(barred.has_twin_of, strangers))
        raise InputError(
            f"{listing(strangers)}: this id is not kept out of {files.root}, so nobody was readmitted. "
            f"{hint}Give each id as it was erased, and leave out those that never were."
        )
    receipt = None
    if kept_out:
        annex = Annex(readmitted=tuple(sorted(names[person].hex() for person in kept_out)))
        entry = journal.append(
            files,
            UNBAR,
            annex=annex,
            id_kind=holder.id_kind,
            details={"readmitted": len(kept_out)},
            date_only=holder.discreet,
        )
        register.apply(entry, annex)
        register.save(files)
        receipt = str(receipt_path(files.root, entry.index))
    if twinned := list(filter(holder.barred().has_twin_of, people)):
        warn(
            f"An id that is loosely equal to {listing(twinned)} is still kept out. If it is the same "
            "person's, readmit it too."
        )
    return Unbarring(people=len(kept_out), already_readmitted=len(people) - len(kept_out), receipt=receipt)


def _refuse_unsettled(asset: AnyAsset, people: list[str]) -> None:
    """A readmission would hide that their rows may never have been erased."""
    resolution = resolve(asset.holder, people)
    returned = resolution.held.intersection(asset.returned())
    if held := resolution.held - returned:
        raise InputError(
            f"Rows of {listing(sorted(held))} are held from before their request, so nobody was "
            "readmitted. Run `oblivia forget --person` for them first."
        )
    if doubtful := resolution.doubtful:
        advice = f"{resolution.hint(doubtful)} {SETTLE}".strip()
        raise InputError(f"The answer to {listing(doubtful)} is doubtful, so nobody was readmitted. {advice}")
    if returned:
        warn(
            f"Rows of {listing(sorted(returned))} have come in since their answer, and stay. Make sure that "
            "their consent covers those."
        )
