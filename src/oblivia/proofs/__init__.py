"""Proofs of retraining, and the canaries and trials that show why they are needed."""

from typing import TYPE_CHECKING

from oblivia.core.lazy import lazy_exports

if TYPE_CHECKING:
    from oblivia.proofs.auditor import compare_logs, issue_challenge, issue_nonce, make_auditor_key
    from oblivia.proofs.canaries.kit import check_canary, mark_canary
    from oblivia.proofs.simulation.detectors import detect
    from oblivia.proofs.simulation.user_data import trial
    from oblivia.proofs.verification import Verification, verify

__all__ = [
    "Verification",
    "check_canary",
    "compare_logs",
    "detect",
    "issue_challenge",
    "issue_nonce",
    "make_auditor_key",
    "mark_canary",
    "trial",
    "verify",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Verification": "oblivia.proofs.verification",
        "check_canary": "oblivia.proofs.canaries.kit",
        "compare_logs": "oblivia.proofs.auditor",
        "detect": "oblivia.proofs.simulation.detectors",
        "issue_challenge": "oblivia.proofs.auditor",
        "issue_nonce": "oblivia.proofs.auditor",
        "make_auditor_key": "oblivia.proofs.auditor",
        "mark_canary": "oblivia.proofs.canaries.kit",
        "trial": "oblivia.proofs.simulation.user_data",
        "verify": "oblivia.proofs.verification",
    },
)
