"""The checks that an approximate candidate must pass before anyone relies on it."""

import copy
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from oblivia.auditing.auditor import audit_scores
from oblivia.auditing.finding import Finding
from oblivia.core.evidence import Verdict
from oblivia.forgetting.distillation import refresh_statistics
from oblivia.forgetting.features import extractor, moments
from oblivia.forgetting.proxies.gaussians import SUBGROUP_RATIO, group_ratio
from oblivia.forgetting.task import DeclinedError, Task, sample
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits, norm_layers
from oblivia.networks.trainer import DivergedError
from oblivia.targets.scores import Scores, ScoreSets
from oblivia.unlearning.reference import basis_of, leaves_doubt, train_reference

AUDIT_ROWS = 5000
SMALL_REQUEST_ROWS = 200
MAX_ACCURACY_LOSS = 0.03
# Accuracy on training rows is partly memory, which a sound method may lose.
MAX_MEMBER_ACCURACY_LOSS = 0.10
# A row has moved if either has. The margin shows a change where the probability is too near 1 to.
LEAST_MOVE_OF_PROBABILITY, LEAST_MOVE_OF_MARGIN = 0.01, 0.5

_UNMOVED = (
    "The model answers the erased rows as the original did: running statistics aside, no probability of a "
    f"row's label moved by {LEAST_MOVE_OF_PROBABILITY}."
)
_SUBGROUP = (
    "The erased rows score worse than unseen rows, but they are a distinct subgroup, of which that is true "
    "after a retrain too. These references cannot judge them."
)


@dataclass(frozen=True)
class Review:
    finding: Finding
    objections: tuple[str, ...]
    """What speaks against the candidate. The user may accept it."""
    basis: str
    """What the erased rows were compared with, in a sentence for the receipt."""


@dataclass(frozen=True)
class Fall:
    """A loss of accuracy that is past the limit. `measure` says which accuracy, and on which rows."""

    measure: str
    before: float
    after: float
    limit: float


class Gate:
    """Judges every candidate for a task on the same rows, with the original as the audit's control."""

    def __init__(self, task: Task, unseen: Examples | None) -> None:
        self._task = task
        sets = (task.forget, task.retain, task.retain.subset([]) if unseen is None else unseen)
        self._sets = [sample(rows, AUDIT_ROWS, task.seed_for("audit")) for rows in sets]
        self._references: dict[bool, ScoreSets | None] = {}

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
        return ScoreSets(*(self._score(model, rows) for rows in self._sets))

    def audit(self, scores: ScoreSets, reference: ScoreSets | None = None) -> Finding:
        finding = audit_scores(
            **scores._asdict(),
            original=self.original,
            reference=reference,
            seed=self._task.seed,
            strict=False,
        )
        if finding.verdict == Verdict.OVER_FORGOTTEN and self._is_subgroup:
            return Finding.untested(_SUBGROUP, check="over-forgetting")
        return finding

    def review(self, model: nn.Module) -> Review:
        """Raises `DeclinedError` or `DivergedError` for what is no result at all. Nothing overrides those."""
        if same_weights(model, self._task.model):
            raise DeclinedError("it changed no weight")
        scores = self.scores(model)
        finding, compared = self._judge(scores)
        verdict = verdict_objection(finding)
        # Even a retrain may leave a few easy rows where they were. A reference can tell that from recall.
        unmoved = _UNMOVED if self._unmoved(scores[: 2 if compared else 1]) else None
        objections = tuple(filter(None, (verdict, unmoved, self._accuracy_objection(scores))))
        return Review(finding, objections, basis_of(finding, compared=compared))

    def accuracy_fall(self, model: nn.Module) -> Fall | None:
        """A fall in plain or in balanced accuracy. Where classes differ in size, only one may show it."""
        scores = self._score(model, self._sets[2 if self._on_unseen else 1])
        return self._fall(scores, balanced=False) or self._fall(scores, balanced=True)

    def _judge(self, scores: ScoreSets) -> tuple[Finding, bool]:
        """The finding, and whether a reference took part. Only a small request pays for a longer one."""
        if (reference := self._reference(longer=False)) is None:
            return self.audit(scores), False
        finding = self.audit(scores, reference)
        if "reference" in finding.not_tested:
            return finding, False
        if leaves_doubt(finding, scores, reference) and len(scores.forgotten) <= SMALL_REQUEST_ROWS:
            finding = self.audit(scores, self._reference(longer=True) or reference)
        return finding, True

    def _reference(self, *, longer: bool) -> ScoreSets | None:
        """None if no network can be trained anew, or the one that was has diverged."""
        if self._task.can_start_anew and longer not in self._references:
            self._references[longer] = None  # The same seed would diverge again for the next candidate.
            with suppress(DivergedError):
                self._references[longer] = self.scores(train_reference(self._task, longer=longer))
        return self._references.get(longer)

    def _unmoved(self, sets: tuple[Scores, ...]) -> bool:
        return any(not any(map(_moved, idle, sets)) for idle in self._idle)

    @cached_property
    def _idle(self) -> list[ScoreSets]:
        """The scores that a method gives by doing nothing. Every method's running statistics are new."""
        if not norm_layers(self._task.model):
            return [self.original]
        refreshed = copy.deepcopy(self._task.model)
        refresh_statistics(self._task, refreshed)
        return [self.original, self.scores(refreshed)]

    @cached_property
    def _is_subgroup(self) -> bool:
        """Whether the forget rows lie apart from their classes, so that even a retrain finds them hard."""
        task = self._task
        if task.emptied.any():
            return False
        read = extractor(task)
        forget, retain = (moments(read, rows, task.classes) for rows in self._sets[:2])
        return retain.has_spread and group_ratio(retain, forget) > SUBGROUP_RATIO

    @cached_property
    def _on_unseen(self) -> bool:
        """Whether accuracy is measured on unseen rows. Without any of a kept class, retain rows serve."""
        return bool((self._task.retain_counts[self._sets[2].labels] > 0).any())

    def _score(self, model: nn.Module, rows: Examples) -> Scores:
        values = logits(model, rows) if len(rows) else torch.empty(0, self._task.classes)
        if not values.logsumexp(1).isfinite().all():
            raise DivergedError(f"The model gives NaN or infinity. {_advice(model)}")
        return Scores(values.numpy(), rows.labels.numpy(), rows.people)

    def _accuracy_objection(self, scores: ScoreSets) -> str | None:
        fall = self._fall(scores.unseen if self._on_unseen else scores.members, balanced=True)
        if fall is None:
            return None
        return (
            f"{fall.measure} fell by {100 * (fall.before - fall.after):.1f} points, "
            f"and the limit is {100 * fall.limit:.0f}."
        )

    def _fall(self, now: Scores, *, balanced: bool) -> Fall | None:
        """Accuracy on the kept classes may not fall past the limit, unless chance explains it.

        A class that loses more than its share of the rows may lose that much more recall, as it does in a
        retrain when a whole subgroup goes.
        """
        task = self._task
        if self._on_unseen:
            before, limit, where = self.original.unseen, MAX_ACCURACY_LOSS, "unseen"
        else:
            before, limit, where = self.original.members, MAX_MEMBER_ACCURACY_LOSS, "retain"
        classes, counts = np.unique(
            now.labels[task.retain_counts.numpy()[now.labels] > 0], return_counts=True
        )
        weights = np.full(len(classes), 1 / len(classes)) if balanced else counts / counts.sum()
        masks = [now.labels == label for label in classes]
        was, is_now = ((scores.logits.argmax(1) == now.labels) * 1.0 for scores in (before, now))
        old, new = (np.array([right[mask].mean() for mask in masks]) for right in (was, is_now))
        error = np.sqrt(weights**2 @ (np.array([(was - is_now)[mask].var() for mask in masks]) / counts))
        erased = (task.forget_counts / (task.forget_counts + task.retain_counts)).numpy()[classes]
        due = np.minimum(old - new, erased - task.forget_share).clip(min=0)
        if weights @ (old - new - due) <= max(limit, 2 * error):
            return None
        measure = f"{'Balanced accuracy' if balanced else 'Accuracy'} on {where} rows of the kept classes"
        return Fall(measure, float(weights @ old), float(weights @ new), limit)


def verdict_objection(finding: Finding) -> str | None:
    return f"The audit's verdict is {finding.verdict}. {finding.reason}" if finding.verdict.refuses else None


def _moved(before: Scores, after: Scores) -> bool:
    old, new = (np.nan_to_num(scores.margins, posinf=1e6, neginf=-1e6) for scores in (before, after))
    return bool(
        np.abs(new - old).max() >= LEAST_MOVE_OF_MARGIN
        or np.abs(expit(new) - expit(old)).max() >= LEAST_MOVE_OF_PROBABILITY
    )


def same_weights(one: nn.Module, other: nn.Module) -> bool:
    pairs = zip(one.parameters(), other.parameters(), strict=False)
    return all(torch.equal(a, b.to(a)) for a, b in pairs)


def _advice(model: nn.Module) -> str:
    if any(weight.dtype == torch.float16 for weight in model.parameters()):
        return "It is in half precision: convert it with model.float()."
    return "Check its weights, the scale of the inputs and the recipe's learning rate."
