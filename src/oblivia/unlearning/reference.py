"""The gate's reference: how long it trains, when it must train longer, and what a receipt says of it."""

from dataclasses import replace

import numpy as np
from scipy.special import expit
from torch import nn

from oblivia.auditing.finding import Finding
from oblivia.core.evidence import Verdict
from oblivia.forgetting.scout import short_retrain
from oblivia.forgetting.task import Task
from oblivia.networks.runtime import repeatable
from oblivia.targets.scores import ScoreSets
from oblivia.unlearning.routes import LONGER, reference_effort

# The mean lead in probability over the reference from which the candidate needs explaining.
DOUBTFUL_LEAD = 0.25

_COMPARED = (
    "The audit compared erased rows, one by one, with a separate short retrain that was given none of them."
)
_COULD_NOT_TELL = "That comparison could not have shown whether the model recalls these rows."
_BY_ORIGINAL = (
    "No short retrain could be compared with the erased rows, so they were compared with the original model "
    "alone. That shows whether their scores moved, and not whether the model still recalls them."
)


def train_reference(task: Task, *, longer: bool = False) -> nn.Module:
    """A short retrain with a seed of its own, since a method's teacher would vouch for its student."""
    effort = reference_effort(task.recipe.steps(len(task.retain)))
    with repeatable(threads=None):
        return short_retrain(replace(task, effort=effort * (LONGER if longer else 1)), purpose="reference")


def leaves_doubt(finding: Finding, candidate: ScoreSets, reference: ScoreSets) -> bool:
    """Whether their disagreement on the erased rows may come from the reference's weakness."""
    lead = expit(candidate.forgotten.margins) - expit(reference.forgotten.margins)
    unexplained = finding.verdict == Verdict.INCONCLUSIVE and np.mean(lead) > DOUBTFUL_LEAD
    return bool(unexplained or finding.verdict == Verdict.OVER_FORGOTTEN)


def basis_of(finding: Finding, *, compared: bool) -> str:
    if not compared:
        return _BY_ORIGINAL
    blind = finding.not_tested.keys() & {"recall", "advantage"} and finding.verdict == Verdict.INCONCLUSIVE
    return f"{_COMPARED} {_COULD_NOT_TELL}" if blind else _COMPARED
