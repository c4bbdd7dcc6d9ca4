"""The paper's two bounds beside measurements, in its own configuration and in the default one.

The paper's has sums for each step, an update after every episode and a bonus of the size that proofs use.
"""

import math

import numpy as np

from benchmarks.agents.runs import PICTURES, RHOS, erasures, evaluations, label, mean, power
from oblivia.agents import Settings, TabularMDP, make_environment
from oblivia.core import plots

_UP = np.array([[0.2, 0.7], [0.4, 0.9]])
SMALL = TabularMDP.from_arrays(
    np.stack([1 - _UP, _UP], axis=-1), [[0.3, 0.6], [0.8, 0.2]], horizon=2, name="small"
)
SIZES = (2**12, 2**14, 2**16, 2**18, 2**20)
NOISES = (None, *RHOS)
RUNS = 3
REQUESTS = 2000


def paper(episodes, rho):
    return Settings(episodes=episodes, rho=rho, blocks=episodes, per_step=True, bonus="theory")


def default(episodes, rho):
    return Settings(episodes=episodes, rho=rho)


def bound(space, episodes, rho):
    """H²√(SAT) + H³S²A + H^2.5·S²A/ρ, without its constant and its logarithms."""
    h, s, a = space.horizon, space.states, space.actions
    return h**2 * math.sqrt(s * a * episodes) + h**3 * s**2 * a + (h**2.5 * s**2 * a / rho if rho else 0)


def slope(x, y):
    return np.polyfit(np.log(x), np.log(y), 1)[0]


def run(page):
    river = make_environment("riverswim")
    cases = {
        "Paper's, small problem": (SMALL, paper),
        "Default, small problem": (SMALL, default),
        "Default, RiverSwim": (river, default),
    }
    with plots.figure(10, 9) as figure:
        panels = figure.subplots(3, len(cases))
        _regret(page, cases, panels[:2])
        clean, noisy = (mean(evaluations(river, paper(2**14, rho), 1), "regret_share") for rho in (None, 0.1))
        page.text(
            f"On RiverSwim with 2¹⁴ episodes, the paper's configuration has {clean:.2f} of a random policy's "
            f"regret without noise, and {noisy:.2f} at ρ = 0.1 (one run each)."
        )
        _cost(page, cases, panels[2])
        # The default labels of a logarithmic axis are mathematics, which our style leaves as text.
        for axis in (axis for axes in panels.flat for axis in (axes.xaxis, axes.yaxis)):
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter("")
        plots.save(figure, PICTURES / "agents-theory.png")


def _regret(page, cases, panels):
    rows, slopes = [], []
    for (name, (mdp, configure)), (by_size, by_rho) in zip(cases.items(), panels.T, strict=True):
        regret = {
            rho: np.array([mean(evaluations(mdp, configure(size, rho), RUNS), "regret") for size in SIZES])
            for rho in NOISES
        }
        for index in (0, 2, 4):
            cells = (regret[rho][index] for rho in NOISES)
            shape = bound(mdp.space, SIZES[index], 0.1)
            rows.append([name, power(SIZES[index]), *(f"{cell:,.0f}" for cell in (*cells, shape))])
        inverse = 1 / np.array(RHOS)
        excess = [regret[rho][-1] - regret[None][-1] for rho in RHOS]
        growth = (slope(SIZES[2:], regret[rho][2:]) for rho in (None, 0.1))
        slopes.append([name, *(f"{value:.2f}" for value in (*growth, slope(inverse, excess)))])

        for rho in NOISES:
            by_size.loglog(SIZES, regret[rho], "o-", markersize=3, label=label(rho))
        by_size.loglog(
            SIZES, [bound(mdp.space, size, 0.1) for size in SIZES], "k--", label="bound's terms, ρ = 0.1"
        )
        by_size.set(title=name, xlabel="Episodes, T", ylabel="Regret")
        by_rho.loglog(inverse, excess, "o-", label="measured")
        by_rho.loglog(inverse, excess[1] * inverse / inverse[1], "k--", label="in proportion to 1/ρ")
        by_rho.set(xlabel="1/ρ", ylabel="Regret added by noise, T = 2²⁰")
    for axes in panels[:, 0]:
        axes.legend(fontsize=8)
    page.table(["Configuration", "T", *map(label, NOISES), "The bound's terms, ρ = 0.1"], rows)
    page.text("Fitted exponents. The bound has 0.5 for T, once T is large, and 1 for 1/ρ:")
    page.table(
        ["Configuration", "Of T from 2¹⁶, no noise", "Of T from 2¹⁶, ρ = 0.1", "Of 1/ρ at 2²⁰"], slopes
    )


def _cost(page, cases, panels):
    grid = [(size, rho) for size in (2**8, 2**11, 2**14) for rho in RHOS[:3]]
    limits = [rho * math.sqrt(math.log(size)) for size, rho in grid]
    columns = []
    for (mdp, configure), axes in zip(cases.values(), panels, strict=True):
        measured = [erasures(mdp, configure(size, rho), REQUESTS) for size, rho in grid]
        columns.append([result.cost_text for result in measured])
        axes.loglog(limits, [result.cost.mean() for result in measured], "o", label="measured")
        axes.loglog(sorted(limits), sorted(limits), "k--", label="bound")
        axes.set(xlabel="ρ√(ln T)", ylabel="Cost of an erasure over retraining")
    panels[0].legend(fontsize=8)
    page.text(f"The cost of erasing one episode, in episodes, over {REQUESTS:,} requests each:")
    rows = zip(grid, limits, *columns, strict=True)
    page.table(
        ["T", "ρ", "ρ√(ln T)", *cases],
        [[power(size), rho, f"{limit:.0%}", *costs] for (size, rho), limit, *costs in rows],
    )
