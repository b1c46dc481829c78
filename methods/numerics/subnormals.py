"""Treats subnormal floats, which in float32 are those under 1e-38, as zero during training.

Tiny attention weights and weights that have decayed produce many of them. Intel's processors are
so slow at them that a step can take ten times as long, yet they are too small to move a sum.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_LOADED_LIBRARIES = ctypes.CDLL(None) if sys.platform == "linux" else None
_ENVIRONMENT_BYTES = 256  # more than C's `fenv_t` takes on any processor


@contextmanager
def flushed() -> Iterator[None]:
    """Round subnormal numbers to zero on all of torch's threads, within this block."""
    was_flushing = sys.float_info.min / 2 == 0
    _set_on_all_threads(True)
    try:
        yield
    finally:
        _set_on_all_threads(was_flushing)


def _set_on_all_threads(flush: bool) -> None:
    torch.set_flush_denormal(flush)
    # That sets the calling thread alone. The threads of Intel's and LLVM's OpenMP follow it, but
    # those of GNU's, which torch uses on Linux, must each be given its floating-point environment.
    libraries = _LOADED_LIBRARIES
    if libraries is not None and hasattr(libraries, "GOMP_parallel"):
        environment = ctypes.create_string_buffer(_ENVIRONMENT_BYTES)
        libraries.fegetenv(environment)
        libraries.GOMP_parallel(libraries.fesetenv, environment, torch.get_num_threads(), 0)
