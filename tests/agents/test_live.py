import numpy as np
import pytest

from oblivia.agents import Agent, Settings, Space, coupling
from oblivia.core.errors import InputError
from tests.agents.problems import sums_are_a_recount

SPACE = Space(states=3, actions=2, horizon=2, reward_range=(0, 5))


def live(mode="rollback", episodes=8):
    return Agent(SPACE, Settings(episodes=episodes, mode=mode))


def finish(episode, state=0):
    while not episode.done:
        episode.act(state)
        episode.observe(5, state := 1)


def serve(agent, people):
    for person in people:
        finish(agent.begin(person))


def test_live_users_cannot_be_replayed():
    with pytest.raises(InputError, match="needs a simulator"):
        Agent(SPACE, Settings(episodes=8))


def test_a_rollback_drops_later_people_and_refills_around_the_erased_slots(monkeypatch):
    agent = live()
    serve(agent, "abcdbefg")
    monkeypatch.setattr(coupling, "accepts", lambda *_: False)
    assert agent.forget(["b"]).redone == 5
    assert (agent.people, agent.free_slots, "c" in agent) == (1, 5, False)
    serve(agent, "vwxyz")
    assert np.flatnonzero(agent._learner.episodes.lengths == 0).tolist() == [1, 4]
    assert sums_are_a_recount(agent._learner)
    with pytest.raises(InputError, match="slots are used"):
        agent.begin("late")


def test_the_promise_of_a_rollback_is_the_same_whether_or_not_it_cuts(monkeypatch):
    promises = []
    for accepted in (True, False):
        agent = live()
        serve(agent, "abcdef")
        monkeypatch.setattr(coupling, "accepts", lambda *_, accepted=accepted: accepted)
        promises.append(agent.forget(["b"]).promise)
    assert promises[0] == promises[1]
    assert promises[0].guarantee == "approximate"


@pytest.mark.parametrize(("mode", "others_count"), [("keep", True), ("rollback", False)])
def test_an_erased_persons_open_episode_is_served_but_never_stored(mode, others_count):
    agent = live(mode)
    theirs, other = agent.begin("ann"), agent.begin("bob")
    theirs.act(0)
    theirs.observe(1, 2)
    agent.forget(["ann"])
    finish(theirs, 2)
    finish(other)
    assert ("ann" in agent, "bob" in agent) == (False, others_count)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda episode: episode.act(3), "no state 3"),
        (lambda episode: episode.act(0.5), "no state 0.5"),
        (lambda episode: episode.observe(0, 0), "Call act"),
        (lambda episode: (episode.act(0), episode.act(0)), "Call observe"),
        (lambda episode: (episode.act(0), episode.observe(6, 0)), "outside the declared range"),
        (lambda episode: (episode.act(0), episode.observe(float("nan"), 0)), "outside the declared range"),
        (lambda episode: (episode.act(0), episode.observe(0, 0, terminated=True)), "terminal=True"),
        (lambda episode: (episode.act(0), episode.observe(0, 1), episode.act(2)), "every step"),
    ],
)
def test_a_wrong_step_is_refused_and_leaves_nothing(misuse, cause):
    agent = live()
    with pytest.raises(InputError, match=cause):
        misuse(agent.begin("ann"))
    assert not agent.sums().any()


def test_an_episode_cannot_outlast_the_horizon():
    finish(episode := live().begin("ann"))
    with pytest.raises(InputError, match="horizon of 2"):
        episode.act(1)
