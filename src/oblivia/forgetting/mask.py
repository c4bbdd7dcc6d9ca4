"""`mask`: take whole classes out of the network's probabilities, renormalise, and distil.

The network stops predicting them, but its training rows of those classes still rank above unseen ones, since
a target of 0 says nothing about their order.
"""

from oblivia.forgetting.distillation import Lesson, without_classes
from oblivia.forgetting.task import Candidate, Task


def run(task: Task) -> Candidate:
    lesson = Lesson(task)
    return Candidate(lesson.teach(without_classes(lesson.original_logits(), task.emptied)))
