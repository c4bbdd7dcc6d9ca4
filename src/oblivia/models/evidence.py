"""From a model's outputs to a finding, for the methods that an audit cannot block."""

from functools import partial
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from oblivia.auditing.auditor import audit_scores
from oblivia.auditing.finding import Finding
from oblivia.dataset.parts import column
from oblivia.dataset.samples import MEMBERS
from oblivia.features.encoder import Encoder
from oblivia.targets.scores import Scores, ScoreSets
from oblivia.targets.target import Outputs

if TYPE_CHECKING:
    from oblivia.models.learner import Erased, Job, Scorer


class Evidence(Protocol):
    """Scores of the erased, the kept and the unseen rows in, and a finding out. It never sees a model."""

    def __call__(self, *, forgotten: Scores, members: Scores, unseen: Scores) -> Finding: ...


_AUDIT: Evidence = partial(audit_scores, strict=False)


def audit_model(scorer: "Scorer | None", encoder: Encoder, job: "Job", erased: "Erased") -> Finding:
    return finding_of(score_sets(scorer, encoder, job, erased))


def finding_of(sets: ScoreSets | str) -> Finding:
    return Finding.untested(sets) if isinstance(sets, str) else _AUDIT(**sets._asdict())


def score_sets(
    scorer: "Scorer | None",
    encoder: Encoder,
    job: "Job",
    erased: "Erased",
    unseen_outputs: Outputs | None = None,
    member_outputs: Outputs | None = None,
) -> ScoreSets | str:
    """The model's scores for an audit, or a sentence on why there are none."""
    if not len(erased.training):
        return "The model never trained on these rows, so there is nothing to audit."
    if scorer is None:
        return "The model gives no scores to audit. Register a scoring command for that."
    if reason := job.target.untestable(erased.training, encoder):
        return reason
    if not len(erased.unseen):
        if job.rows.counts.heldout_rows:
            return "Everyone who has held-out rows was also trained on, so there is nobody to compare with."
        return "There are no held-out rows to compare the erased ones with."

    def scores(rows: pa.Table, known: Outputs | None = None) -> Scores:
        return job.target.scores(
            scorer(rows) if known is None else known, rows, encoder, column(rows, "slot")
        )

    members = job.target.scored(job.rows.sample(MEMBERS))
    return ScoreSets(
        scores(erased.training), scores(members, member_outputs), scores(erased.unseen, unseen_outputs)
    )
