"""A request that the next retraining leave a proof."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from oblivia.core.errors import warn
from oblivia.core.files import atomic_folder
from oblivia.proofs.folder import INDEX
from oblivia.proofs.messages import SignedDraw


@dataclass(frozen=True)
class Order:
    """Without an auditor's nonce the workspace draws its own, and the proof is self-attested."""

    folder: Path
    nonce: SignedDraw | None

    @property
    def filled(self) -> bool:
        return (self.folder / INDEX).exists()


@contextmanager
def ordered(output: Path, *, nonce: SignedDraw | None = None) -> Iterator[Order]:
    """The proof appears at `output` only if the block ends well. No checkpoint is ever in the workspace."""
    with atomic_folder(output) as draft:
        draft.chmod(0o700)
        yield Order(draft, nonce)
    attested = "" if nonce else " It is self-attested, as no auditor gave the nonce."
    warn(
        f"The proof in {output} holds the retained rows and a model's states that saw them. Give it only to "
        f"someone who may see that data, and delete it once it is verified.{attested}"
    )
