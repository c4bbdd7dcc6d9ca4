"""What the checks of a network and of a ridge model have in common: their question and their answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oblivia.core.errors import CheckFailedError, InconclusiveError, ObliviaError
from oblivia.core.hashing import sha256
from oblivia.core.records import to_json
from oblivia.core.workers import Workers
from oblivia.features.encoder import Encoder
from oblivia.proofs.batches import RowBatches
from oblivia.proofs.folder import Files
from oblivia.proofs.messages import Environment
from oblivia.proofs.terms import Terms
from oblivia.store.spill import Spill

FactorySource = str | Callable[[], Any]


def preprocessing_hash(encoder: Encoder) -> str:
    return sha256(to_json(encoder))


@dataclass(frozen=True, kw_only=True)
class Replay:
    """A proof whose rows have been checked, and how the verifier wants its training repeated.

    Args:
        spot: The randomness and the size of a spot check. None replays every segment.
    """

    terms: Terms
    rows: RowBatches
    spill: Spill
    files: Files
    seed: bytes
    environment: Environment
    preprocessing_sha256: str
    tolerance: float
    spot: tuple[bytes, int] | None
    factory: FactorySource | None
    workers: Workers

    def mismatch(self, what: str) -> ObliviaError:
        """Bits that differ accuse the provider only if this machine is like the one that it declared."""
        here = self.terms.environment()
        names = sorted(name for name in here if here[name] != self.environment.get(name))
        if not names:
            return CheckFailedError(f"{what}, on a machine like the provider's.")
        pairs = "; ".join(
            f"{name} {self.environment.get(name)!r} there, {here[name]!r} here" for name in names
        )
        return InconclusiveError(
            f"{what}, but the machines differ ({pairs}). This neither proves nor disproves the retraining. "
            "Verify on a machine like the provider's, or allow some drift with --tolerance."
        )

    def check_preprocessing(self, encoder: Encoder) -> None:
        if preprocessing_hash(encoder) != self.preprocessing_sha256:
            raise self.mismatch("The retained rows give other preprocessing than the model's")


@dataclass(frozen=True, kw_only=True)
class Replayed:
    segments: int
    drifts: dict[int, float]
    """For each segment that was replayed."""
    own_code: bool = False
    """Whether the network came from the provider's own factory."""
    same_code: bool = False
    """Whether that factory's source was found to be the one logged before the nonce."""
