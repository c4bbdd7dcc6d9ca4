"""The part of a personal receipt that a provable workspace adds."""

from typing import Any

from oblivia.ledger.absence import SortedTree
from oblivia.proofs.membership import Evidence, Presence
from oblivia.proofs.messages import Ingest, Run
from oblivia.workspace.proving.stored import Leaves, read_log
from oblivia.workspace.snapshot import Snapshot


def evidence_for(snapshot: Snapshot, person: str) -> dict[str, Any]:
    """Shows an erased person in the last ingest that held them, and not in the current model's run."""
    log, leaves, owner = read_log(snapshot), Leaves(snapshot), snapshot.pseudonym(person)

    def people_at(index: int) -> SortedTree:
        return SortedTree({leaf.owner for leaf in leaves.at(index)})

    presence, run = None, log.latest(Run)[0]
    if (held := leaves.last_held(owner)) is not None:
        ingest = log.latest(Ingest, before=held + 1)[0]
        presence = Presence(ingest=log.envelopes[ingest], inclusion=people_at(ingest).inclusion(owner))
    return Evidence(
        presence=presence, run=log.envelopes[run], absence=people_at(run).absence(owner)
    ).to_dict()
