"""NumPy work shared among threads, where only its matrix products would otherwise use them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_info, threadpool_limits

Item = TypeVar("Item")

MAX_THREADS = 8  # each holds a block of distances


def for_each(items: Iterable[Item], work: Callable[[Item], None]) -> None:
    """Take over the threads that BLAS may use, and leave it one in each."""
    allowed = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    threads = max(1, min(os.cpu_count() or 1, MAX_THREADS, *allowed))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, items))
