"""Every method on a small BatchNorm network, trained on 10,000 CIFAR-10 pictures with flips and shifts.

The network has four convolutions whose windows do not overlap, which makes it quick enough for a CPU. Every
method runs at its default step size. One seed.
"""

from torch import nn

from benchmarks.forgetting import cost, traces
from benchmarks.forgetting.setups import PICTURES, REQUESTS, by_method, pictures, trial, write_tables
from oblivia.bench.comparison import Comparison
from oblivia.bench.figures import FLOOR, SHORT
from oblivia.forgetting.methods import DEFAULT_EFFORT, METHODS
from oblivia.networks.recipe import Recipe

ROWS, TEST_ROWS = 10_000, 5000
RECIPE = Recipe(epochs=30, augment=True)


class Convolution(nn.Module):
    """A convolution whose stride is its size, as one matrix product on pictures with their channels last."""

    def __init__(self, inputs, outputs, size):
        super().__init__()
        self.size = size
        self.layers = nn.Sequential(
            nn.Linear(inputs * size**2, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()
        )

    def forward(self, x):
        count, side = len(x), x.shape[1] // self.size
        windows = x.reshape(count, side, self.size, side, -1).transpose(2, 3)
        return self.layers(windows.reshape(count * side**2, -1).float()).view(count, side, side, -1)


class Network(nn.Module):
    def __init__(self, classes):
        super().__init__()
        sizes = (3, 24, 4), (24, 64, 2), (64, 128, 2), (128, 192, 2)
        self.pool = nn.Sequential(*(Convolution(*size) for size in sizes), nn.Flatten())
        self.head = nn.Linear(192, classes)

    def forward(self, pictures):
        return self.head(self.pool(pictures.permute(0, 2, 3, 1)))


def run(page):
    split = pictures(ROWS, TEST_ROWS)
    trials = (
        trial(PICTURES, split, request, 0, network=None, factory=Network, recipe=RECIPE, kind=traces.Probed)
        for request in REQUESTS
    )
    report(page, [measure(each) for each in trials])


def measure(trial):
    rows = trial.run(METHODS, [DEFAULT_EFFORT])
    if ours := {"random": "scout", "class": "regrow"}.get(trial.name):
        rows += [trial.attempt(name, effort=effort) for name in (SHORT, ours) for effort in cost.EFFORTS]
    return rows, trial.traces


def report(page, results):
    measurements = [row for rows, _ in results for row in rows]
    comparison = Comparison.of(row for row in measurements if row.effort not in cost.EFFORTS)
    write_tables(page, PICTURES, comparison)
    traces.write_traces(
        page.detail, PICTURES, comparison.requests["class"], [left for _, left in results if left]
    )
    cost.write_costs(page.detail, PICTURES, Comparison.of(measurements))

    rows, regrow = by_method(comparison, "random"), by_method(comparison, "class")["regrow"]
    ratio = rows["scout"].kl_forget / rows[FLOOR].kl_forget
    gap = abs(rows["scout"].test_accuracy - rows[FLOOR].test_accuracy)
    refused = sum(
        count
        for verdict, count in rows["scout"].verdicts.items()
        if verdict not in ("forgotten", "inconclusive")
    )
    page.targets(
        ("Random rows: scout's KL ≤ 1.2 × a second retrain's", f"{ratio:.2f}", ratio <= 1.2),
        ("Random rows: scout within 1.5 points of a retrain's accuracy", f"{100 * gap:.1f}", gap <= 0.015),
        ("Random rows: the audit lets scout through", rows["scout"].cells()[-2], not refused),
        (
            "A class: the audit finds no trace after regrow",
            regrow.cells()[-2],
            set(regrow.verdicts) == {"forgotten"},
        ),
    )
