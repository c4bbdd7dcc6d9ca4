"""One learner for each kind of model. Only the one in use is imported, so ridge never loads torch."""

from oblivia.workspace.learners.base import Learner
from oblivia.workspace.settings import RIDGE, SCRIPT, Runtime, Settings


def learner_for(settings: Settings, runtime: Runtime) -> Learner:
    if settings.provable:
        from oblivia.workspace.proving.learner import provable_learner

        return provable_learner(settings, runtime)
    if settings.model == RIDGE:
        from oblivia.workspace.learners.ridge import RidgeLearner

        return RidgeLearner(settings, runtime)
    if settings.model == SCRIPT:
        from oblivia.workspace.learners.script import ScriptLearner

        return ScriptLearner(settings, runtime)
    from oblivia.workspace.learners.network import network_learner

    return network_learner(settings, runtime)
