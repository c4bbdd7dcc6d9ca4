"""From a user's data to a comparison."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from oblivia.bench.comparison import Comparison
from oblivia.bench.figures import Measurement
from oblivia.bench.requests import REQUESTS, possible_requests
from oblivia.bench.trial import Experiment
from oblivia.core.errors import InputError, unknown
from oblivia.core.hashing import derive_seed
from oblivia.core.progress import track
from oblivia.core.results import with_warnings
from oblivia.core.workers import IN_PROCESS, Workers
from oblivia.features.encoder import Encoder
from oblivia.features.remarks import warn_about_features
from oblivia.features.statistics import Statistics
from oblivia.forgetting.methods import DEFAULT_EFFORT, METHODS, method_named
from oblivia.networks.architecture import DEFAULT_NETWORK, Architecture, names_factory
from oblivia.networks.builtin import build
from oblivia.networks.examples import Examples
from oblivia.networks.factory import Factory, factory_by_name, load_factory
from oblivia.networks.inputs import network_encoder, network_inputs, network_shape
from oblivia.networks.recipe import Recipe
from oblivia.networks.runtime import Device, repeatable, resolve_device
from oblivia.tables.arrow.arrays import take
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.rows import open_rows
from oblivia.targets.checks import check_trainable
from oblivia.unlearning.policy import Policy

DEFAULT_ROWS = 10_000
MIN_ROWS = 100
TEST_SHARE = 1 / 3


@with_warnings
def compare(
    data: Source,
    *,
    label: str | None = None,
    person: str | None = None,
    ignore: Sequence[str] = (),
    reading: ReadOptions = DEFAULT_OPTIONS,
    model: str | Factory = DEFAULT_NETWORK,
    recipe: Recipe | None = None,
    epochs: float | None = None,
    methods: Sequence[str] = (),
    requests: Sequence[str] = (),
    efforts: Sequence[float] = (DEFAULT_EFFORT,),
    seeds: int = 3,
    rows: int = DEFAULT_ROWS,
    seed: int = 0,
    device: Device = "auto",
    workers: Workers = IN_PROCESS,
) -> Comparison:
    """Train models on `data`, erase rows from them by each method, and measure each against a retrain.

    Args:
        model: `mlp`, `cnn`, `resnet18`, or a factory or its name. A factory's model gets numbers unchanged.
        recipe: How to train. By default, as `train` would.
        epochs: Replaces the recipe's.
        methods: All of them by default.
        requests: From `random`, `people`, `class` and `subclass`. By default, all that the data allow.
        efforts: The shares of a retrain's work at which to run each method.
        seeds: The number of repeats, each with its own forget rows and models.
        rows: The most rows to use. A third of them are test rows, split by person.
    """
    for name in methods:
        method_named(name)
    for name in set(requests) - set(REQUESTS):
        raise unknown("request", name, REQUESTS)
    for effort in efforts:
        Policy(effort=effort)
    if seeds < 1 or rows < MIN_ROWS:
        raise InputError(f"A comparison needs at least 1 seed and {MIN_ROWS} rows, not {seeds} and {rows}.")
    resolve_device(device)
    own = model
    if isinstance(model, str) and names_factory(model):
        load_factory(model)  # A wrong name is refused before the rows are read.
        own = factory_by_name(model, Path.cwd())

    stream = open_rows(data, label=label, person=person, ignore=ignore, options=reading)
    schema, (training, test) = stream.schema, _split(stream.read_all(), rows, seed)
    warn_about_features(training, schema)
    statistics = Statistics.of(training, schema)
    check_trainable(statistics)
    encoder = (
        network_encoder(statistics, schema)
        if isinstance(own, str)
        else Encoder.fit(statistics, schema, raw=True)
    )
    architecture = Architecture(
        name=own if isinstance(own, str) else DEFAULT_NETWORK,
        input_shape=network_shape(schema, encoder),
        classes=len(encoder.classes),
    )
    recipe = recipe or architecture.default_recipe(len(training))

    def examples(part: pa.Table) -> Examples:
        known = take(part, np.flatnonzero(encoder.labels(part) >= 0))
        people = known["person"].to_pylist() if schema.person else None
        return Examples.of((network_inputs(known, schema, encoder), encoder.labels(known)), people=people)

    members, unseen = examples(training), examples(test)
    trials = [
        Experiment(
            name=name,
            training=members,
            erased=REQUESTS[name](members, np.random.default_rng(derive_seed("request", name, repeat))),
            test=unseen,
            factory=partial(build, architecture) if isinstance(own, str) else own,
            recipe=recipe if epochs is None else replace(recipe, epochs=float(epochs)),
            seed=repeat,
            device=device,
        )
        for name in dict.fromkeys(requests or possible_requests(members))
        for repeat in range(seed, seed + seeds)
    ]
    # As in `train`, where a perceptron gains little from threads.
    is_perceptron = isinstance(own, str) and not architecture.is_convolutional
    threads = 1 if is_perceptron else torch.get_num_threads()
    run = partial(_run, threads, list(dict.fromkeys(methods or METHODS)), sorted(set(efforts)))
    total, pending = (
        len(trials),
        (trials.pop(0) for _ in range(len(trials))),
    )  # A finished trial frees its models.
    return Comparison.of(
        row for found in track(workers.map(run, pending), "Comparing", total) for row in found
    )


def _run(
    threads: int, methods: Sequence[str], efforts: Sequence[float], trial: Experiment
) -> list[Measurement]:
    """A worker's job. Its own numbers of threads would change the figures.

    Trials in one process take turns, so that the processor time of one is not counted for another.
    """
    with repeatable(threads), threadpool_limits(1, user_api="blas"):
        return trial.run(methods, efforts)


def _split(table: pa.Table, most: int, seed: int) -> tuple[pa.Table, pa.Table]:
    """Training and test rows of whole people, drawn at random up to about `most` rows."""
    owners = np.arange(len(table))
    if table["person"].null_count == 0:
        owners = np.unique(table["person"].to_pylist(), return_inverse=True)[1]
    place = np.random.default_rng(derive_seed("bench split", seed)).permutation(len(table))[owners]
    ends = np.bincount(place, minlength=len(table)).cumsum()[place]
    used = min(most, len(table))
    test = ends <= TEST_SHARE * used
    training = ~test & (ends <= used)
    if len(table) < MIN_ROWS or not test.any() or not training.any():
        raise InputError(
            f"{len(table):,} rows of {len(set(owners.tolist())):,} people are too few to compare methods. "
            f"Give at least {MIN_ROWS} rows, of many people."
        )
    return take(table, np.flatnonzero(training)), take(table, np.flatnonzero(test))
