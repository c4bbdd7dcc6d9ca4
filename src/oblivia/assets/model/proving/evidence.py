"""The part of a personal receipt that a provable workspace adds."""

from typing import Any

from oblivia.assets.model.proving.stored import Leaves, read_log
from oblivia.ledger.absence import SortedStream
from oblivia.proofs.membership import PersonEvidence, Presence
from oblivia.proofs.messages import Ingest, Log, Nonce, Run
from oblivia.store.snapshot import Snapshot


def evidence_for(snapshot: Snapshot, person: str) -> dict[str, Any] | None:
    """Shows an erased person in the last ingest that held them, and not in a later run, if there is one."""
    log, leaves, owner = read_log(snapshot), Leaves(snapshot), snapshot.pseudonym(person)

    def people_at(index: int) -> SortedStream:
        return SortedStream(lambda: leaves.people_at(index))

    presence, held = None, leaves.last_held(owner)
    last = log.latest(Run)[0]
    # Someone who never had a leaf left no mark of when they went, so go by whether that model still stands.
    if any(leaves.removed_since(last)) if held is None else held >= last:
        return None
    run = _best_run(log, snapshot, after=held or 0)
    if held is not None:
        ingest = log.latest(Ingest, before=held + 1)[0]
        presence = Presence(ingest=log.envelopes[ingest], inclusion=people_at(ingest).inclusion(owner))
    return PersonEvidence(
        presence=presence, run=log.envelopes[run], absence=people_at(run).absence(owner)
    ).to_dict()


def _best_run(log: Log, snapshot: Snapshot, after: int) -> int:
    """The latest under an auditor's nonce, whose root someone else could check. Or else the latest."""
    key = snapshot.public_key
    audited = [
        message.index + 1
        for message in log.messages[after + 1 :]
        if isinstance(message.body, Nonce) and message.body.draw.signer != key
    ]
    return audited[-1] if audited else log.latest(Run)[0]
