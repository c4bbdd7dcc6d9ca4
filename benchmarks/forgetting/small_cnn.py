"""Every method on a small BatchNorm network, trained on 10,000 CIFAR-10 pictures with flips and shifts.

The network has four convolutions whose windows do not overlap, which makes it quick enough for a CPU. Every
method runs at its default step size. One seed.
"""

from torch import nn

from benchmarks.forgetting import batchnorm
from benchmarks.forgetting.setups import PICTURES, REQUESTS, pictures, trial
from benchmarks.forgetting.traces import Probed

TEST_ROWS = 5000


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
    split = pictures(batchnorm.ROWS, TEST_ROWS)
    trials = (
        trial(
            PICTURES, split, request, 0, network=None, factory=Network, recipe=batchnorm.RECIPE, kind=Probed
        )
        for request in REQUESTS
    )
    batchnorm.report(page, [batchnorm.measure({}, each) for each in trials])
