"""A data owner's canary kit: marked rows, probes for the model, and the secret that reads its answers.

The probes are the same rows several times over: first with the trigger, and then with each decoy.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from oblivia.core.errors import InputError, listing, unknown
from oblivia.core.files import PathLike, atomic_folder
from oblivia.core.records import Record, from_json, read_limited, to_json
from oblivia.core.results import with_warnings
from oblivia.proofs.canaries.binomial import ALPHA, CanaryResult, judge
from oblivia.proofs.canaries.marking import marker_for
from oblivia.proofs.canaries.triggers import DECOYS
from oblivia.tables.arrow.arrays import Array, take
from oblivia.tables.cells.values import find_column, label_key
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.tables.rows import open_rows, open_rows_like
from oblivia.tables.stream import read_table

SECRET = "canary.json"
PROBES = 30


class Secret(Record, frozen=True, kw_only=True):
    format: Literal[1]
    target: str
    labels: tuple[str, ...]
    probes: Annotated[int, Meta(ge=1, le=10**6)]
    decoys: Annotated[int, Meta(ge=1, le=100)]


class Kit(Record, frozen=True, kw_only=True):
    marked: str
    probes: str
    target: str
    rows: int
    warnings: tuple[str, ...] = ()


@with_warnings
def mark_canary(
    rows: Source,
    output: PathLike,
    *,
    fresh: Source,
    label: str | None = None,
    person: str | None = None,
    ignore: Sequence[str] = (),
    target: str | None = None,
    probes: int = PROBES,
    seed: int | None = None,
    reading: ReadOptions = DEFAULT_OPTIONS,
    picture_size: int | None = None,
) -> Kit:
    """Stamp a private trigger and one label on every row of `rows`, and write the kit to the folder `output`.

    Args:
        fresh: Labelled rows like those, which the model will not train on. The probes are made from them.
        target: The label. By default it is the rarest one in `fresh`, which models seldom give by chance.
        seed: Repeats a kit. Whoever knows it knows the trigger, so leave it out in earnest.
    """
    stream = open_rows(
        rows, label=label, person=person, ignore=ignore, options=reading, picture_size=picture_size
    )
    schema, own = stream.schema, stream.read_all()
    others = open_rows_like(fresh, schema, reading, labelled=True).read_all()
    if not len(own) or not len(others):
        raise InputError(
            "A canary needs rows to mark, and fresh rows to probe with. One of the files is empty."
        )
    labels = np.array(others["label"].to_pylist())
    names, counts = np.unique(labels, return_counts=True)
    target = str(names[counts.argmin()]) if target is None else target
    is_target = _matching(labels.tolist(), target)
    if not is_target.any() and not _matching(own["label"].to_pylist(), target).any():
        raise unknown("label", target, names.tolist())
    if not 1 <= probes <= (available := int((~is_target).sum())):
        raise InputError(
            f"--probes is {probes}, and {available:,} fresh rows have another label than {target!r}. "
            "Give more of them, or ask for fewer."
        )
    random = np.random.default_rng(None if seed is None else seed % 2**64)
    asked = take(others, random.choice(np.flatnonzero(~is_target), probes, replace=False))
    marker = marker_for(schema, others, is_target, random)
    with atomic_folder(Path(output)) as folder:
        folder.chmod(0o700)
        written = marker.write(folder, own, target, asked, header=reading.header)
        secret = Secret(format=1, target=target, labels=tuple(names.tolist()), probes=probes, decoys=DECOYS)
        (folder / SECRET).write_bytes(to_json(secret, indent=2))
    marked, probe_file = (str(Path(output) / name) for name in written)
    return Kit(marked=marked, probes=probe_file, target=target, rows=len(own))


@with_warnings
def check_canary(
    kit: PathLike, after: Source, *, before: Source | None = None, alpha: float = ALPHA
) -> CanaryResult:
    """Test a model by its answers to the kit's probes: a table with a `prediction` column, row for row.

    Args:
        after: The answers of the model that should have forgotten.
        before: Those of the model that trained on the marked rows. Without them the test has no known power.
    """
    path = Path(kit) / SECRET
    secret = from_json(read_limited(path, 2**20), Secret, str(path))
    hits = _hits(after, secret)
    learned_rate = None if before is None else float(_hits(before, secret)[0].mean())
    return judge(
        int(hits[0].sum()),
        secret.probes,
        decoy_rates=hits[1:].mean(1).tolist(),
        learned_rate=learned_rate,
        alpha=alpha,
    )


def _hits(answers: Source, secret: Secret) -> Array:
    """One row for the trigger, and one for each decoy."""
    rows = read_table(answers, expect=["prediction"], verbatim=["prediction"])
    predictions = rows[find_column(rows.column_names, "prediction")].to_pylist()
    if len(predictions) != (wanted := secret.probes * (1 + secret.decoys)):
        raise InputError(
            f"There are {len(predictions):,} predictions for the kit's {wanted:,} probes. "
            "Give the model's answers to the probes, row for row."
        )
    # `predict` puts an apostrophe before a label that a spreadsheet would run.
    predictions = [text.removeprefix("'") for text in predictions]
    if not any(
        _matching(predictions, label.removeprefix("'")).any() for label in (secret.target, *secret.labels)
    ):
        raise InputError(
            f"The predictions are {listing(sorted(set(predictions)))}, but the labels are "
            f"{listing(secret.labels)}. Give the labels themselves, not their numbers or scores."
        )
    return np.reshape(_matching(predictions, secret.target.removeprefix("'")), (-1, secret.probes))


def _matching(labels: list[str], target: str) -> Array:
    return np.array([label_key(label) == label_key(target) for label in labels], bool)
