"""Regret with the default settings, as a share of a uniformly random policy's, by exact evaluation.

The mean of 10 seeded runs, or of 5 at 2²⁰ episodes and on FrozenLake.
"""

from benchmarks.agents.runs import RHOS, evaluations, mean
from oblivia.agents import Settings, make_environment
from oblivia.reproducing.agents.problems import DESIGNS, label, power, settings

SIZES = (2**10, 2**13, 2**16, 2**20)
NOISES = (None, *RHOS)


def run(page):
    results = {
        (name, episodes, rho): evaluations(
            make_environment(name), Settings(episodes=episodes, rho=rho), 5 if episodes == 2**20 else 10
        )
        for name in ("riverswim", "recommender")
        for episodes in SIZES
        for rho in NOISES
    }
    page.table(
        ["Environment", "Episodes", *map(label, NOISES), "Worst gap of the recommended policy, ρ = 0.1"],
        [
            [
                name,
                power(episodes),
                *(f"{mean(results[name, episodes, rho], 'regret_share'):.3f}" for rho in NOISES),
                f"{max(result.gap for result in results[name, episodes, 0.1]):.4f}",
            ]
            for name, episodes in dict.fromkeys(key[:2] for key in results)
        ],
    )

    lake, rows = make_environment("FrozenLake-v1", horizon=30), []
    for rho, scale in ((None, 1), (None, 1 / 30), (0.3, 1), (0.3, 1 / 30), (0.1, 1), (0.1, 1 / 30)):
        runs = evaluations(lake, Settings(episodes=2**19, rho=rho, bonus_scale=scale), 5)
        rows.append(
            [label(rho), f"{scale:.3g}", f"{mean(runs, 'regret_share'):.2f}", f"{mean(runs, 'value'):.3f}"]
        )
    page.text(f"FrozenLake with 30 steps and 2¹⁹ episodes. The optimal value is {lake.optimal_value():.3f}.")
    page.table(["Noise", "`--bonus-scale`", "Regret share", "Value of the recommended policy"], rows)

    rows = []
    for design in ("equal", "default"):
        few, many = (
            mean(evaluations(lake, settings(design, episodes, 0.1), 3), "regret")
            for episodes in (2**18, 2**22)
        )
        rows.append([DESIGNS[design], f"{few:,.0f}", f"{many:,.0f}", f"{many / few:.1f}"])
    page.detail.text(
        "Its regret at ρ = 0.1 with the default bonus, in units of reward, as the mean of 3 runs:"
    )
    page.detail.table(["Learner", "2¹⁸ episodes", "2²² episodes", "Ratio"], rows)

    river = {episodes: results["riverswim", episodes, 0.1] for episodes in SIZES}
    short, long = (mean(river[episodes], "regret_share") for episodes in SIZES[2:])
    gap = max(result.gap for episodes in SIZES[1:] for result in river[episodes])
    page.targets(
        ("RiverSwim, ρ = 0.1: regret share at most 0.20 at 2¹⁶", f"{short:.3f}", short <= 0.20),
        ("At most 0.05 at 2²⁰", f"{long:.3f}", long <= 0.05),
        ("The recommended policy within 0.01 of optimal, in every run from 2¹³", f"{gap:.4f}", gap <= 0.01),
        ("FrozenLake: regret grows at most 4 times from 2¹⁸ to 2²²", f"{many / few:.1f}", many <= 4 * few),
    )
