"""Fan-out of independent jobs: in this process, in local processes, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from oblivia.core.errors import InputError, collected, silenced, warn
from oblivia.core.extras import require

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 120


@dataclass(frozen=True)
class Workers:
    """Where independent jobs run. The choice never changes a result.

    Args:
        jobs: The number of local processes.
        scheduler: The address of a Dask scheduler. Its workers must see the same files as this process.
    """

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise InputError(f"--jobs is {self.jobs}. It must be 1 or more.")

    @property
    def in_process(self) -> bool:
        return self.jobs == 1 and self.scheduler is None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results in the order of `items`, with only a few in flight at a time."""
        if self.in_process:
            return map(function, items)
        return _warning_here(self._elsewhere(partial(_with_its_warnings, function), items))

    def _elsewhere(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        if self.scheduler is not None:
            return _on_cluster(self.scheduler, function, items)
        import joblib

        # Without max_nbytes=None, joblib would spill large arrays of rows to the temporary folder.
        parallel = joblib.Parallel(n_jobs=self.jobs, return_as="generator", max_nbytes=None)
        results: Iterator[R] = parallel(joblib.delayed(function)(item) for item in items)
        return results


IN_PROCESS = Workers()


def _with_its_warnings(function: Callable[[T], R], item: T) -> tuple[R, list[str]]:
    """A worker's own warnings would reach neither the user nor the result."""
    with silenced(), collected() as warnings:
        return function(item), list(warnings)


def _warning_here(results: Iterable[tuple[R, list[str]]]) -> Iterator[R]:
    for result, warnings in results:
        for sentence in warnings:
            warn(sentence)
        yield result


def _on_cluster(address: str, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    distributed = require("distributed", extra="cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {cause}. Check --scheduler."
        ) from None
    # Closing the client makes the workers drop every input and result of its jobs.
    with client:
        if not client.nthreads():
            warn(
                f"The scheduler at {address!r} has no workers yet. This waits {WORKER_WAIT_SECONDS} s for "
                "one."
            )
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise InputError(f"The scheduler at {address!r} has no workers. Start one.") from None
        window = 2 * sum(client.nthreads().values())
        running: deque[Any] = deque()
        for item in items:
            running.append(client.submit(function, item, pure=False))
            if len(running) > window:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
