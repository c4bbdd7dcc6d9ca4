"""A search of step sizes on a BatchNorm network: the partly frozen ResNet-18 of `papers.proxies` on CIFAR-10.

Each method gets the best of three step sizes on a tuning seed and class, scored as in `forgetting.tuning`.
It then runs at that step size on the paper page's own networks and requests.
"""

from statistics import geometric_mean

from benchmarks.forgetting.paper_steps import proxies_lab
from benchmarks.forgetting.setups import TUNING_SEED
from benchmarks.forgetting.tuning import RATES
from oblivia.bench.figures import FLOOR, NOTHING, Summary
from oblivia.reproducing.proxies.inputs import prepare
from oblivia.reproducing.proxies.measuring import job_for, trials_of
from oblivia.reproducing.proxies.runs import apply_method
from oblivia.reproducing.proxies.settings import BASELINES, DEFAULT, DOUBLED, REQUESTS
from oblivia.reproducing.proxies.trials import ProxyPlan, train_all

METHODS = ("scout", "regrow", *DOUBLED, "finetune", *BASELINES)
TUNING_REQUESTS, TUNING_CLASS = ("random", "class"), 3


def best_rates(lab, inputs):
    shared = {"inputs": inputs, "network": DEFAULT.resnet18, "seed": TUNING_SEED, "device": lab.device}
    plans = [ProxyPlan(**shared, request=request, erased_class=TUNING_CLASS) for request in TUNING_REQUESTS]
    tried, distances = [(name, rate) for name in METHODS for rate in RATES], []
    for trial in train_all(lab, plans):
        runs = lab.each(apply_method, [job_for(trial, name, rate) for name, rate in tried])
        distances.append([each.measurement.kl_forget + each.measurement.kl_test for each in runs])
    scores = dict(zip(tried, map(geometric_mean, zip(*distances, strict=True)), strict=True))
    return {name: min((scores[name, rate], rate) for rate in RATES)[1] for name in METHODS}


def run(page):
    with proxies_lab() as lab:
        inputs = prepare(lab, "cifar10", DEFAULT.resnet18, DEFAULT)
        rates = {NOTHING: 1, FLOOR: 1} | best_rates(lab, inputs)
        rows = {name: [name, f"×{rate:.2g}" if name in METHODS else ""] for name, rate in rates.items()}
        for request in REQUESTS:
            trials = trials_of(lab, inputs, DEFAULT.resnet18, request, range(DEFAULT.seeds))
            for name, rate in rates.items():
                runs = lab.each(apply_method, [job_for(trial, name, rate) for trial in trials])
                found = Summary.of([each.measurement for each in runs])
                rows[name].append(f"{found.kl_forget:.3f} / {found.kl_test:.3f}; {found.cells()[-2]}")
    page.table(["Method", "Step size", *REQUESTS], rows.values())
