"""Saying that memory is short, where the system would otherwise end the process without a word."""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from oblivia.core.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The bytes of the machine, of its container, or that the process is allowed, whichever is least."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            limits.append(int(Path(path).read_text()))
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(limits if allowed == resource.RLIM_INFINITY else [*limits, allowed])


def check_fits(size: int, what: str) -> None:
    if size > (limit := memory_limit()):
        raise InputError(
            f"{what} needs at least {size / 1e9:,.1f} GB of memory for this work, and there are "
            f"{limit / 1e9:,.1f} GB. Choose a smaller model, or a larger machine."
        )


@contextmanager
def enough_memory(work: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as cause:
        # On a CPU, torch and safetensors have no class of error for it.
        said = str(cause).lower()
        if isinstance(cause, MemoryError | torch.OutOfMemoryError) or "allocate memory" in said:
            raise InputError(f"{work} ran out of memory, and nothing was changed. {advice}") from None
        raise
