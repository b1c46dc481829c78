"""Keeps freed memory for the next training step.

glibc hands large blocks back to the system, and each step would then fault them in again page by
page. Other allocators are left as they are.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# These are the numbers of `mallopt`'s options.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_MMAP_MAX = -4
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# The values at which glibc's own tuning ends.
_USUAL = {_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}
_is_keeping = ContextVar("is_keeping", default=False)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Keep freed memory until the outermost of these blocks ends, in whatever way."""
    was_keeping = _is_keeping.get()
    try:
        _is_keeping.set(True)
        _set(_KEEPING)
        yield
    finally:
        _is_keeping.set(was_keeping)
        if not was_keeping:
            _set(_USUAL)  # without trimming, since another epoch may follow


def return_freed_memory() -> None:
    """Give the memory that was kept back to the system."""
    _set(_USUAL)
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def _set(options: dict[int, int]) -> None:
    if _GLIBC:
        for option, value in options.items():
            _GLIBC.mallopt(option, value)
