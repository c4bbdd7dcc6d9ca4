"""From a language model's scores to a finding that an officer can read."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oblivia.auditing.finding import Finding, Recitation
from oblivia.core.evidence import Guarantee
from oblivia.targets.language import TextScore
from oblivia.targets.target import Outputs


class TextSets(NamedTuple):
    """One model's outputs on the three sets of an audit."""

    forgotten: Outputs
    members: Outputs
    unseen: Outputs


def with_recitation(
    finding: Finding, guarantee: Guarantee, before: Outputs, after: Outputs, unseen: Outputs
) -> Finding:
    """The figures are whole percents, since a receipt keeps them for ever."""

    def share(outputs: Outputs) -> float:
        return round(float(np.mean(outputs[:, TextScore.RECITED])), 2)

    shown = Recitation(
        before=share(before), after=share(after), unseen=share(unseen) if len(unseen) else None
    )
    finding = finding.after_retraining(guarantee)
    return replace(finding, recitation=shown, reason=f"{finding.reason} {shown}")
