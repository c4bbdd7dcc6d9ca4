"""A network's run on committed rows: training it for the provider, and replaying it for the verifier."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from msgspec.structs import replace

from oblivia.core.errors import CheckFailedError, InputError
from oblivia.core.progress import track
from oblivia.features.encoder import Encoder
from oblivia.features.statistics import Statistics
from oblivia.networks.architecture import Architecture, is_built_in
from oblivia.networks.batches import as_inputs, check_finite, tensors
from oblivia.networks.builtin import build
from oblivia.networks.examples import Examples
from oblivia.networks.factory import Factory, instantiate, load_factory
from oblivia.networks.inputs import network_encoder, network_inputs, network_shape, own_inputs, takes_tokens
from oblivia.networks.sources import source_of
from oblivia.networks.weights import from_bytes, to_bytes
from oblivia.proofs import sampling
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.code import code_hash
from oblivia.proofs.folder import MODEL, Files, Writer, checkpoint_name
from oblivia.proofs.leaves import schema_of
from oblivia.proofs.replay import FactorySource, Replay, Replayed
from oblivia.proofs.segments import CommittedRun, State, distance, is_same, weights_of
from oblivia.proofs.terms import MAX_ROWS, MAX_STEPS, MAX_VALUES, MAX_WEIGHTS, NetworkTerms, Terms, check_size
from oblivia.store.spill import Spill
from oblivia.store.spooled_array import SpooledArray
from oblivia.tables.arrow.arrays import Array
from oblivia.tables.schema import Schema
from oblivia.targets.checks import check_classes

CLUSTER_SHARES = 16


@dataclass(frozen=True)
class Setup:
    """All that a run depends on but its seed, in a form that can go to a worker."""

    terms: NetworkTerms
    encoder: Encoder
    x: SpooledArray
    y: Array
    source: Architecture | FactorySource
    folder: Path = field(default_factory=Path.cwd)
    """Where a factory's name is looked up."""
    widen: bool = True
    order: Array | None = None
    """The places in `x` and `y` of the rows by rising leaf, if they did not come in that order."""

    @classmethod
    def of(
        cls, rows: RowBatches, terms: Terms, spill: Spill, factory: FactorySource | None = None
    ) -> "Setup":
        """Work out the preprocessing and the architecture from `rows` alone."""
        schema, model = schema_of(terms.layout), terms.model
        assert isinstance(model, NetworkTerms)
        check_size(model.recipe.batch_size, MAX_ROWS, "rows in a batch")
        check_size(model.recipe.warmup_steps, MAX_STEPS, "warm-up steps")
        check_size(model.recipe.epochs * model.recipe.steps_per_epoch(rows.count), MAX_STEPS, "steps")
        check_classes(statistics := sum((Statistics.of(batch, schema) for batch in rows), Statistics()))
        if not is_built_in(model.name):
            return cls._of_own(rows, schema, Encoder.fit(statistics, schema, raw=True), model, spill, factory)
        encoder = network_encoder(statistics, schema)
        check_size(rows.count * encoder.width, MAX_VALUES, "inputs over all rows")
        architecture = Architecture(
            name=model.name,
            input_shape=network_shape(schema, encoder),
            classes=len(encoder.classes),
            widths=model.widths,
            dropout=model.dropout,
        )
        _check_architecture(architecture, min(rows.count, model.recipe.batch_size))
        x, y = _encoded(rows, partial(network_inputs, schema=schema, encoder=encoder), encoder, spill)
        return cls(model, encoder, x, y, architecture)

    @classmethod
    def _of_own(
        cls,
        rows: RowBatches,
        schema: Schema,
        encoder: Encoder,
        terms: NetworkTerms,
        spill: Spill,
        factory: FactorySource | None,
    ) -> "Setup":
        if factory is None:
            raise InputError(
                f"The proof is of the provider's own architecture, which it calls {terms.name!r}. A proof "
                "never makes you run code: get that code, read it, and name it with --factory MODULE:FACTORY."
            )
        encoder = replace(encoder, classes=terms.classes or ())
        tokens = takes_tokens(instantiate(_loaded(factory, Path.cwd())), schema, encoder.width)
        inputs = partial(own_inputs, schema=schema, encoder=encoder, tokens=tokens)
        return cls(terms, encoder, *_encoded(rows, inputs, encoder, spill), factory)

    @property
    def built_in(self) -> Architecture | None:
        return self.source if isinstance(self.source, Architecture) else None

    def examples(self) -> Examples:
        if self.order is None:
            return Examples(source_of(self.x), torch.from_numpy(self.y))
        labels, order = torch.from_numpy(self.y[self.order]), torch.from_numpy(self.order)
        return Examples(source_of(self.x), labels, rows=order)

    def run(self, seed: bytes) -> CommittedRun:
        terms = self.terms
        return CommittedRun(
            _loaded(self.source, self.folder),
            self.examples(),
            terms.recipe,
            seed,
            terms.segments,
            own_start=not self.built_in,
            widen=self.widen,
            undo_ending=terms.undo_ending is True,
        )

    def train(self, seed: bytes, writer: Writer) -> bytes:
        """Hand each checkpoint to `writer`, and return the model file."""
        for number, state in enumerate(self.run(seed).checkpoints()):
            writer.put(checkpoint_name(number), to_bytes(state))
        return to_bytes(weights_of(state))


def replay_network(replay: Replay, terms: NetworkTerms) -> Replayed:
    setup, files = Setup.of(replay.rows, replay.terms, replay.spill, replay.factory), replay.files
    same_code = not setup.built_in and _check_code(replay, terms)
    replay.check_preprocessing(setup.encoder)
    segments = len(sampling.boundaries(terms.recipe.steps(len(setup.y)), terms.segments)) - 1
    if files.checkpoints != segments + 1:
        raise CheckFailedError(
            f"A run of {segments} segments needs {segments + 1} checkpoints, not {files.checkpoints}."
        )
    # A small proof must not make the verifier build a large network.
    if setup.built_in and files.listed[MODEL].size < 4 * _weights(setup.built_in):
        raise CheckFailedError(f"{MODEL} is too small for the architecture that the proof declares.")
    # A run that stepped in half precision has no remainders. Other types step alike either way.
    widened = any(name.endswith(".remainder") for name in _read(files, checkpoint_name(0)))
    setup = dataclasses.replace(setup, widen=widened)
    moves = _check_checkpoints(replay, setup)
    chosen = list(range(1, segments + 1))
    if replay.spot:
        challenge, checks = replay.spot
        chosen = sorted({*sampling.drawn(challenge, segments, checks), *sampling.suspicious(moves)})
    shares = min(len(chosen), CLUSTER_SHARES if replay.workers.scheduler else replay.workers.jobs)
    job = partial(_replay_share, setup, files, replay.seed, replay.tolerance)
    drifts: dict[int, float] = {}
    for found in replay.workers.map(job, (chosen[share::shares] for share in range(shares))):
        drifts |= found
    for segment, drift in sorted(drifts.items()):
        if not drift <= replay.tolerance:
            raise replay.mismatch(
                f"Segment {segment} of {segments} does not replay: it ends {drift:.2g} of its length "
                "away from its checkpoint"
            )
    return Replayed(segments=segments, drifts=drifts, own_code=not setup.built_in, same_code=same_code)


def _encoded(
    batches: RowBatches, inputs_of: Callable[[pa.Table], Array], encoder: Encoder, spill: Spill
) -> tuple[SpooledArray, Array]:
    x, y = SpooledArray(spill), np.empty(batches.count, np.int64)
    for rows in batches:
        if ((labels := encoder.labels(rows)) < 0).any():
            raise CheckFailedError("A row's label is none of the classes that the terms give the network.")
        start, end = len(x), len(x) + len(rows)
        inputs = as_inputs(inputs_of(rows), "the data")
        check_finite(inputs, torch.arange(start, end), "the data")
        y[start:end] = labels
        x.append(tensors(inputs)[0].numpy())
    return x, y


def _check_code(replay: Replay, terms: NetworkTerms) -> bool:
    """Refuse a factory whose source is not the logged one. Returns whether the two could be compared."""
    if replay.factory is None or (logged := replay.terms.code_sha256) is None:
        return False
    if (given := code_hash(replay.factory, terms.name)) not in (None, logged):
        raise CheckFailedError(
            "The factory's code is not the code that was logged before the nonce. "
            "Ask for its module, and those that it imports, exactly as they were then."
        )
    return given is not None


def _check_checkpoints(replay: Replay, setup: Setup) -> list[float]:
    """Check all that needs no training. For a spot check, returns how far each segment moved the weights."""
    run, moves, previous = setup.run(replay.seed), [], None
    for number in range(replay.files.checkpoints):
        run.check_form(number, state := _read(replay.files, checkpoint_name(number)))
        if previous is None and not is_same(state, run.start):
            cause = "The first checkpoint is not the start that the committed seed gives"
            # Only a user's own factory draws its weights in a way that may depend on the machine.
            raise CheckFailedError(f"{cause}.") if setup.built_in else replay.mismatch(cause)
        if previous is not None and replay.spot:
            moves.append(distance(state, previous))
        previous = state
    if not is_same(weights_of(state), _read(replay.files, MODEL)):
        raise CheckFailedError("The released model is not the last checkpoint.")
    return moves


def _replay_share(
    setup: Setup, files: Files, seed: bytes, tolerance: float, segments: list[int]
) -> dict[int, float]:
    """The drift of each segment, up to the first that fails."""
    run, drifts = setup.run(seed), {}
    states: dict[int, State] = {}
    for segment in track(segments, "Replaying"):
        states = {n: states.get(n) or _read(files, checkpoint_name(n)) for n in (segment - 1, segment)}
        drifts[segment] = run.replay(segment, *states.values())
        if not drifts[segment] <= tolerance:
            break
    return drifts


def _read(files: Files, name: str) -> State:
    content = files.read(name)
    try:
        return from_bytes(content, name)
    except (ValueError, RuntimeError, TypeError):
        raise CheckFailedError(
            f"{name} is signed, but is not a safetensors file that torch can read."
        ) from None


def _loaded(source: Architecture | FactorySource, folder: Path) -> Factory:
    if isinstance(source, Architecture):
        return partial(build, source)
    return load_factory(source, folder) if isinstance(source, str) else source


def _check_architecture(architecture: Architecture, batch: int) -> None:
    pixels = math.prod(architecture.input_shape[1:]) if architecture.is_convolutional else 1
    widest = max(width * max(1, pixels >> 2 * stage) for stage, width in enumerate(architecture.layer_widths))
    check_size(batch * widest, MAX_VALUES, "numbers in a layer for one batch")
    check_size(_weights(architecture), MAX_WEIGHTS, "weights")


def _weights(architecture: Architecture) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in build(architecture).parameters())
