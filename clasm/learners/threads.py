"""The threads that kernels run on."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

MAX_THREAD_COUNT = 8  # each may hold one action's steps in memory


@contextmanager
def thread_pool(thread_count: int | None) -> Iterator[Callable]:
    """Yield a `map` over `thread_count` threads, which drops its waiting work on Ctrl-C.

    BLAS is held to one thread: its own would compete with these, and could change results.
    """
    thread_count = thread_count or min(os.cpu_count() or 1, MAX_THREAD_COUNT)
    pool = ThreadPoolExecutor(thread_count)
    try:
        with threadpool_limits(1, "blas"):
            yield pool.map if thread_count > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)
