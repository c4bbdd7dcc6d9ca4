"""`lda`, `qda`, `lda-mix`, `qda-mix` and `lda-2c`: shift the logits as a proxy's shift, then distil."""

import operator
from functools import reduce

import numpy as np
import torch

from oblivia.forgetting.distillation import Lesson
from oblivia.forgetting.features import Extractor, extractor
from oblivia.forgetting.proxies.gaussians import Moments, group_ratio
from oblivia.forgetting.proxies.shifts import Shift
from oblivia.forgetting.proxies.step import choose_step, shifted
from oblivia.forgetting.task import Candidate, DeclinedError, Task
from oblivia.models.examples import Examples

CHUNK_ROWS = 8192
# Random rows have a group ratio near 1, and a subclass one in the tens.
SCATTERED_BELOW = 5.0


def run(task: Task, proxy: str) -> Candidate:
    lesson, read = Lesson(task), extractor(task)
    retain, forget = (_moments(read, rows, task.classes) for rows in (task.retain, task.forget))
    shift = Shift.fit(proxy, retain=retain, forget=forget)
    shifts = np.concatenate([shift(read(chunk)) for chunk in _chunks(lesson.examples)])
    scores, split = lesson.original_logits().double().numpy(), len(task.forget)
    step = choose_step(
        retain_logits=scores[split:],
        retain_shift=shifts[split:],
        retain_labels=lesson.retain.labels.numpy(),
        forget_logits=scores[:split],
        forget_shift=shifts[:split],
        forget_share=task.forget_share,
    )
    if step.refusal and not task.whole_classes:
        raise DeclinedError(step.refusal)
    notes = [step.summary]
    if group_ratio(retain, forget) < SCATTERED_BELOW:
        notes.append(
            "The erased rows are scattered among the others, and a Gaussian proxy does little for such rows."
        )
    targets = np.exp(shifted(scores, shifts, step.eta, shift.emptied))
    return Candidate(lesson.teach(torch.from_numpy(targets)), tuple(notes))


def _moments(read: Extractor, examples: Examples, classes: int) -> Moments:
    parts = (Moments.of(read(chunk), chunk.labels.numpy(), classes) for chunk in _chunks(examples))
    return reduce(operator.add, parts)


def _chunks(examples: Examples) -> list[Examples]:
    return [examples.subset(rows) for rows in torch.arange(len(examples)).split(CHUNK_ROWS)]
