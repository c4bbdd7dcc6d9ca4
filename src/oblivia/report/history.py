"""What a report says about one workspace, all read from one state of it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from oblivia.assets.asset import AnyAsset, Description
from oblivia.assets.kinds import asset_of
from oblivia.core.errors import UnreachableError, warn
from oblivia.core.files import PathLike
from oblivia.ledger.entries import Entry, find_upgrade
from oblivia.ledger.keys import fingerprint
from oblivia.register.records import Request
from oblivia.register.register import Due, shown_requests
from oblivia.store.snapshot import Snapshot
from oblivia.store.store import Store
from oblivia.workspace.base import BaseWorkspace, outside
from oblivia.workspace.scanning import verify

_UNREACHABLE = (
    "The store could not be read when this report was written. So it does not say what the index holds "
    "today, or whether erased people are in it again."
)


@dataclass(frozen=True)
class History:
    name: str
    asset: Description
    due: Due
    barred_people: int
    doubtful_people: int
    readmitted_people: int
    """Those who have not been barred again."""
    requests: list[Request]
    entries: list[Entry]
    key_fingerprint: str

    @property
    def erasures(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.erasure]

    @property
    def is_index(self) -> bool:
        return self.asset.noun == "Index"

    @property
    def limits(self) -> Counter[str]:
        """How many of the erasures signed each."""
        return Counter(limit for entry in self.entries if entry.erasure for limit in entry.erasure.limits)

    def past_former_deadline(self, today: date) -> int:
        """How many requests are in time only because a correction put their deadline off."""
        return sum(r.missed_former_deadline(today) and r.days_left(today) >= 0 for r in self.requests)

    def answer_to(self, request: Request) -> Entry | None:
        """The entry that erased the request's person, if one did."""
        return (
            self.entries[request.entry] if request.status == "erased" and request.entry is not None else None
        )

    def upgrade_of(self, entry: Entry) -> Entry | None:
        return find_upgrade(entry, itertools.islice(self.entries, entry.index + 1, None))


def histories(workspaces: BaseWorkspace | Sequence[BaseWorkspace], output: PathLike) -> list[History]:
    """Every file and signature is verified on the way, and that `output` lies in none of the workspaces."""
    paths = [one.path for one in ([workspaces] if isinstance(workspaces, BaseWorkspace) else workspaces)]
    for path in paths:
        outside(output, path)
    return [Store(path).view(_history) for path in paths]


def _history(snapshot: Snapshot) -> History:
    asset = asset_of(snapshot)
    barred = asset.holder.barred()
    return History(
        name=snapshot.root.resolve().name,
        asset=_described(asset),
        due=asset.register.due(),
        barred_people=len(barred),
        doubtful_people=len(barred.doubtful),
        readmitted_people=len(barred.readmitted.keys() - barred.entries.keys()),
        requests=shown_requests(asset.holder),
        entries=[entry for entry, _ in verify(snapshot)],
        key_fingerprint=fingerprint(snapshot.public_key),
    )


def _described(asset: AnyAsset) -> Description:
    """The cause may name a path or a host, so it goes to the operator and not into the report."""
    try:
        return asset.describe()
    except UnreachableError as cause:
        warn(f"The report does not say what the store of {asset.snapshot.root} holds today. {cause}")
        return replace(asset.outline(), notices=(_UNREACHABLE,))
