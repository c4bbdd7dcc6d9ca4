"""The checks that an approximate candidate must pass before anyone relies on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from oblivia.auditing.auditor import audit_scores
from oblivia.auditing.finding import Finding
from oblivia.auditing.scores import Scores, ScoreSets
from oblivia.core.evidence import Verdict
from oblivia.forgetting.features import extractor, moments
from oblivia.forgetting.proxies.gaussians import SUBGROUP_RATIO, group_ratio
from oblivia.forgetting.task import DeclinedError, Task, sample
from oblivia.models.examples import Examples
from oblivia.models.inference import logits
from oblivia.models.trainer import DivergedError

AUDIT_ROWS = 5000
MAX_ACCURACY_LOSS = 0.03
# Accuracy on training rows is partly memory, which a sound method may lose.
MAX_MEMBER_ACCURACY_LOSS = 0.10

_SUBGROUP = (
    "The erased rows score worse than unseen rows, but they are a distinct subgroup, of which that is true "
    "after a retrain too. These references cannot judge them."
)


@dataclass(frozen=True)
class Review:
    finding: Finding
    objections: tuple[str, ...]
    """What speaks against the candidate. The user may accept it."""


class Gate:
    """Judges every candidate for a task on the same rows, with the original as the audit's control."""

    def __init__(self, task: Task, unseen: Examples | None) -> None:
        self._task = task
        sets = (task.forget, task.retain, task.retain.subset([]) if unseen is None else unseen)
        self._sets = [sample(rows, AUDIT_ROWS, task.seed_for("audit")) for rows in sets]

    @cached_property
    def original(self) -> ScoreSets:
        return self.scores(self._task.model)

    @cached_property
    def control(self) -> Finding:
        """The audit of a model that forgot nothing. It has power if this says `not-forgotten`."""
        # Adding 1 to every logit changes no probability, and gets past the audit's test for a plain copy.
        return self.audit(ScoreSets(*(Scores(s.logits + 1, s.labels, s.people) for s in self.original)))

    @property
    def has_power(self) -> bool:
        return self.control.verdict == Verdict.NOT_FORGOTTEN

    def scores(self, model: nn.Module) -> ScoreSets:
        def score(rows: Examples) -> Scores:
            values = logits(model, rows) if len(rows) else torch.empty(0, self._task.classes)
            if not values.logsumexp(1).isfinite().all():
                raise DivergedError(f"The model gives NaN or infinity. {_advice(model)}")
            return Scores(values.numpy(), rows.labels.numpy(), rows.people)

        return ScoreSets(*map(score, self._sets))

    def audit(self, scores: ScoreSets) -> Finding:
        finding = audit_scores(**scores._asdict(), original=self.original, seed=self._task.seed, strict=False)
        if finding.verdict == Verdict.OVER_FORGOTTEN and self._is_subgroup:
            return Finding.untested(_SUBGROUP, check="over-forgetting")
        return finding

    def review(self, model: nn.Module) -> Review:
        """Raises `DeclinedError` or `DivergedError` for what is no result at all. Nothing overrides those."""
        if same_weights(model, self._task.model):
            raise DeclinedError("it changed no weight")
        scores = self.scores(model)
        finding = self.audit(scores)
        verdict = (
            f"The audit's verdict is {finding.verdict}. {finding.reason}" if finding.verdict.refuses else None
        )
        return Review(finding, objections=tuple(filter(None, (verdict, self._accuracy_objection(scores)))))

    @cached_property
    def _is_subgroup(self) -> bool:
        """Whether the forget rows lie apart from their classes, so that even a retrain finds them hard."""
        task = self._task
        if task.emptied.any():
            return False
        read = extractor(task)
        forget, retain = (moments(read, rows, task.classes) for rows in self._sets[:2])
        return retain.has_spread and group_ratio(retain, forget) > SUBGROUP_RATIO

    def _accuracy_objection(self, scores: ScoreSets) -> str | None:
        """Balanced accuracy on the kept classes may not fall past the limit, unless chance explains it.

        A class that loses more than its share of the rows may lose that much more recall, as it does in a
        retrain when a whole subgroup goes.
        """
        task, (now, before) = self._task, (scores.unseen, self.original.unseen)
        limit, where, kept = MAX_ACCURACY_LOSS, "unseen", task.retain_counts.numpy() > 0
        if not kept[now.labels].any():
            now, before, limit, where = (
                scores.members,
                self.original.members,
                MAX_MEMBER_ACCURACY_LOSS,
                "retain",
            )
        lost = (before.logits.argmax(1) == now.labels) * 1.0 - (now.logits.argmax(1) == now.labels)
        classes = np.unique(now.labels[kept[now.labels]])
        by_class = [lost[now.labels == label] for label in classes]
        losses = np.array([part.mean() for part in by_class])
        error = np.sqrt(sum(part.var() / len(part) for part in by_class)) / len(classes)
        erased = (task.forget_counts / (task.forget_counts + task.retain_counts)).numpy()[classes]
        due = np.minimum(losses, erased - task.forget_share).clip(min=0)
        if (losses - due).mean() <= max(limit, 2 * error):
            return None
        return (
            f"Balanced accuracy on {where} rows of the kept classes fell by {100 * losses.mean():.1f} "
            f"points, and the limit is {100 * limit:.0f}."
        )


def same_weights(one: nn.Module, other: nn.Module) -> bool:
    pairs = zip(one.parameters(), other.parameters(), strict=False)
    return all(torch.equal(a, b.to(a)) for a, b in pairs)


def _advice(model: nn.Module) -> str:
    if any(weight.dtype == torch.float16 for weight in model.parameters()):
        return "It is in half precision: convert it with model.float()."
    return "Check its weights, the scale of the inputs and the recipe's learning rate."
