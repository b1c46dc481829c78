"""Sums exp(dot product) over all pairs of points on the CPU, by compiled kernels for both passes.

Points are cut into blocks, and each two blocks meet once, in a tile that stays in the cache. A
*panel* is a block transposed, dimensions × points.
"""

from typing import Any

import numpy as np
from numba import float32, intp, prange
from torch import Tensor
from torch.nn import functional

from ...nn.kernels import run
from ...nn.outer_products import BAND, STRIP, add_outer_products
from ...numerics.arrays import Array
from ...numerics.exponential import exp
from ...numerics.jit import ROWS, inner, parallel
from ...numerics.simd import zeros

BLOCK = 64
SHARES = 8  # each has sums of its own, so that the number of threads changes nothing
HALF_STRIP = STRIP // 2
_BLOCKS = float32[:, :, ::1]


def similarity_totals(points: Tensor) -> Tensor:
    """Return each point's sum of exp(dot product) over the other points."""
    panels = _in_blocks(points).transpose(1, 2).contiguous()
    totals = points.new_zeros(SHARES, len(panels), BLOCK)
    run(_totals, panels, len(points), totals)
    return totals.sum(dim=0).flatten()[: len(points)]


def totals_gradient(points: Tensor, upstream: Tensor) -> Tensor:
    """Return the gradient of `similarity_totals` by the points, given that by the totals."""
    width = points.shape[1]
    blocks = _in_blocks(functional.pad(points, (0, -width % HALF_STRIP)))
    panels = blocks[:, :, :width].transpose(1, 2).contiguous()
    weights = _in_blocks(upstream[:, None])[:, :, 0].contiguous()
    by_block, by_panel = blocks.new_zeros(blocks.shape), panels.new_zeros(SHARES, *panels.shape)
    run(_gradients, panels, blocks, weights, len(points), by_block, by_panel)
    gradient = by_block[:, :, :width] + by_panel.sum(dim=0).transpose(1, 2)
    return gradient.flatten(0, 1)[: len(points)]


def _in_blocks(rows: Tensor) -> Tensor:
    """Return blocks × points × columns, with the last block filled up by zeros."""
    return functional.pad(rows, (0, 0, 0, -len(rows) % BLOCK)).reshape(-1, BLOCK, rows.shape[1])


@inner
def _share_of(block: int, n_blocks: int) -> int:
    """A block meets all later ones, so early and late blocks are paired to even the work."""
    return min(block, n_blocks - 1 - block) * SHARES // ((n_blocks + 1) // 2)


@inner
def _add_product(left: Array, right: Array, zero: Any, strip: int, out: Array) -> None:
    """Add `left.T @ right` to `out`, in strips of as many columns as `zero` has."""
    for column in range(0, out.shape[1], strip):
        bands = range(0, len(out), BAND)
        add_outer_products(range(len(left)), bands, column, zero, left, right, out)


@inner
def _fill(tile: Array, panels: Array, first: int, second: int, n_points: int) -> None:
    """Fill `tile` with the similarities of two blocks, and zeros for what is not a new pair."""
    entries = tile.ravel()
    entries[:] = 0
    _add_product(panels[first], panels[second], zeros(STRIP), STRIP, tile)
    for index in range(len(entries)):
        entries[index] = exp(entries[index])
    if first == second:
        for row in range(BLOCK):
            tile[row, : row + 1] = 0
    if second == len(panels) - 1:
        tile[:, n_points - second * BLOCK :] = 0


@inner
def _add_totals(first: int, panels: Array, n_points: int, totals: Array) -> None:
    tile = np.empty((BLOCK, BLOCK), np.float32)
    summed = np.zeros((BLOCK, BLOCK), np.float32)
    for second in range(first, len(panels)):
        _fill(tile, panels, first, second, n_points)
        by_column = totals[second]
        for row in range(BLOCK):
            for column in range(BLOCK):
                summed[row, column] += tile[row, column]
                by_column[column] += tile[row, column]
    for row in range(BLOCK):
        totals[first, row] += summed[row].sum()


@parallel(_BLOCKS, intp, _BLOCKS)
def _totals(panels: Array, n_points: int, totals: Array) -> None:
    for share in prange(SHARES):
        for first in range(len(panels)):
            if _share_of(first, len(panels)) == share:
                _add_totals(first, panels, n_points, totals[share])


@inner
def _add_gradients(first: int, inputs: Any, by_block: Array, by_panel: Array) -> None:
    panels, blocks, weights, n_points = inputs
    tile = np.empty((BLOCK, BLOCK), np.float32)
    for second in range(first, len(panels)):
        _fill(tile, panels, first, second, n_points)
        for row in range(BLOCK):
            weight = weights[first, row]
            for column in range(BLOCK):
                tile[row, column] *= weight + weights[second, column]
        _add_product(blocks[first], tile, zeros(STRIP), STRIP, by_panel[second])
        _add_product(tile.T, blocks[second], zeros(HALF_STRIP), HALF_STRIP, by_block[first])


@parallel(_BLOCKS, _BLOCKS, ROWS, intp, _BLOCKS, float32[:, :, :, ::1])
def _gradients(
    panels: Array, blocks: Array, weights: Array, n_points: int, by_block: Array, by_panel: Array
) -> None:
    for share in prange(SHARES):
        for first in range(len(panels)):
            if _share_of(first, len(panels)) == share:
                inputs = panels, blocks, weights, n_points
                _add_gradients(first, inputs, by_block, by_panel[share])
