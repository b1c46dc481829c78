"""Holds a patch's input, for models that only multiply it and measure their error to it."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from ..dic.products import product
from ..numerics.arrays import Matrix
from ..numerics.devices import dense_tensor
from .outer_products import gram, transposed_product

# Above this share of non-zeros, dense products are quicker on a CPU.
MAX_SPARSE_DENSITY = 0.25
STRIP = 64  # columns of the dense side of a sparse product, few enough to stay in the cache


class Rows:
    """Holds X, spots × features. It stays sparse where that makes its products quicker.

    `values` is an array, a CSR matrix, or a tensor that is on its device already.
    """

    def __init__(self, values: Matrix, device: str = "cpu") -> None:
        self.shape: tuple[int, int] = values.shape
        self._values = values
        self._device = device
        self._is_sparse = (
            device == "cpu"
            and sparse.issparse(values)
            and self._values.nnz <= MAX_SPARSE_DENSITY * np.prod(self.shape)
        )

    def times(self, weight: Tensor) -> Tensor:
        """Return `X @ weight`."""
        result: Tensor = _RowsProduct.apply(weight, self)  # type: ignore[no-untyped-call]
        return result

    def error(self, factor: Tensor, weight: Tensor, projected: Tensor | None = None) -> Tensor:
        """Return the mean squared error between X and `factor @ weight.T`.

        `projected` is `self.times(weight)`, if the caller has it already.
        """
        if self._is_rebuilding_quicker(factor.shape[1]):
            rebuilt = product(factor, weight.T, transposed=transposed_product)
            return functional.mse_loss(rebuilt, target=self._dense)
        if projected is None:
            projected = self._times(weight)
        error: Tensor = _RowsError.apply(factor, weight, projected.detach(), self)  # type: ignore[no-untyped-call]
        return error

    def _is_rebuilding_quicker(self, width: int) -> bool:
        """Say whether forming `factor @ weight.T` takes fewer multiplications than `_RowsError`.

        Forming it takes three dense products of the size of X. `_RowsError` takes one with X, and
        for each of its two arguments a product with a square matrix and half of a Gram matrix.
        """
        n_spots, n_features = self.shape
        dense = n_spots * n_features
        with_x = self._values.nnz / MAX_SPARSE_DENSITY if self._is_sparse else dense
        return bool(3 * dense <= with_x + 1.5 * (n_spots + n_features) * width)

    def _times(self, weight: Tensor) -> Tensor:
        weight = weight.detach()
        if self._is_sparse:
            return _sparse_product(self._values, weight)
        return product(self._dense, weight)

    def _transposed_times(self, by_spot: Tensor) -> Tensor:
        if self._is_sparse:
            return _sparse_product(self._transposed, by_spot.detach())
        return transposed_product(self._dense, by_spot)

    @cached_property
    def _dense(self) -> Tensor:
        if isinstance(self._values, Tensor):
            return self._values
        return dense_tensor(self._values, self._device)

    @cached_property
    def _transposed(self) -> Matrix:
        return self._values.T.tocsr()

    @cached_property
    def _sum_of_squares(self) -> Tensor:
        stored = torch.from_numpy(self._values.data) if self._is_sparse else self._dense
        return _dot(stored, stored)


def _sparse_product(matrix: Matrix, other: Tensor) -> Tensor:
    parts = matrix.indices, matrix.indptr, matrix.data
    columns, offsets, values = map(torch.from_numpy, parts)
    sums = [
        functional.embedding_bag(
            columns,
            strip.contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )
        for strip in torch.split(other, STRIP, dim=1)
    ]
    return torch.hstack(sums)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten() @ second.flatten()


class _RowsProduct(torch.autograd.Function):
    """Computes `Rows.times` and its gradient."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: Rows) -> Tensor:
        ctx.rows = rows
        return rows._times(weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.rows._transposed_times(gradient), None


class _RowsError(torch.autograd.Function):
    """Computes ‖F Wᵀ - X‖² as ⟨F WᵀW - 2 X W, F⟩ + ‖X‖², so forms nothing of spots × features."""

    @staticmethod
    def forward(ctx: Any, factor: Tensor, weight: Tensor, projected: Tensor, rows: Rows) -> Tensor:
        residual_times_weight = product(factor, gram(weight)).sub_(projected)
        ctx.save_for_backward(factor, weight, residual_times_weight)
        ctx.rows = rows
        total = _dot(residual_times_weight, factor) - _dot(projected, factor) + rows._sum_of_squares
        return total / (rows.shape[0] * rows.shape[1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        factor, weight, residual_times_weight = ctx.saved_tensors
        scale = 2 * gradient / (ctx.rows.shape[0] * ctx.rows.shape[1])
        by_weight = product(weight, gram(factor)).sub_(ctx.rows._transposed_times(factor))
        return residual_times_weight * scale, by_weight.mul_(scale), None, None
