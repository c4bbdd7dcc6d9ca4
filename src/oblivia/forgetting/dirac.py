"""`dir-2c`: the proxy that puts all its mass on the training rows themselves (Dine and Furon, 2026).

With y₀ a forget row's label and w the share of that class that is erased, the row's target is
(1 − w)·p + w·norm(p without y₀). Retain rows keep p. The authors' code also reweights the classes of both
terms by w; this shorter form is ours. It is defined on training rows only, so there is no step size to
search.
"""

import torch
from torch import nn

from oblivia.forgetting.distillation import Lesson, without_classes
from oblivia.forgetting.task import Candidate, Task


def run(task: Task) -> Candidate:
    lesson, labels = Lesson(task), task.forget.labels
    scores = lesson.original_logits()
    targets = without_classes(scores, task.emptied)
    own = nn.functional.one_hot(labels, task.classes).bool()
    erased_share = (task.forget_counts / (task.forget_counts + task.retain_counts))[labels, None]
    others = without_classes(scores[: len(labels)], own | task.emptied)
    targets[: len(labels)] = torch.lerp(targets[: len(labels)], others, erased_share)
    return Candidate(lesson.teach(targets))
