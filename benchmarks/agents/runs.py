"""Seeded runs that the agents' benchmarks share."""

import time
import warnings
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import DOCS
from oblivia.agents import Agent, Settings, coupling, evaluate
from oblivia.agents.tree import covering
from oblivia.core.hashing import derive_seed

PICTURES = DOCS / "pictures"
RHOS = (0.3, 0.1, 0.03, 0.01)


def power(episodes):
    return "2" + str(episodes.bit_length() - 1).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def label(rho):
    return "no noise" if rho is None else f"ρ = {rho}"


def trained(mdp, settings: Settings, run, people=None):
    seed = derive_seed("benchmark", mdp.name, settings.episodes, str(settings.rho), run)
    agent = Agent(mdp, settings, seed=seed, compiled=True)
    with warnings.catch_warnings(action="ignore"):
        agent.learn(people=people)
    return agent


def evaluations(mdp, settings, runs):
    return [evaluate(trained(mdp, settings, run)) for run in range(runs)]


def mean(results, name):
    return float(np.mean([getattr(result, name) for result in results]))


@dataclass
class Erasures:
    """One value for each erasure."""

    replayed: np.ndarray
    chance: np.ndarray
    cost: np.ndarray
    """The episodes replayed, over those that retraining would play."""
    cpu: np.ndarray
    """The CPU time, over that of training."""

    @property
    def excess(self):
        """How many standard errors the number of replays lies above the formula's."""
        return (self.replayed - self.chance).sum() / np.sqrt((self.chance * (1 - self.chance)).sum())

    @property
    def cost_text(self):
        return f"{self.cost.mean():.1%} ± {self.cost.std(ddof=1) / np.sqrt(len(self.cost)):.1%}"


def erasures(mdp, settings, count, *, each=1):
    """Erase `each` random episodes at a time, from agents that each lose at most 1 in 32 of theirs."""
    rows, random = [], np.random.default_rng(0)
    per_agent = int(np.clip(settings.episodes // (32 * each), 1, 250))
    trained(mdp, Settings(episodes=2), 0)  # Loading the compiled loop is no part of training.
    for run in range(-(-count // per_agent)):
        started = time.process_time()
        agent = trained(mdp, settings, run)
        training = time.process_time() - started
        for slots in random.choice(settings.episodes, (per_agent, each), replace=False):
            chance = _chance(agent._learner, slots)
            started = time.process_time()
            redone = agent.forget(str(slot + 1) for slot in slots).redone
            cpu = time.process_time() - started
            rows.append((redone is not None, chance, (redone or 0) / agent.episodes, cpu / training))
    return Erasures(*np.array(rows[:count]).T)


def _chance(learner, slots):
    """The formula's probability of a replay, from the true sums of the episodes."""
    if not learner.sigma:
        return np.nan
    changes = {}
    for slot in slots.tolist():
        sums = learner.episodes.take(slice(slot, slot + 1)).sums(learner.shape)
        for node in covering(slot // learner.settings.block_size, learner.closed):
            changes[node] = changes.get(node, 0) + sums
    return coupling.rejection_probability(map(np.linalg.norm, changes.values()), learner.sigma)
