"""What a receipt says, in plain sentences. `templates/account.js` is its counterpart in the browser."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from oblivia.core.evidence import Guarantee
from oblivia.core.records import Record
from oblivia.ledger.entries import is_of_index, short_ledger_id
from oblivia.ledger.keys import PublicKey
from oblivia.ledger.receipts import CheckedClaim, Receipt
from oblivia.report.sentences import CAUTIONS, INTRODUCTION, MONTHS, PART, UNSEEN, Sentence
from oblivia.workspace.checking import verify_with_rows

if TYPE_CHECKING:
    from oblivia.proofs.membership import CheckedEvidence

Facts = dict[str, str | bool | None]


class PlainAccount(Record, frozen=True, kw_only=True):
    introduction: list[str]
    parts: list[dict[str, list[str]]]
    cautions: list[str]


def account_of(receipt: Receipt, keys: Sequence[PublicKey]) -> PlainAccount:
    """Raises `CheckFailedError` unless every part of the receipt holds."""
    checked, evidence = verify_with_rows(receipt, keys)
    ids = {
        (claim.person, claim.entry.id_kind == "row") for claim in checked.claims if claim.person is not None
    }
    count = len(checked.claims)
    facts: Facts = {"several": count > 1, "parts": f"{count:,}", "different_ids": len(ids) > 1}
    indexes = sum(is_of_index(claim.entry) for claim in checked.claims)
    facts |= {"indexes": indexes > 0, "models": indexes < count}
    return PlainAccount(
        introduction=_say(INTRODUCTION, facts),
        parts=[_part(*pair) for pair in zip(checked.claims, evidence, strict=True)],
        cautions=_say(CAUTIONS, facts),
    )


def _part(claim: CheckedClaim, evidence: "CheckedEvidence | None") -> dict[str, list[str]]:
    facts = _of_entry(claim) | _of_erasure(claim) | _of_later_entries(claim) | _of_rows(claim, evidence)
    erasure = claim.entry.erasure
    limits = erasure.limits if erasure and claim.standing != "doubtful" else ()
    said = {section: _say(sentences, facts) for section, sentences in PART.items()}
    return said | {"limits": list(map(_visible, limits))}


def _of_entry(claim: CheckedClaim) -> Facts:
    entry, agent, of_index = claim.entry, "mode" in claim.entry.details, is_of_index(claim.entry)
    return {
        (claim.standing or "batch").replace("-", "_"): True,
        "personal": claim.person is not None,
        "person": claim.person,
        "numbered": entry.id_kind == "row",
        "agent": agent,
        "base_model": "base_model" in entry.details,
        "thing": "agent" if agent else "index" if of_index else "model",
        "of_index": of_index,
        "unit": "episode" if agent else "record",
        "deleted": not agent and entry.model_sha256 is None and entry.retrained == Guarantee.EXACT,
        "day": _day(entry.time),
        "time": entry.time,
        "index": str(entry.index),
        "action": entry.action,
        "ledger": short_ledger_id(entry.ledger_id),
        "key": claim.key_fingerprint,
        "model": entry.model_sha256,
        "export": entry.export_sha256,
    }


def _of_erasure(claim: CheckedClaim) -> Facts:
    if (erasure := claim.entry.erasure) is None:
        return {}
    unit, audit = "episode" if "mode" in claim.entry.details else "record", erasure.audit
    return {
        "erasure": True,
        # What was done for the others in a batch is not said of someone for whom nothing was erased.
        "acted": erasure.rows > 0 and claim.standing in ("erased", None),
        "rows": _counted(erasure.rows, unit, f"{unit}s"),
        "people": erasure.people > 0
        and claim.entry.id_kind != "row"
        and _counted(erasure.people, "person", "people"),
        "column": erasure.column,
        "by_words": erasure.selection == "where" and erasure.column is None,
        "restored": erasure.selection == "restore",
        "overridden": erasure.accepted,
        "method": erasure.method,
        "guarantee": erasure.guarantee,
        erasure.guarantee: True,
        **(
            {audit.verdict.replace("-", "_"): True, "audit": f"{audit.verdict}. {audit.reason}"}
            if audit
            else {}
        ),
    }


def _of_later_entries(claim: CheckedClaim) -> Facts:
    facts: Facts = {}
    if (later := claim.upgrade) and claim.standing != "doubtful":
        facts |= {
            "upgraded": True,
            "later_day": _day(later.time),
            "later_model": later.model_sha256,
            "later_guarantee": later.retrained,
            "later_exact": later.retrained == Guarantee.EXACT,
        }
    if claim.readmission:
        facts |= {"readmitted": True, "readmitted_day": _day(claim.readmission.time)}
    return facts


def _of_rows(claim: CheckedClaim, evidence: "CheckedEvidence | None") -> Facts:
    if evidence is None or claim.standing == "doubtful":
        return {}
    return {
        "listed": evidence.included_at is not None,
        "listed_day": _day(evidence.included_at or ""),
        "unlisted": True,
        "unlisted_day": _day(evidence.absent_at),
        "other_model": evidence.model_sha256 != claim.entry.model_sha256,
        "listed_model": evidence.model_sha256,
        "people_root": evidence.people_root,
    }


def _say(sentences: Sequence[Sentence], facts: Mapping[str, object]) -> list[str]:
    return [
        _visible(text.format_map(facts))
        for when, text in sentences
        if all(bool(facts.get(name.lstrip("!"))) != name.startswith("!") for name in when.split())
    ]


def _visible(text: str) -> str:
    return re.sub(UNSEEN, lambda found: f"\\u{ord(found[0]):04x}", text)


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _day(time: str) -> str:
    found = re.match("([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})", time)
    return f"{int(found[3])} {MONTHS[int(found[2]) - 1]} {found[1]}" if found else f"“{time}”"
