"""One network that predicts a number. Every request retrains it, whatever the budget."""

from dataclasses import replace

from oblivia.core.errors import InputError, warn
from oblivia.core.evidence import Guarantee
from oblivia.forgetting.methods import METHODS
from oblivia.models.learner import WEIGHTS, Erased, Job, Trained
from oblivia.models.neural.network import NetworkLearner
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import NOT_EXACT, RETRAIN, closed_routes
from oblivia.unlearning.timing import retrain_seconds

FOR_CLASSES_ONLY = "the approximate methods and their checks are for classes, and this model is a regression"


class RegressionLearner(NetworkLearner):
    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        if settings.lacks_recipe:
            raise InputError(
                "A network that predicts a number forgets only by retraining, so your weights need their "
                "recipe. Give --epochs, with --learning-rate and the other options that you trained with, "
                "or trainer= in Python."
            )

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        _check_method(policy)
        if not len(erased.training):
            return super().plan(job, erased, policy)
        return self._plan(job, erased, [self._route(job, policy), *closed_routes(FOR_CLASSES_ONLY)])

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        _check_method(policy)
        if not len(erased.training):
            return super().forget(job, erased, policy)
        self._route(job, policy)
        before, trained = job.files.file(WEIGHTS).sha256, self.fit(job)
        return replace(trained, overridden=self._if_unchanged(job, before, trained.guarantee, policy))

    def _route(self, job: Job, policy: Policy) -> Route:
        """The only route, if it meets the requirement. Passing the budget is a warning."""
        if self.settings.own_trainer:
            if policy.require == "exact":
                raise InputError(NOT_EXACT)
            seconds, guarantee = self._trainer_seconds(job), Guarantee.ATTESTED
        else:
            pipeline, model = self._present(job)
            examples = pipeline.training(job).counted()
            recipe = pipeline.recipe(len(examples))
            assert recipe is not None
            seconds, guarantee = retrain_seconds(pipeline.placed(model), examples, recipe), Guarantee.EXACT
        if policy.method == "auto" and seconds is not None and seconds > policy.budget:
            warn(
                f"Retraining takes about {seconds:,.1f} s, which is over the budget. It is used all the "
                f"same, since {FOR_CLASSES_ONLY}."
            )
        return Route(method=RETRAIN, guarantee=guarantee, seconds=seconds)


def _check_method(policy: Policy) -> None:
    if policy.method not in ("auto", RETRAIN):
        cause = f": {FOR_CLASSES_ONLY}" if policy.method in METHODS else " on a single network"
        raise InputError(f"Cannot use {policy.method!r}{cause}. Use 'auto' or 'retrain'.")
