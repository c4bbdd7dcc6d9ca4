"""The steps of `restore`: bring a backup up to date with a newer ledger, and erase again what it says."""

import math
from collections.abc import Callable
from pathlib import Path

from oblivia.assets.asset import AnyAsset, Lost, Newer, lost
from oblivia.bookkeeping import journal
from oblivia.core.errors import CheckFailedError, InputError, UnreachableError, WorkspaceError, listing, warn
from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record, from_json, read_limited
from oblivia.ledger.entries import CONFIGURE, UNBAR, Entry, is_of_index
from oblivia.ledger.log import ExportedLedger, Item
from oblivia.register.records import Request
from oblivia.standings.holder import Holder
from oblivia.standings.resolving import SETTLE
from oblivia.store.transaction import Transaction
from oblivia.unlearning.policy import Policy
from oblivia.workspace.erasure import conclude

MAX_LEDGER_BYTES = 2 * 2**30


class Restoration(Record, frozen=True, kw_only=True):
    """The result of `restore`. Lost requests are open again, with their deadlines but no id or ticket."""

    entries: int = 0
    rows: int = 0
    people: int = 0
    guarantee: Guarantee
    model_sha256: str | None
    lost_additions: tuple[Lost, ...] = ()
    lost_exports: tuple[Lost, ...] = ()
    lost_requests: tuple[Request, ...] = ()
    lost_configurations: tuple[Lost, ...] = ()
    warnings: tuple[str, ...] = ()


def restore(
    asset: AnyAsset,
    path: Path,
    *,
    accept: bool,
    drop_rows: bool,
    configure: Callable[[], object] | None = None,
) -> Restoration:
    """`configure` runs once the newer entries are in, since an entry before them would fork the ledger."""
    if not (newer := _newer_entries(asset.files, path)):
        if configure:
            raise InputError("There is nothing to restore. Change the commands with `oblivia configure`.")
        now = asset.outline()
        return Restoration(guarantee=now.guarantee, model_sha256=now.sha256)
    if drop_rows and not any(entry.action == "replace" for entry, _ in newer):
        raise InputError("--drop-rows is for a backup whose rows were replaced since. Leave it out.")
    register = asset.register
    known = {(request.number, request.pseudonym) for request in register.requests}
    for entry, item in newer:
        journal.adopt(asset.files, item)
        register.apply(entry, item.annex)
    register.strike_everyone()
    configurations = () if configure else _lost_configurations(newer)
    if configure:
        configure()
    # Every row here is older than every newer entry, so no readmission among those saves one.
    answered = {pseudonym for _, item in newer for _, pseudonym in item.annex.batch}
    is_adrift = _has_lost_its_store(asset.holder, newer)
    people = set() if is_adrift else asset.holder.named(answered)
    # Receipts may have promised an exact result, so no budget may trade that away.
    policy = Policy(budget=math.inf, accept=accept)
    effect = asset.catch_up(newer, people, policy, drop_rows=drop_rows)
    conclude(asset, effect, policy, "restore")
    if not is_adrift:
        _warn_about_twins(asset.holder, newer, gone=people)
    _warn_about_readmissions(newer)
    lost_additions, now = asset.caught_up(newer, effect), asset.outline()
    return Restoration(
        entries=len(newer),
        rows=effect.rows,
        people=effect.people,
        guarantee=now.guarantee,
        model_sha256=now.sha256,
        lost_additions=lost_additions,
        lost_exports=tuple(lost(entry) for entry, _ in newer if entry.action in ("export", "proof")),
        lost_requests=tuple(
            r for r in register.requests if r.status == "open" and (r.number, r.pseudonym) not in known
        ),
        lost_configurations=configurations,
    )


def _newer_entries(files: Transaction, path: Path) -> list[tuple[Entry, Item]]:
    ledger = from_json(read_limited(path, MAX_LEDGER_BYTES), ExportedLedger, f"{path} as an exported ledger")
    key = files.public_key
    if not (ledger.head.is_signed_by(key) or ledger.head.hints_at(key)):
        raise CheckFailedError(
            f"{path} was not signed by this workspace's key. Use the ledger of this workspace."
        )
    entries, local = ledger.open(key), journal.read_all(files)
    for (entry, ours), theirs in zip(local, ledger.items, strict=False):
        if ours.envelope.content != theirs.envelope.content:
            raise WorkspaceError(
                f"The ledger has forked: {path} and {files.root} differ from entry {entry.index} on, "
                "so this copy was changed after the backup. Restore an untouched one, then redo its changes."
            )
    return list(zip(entries, ledger.items, strict=True))[len(local) :]


def _lost_configurations(newer: Newer) -> tuple[Lost, ...]:
    """Warns before any command runs, since the old one may be what fails."""
    entries = [entry for entry, _ in newer if entry.action == CONFIGURE]
    if changed := dict.fromkeys(name for entry in entries for name in entry.details["changed"]):
        advice = (
            "Run `oblivia index attach` on it afterwards."
            if is_of_index(entries[0])
            else "Run `oblivia configure` afterwards or, if the old ones fail, restore with "
            "--retrain-command, --score-command or --timeout."
        )
        warn(
            f"Changed after this backup was made: the {', the '.join(changed).replace('_', ' ')}. The ledger "
            f"does not say to what, so the backup keeps its own. {advice}"
        )
    return tuple(map(lost, entries))


def _has_lost_its_store(holder: Holder, newer: Newer) -> bool:
    """An index may have moved since. To attach the backup there first would fork its ledger."""
    if not any(entry.action == CONFIGURE and "place" in entry.details["changed"] for entry, _ in newer):
        return False
    try:
        holder.people()
    except UnreachableError:
        warn(
            "The store is no longer where this backup knew it, so nobody was looked for or erased. Once it "
            "is attached again, run `oblivia scan` to see whether erased people are in it."
        )
        return True
    return False


def _warn_about_readmissions(newer: Newer) -> None:
    added = [entry.index for entry, _ in newer if entry.action in ("add", "replace")]
    if added and any(entry.action == UNBAR for entry, _ in newer if entry.index > added[0]):
        warn(
            "People were readmitted after an addition that this backup lost, and are no longer kept out. "
            "Before you add that again, take out their rows from before they consented again."
        )


def _warn_about_twins(holder: Holder, newer: Newer, gone: set[str]) -> None:
    """A backup may hold a twin that had gone by the time of the answer."""
    if not any(item.annex.loose for _, item in newer):
        return
    if twins := sorted(filter(holder.barred().has_twin_of, set(holder.people()) - gone)):
        warn(f"Rows are held under {listing(twins)}, loosely equal to an id that was answered. {SETTLE}")
