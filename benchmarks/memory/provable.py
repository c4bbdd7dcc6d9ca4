"""The peak memory of whole commands on a provable workspace, at 100,000 and 1,000,000 tiled Diabetes rows.

The network trains for one epoch. `forget` erases one person and writes the proof.
"""

from functools import partial

from benchmarks.memory.measuring import compare
from benchmarks.workspace import diabetes

MODELS = {"ridge": (), "mlp": ("--model", "mlp", "--epochs", 1)}


def story(flags, table, folder, person):
    workspace = ("-w", folder / "ws")
    yield "`train --provable`", ("train", table, *workspace, *diabetes.FLAGS, *flags, "--provable")
    yield "`forget --prove`", ("forget", *workspace, "--person", person, "--prove", folder / "proof")
    if not flags:  # These do the same for every model.
        yield (
            "`receipt show`",
            ("receipt", "show", *workspace, "--person", person, "-o", folder / "receipt.json"),
        )
        yield "`proof commit`", ("proof", "commit", *workspace, "-o", folder / "commitment.json")


def run(page):
    compare(page, {name: partial(story, flags) for name, flags in MODELS.items()})
