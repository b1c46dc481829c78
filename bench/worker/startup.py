"""Makes a process start, and end, sooner."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_PER_COLLECTION = 100_000


@contextmanager
def quick_imports() -> Iterator[None]:
    """Collect garbage rarely within the block. Libraries are many objects and little garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)
