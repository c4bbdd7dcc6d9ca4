"""Long training that goes on after a kill, and ends with the same bits as a run that was never stopped."""

import logging
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import Protocol

from torch import Tensor

from oblivia.core.hashing import Field, digest
from oblivia.core.progress import track
from oblivia.core.version import VERSION
from oblivia.networks.weights import from_bytes, to_bytes
from oblivia.store.checkpoints import Checkpoints

SAVE_EVERY_SECONDS = 10.0
MOST_SAVING_SHARE = 0.03
"""A large model is saved less often, so that saving takes no more than this share of the time."""

_log = logging.getLogger(__name__)


class Resumable(Protocol):
    step: int

    def run(self, until: int | None = None) -> None: ...

    def state(self) -> dict[str, Tensor]: ...

    def restore(self, state: Mapping[str, Tensor]) -> None: ...


def run_key(*fields: Field) -> bytes:
    """`fields` are all else that decides a run's bits: its start, rows, recipe, seed, device and threads."""
    return digest("run", VERSION, version("torch"), version("transformers"), *fields)


def run_resumably(trainer: Resumable, steps: int, checkpoints: Checkpoints | None, key: bytes) -> None:
    """Train to the end, from the checkpoint of this `key` if there is one."""
    if checkpoints is not None and (saved := checkpoints.get(key)) is not None:
        trainer.restore(from_bytes(saved))
        _log.info("Resumed training at step %d of %d", trainer.step, steps)
    due = time.monotonic() + SAVE_EVERY_SECONDS
    for step in track(range(trainer.step, steps), "Training"):
        trainer.run(until=step + 1)
        if checkpoints is not None and (started := time.monotonic()) >= due:
            checkpoints.put(key, to_bytes(trainer.state()))
            now = time.monotonic()
            due = now + max(SAVE_EVERY_SECONDS, (now - started) / MOST_SAVING_SHARE)
