"""`finetune`: go on training on the retain rows, and let the others fade."""

import copy

from torch import nn

from oblivia.forgetting.descent import Draws, descend, tuning_recipe
from oblivia.forgetting.task import Candidate, Task


def run(task: Task) -> Candidate:
    return Candidate(finetune(task, copy.deepcopy(task.model), task.steps()))


def finetune(task: Task, model: nn.Module, steps: int) -> nn.Module:
    draws = Draws(steps, (len(task.retain), task.recipe.batch_size), seed=task.seed_for("finetune"))
    descend(task, model, task.retain, tuning_recipe(task, steps), draws)
    return model
