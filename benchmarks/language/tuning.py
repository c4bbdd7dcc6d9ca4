"""The settings of `npo`, `simnpo` and `graddiff`, on authors whom no other benchmark uses.

One request erases A180 and A181 from an adapter that also learnt A182 to A191. A method's chosen setting
passes the gate if any does, and its losses on erased, kept and unseen rows are in sum nearest a retrain's.
"""

from benchmarks.harness import Page
from benchmarks.language.trials import TofuTrial
from oblivia.language.methods import TEXT_METHODS, TextMethod

GRID = [
    TextMethod(name="npo", rate=0.15, beta=0.1, gamma=0.125),
    TextMethod(name="npo", rate=0.3, beta=0.1, gamma=0.125),
    TextMethod(name="simnpo", rate=0.15, beta=4.5, gamma=0.125),
    TextMethod(name="simnpo", rate=0.3, beta=4.5, gamma=0.125),
    TextMethod(name="graddiff", rate=0.15, gamma=0.25),
    TextMethod(name="graddiff", rate=0.3, gamma=0.25),
]


def run(page: Page) -> None:
    trial = TofuTrial(range(180, 182), range(182, 192), range(160, 172), seed=0)
    retrain = trial.judged(*trial.retrained())
    print(retrain, flush=True)
    results = {}
    for method in GRID:
        results[method] = trial.judged(*trial.adjusted(method))
        print(method, results[method], flush=True)

    def distance(method):
        own = results[method]
        gaps = (abs(getattr(own, name) - getattr(retrain, name)) for name in ("erased", "kept", "unseen"))
        return bool(own.objections), sum(gaps)

    best = {name: min((one for one in GRID if one.name == name), key=distance) for name in TEXT_METHODS}
    page.table(
        ["Method", "Step size", "β", "γ", "Distance from a retrain, in nats", "Gate", "Chosen"],
        [
            (
                f"`{one.name}`",
                one.rate,
                one.beta or "–",
                one.gamma,
                f"{distance(one)[1]:.2f}",
                "refuses" if results[one].objections else "accepts",
                "yes" if one == best[one.name] else "",
            )
            for one in GRID
        ],
    )
