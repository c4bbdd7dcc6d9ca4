"""Choosing, gating and escalating."""

import copy

import numpy as np
import pytest
import torch

from oblivia.core.errors import InconclusiveError, InputError
from oblivia.forgetting.task import Candidate
from oblivia.networks.examples import Examples
from oblivia.networks.trainer import train
from oblivia.networks.weights import to_bytes
from oblivia.unlearning import RefusedError, path, plan, unlearn
from oblivia.unlearning import request as request_module
from oblivia.unlearning.policy import Policy
from oblivia.unlearning.request import NetworkRequest
from oblivia.unlearning.routes import ExactRoute
from tests.forgetting import tiny

MEANS = {"unseen": tiny.UNSEEN, "factory": tiny.plain, "recipe": tiny.RECIPE}


def erase(request="random", **options):
    return unlearn(tiny.trained(), **tiny.rows(request) | MEANS | options)


@pytest.fixture
def method_gives(monkeypatch):
    """Replace every method by one that applies a function to each weight."""

    def install(change):
        def run(_name, task):
            model = copy.deepcopy(task.model)
            for weight in model.parameters():
                weight.data = change(weight.data)
            return Candidate(model)

        monkeypatch.setattr(request_module, "run_method", run)

    return install


def test_auto_retrains_within_the_budget_and_the_model_never_saw_the_rows():
    result = erase()
    assert (result.method, result.guarantee, result.attempts) == ("retrain", "exact", ())
    never = train(tiny.plain, Examples.of(tiny.rows("random")["retain"]), tiny.RECIPE, device="auto")
    assert to_bytes(result.model) == to_bytes(never)


@pytest.mark.parametrize(("request_", "method"), [("random", "scout"), ("class", "regrow")])
def test_past_the_budget_auto_takes_the_method_that_suits_the_request(request_, method):
    result = erase(request_, budget=0, effort=0.4)
    assert (result.method, result.guarantee) == (method, "approximate")
    assert result.audit.powered
    assert not result.audit.verdict.refuses


def test_the_gate_finds_the_trace_that_a_mask_leaves():
    with pytest.raises(RefusedError, match="leaves a trace") as caught:
        erase("class", method="mask")
    assert caught.value.exit_code == 3
    assert caught.value.attempts[0].audit.verdict == "not-forgotten"
    result = erase("class", method="mask", accept=True)
    assert result.audit.verdict == "not-forgotten"
    assert result.overridden[0] in str(result)


def test_auto_escalates_to_more_effort_and_at_last_to_a_retrain(method_gives):
    method_gives(lambda weight: 1.001 * weight)
    result = erase(budget=0)
    assert [attempt.method for attempt in result.attempts] == ["scout", "scout"]
    assert (result.method, result.guarantee) == ("retrain", "exact")
    assert "'scout' was tried first" in result.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda weight: weight, "changed no weight"), (lambda weight: weight * np.nan, "NaN")],
)
def test_accept_never_lets_through_what_is_no_result(method_gives, change, message):
    method_gives(change)
    with pytest.raises(RefusedError, match=message):
        erase(method="scout", accept=True)


@pytest.mark.parametrize(("unseen", "rows"), [(tiny.UNSEEN, "unseen"), (None, "retain")])
def test_a_ruined_model_is_refused_with_or_without_unseen_rows(method_gives, unseen, rows):
    method_gives(lambda weight: weight.flip(0))
    with pytest.raises(RefusedError, match=f"Balanced accuracy on {rows} rows"):
        erase(method="scout", unseen=unseen)


def test_the_gate_lets_through_what_a_retrain_does_to_a_subgroup(monkeypatch):
    monkeypatch.setattr(
        request_module, "run_method", lambda _, task: Candidate(train(tiny.plain, task.retain, tiny.RECIPE))
    )
    result = erase("subgroup", method="scout")
    assert (result.audit.verdict, result.overridden) == ("inconclusive", ())


def test_the_gate_refuses_a_model_that_was_pushed_past_a_retrain(monkeypatch):
    def mislead(_name, task):
        rows = Examples.concat(task.retain, task.forget.with_labels((task.forget.labels + 1) % tiny.CLASSES))
        return Candidate(train(tiny.plain, rows, tiny.RECIPE))

    monkeypatch.setattr(request_module, "run_method", mislead)
    result = erase(budget=0)
    assert [attempt.audit.verdict for attempt in result.attempts] == ["over-forgotten"]
    assert result.method == "retrain"


def test_without_unseen_rows_the_audit_is_inconclusive_and_a_requirement_fails():
    assert erase(method="scout", unseen=None).audit.verdict == "inconclusive"
    with pytest.raises(InconclusiveError, match="'forgotten' is required"):
        erase(method="scout", unseen=None, require="forgotten")


@pytest.mark.parametrize("options", [{"require": "exact"}, {"require": "forgotten", "unseen": None}])
def test_a_requirement_that_only_a_retrain_can_meet_outranks_the_budget(options):
    assert plan(tiny.trained(), **tiny.rows("random") | MEANS | options, budget=0).order == ("retrain",)


def test_the_plan_times_each_route_and_says_whether_the_audit_has_power():
    planned = plan(tiny.trained(), **tiny.rows("random") | MEANS, budget=0)
    routes = {route.method: route for route in planned.routes}
    assert planned.order == ("scout", "scout", "retrain")
    assert planned.audit_has_power
    assert 0 < routes["scout"].seconds < routes["retrain"].seconds
    assert "whole classes only" in routes["mask"].reason
    assert "could not tell" in str(plan(tiny.trained(), **tiny.rows("one row") | MEANS))


def test_auto_takes_the_quickest_of_the_callers_exact_routes():
    ran = []
    routes = [
        ExactRoute(name, seconds, lambda name=name: ran.append(name))
        for name, seconds in (("retrain", 9), ("shards", 2))
    ]
    task = tiny.task("random")
    result = path.erase(
        NetworkRequest(model=task.model, retain=task.retain, forget=task.forget), Policy(), routes
    )
    assert (ran, result.method, result.model) == (["shards"], "shards", None)


def test_a_users_trainer_gets_only_retain_rows_and_is_attested():
    calls = []

    def trainer(retain, share):
        calls.append((retain, share))
        model = tiny.plain()
        for _ in range(round(100 * share)):
            torch.nn.functional.cross_entropy(
                model(torch.from_numpy(retain[0])), torch.from_numpy(retain[1])
            ).backward()
            for weight in model.parameters():
                weight.data, weight.grad = weight.data - weight.grad, None
        return model

    sets = tiny.rows("random")
    options = sets | {"trainer": trainer, "recipe": tiny.RECIPE}
    assert unlearn(tiny.trained(), **options, method="retrain").guarantee == "attested"
    assert unlearn(tiny.trained(), **options, method="scout", accept=True).guarantee == "approximate"
    assert all(retain is sets["retain"] for retain, _ in calls)
    assert calls[0][1] == 1
    assert calls[1][1] < 0.15
    with pytest.raises(InputError, match="attested, not exact"):
        unlearn(tiny.trained(), **options, require="exact")
