"""What an erasure costs, as a share of retraining.

Random episodes are erased one request after another from agents with 2¹⁶ episodes and the default settings.
"""

from benchmarks.agents.runs import RHOS, erasures
from oblivia.agents import Settings
from oblivia.reproducing.agents.problems import label
from oblivia.reproducing.agents.runs import percent

EPISODES = 2**16
REQUESTS = 5000
NOISE_FREE_REQUESTS = 500
HEAVY_REQUESTS = 400


def run(page):
    measured = {
        (name, rho): erasures(
            name, Settings(episodes=EPISODES, rho=rho), REQUESTS if rho else NOISE_FREE_REQUESTS
        )
        for name in ("riverswim", "recommender")
        for rho in (None, 0.6, *RHOS)
    }
    page.table(
        ["Environment", "Noise", "Replay rate", "Formula", "Cost in episodes", "In CPU time"],
        [
            [
                name,
                label(rho),
                f"{result.replayed.mean():.3f}",
                f"{result.chance.mean():.3f}" if rho else "none",
                percent(result.cost),
                f"{result.processor_share.mean():.1%}",
            ]
            for (name, rho), result in measured.items()
        ],
    )

    rows = []
    for each in (5, 20, 100):
        result = erasures("riverswim", Settings(episodes=EPISODES), HEAVY_REQUESTS, each=each)
        rows.append(
            [each, f"{result.replayed.mean():.2f}", f"{result.chance.mean():.2f}", percent(result.cost)]
        )
    page.text(
        f"A person with several scattered episodes, on RiverSwim at ρ = 0.1, {HEAVY_REQUESTS} requests each:"
    )
    page.table(["Episodes", "Replay rate", "Formula", "Cost in episodes"], rows)

    default = measured["riverswim", 0.1]
    page.targets(
        (
            "RiverSwim, ρ = 0.1: an erasure costs at most 3% of retraining",
            percent(default.cost),
            default.cost.mean() <= 0.03,
        ),
        (
            "The replay rate within 3 standard errors of the formula",
            f"{default.excess:+.1f}",
            abs(default.excess) <= 3,
        ),
    )
