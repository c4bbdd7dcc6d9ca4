"""Episodes a second on RiverSwim, best of three, with noise from the operating system.

OBLIVIA_RLBERRY_PYTHON names the Python of an environment that has rlberry-scool, which needs an older
Gymnasium:

    python3 -m venv peer
    peer/bin/pip install --no-deps rlberry==0.7.3 rlberry-scool==0.7.3
    peer/bin/pip install gymnasium==0.29.1 'numpy<2.3' scipy pandas matplotlib dill pyyaml tqdm adastop
    OBLIVIA_RLBERRY_PYTHON=peer/bin/python python -m benchmarks agents.speed
"""

import json
import os
import subprocess
import time
import warnings

from benchmarks.harness import UnavailableError
from oblivia.agents import Agent, Settings, make_environment
from oblivia.reproducing.agents.problems import power

TIMED = True
REPEATS = 3

PEER = """
import json, sys, time
import numpy as np
from rlberry.envs import FiniteMDP
from rlberry_scool.agents import UCBVIAgent

transitions, rewards, horizon, episodes, repeats = json.load(sys.stdin)
for _ in range(repeats):
    agent = UCBVIAgent(FiniteMDP(np.array(rewards), np.array(transitions)), horizon=horizon)
    agent.set_writer(None)
    agent.fit(1)
    started = time.perf_counter()
    agent.fit(episodes)
    print(episodes / (time.perf_counter() - started))
"""


def rate(mdp, settings, *, compiled):
    seconds = []
    with warnings.catch_warnings(action="ignore"):
        Agent(mdp, Settings(episodes=2), compiled=compiled).learn()
        for _ in range(REPEATS):
            started = time.perf_counter()
            Agent(mdp, settings, compiled=compiled).learn()
            seconds.append(time.perf_counter() - started)
    return settings.episodes / min(seconds)


def peer_rate(mdp):
    python = os.environ.get("OBLIVIA_RLBERRY_PYTHON")
    if not python:
        raise UnavailableError("set OBLIVIA_RLBERRY_PYTHON to a Python that has rlberry-scool")
    task = [*(array.tolist() for array in mdp._expected), mdp.space.horizon, 500, REPEATS]
    done = subprocess.run(
        [python, "-c", PEER], input=json.dumps(task), stdout=subprocess.PIPE, text=True, check=True
    )
    return max(map(float, done.stdout.split()[-REPEATS:]))


def run(page):
    mdp = make_environment("riverswim")
    peer = peer_rate(mdp)
    cases = {
        "After every episode": Settings(episodes=2**12, blocks=2**12),
        "In 256 blocks": Settings(episodes=2**16, blocks=256),
        "In 256 larger blocks": Settings(episodes=2**20, blocks=256),
    }
    rates = [
        [rate(mdp, settings, compiled=compiled) for compiled in (True, False)] for settings in cases.values()
    ]
    page.table(
        ["Updates", "Episodes", "Compiled", "NumPy", "rlberry-scool's `UCBVIAgent`"],
        [
            [name, power(settings.episodes), *(f"{value:,.0f}" for value in pair), other]
            for (name, settings), pair, other in zip(
                cases.items(), rates, (f"{peer:,.0f}", "", ""), strict=True
            )
        ],
    )
    over_peer = rates[0][0] / peer
    over_numpy = [compiled / plain for compiled, plain in rates[1:]]
    page.targets(
        (
            "Updating after every episode, at least 100 times `UCBVIAgent`",
            f"{over_peer:.0f}×",
            over_peer >= 100,
        ),
        (
            "With blocks, compiled at least 5 times NumPy, at 2¹⁶ and 2²⁰",
            "{:.1f}× and {:.1f}×".format(*over_numpy),
            min(over_numpy) >= 5,
        ),
    )
