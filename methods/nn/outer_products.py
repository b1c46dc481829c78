"""Computes `left.T @ right` as a sum of outer products over the rows, as a weight's gradient is.

oneDNN would first copy one side transposed, which takes half as long again as the product.
"""

from typing import Any

import numpy as np
from numba import boolean, intp, prange
from torch import Tensor

from ..dic.products import product, suits_onednn
from ..numerics.arrays import Array
from ..numerics.jit import HAS_AVX512, ROWS, inner, parallel
from ..numerics.simd import load, store, zeros
from .kernels import run, thread_count

MAX_NARROW_SIDE = 256  # where both sides are wider, the copy counts for little
GROUP = 96  # rows whose strip of columns stays in the cache
# These are the rows and columns of the result that are summed in registers.
BAND, STRIP = 4, 64 if HAS_AVX512 else 16


@inner
def add_outer_products(
    rows: Any, bands: Any, column: int, zero: Any, left: Array, right: Array, out: Array
) -> None:
    """Add the outer products of `rows` to `out`, in as many columns as `zero` has.

    `bands` lists the first of every `BAND` rows of `out` that are wanted.
    """
    last = left.shape[1] - 1
    for a in bands:
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        sum_a, sum_b = load(out, a, column, zero), load(out, b, column, zero)
        sum_c, sum_d = load(out, c, column, zero), load(out, d, column, zero)
        for row in rows:
            values = load(right, row, column, zero)
            sum_a, sum_b = sum_a + values * left[row, a], sum_b + values * left[row, b]
            sum_c, sum_d = sum_c + values * left[row, c], sum_d + values * left[row, d]
        store(out, a, column, sum_a)
        store(out, b, column, sum_b)
        store(out, c, column, sum_c)
        store(out, d, column, sum_d)


@inner
def _add_bands(bands: Any, is_upper: bool, left: Array, right: Array, out: Array) -> None:
    width = right.shape[1]
    for start in range(0, len(left), GROUP):
        rows = range(np.uint32(start), np.uint32(min(start + GROUP, len(left))))
        for column in range(0, width - width % STRIP, STRIP):
            wanted = range(bands.start, column + STRIP if is_upper else bands.stop, bands.step)
            add_outer_products(rows, wanted, column, zeros(STRIP), left, right, out)
        for column in range(width - width % STRIP, width - width % 16, 16):
            add_outer_products(rows, bands, column, zeros(16), left, right, out)
        for column in range(width - width % 16, width - width % 8, 8):
            add_outer_products(rows, bands, column, zeros(8), left, right, out)
        for column in range(width - width % 8, width):
            add_outer_products(rows, bands, column, zeros(1), left, right, out)


@parallel(ROWS, ROWS, ROWS, boolean, intp)
def _add_all(left: Array, right: Array, out: Array, is_upper: bool, threads: int) -> None:
    """Each entry is summed by one thread, so the number of threads changes nothing."""
    for thread in prange(threads):
        _add_bands(range(intp(thread) * BAND, len(out), threads * BAND), is_upper, left, right, out)


def _summed(left: Tensor, right: Tensor, *, is_upper: bool) -> Tensor:
    out = left.new_zeros(left.shape[1], right.shape[1])
    run(_add_all, left.contiguous(), right.contiguous(), out, is_upper, thread_count())
    return out


def _cost(left: Tensor, right: Tensor) -> int:
    """Estimate the time of `_summed`. A leftover strip takes about half as long as a full one."""
    strips, rest = divmod(right.shape[1], STRIP)
    return left.shape[1] * (2 * strips + rest // 16 + rest % 16 // 8 + rest % 8)


def transposed_product(left: Tensor, right: Tensor) -> Tensor:
    """Return `left.T @ right`, without a gradient."""
    if min(left.shape[1], right.shape[1]) > MAX_NARROW_SIDE:
        return product(left.T, right)
    if not suits_onednn(left.T, right):
        return left.T @ right
    if _cost(right, left) < _cost(left, right):
        return _summed(right, left, is_upper=False).T
    return _summed(left, right, is_upper=False)


def gram(matrix: Tensor) -> Tensor:
    """Return `matrix.T @ matrix`, without a gradient. The kernel sums only one triangle."""
    if not suits_onednn(matrix.T, matrix):
        return matrix.T @ matrix
    upper = _summed(matrix, matrix, is_upper=True).triu_()
    return upper + upper.triu(1).T
