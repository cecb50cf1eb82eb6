"""The thread pool that parallelises the softmax and the optimiser step.

BLAS is limited to one thread. Callers split work into chunks of a fixed size and sum the results in a fixed order, so
results are bitwise identical for any thread count.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy  # noqa: F401 - threadpoolctl can limit only a BLAS library that is already loaded
from threadpoolctl import threadpool_limits

_pool: ThreadPoolExecutor | None = None


def set_thread_count(count: int) -> None:
    """Set the size of the pool. With a `count` of 1, all work runs on the calling thread."""
    global _pool  # noqa: PLW0603
    threadpool_limits(1, "blas")
    _pool = ThreadPoolExecutor(count) if count > 1 else None


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each of `items` on the pool, and return the results in input order."""
    return list(_pool.map(function, items) if _pool else map(function, items))


@contextmanager
def run_in_background(task: Callable[[], object]) -> Iterator[None]:
    """Run `task` concurrently with the block, or before it if there is no pool.

    DyNet holds the GIL, so only the task's first long NumPy call overlaps with a DyNet call in the block.
    """
    if _pool is None:
        task()
        yield
        return
    started = threading.Event()

    def run_task() -> None:
        started.set()
        task()

    future = _pool.submit(run_task)
    started.wait()
    yield
    future.result()
