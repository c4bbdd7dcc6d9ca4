"""Receipts of every sort, signed without a workspace, so that they can say anything."""

import base64
from datetime import date

from msgspec.structs import replace

from oblivia.core.evidence import Guarantee, Verdict
from oblivia.core.hashing import digest
from oblivia.ledger.absence import SortedTree
from oblivia.ledger.entries import KIND, READMITTED, UNBAR, Audit, Entry, Erasure, batch_leaf, pseudonym_of
from oblivia.ledger.envelope import Envelope
from oblivia.ledger.keys import PrivateKey, public_pem
from oblivia.ledger.merkle import Tree
from oblivia.ledger.receipts import Claim, Membership, Readmission, Receipt
from oblivia.people.ids import canonical
from oblivia.proofs.membership import PersonEvidence, Presence
from oblivia.proofs.messages import MESSAGE, Ingest, Message, Roots, Run

ISSUER, SECOND, STRANGER = (PrivateKey.from_private_bytes(digest("key", number)) for number in range(3))
KEYS = [ISSUER.public_key(), SECOND.public_key()]
PEMS = [public_pem(key).decode() for key in KEYS]
SALT, LEDGER, MODEL = digest("salt"), digest("ledger").hex(), digest("model").hex()
OTHERS = [digest("other", number) for number in range(6)]
LIMIT = "Rows of other people remain."


def audit(verdict):
    return Audit(verdict=Verdict(verdict), rate=0.25, interval=(0.125, 0.5), reason="It was measured.")


def erasure(guarantee="exact", **changes):
    one = Erasure(rows=1234, people=7, method="downdate", guarantee=Guarantee(guarantee), limits=(LIMIT,))
    return replace(one, **changes)


def entry(tree, **changes):
    one = Entry(
        ledger_id=LEDGER,
        index=3,
        previous_root=LEDGER,
        time="2026-03-04T10:00:00+00:00",
        local_day=date(2026, 3, 5),
        action="forget",
        annex_sha256=LEDGER,
        batch_root=tree.root,
        batch_size=tree.size,
        model_sha256=MODEL,
        export_sha256=digest("export").hex(),
        erasure=erasure(),
        details={"total_rows": 9},
    )
    return replace(one, **changes)


def _batch(standing, name):
    return Tree([*OTHERS[:4], batch_leaf(standing, name), *OTHERS[4:]])


def claim(person="anna", standing="erased", *, key=ISSUER, upgrade=None, readmit=None, rows=None, **changes):
    """`upgrade` and `readmit` are changes to a later entry, and `rows` is the argument of `evidence`."""
    name = pseudonym_of(SALT, canonical(person, changes.get("id_kind", "text")))
    tree, again = _batch(standing, name), _batch(READMITTED, name)
    later = {"index": 8, "time": "2026-05-06T10:00:00+00:00", "erasure": None}
    retraining = later | {"action": "retrain", "retrained": Guarantee.EXACT} | (upgrade or {})
    unbarring = later | {"action": UNBAR, "index": 9, "time": "2026-07-08"} | (readmit or {})
    readmission = Readmission(
        envelope=Envelope.seal(KIND, entry(again, **unbarring), key), inclusion=again.inclusion(4)
    )
    return Claim(
        envelope=Envelope.seal(KIND, entry(tree, **changes), key),
        membership=Membership(standing=standing, salt=SALT.hex(), inclusion=tree.inclusion(4)),
        upgrade=None if upgrade is None else Envelope.seal(KIND, entry(tree, **retraining), key),
        readmission=None if readmit is None else readmission,
        rows=None if rows is None else evidence(name, key, **rows),
    )


def evidence(name, key, *, present=True, kept=False, before=(), after=(), model=MODEL):
    """Someone who is `kept` is still on the later list, and gets the absence of the hash next to theirs."""
    earlier = SortedTree([*OTHERS, name])
    later = earlier if kept else SortedTree(OTHERS)
    absent = (int.from_bytes(name) + kept).to_bytes(32)

    def roots(tree):
        return Roots(rows=9, rows_root=LEDGER, people=tree.count, people_root=tree.root)

    def message(index, body, changes):
        time = f"2026-02-0{index}T10:00:00+00:00"
        one = Message(log_id=LEDGER, index=index, previous=LEDGER, time=time, body=body)
        return Envelope.seal(MESSAGE, replace(one, **dict(changes)), key)

    ingest = Ingest(layout_sha256=LEDGER, recipe_sha256=LEDGER, roots=roots(earlier))
    run = Run(roots=roots(later), preprocessing_sha256=LEDGER, checkpoints_root=LEDGER, model_sha256=model)
    presence = Presence(ingest=message(1, ingest, before), inclusion=earlier.inclusion(name))
    return PersonEvidence(
        presence=presence if present else None, run=message(4, run, after), absence=later.absence(absent)
    ).to_dict()


def personal(person="anna", standing="erased", **changes):
    return Receipt(format=2, person=person, claims=(claim(person, standing, **changes),))


def batch(**changes):
    return Receipt(format=2, claims=(replace(claim(**changes), membership=None),))


def joint():
    other = claim("anna@example.com", "not-found", key=SECOND, readmit={})
    first = claim(erasure=erasure("approximate", audit=audit("inconclusive")), upgrade={})
    return Receipt(format=2, person="anna", claims=(first, replace(other, person="anna@example.com")))


def signature(media_type, payload, key=ISSUER):
    """As it stands in an envelope, for any bytes at all."""
    signed = b"DSSEv1 %d %b %d %b" % (len(media_type), media_type.encode(), len(payload), payload)
    return {"sig": base64.b64encode(key.sign(signed)).decode()}


def kinds():
    """Valid receipts that, between them, draw every sentence."""
    gone = {"model_sha256": None, "export_sha256": None}
    agent, approximate = gone | {"details": {"mode": "exact"}}, erasure("approximate")
    index, rebuilt = gone | {"details": {"store": "chroma"}}, erasure(method="rebuild")
    return {
        "index": personal(**index, erasure=rebuilt),
        "index, attested": personal(**index, erasure=erasure("attested")),
        "index, not found": personal(standing="not-found", **index, erasure=erasure("attested")),
        "index, doubtful": personal(standing="doubtful", **index),
        "index, readmitted": personal(**index, erasure=rebuilt, readmit={}),
        "index, restored": batch(**index, erasure=erasure(selection="restore")),
        "model and index": replace(personal(), claims=(claim(), claim(key=SECOND, **index))),
        "erased": personal(),
        "not found": personal(standing="not-found"),
        "not found, approximate": personal(standing="not-found", erasure=approximate),
        "doubtful": personal(standing="doubtful", erasure=approximate, upgrade={}, rows={}),
        "attested": personal(erasure=erasure("attested", selection="restore")),
        "upgraded": personal(erasure=approximate, upgrade={}),
        "upgraded, attested": personal(erasure=approximate, upgrade={"retrained": Guarantee.ATTESTED}),
        "upgraded, deleted": personal(erasure=approximate, upgrade=gone),
        "overridden": personal(erasure=erasure("approximate", accepted=True, audit=audit("not-forgotten"))),
        "forgotten": personal(erasure=erasure("approximate", audit=audit("forgotten"))),
        "over-forgotten": personal(erasure=erasure("approximate", audit=audit("over-forgotten"))),
        "inconclusive": personal(erasure=erasure(audit=audit("inconclusive"))),
        "deleted": personal(**gone, retrained=Guarantee.EXACT),
        "deleted, attested": personal(**gone, retrained=Guarantee.EXACT, erasure=erasure("attested")),
        "agent": personal(**agent),
        "agent, approximate": personal(**agent, erasure=approximate),
        "fine-tuned": personal(details={"base_model": "a/b"}),
        "fine-tuned, upgraded": personal(details={"base_model": "a/b"}, erasure=approximate, upgrade={}),
        "row": personal("17", id_kind="row"),
        "readmitted": personal(readmit={}),
        "not found, readmitted": personal(standing="not-found", readmit={}),
        "listed": personal(rows={}),
        "never listed": personal(rows={"present": False, "model": LEDGER}),
        "by words": batch(erasure=erasure("approximate", selection="where", rows=1, people=0)),
        "batch": batch(erasure=erasure(column="town", selection="where", rows=1, people=0)),
        "no erasure": batch(action="train", erasure=None),
        "joint": joint(),
        "format 1": replace(personal(export_sha256=None), format=1),
    }
