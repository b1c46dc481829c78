"""Shares independent blocks of work among threads, which changes no digit of any block."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_info, threadpool_limits

Result = TypeVar("Result")

MAX_THREADS = 8  # each holds a block


def map_blocks(work: Callable[[slice], Result], blocks: Sequence[slice]) -> Iterator[Result]:
    """Yield each block's result in order. No more are made ahead than there are threads."""
    # BLAS has as many threads as the user allows, as by OMP_NUM_THREADS.
    allowed = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    threads = min(cpu_count(), MAX_THREADS, *allowed)
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(blocks), threads):
            yield from pool.map(work, blocks[start : start + threads])
