"""An audit from scores alone: sort the erased rows by the test that suits their class, and join the verdicts."""

import math

import numpy as np
from msgspec.structs import replace

from oblivia.auditing.class_audit import audit_classes
from oblivia.auditing.finding import Finding
from oblivia.auditing.methods import Method, method_named
from oblivia.auditing.overlap import refuse_overlap
from oblivia.auditing.rate_audit import audit_rate
from oblivia.auditing.samples import Samples
from oblivia.auditing.scores import Mask, Scores, ScoreSets
from oblivia.core.errors import InputError
from oblivia.core.evidence import Verdict
from oblivia.core.hashing import derive_seed

# One verdict speaks for all the erased rows, so the gravest part decides.
_GRAVITY = (Verdict.NOT_FORGOTTEN, Verdict.OVER_FORGOTTEN, Verdict.INCONCLUSIVE, Verdict.FORGOTTEN)


def audit_scores(
    *,
    forgotten: Scores,
    members: Scores,
    unseen: Scores | None,
    original: ScoreSets | None = None,
    method: str | Method = "witness",
    seed: int = 0,
    strict: bool = True,
) -> Finding:
    """Test whether a model has forgotten some rows, from its scores on three disjoint sets.

    Args:
        forgotten: The rows that the model trained on and should have forgotten.
        members: Training rows that it keeps.
        unseen: Rows from the same source that neither training nor forgetting has seen.
        original: The scores of the model before forgetting, on the same rows in the same order. They show
            whether the audit could have said no, and whether the references suit the erased rows.
        method: A name, or a method with options.
        strict: Refuse sets that are empty, overlap, or lack a class. Without it those that cannot be
            audited give `inconclusive`, as suits a gate.
    """
    chosen = method_named(method)
    if unseen is None or not (len(forgotten) and len(members) and len(unseen)):
        empty = "erased training rows" if not len(forgotten) else "unseen rows" if not unseen else "members"
        if strict:
            raise InputError(f"There are no {empty}. An audit needs forgotten, member and unseen rows.")
        return replace(
            Finding.untested(f"There are no {empty} for the audit to compare."), method=chosen.name
        )
    sets = ScoreSets(forgotten, members, unseen)
    control = None if original is None else ScoreSets(*original)
    _refuse_misfits(sets, control)
    if strict:
        refuse_overlap(sets)
        _refuse_unreferenced(sets)

    finding = _joined(_parts(sets, control, chosen, derive_seed("audit", seed)))
    not_tested = dict(finding.not_tested)
    if control is None:
        not_tested["control"] = "The original model's scores were not given."
    elif all(np.array_equal(now.logits, then.logits) for now, then in zip(sets, control, strict=True)):
        reason = "The scores are identical to the original model's, so this is the original or a copy of it."
        finding = replace(
            finding, verdict=Verdict.NOT_FORGOTTEN, reason=reason, powered=True, people_needed=None
        )
    statistics = {name: float(f"{x:.4g}") for name, x in finding.statistics.items() if math.isfinite(x)}
    return replace(finding, method=chosen.name, not_tested=not_tested, statistics=statistics)


def _parts(sets: ScoreSets, original: ScoreSets | None, method: Method, seed: int) -> list[Finding]:
    erased, kept, referenced = (_classes(scores) for scores in sets)
    possible = np.any([np.isfinite(scores.logits).any(0) for scores in sets], axis=0)
    testable = erased & referenced & possible
    parts = []
    if (mixed := testable & kept).any():
        control = None if original is None else Samples.of(original, mixed)
        parts.append(audit_rate(Samples.of(sets, mixed), control, method, seed))
    if (whole := testable & ~kept).any():
        parts.append(audit_classes(sets, original, whole))
    if (erased & ~possible).any():
        reason = (
            "The model gives an erased class no probability at all, so its outputs show nothing either way."
        )
        parts.append(Finding.untested(reason, check="masked class"))
    if (erased & possible & ~referenced).any():
        reason = "A class of the erased rows has no unseen rows to compare them with."
        parts.append(Finding.untested(reason, check="class without unseen rows"))
    return parts


def _joined(parts: list[Finding]) -> Finding:
    gravest = min(parts, key=lambda part: _GRAVITY.index(part.verdict))
    return replace(
        gravest,
        rate=parts[0].rate,
        interval=parts[0].interval,
        powered=gravest.verdict.refuses or all(part.powered for part in parts),
        not_tested={check: why for part in parts for check, why in part.not_tested.items()},
        statistics={name: value for part in parts for name, value in part.statistics.items()},
    )


def _classes(scores: Scores) -> Mask:
    return np.bincount(scores.labels, minlength=scores.logits.shape[1]) > 0


def _refuse_misfits(sets: ScoreSets, original: ScoreSets | None) -> None:
    widths = sorted({scores.logits.shape[1] for scores in (*sets, *(original or ()))})
    if len(widths) > 1:
        raise InputError(
            f"The scores have {widths[0]} classes here and {widths[-1]} there. Use one list for all."
        )
    for name, now, then in zip(sets._fields, sets, original or sets, strict=True):
        if not np.array_equal(now.labels, then.labels):
            raise InputError(
                f"The original's scores on {name} are of other rows. Score the same rows, in order."
            )


def _refuse_unreferenced(sets: ScoreSets) -> None:
    missing = np.flatnonzero(_classes(sets.forgotten) & ~_classes(sets.unseen))
    if len(missing):
        raise InputError(
            f"Class {missing[0]} has forgotten rows but no unseen ones. Add unseen rows of that class."
        )
