"""The trainer beside two plain PyTorch loops and scikit-learn's MLP.

All fit a 196-256-10 network with Adam to 10,000 Fashion-MNIST pictures pooled to 14×14, for 10 epochs in
batches of 128 on one thread, and are tested on the 10,000 test pictures. One loop has a DataLoader. The
other indexes the tensors itself and has torch's fused Adam, which is the quick way to write it. Both have the
trainer's cosine decay. scikit-learn's Adam has none, so it runs at its own default rate, and for the fewest
epochs that bring it within half a point of the trainer (20 at most). Times are the best of three; imports are
not counted.
"""

import time
from functools import partial

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.datasets import fashion_mnist
from oblivia.networks.architecture import Architecture
from oblivia.networks.builtin import build
from oblivia.networks.examples import Examples
from oblivia.networks.recipe import Recipe
from oblivia.networks.trainer import train

TIMED = True
ROWS, REPEATS, TOLERANCE, MOST_EPOCHS = 10_000, 3, 0.005, 20
RECIPE = Recipe(epochs=10)


def with_trainer(x, y):
    factory = partial(build, Architecture(name="mlp", input_shape=x.shape[1:], classes=10))
    return predictor(train(factory, Examples.of((x, y)), RECIPE, threads=1))


def with_data_loader(x, y):
    loader = DataLoader(TensorDataset(torch.tensor(x), torch.tensor(y)), RECIPE.batch_size, shuffle=True)
    return looped(x, lambda: loader)


def with_tensors(x, y):
    inputs, labels = torch.tensor(x), torch.tensor(y)

    def epoch():
        return ((inputs[rows], labels[rows]) for rows in torch.randperm(len(x)).split(RECIPE.batch_size))

    return looped(x, epoch, fused=True)


def looped(x, epoch, **options):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(x.shape[1], 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
    optimiser = torch.optim.Adam(model.parameters(), RECIPE.learning_rate, **options)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, RECIPE.steps(len(x)))
    for _ in range(RECIPE.epochs):
        for inputs, labels in epoch():
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimiser.step()
            decay.step()
    return predictor(model)


def predictor(model):
    return lambda x: model(torch.tensor(x)).argmax(1).numpy()


def scikit_learn_mlp():
    return MLPClassifier((256,), batch_size=RECIPE.batch_size, random_state=np.random.RandomState(0))


def epochs_to_reach(accuracy, x, y, x_test, y_test):
    model = scikit_learn_mlp()
    for epochs in range(1, MOST_EPOCHS + 1):
        if model.partial_fit(x, y, classes=range(10)).score(x_test, y_test) >= accuracy:
            return epochs
    return MOST_EPOCHS


def with_scikit_learn(epochs, x, y):
    model = scikit_learn_mlp()
    for _ in range(epochs):
        model.partial_fit(x, y, classes=range(10))
    return model.predict


def run(page):
    data = fashion_mnist(pooled=True)
    x, y = data.x_train[:ROWS], data.y_train[:ROWS]

    def measure(fit):
        seconds = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            predict = fit(x, y)
            seconds.append(time.perf_counter() - started)
        return min(seconds), (predict(data.x_test) == data.y_test).mean()

    with threadpool_limits(1):
        ours, loop, quick = map(measure, (with_trainer, with_data_loader, with_tensors))
        epochs = epochs_to_reach(ours[1] - TOLERANCE, x, y, data.x_test, data.y_test)
        peer = measure(partial(with_scikit_learn, epochs))
    rows = [("Oblivia", RECIPE.epochs, *ours), ("DataLoader loop", RECIPE.epochs, *loop)]
    rows += [("Tensor loop", RECIPE.epochs, *quick), ("scikit-learn", epochs, *peer)]
    page.table(
        ["Trainer", "Epochs", "Seconds", "Milliseconds an epoch", "Test accuracy"],
        [(name, n, f"{took:.2f}", f"{1000 * took / n:.0f}", f"{right:.3f}") for name, n, took, right in rows],
    )
    page.targets(
        *(
            (
                f"At least {wanted}× as fast as {name}, and as accurate to half a point",
                f"{took / ours[0]:.2f}×, {100 * (ours[1] - right):+.1f} points",
                took / ours[0] >= wanted and ours[1] >= right - TOLERANCE,
            )
            for name, wanted, (took, right) in [
                ("the DataLoader loop", 2, loop),
                ("the tensor loop", 1, quick),
                ("scikit-learn", 1.3, peer),
            ]
        )
    )
