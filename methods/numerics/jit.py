"""How our numba kernels are compiled and share their rows among threads.

A kernel has a signature, so that it compiles on import, before a run is timed, and is then cached.
Its loops go in an `inner` function: numba makes code half as fast of the body of a `prange`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic
from threadpoolctl import threadpool_limits

Function = TypeVar("Function", bound=Callable[..., Any])

# What numba compiles for, which a user can hold below what the processor has.
_CHOSEN = numba.config.CPU_FEATURES
CPU_FEATURES = (codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
HAS_AVX512 = "+avx512f" in CPU_FEATURES

CHUNK = 256
CACHE_LINE = 64
# Unsigned indices spare the test for negative ones.
ROWS, VALUES, INDICES = numba.float32[:, ::1], numba.float32[::1], numba.uint32[::1]
# Sums may be reordered, so that they vectorise. Infinities keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def cached(signature: Any = None, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, with its cache wherever numba has a folder that it may write to."""

    def compile(function: Function) -> Function:
        compiled: Function = numba.njit(signature, cache=_can_cache(function), **options)(function)
        return compiled

    return compile


def _can_cache(function: Callable[..., Any]) -> bool:
    try:
        numba.njit(cache=True)(function)  # without a signature, this only looks for the folder
    except RuntimeError:
        return False
    return True


def inner(function: Function) -> Function:
    # Left as a call, it is optimised differently when fresh and when cached, and sums would differ.
    return cached(forceinline=True, **_OPTIONS)(function)


def serial(*arguments: Any, **options: bool) -> Callable[[Function], Function]:
    """A kernel that fills arrays of these types, and lets other threads run meanwhile."""
    return cached(numba.void(*arguments), nogil=True, **options, **_OPTIONS)


def parallel(*arguments: Any) -> Callable[[Function], Function]:
    # Starting numba's threads resets the count of the OpenMP that it shares with torch.
    with threadpool_limits():
        numba.get_num_threads()
    return serial(*arguments, parallel=True)


@inner
def chunk_count(n_rows: int) -> int:
    return (n_rows + CHUNK - 1) // CHUNK


@inner
def chunk_rows(chunk: int, n_rows: int) -> range:
    return range(numba.uint32(chunk * CHUNK), numba.uint32(min((chunk + 1) * CHUNK, n_rows)))


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_line(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To read, to keep in every cache, and as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *map(flag, (0, 3, 1))])

    return numba.void(numba.uintp), emit


@inner
def prefetch(matrix: Any, row: int) -> None:
    """Start loading a row that is needed soon."""
    start = matrix.ctypes.data + numba.uintp(row * matrix.strides[0])
    stop = start + numba.uintp(matrix.strides[0])
    while start < stop:  # a `range` with a step divides to find its length
        _prefetch_line(start)
        start += numba.uintp(CACHE_LINE)
