"""What a provider binds itself to with its first rows, the limits on that, and its machine."""

import platform
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from oblivia.core.errors import InputError
from oblivia.core.hashing import sha256
from oblivia.core.records import Record, to_json
from oblivia.core.version import VERSION
from oblivia.ledger.merkle import Hash
from oblivia.models.ridge.settings import RIDGE, RidgeSettings
from oblivia.networks.recipe import Recipe
from oblivia.proofs.messages import Ingest, Roots, Short
from oblivia.tables.limits import MAX_CLASSES, MAX_COLUMNS, MAX_ROW_VALUES
from oblivia.tables.schema import ColumnType

SEGMENTS = 32

# A proof comes from a stranger, so every size that it declares is checked before anything is read or built.
MAX_ROWS = 10**7
MAX_FILE_BYTES = 2**33
MAX_SEGMENTS = 1024
MAX_STEPS = 10**7
MAX_WEIGHTS = 2 * 10**8
MAX_VALUES = 2**31
"""Numbers that are in memory at once: all the rows as inputs of a network, or a batch in its widest layer."""

_DTYPES = {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)} | {"float32", "float64"}

Size = Annotated[int, Meta(ge=1, le=MAX_ROW_VALUES)]


class RowLayout(Record, frozen=True, kw_only=True):
    """The part of a row that the model sees. Ids and ignored columns are in no proof."""

    features: Annotated[tuple[str, ...], Meta(max_length=MAX_COLUMNS)] = ()
    shape: Annotated[tuple[Size, ...], Meta(max_length=8)] | None = None
    dtype: str | None = None
    picture_size: Size | None = None
    # Unset under the first rules, so that the terms of their proofs keep their hash.
    rules: Literal[2] | UnsetType = UNSET
    types: dict[str, ColumnType] | UnsetType = UNSET
    task: Literal["regression"] | UnsetType = UNSET
    row_weight: Annotated[str, Meta(min_length=1)] | UnsetType = UNSET
    """The column of the rows' weights, whose cell follows those of the features."""

    def __post_init__(self) -> None:
        if len(set(self.cells)) != len(self.cells) or not (self.features or self.shape is not None):
            raise InputError("The rows need features, each with a name of its own")
        if self.dtype not in ([None] if self.shape is None else _DTYPES):
            raise InputError(f"An array of the type {str(self.dtype)[:20]!r} cannot be in a proof")

    @property
    def cells(self) -> tuple[str, ...]:
        return (*self.features, self.row_weight) if self.row_weight else self.features


class RidgeTerms(Record, frozen=True, kw_only=True, tag="ridge"):
    settings: RidgeSettings
    seed: int


class NetworkTerms(Record, frozen=True, kw_only=True, tag="network"):
    """A built-in network's input size and classes are left out: the verifier works them out from the rows.

    Args:
        name: A built-in network, or the name that the provider gave its own factory. That is never imported.
        classes: For such a factory, the order of its logits, since it cannot drop one with an erased class.
        undo_ending: Whether such a factory's last softmax or sigmoid is undone for the loss. Where it is
            unset it is not written, so that older terms keep their hash.
    """

    name: Short
    recipe: Recipe
    widths: Annotated[tuple[Size, ...], Meta(min_length=1, max_length=16)] | None = None
    dropout: float = 0.0
    classes: Annotated[tuple[str, ...], Meta(max_length=MAX_CLASSES)] | None = None
    segments: Annotated[int, Meta(ge=1, le=MAX_SEGMENTS)] = SEGMENTS
    undo_ending: bool | UnsetType = UNSET


class Terms(Record, frozen=True, kw_only=True, omit_defaults=True):
    layout: RowLayout
    model: RidgeTerms | NetworkTerms
    code_sha256: Hash | None = None
    """Of the source of the provider's own factory, if it has any."""

    def __post_init__(self) -> None:
        if isinstance(self.model, NetworkTerms) and (self.layout.task or self.layout.row_weight):
            raise InputError("A network's proof cannot have a number as its label, or weights of rows")

    def ingest(self, roots: Roots) -> Ingest:
        layout, recipe = (sha256(to_json(part)) for part in (self.layout, self.model))
        return Ingest(layout_sha256=layout, recipe_sha256=recipe, roots=roots, code_sha256=self.code_sha256)

    @property
    def model_name(self) -> str:
        return self.model.name if isinstance(self.model, NetworkTerms) else RIDGE

    def environment(self) -> dict[str, str]:
        """Whatever may change the last bits of a run on this machine."""
        import numpy as np

        found = {"oblivia": VERSION, "numpy": np.__version__, "processor": _processor()}
        if isinstance(self.model, NetworkTerms):
            import torch

            return found | {
                "torch": str(torch.__version__),
                "kernels": torch.backends.cpu.get_cpu_capability(),
            }
        from threadpoolctl import threadpool_info

        # SciPy may have loaded a second BLAS.
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        own: dict[str, str] = next(iter([pool for pool in pools if "numpy" in pool["filepath"]] or pools), {})
        return found | {"kernels": " ".join(str(own.get(part)) for part in ("version", "architecture"))}


def check_size(amount: float, limit: int, what: str) -> None:
    if not amount <= limit:
        raise InputError(f"The proof has more than the limit of {limit:,} {what}. It cannot be verified.")


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    parts = (
        re.search(rf"^{name}\s*: (.*)", text, re.MULTILINE) for name in ("model name", "cpu family", "model")
    )
    return " ".join([platform.system(), platform.machine(), *(part[1] for part in parts if part)])[:200]
