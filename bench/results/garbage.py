"""Keeps Python's garbage collector from going through all of a study's records again and again."""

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
