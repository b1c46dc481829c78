"""Keeps Python's garbage collector from going through lasting objects again and again."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# A figure is about this many objects, so those that are saved still go soon.
ALLOCATIONS_PER_COLLECTION = 100_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Collect garbage rarely within a block or function that makes many lasting objects."""
    usual = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Collect rarely within the block, and never what it leaves. Libraries are little garbage."""
    with collecting_rarely():
        try:
            yield
        finally:
            gc.freeze()
