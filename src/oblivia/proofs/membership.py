"""An erased person's evidence: they were among the owners of the logged rows, and are not behind the model.

Absence rests on the tree being sorted and true to the rows. Only `proof verify` shows that, for the same
root.
"""

from typing import Any

from oblivia.core.errors import CheckFailedError
from oblivia.core.records import Record, from_json, to_json
from oblivia.ledger.absence import Absence
from oblivia.ledger.entries import pseudonym_of
from oblivia.ledger.envelope import Envelope
from oblivia.ledger.keys import PublicKey
from oblivia.ledger.merkle import Inclusion
from oblivia.proofs.messages import MESSAGE, Ingest, Message, Run


class Presence(Record, frozen=True, kw_only=True):
    ingest: Envelope
    inclusion: Inclusion


class Evidence(Record, frozen=True, kw_only=True):
    """`presence` is None for a person who had no training rows."""

    presence: Presence | None
    run: Envelope
    absence: Absence


class CheckedEvidence(Record, frozen=True, kw_only=True):
    included_at: str | None
    absent_at: str
    people_root: str
    model_sha256: str
    summary: str


def parse(rows: dict[str, Any]) -> Evidence:
    return from_json(to_json(rows), Evidence, "the receipt's proof of absence")


def check(rows: dict[str, Any], *, person: str, salt: bytes, key: PublicKey) -> CheckedEvidence:
    evidence, pseudonym = parse(rows), pseudonym_of(salt, person)
    after = evidence.run.open(MESSAGE, Message, key)
    if not isinstance(run := after.body, Run) or not evidence.absence.holds(
        pseudonym, count=run.roots.people, root=run.roots.people_root
    ):
        raise CheckFailedError("The receipt does not show that the person is absent from the training rows.")
    included_at = None
    if presence := evidence.presence:
        before = presence.ingest.open(MESSAGE, Message, key)
        if not (
            isinstance(ingest := before.body, Ingest)
            and before.log_id == after.log_id
            and before.index < after.index
            and presence.inclusion.holds(
                pseudonym, size=ingest.roots.people + 2, root=ingest.roots.people_root
            )
        ):
            raise CheckFailedError("The receipt does not show that the person was among the earlier rows.")
        included_at = before.time
    had = f"The person had training rows on {included_at[:10]}, and has" if included_at else "The person has"
    return CheckedEvidence(
        included_at=included_at,
        absent_at=after.time,
        people_root=run.roots.people_root,
        model_sha256=run.model_sha256,
        summary=(
            f"{had} none among those committed for the model {run.model_sha256[:12]} on {after.time[:10]}. "
            f"A verified proof with the people root {run.roots.people_root[:12]} confirms that list."
        ),
    )
