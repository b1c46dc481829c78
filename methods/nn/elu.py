"""Applies the ELU in place, several times as fast as torch does on a CPU."""

from typing import Any

import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from ..numerics.arrays import Array
from ..numerics.exponential import expm1
from ..numerics.jit import ROWS, chunk_count, chunk_rows, inner, parallel
from .kernels import run, suits_kernels


def elu_(values: Tensor) -> Tensor:
    """Overwrite a matrix with its ELU, and return it."""
    if not (suits_kernels(values) and values.is_contiguous()):
        return functional.elu(values, inplace=True)
    result: Tensor = _Elu.apply(values)  # type: ignore[no-untyped-call]
    return result


@inner
def _activate(values: Array) -> None:
    for index in range(len(values)):
        value = values[index]
        values[index] = value if value > 0 else expm1(value)


@parallel(ROWS)
def _activate_rows(values: Array) -> None:
    for chunk in prange(chunk_count(len(values))):
        rows = chunk_rows(chunk, len(values))
        _activate(values[rows.start : rows.stop].ravel())


class _Elu(torch.autograd.Function):
    """Computes `elu_`, and its gradient from the result alone."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        run(_activate_rows, values)
        ctx.mark_dirty(values)
        ctx.save_for_backward(values)
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        result: Tensor = torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, *ctx.saved_tensors)
        return result
