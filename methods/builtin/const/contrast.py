"""Computes an exact contrastive loss over all pairs of spots, in linear memory."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ...nn.kernels import suits_kernels
from ...numerics.devices import working_bytes
from .contrast_kernels import similarity_totals, totals_gradient


def contrastive_loss(first: Tensor, second: Tensor, *, temperature: float) -> Tensor:
    """Return the loss of picking each spot's other view from both views. Rows have length 1."""
    views = torch.cat([first, second]) / temperature**0.5
    totals: Tensor = _SimilarityTotals.apply(views)  # type: ignore[no-untyped-call]
    return totals.log().mean() - (first * second).sum(dim=1).mean() / temperature


def _tiles(points: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield the upper triangle of exp(points · pointsᵀ) in tiles, without its diagonal."""
    side = math.isqrt(working_bytes() // 8)  # two tiles of float32 are held at a time
    spans = [slice(start, start + side) for start in range(0, len(points), side)]
    for index, rows in enumerate(spans):
        for columns in spans[index:]:
            tile = (points[rows] @ points[columns].T).exp_()
            yield rows, columns, tile.triu_(1) if rows == columns else tile


class _SimilarityTotals(torch.autograd.Function):
    """Sums exp(dot product) over each point's others. Tiles are made again, and not kept."""

    @staticmethod
    def forward(ctx: Any, points: Tensor) -> Tensor:
        ctx.save_for_backward(points)
        if suits_kernels(points):
            return similarity_totals(points)
        totals = points.new_zeros(len(points))
        for rows, columns, tile in _tiles(points):
            totals[rows].add_(tile.sum(dim=1))
            totals[columns].add_(tile.sum(dim=0))
        return totals

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        points: Tensor = ctx.saved_tensors[0]
        if suits_kernels(points):
            return totals_gradient(points, gradient)
        result = torch.zeros_like(points)
        for rows, columns, tile in _tiles(points):
            tile *= gradient[rows, None] + gradient[columns]
            result[rows].addmm_(tile, points[columns])
            result[columns].addmm_(tile.T, points[rows])
        return result
