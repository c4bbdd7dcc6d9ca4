import math
import sys

import numpy as np
import pytest

from oblivia.agents import Settings
from oblivia.core.errors import InputError
from oblivia.reproducing import reproduce
from oblivia.reproducing.agents import cost, exactness, regret, runs, sizes
from oblivia.reproducing.agents.exactness import ExactnessTests
from oblivia.reproducing.agents.problems import Needle, problem

TINY = sizes.AgentSizes(
    exactness_runs=20,
    cost=(64, 128),
    requests=2,
    regret=(32, 64),
    shape=32,
    gaps=2,
    runs=2,
    growth=(256, 512),
    growth_runs=2,
    growth_requests={256: 3, 512: 3},
)
PASSED, CAUGHT = ExactnessTests(0.4, 0.2, 0), ExactnessTests(0.4, 0.2, 0.5)


@pytest.mark.filterwarnings("error::oblivia.ObliviaWarning")
@pytest.mark.parametrize("full", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_study_needs_no_data_and_rules_on_every_claim(tmp_path, monkeypatch, full):
    monkeypatch.setattr(sizes, "FULL" if full else "DEFAULT", TINY)
    found = reproduce("agents", output=tmp_path / "out", full=full, device="cpu")
    assert (len(found.tables), found.not_run, found.warnings) == (7, (), ())
    assert all(len(row) == len(table.header) for table in found.tables for row in table.rows)
    assert [plot.read_bytes()[1:4] for plot in found.plots] == [b"PNG"] * 3
    assert all("No setting" not in claim.evidence for claim in found.claims)
    # Nothing is learnt in 64 episodes, and the ruling must not pass over that.
    assert [claim.result for claim in found.claims[2:]] == ["did not hold", "not tested"]


def test_without_numba_the_study_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(InputError, match="extra 'agents'"):
        reproduce("agents", output=tmp_path / "out", device="cpu")


@pytest.mark.parametrize(
    ("real", "control", "held"),
    [
        (PASSED, CAUGHT, True),
        (PASSED, PASSED, None),
        (ExactnessTests(1e-4, 0.2, 0), CAUGHT, False),
        (ExactnessTests(0.4, 1e-4, 0), CAUGHT, False),
        (ExactnessTests(0.4, 0.2, 0.001), CAUGHT, False),
    ],
)
def test_exactness_holds_only_if_it_passes_tests_that_catch_the_controls(real, control, held):
    assert (
        exactness.rule({("a", "coupling"): real, ("a", "leave"): CAUGHT, ("a", "subtract"): control})[0]
        is held
    )


def test_two_samples_are_compared_by_their_counts():
    assert exactness.same_distribution(["a", "b"] * 50, ["b", "a"] * 50 + ["rare"]) > 0.5
    assert exactness.same_distribution(["a", "b"] * 50, ["a"] * 90 + ["b"] * 10) < 1e-6


@pytest.mark.parametrize(
    ("law", "held"),
    [
        (lambda episodes, rho: rho * math.sqrt(math.log(episodes)) / 4, True),
        (lambda episodes, rho: rho * math.sqrt(math.log(episodes)) * 1.1, False),
        (lambda episodes, rho: 0.05, False),
        (lambda episodes, rho: 0.0, False),
    ],
)
def test_the_cost_must_follow_the_claim_and_stay_under_it(law, held):
    cells = [(episodes, rho) for episodes in (256, 4096) for rho in cost.RHOS]
    assert cost.rule({cell: law(*cell) for cell in cells})[0] is held


@pytest.mark.parametrize("name", regret.GREATEST)
def test_each_exponent_can_break_the_upper_bound(name):
    assert regret.rule_upper(regret.GREATEST, 0.1)[0] is True
    assert regret.rule_upper(regret.GREATEST | {name: 1.3 * regret.GREATEST[name]}, 0.1)[0] is False


@pytest.mark.parametrize(
    ("fitted", "words"), [(1.0, "1.36, which is over"), (0.5, "0.68, which is not over")]
)
def test_the_exponent_of_the_wrong_actions_stands_beside_that_of_all(fitted, words):
    evidence = regret.rule_upper(regret.GREATEST | {"A − 1": fitted}, 0.1)[1]
    assert f"A − 1 {fitted:.2f} (1)" in evidence
    assert words in evidence


def test_runs_that_did_not_learn_test_nothing():
    assert regret.rule_upper(regret.GREATEST, 0.9)[0] is None
    assert regret.rule_upper(regret.GREATEST | {"1/ρ": regret.exponent((1, 2), (-1, 1))}, 0.1)[0] is None
    assert regret.exponent((1, 4, 16), (3, 6, 12)) == pytest.approx(0.5)


def test_the_lower_bound_is_set_beside_the_figures_and_never_ruled_on():
    assert regret.lower_bound(Needle(gap=0), 100, 0.1) == pytest.approx(2 * 20 + 80)
    held, evidence = regret.rule_lower([0.5, 7])
    assert held is None
    assert "0.5 to 7.0" in evidence


def test_a_needle_has_its_gap():
    mdp = problem(Needle(gap=0.25, states=3, actions=4, horizon=2))
    assert mdp.optimal_value() - mdp.random_value() == pytest.approx(2 * 0.25 * 3 / 4)


def test_the_expected_cost_is_what_erasures_cost():
    jobs = runs.erasure_runs(("small", Settings(episodes=2048, rho=0.6, blocks=15, growing=True)), 700)
    costs = runs.ErasureCosts(map(runs.erase_at_random, jobs))
    assert len(costs.cost) == 700
    assert abs(costs.excess) < 3
    assert abs(np.mean(costs.cost - costs.expected_cost)) < 3 * runs.standard_error(costs.cost)
