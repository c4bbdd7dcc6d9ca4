"""Control of the threads under NumPy's matrix products."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8


def one_thread() -> AbstractContextManager[object]:
    """Rounding can depend on how a product is split among threads, so an inexact one runs under this."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


@contextmanager
def pool_of_threads() -> Iterator[ThreadPoolExecutor]:
    """Spend the threads of BLAS on whole jobs, so that the work between the products is shared too."""
    threads = max((library.num_threads for library in _libraries().lib_controllers), default=1)
    with one_thread(), ThreadPoolExecutor(min(threads, MAX_THREADS)) as pool:
        yield pool


def side_by_side(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    with pool_of_threads() as pool:
        yield from pool.map(function, items)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
