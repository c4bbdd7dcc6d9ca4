"""Tabular reinforcement-learning agents that can forget a user's episodes."""

from oblivia.agents.agent import Agent
from oblivia.agents.environments import make_environment
from oblivia.agents.episodes import Step
from oblivia.agents.erasure import Erasure
from oblivia.agents.evaluation import Evaluation, evaluate, plot_regret
from oblivia.agents.live import LiveEpisode
from oblivia.agents.mdp import TabularMDP
from oblivia.agents.offline import LogSettings, OfflineAgent
from oblivia.agents.settings import Settings
from oblivia.agents.simulator import Simulator
from oblivia.agents.space import Space

__all__ = [
    "Agent",
    "Erasure",
    "Evaluation",
    "LiveEpisode",
    "LogSettings",
    "OfflineAgent",
    "Settings",
    "Simulator",
    "Space",
    "Step",
    "TabularMDP",
    "evaluate",
    "make_environment",
    "plot_regret",
]
