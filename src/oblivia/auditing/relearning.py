"""The relearning probe: what comes back when a copy of the model trains on the members alone?

A model that never saw the erased rows has no way to tell them from unseen rows, however it is trained
further. A method that only pushed their scores down leaves the knowledge in place, and a little training
undoes the push.
"""

from msgspec.structs import replace

from oblivia.auditing.finding import Finding
from oblivia.core.evidence import Verdict

MAX_REBOUND = 0.1

_AFTER = "After a copy of the model trained a little more on the members alone,"


def with_relearning(finding: Finding, again: Finding) -> Finding:
    """The finding, in the light of the relearned copy's audit. The probe never improves a verdict."""
    statistics, not_tested = dict(finding.statistics), dict(finding.not_tested)
    if again.rate is not None:
        statistics["relearned_rate"] = again.rate
        if finding.rate is not None:
            statistics["rebound"] = finding.rate - again.rate
    if "class_distance" in again.statistics:
        statistics["relearned_class_distance"] = again.statistics["class_distance"]
    elif again.rate is None:
        not_tested["relearning"] = "The relearned copy gave no rate to compare."
    finding = replace(finding, statistics=statistics, not_tested=not_tested)
    if again.verdict == Verdict.NOT_FORGOTTEN and not finding.verdict.refuses:
        reason = (
            f"{_AFTER} it showed that it had trained on the erased rows, so they were hidden and not removed."
        )
        return replace(finding, verdict=again.verdict, reason=reason, powered=True, people_needed=None)
    if finding.verdict == Verdict.FORGOTTEN != again.verdict and statistics.get("rebound", 0) > MAX_REBOUND:
        reason = (
            f"{_AFTER} the rate fell to {again.rate:.2f}, so the erased rows may be hidden and not removed."
        )
        return replace(finding, verdict=Verdict.INCONCLUSIVE, reason=reason)
    return finding
