"""Multiplies float32 matrices through the quicker of torch's two libraries, in both passes.

torch gives them to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it. The choice
follows from the processor and the shapes alone, so a seed repeats its run, and none of torch's
settings is touched.
"""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

MIN_MULTIPLICATIONS = 2**22  # below this, calling oneDNN costs more than it saves
# oneDNN first copies a transposed left side, which pays only if each entry is then used this often.
MIN_USES_OF_A_COPY = 64
MAX_PATCH_SIZES = 8

_shapes_repeat = ContextVar("shapes_repeat", default=False)


def _is_amd() -> bool:
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return any("AuthenticAMD" in line for line in lines.readlines(1000))
    except OSError:
        return "AuthenticAMD" in platform.processor()


ONEDNN_IS_QUICKER = (
    hasattr(torch.ops.mkldnn, "_linear_pointwise")
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and _is_amd()
)


@contextmanager
def repeating(patch_sizes: int) -> Iterator[None]:
    """Declare that products in this block repeat, on patches of so many different sizes.

    Only then is oneDNN used: it compiles a kernel for each shape, and keeps about 1 MB for it.
    """
    token = _shapes_repeat.set(patch_sizes <= MAX_PATCH_SIZES)
    try:
        yield
    finally:
        _shapes_repeat.reset(token)


def product(
    left: Tensor,
    right: Tensor,
    bias: Tensor | None = None,
    *,
    transposed: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """Return `left @ right + bias`, for two matrices and a row.

    `transposed(left, gradient)` can stand in for oneDNN's `left.T @ gradient`.
    """
    if not suits_onednn(left, right):
        return left @ right if bias is None else torch.addmm(bias, left, right)
    if transposed is None:
        transposed = _transposed
    result: Tensor = _Product.apply(left, right, bias, transposed)  # type: ignore[no-untyped-call]
    return result


class Linear(nn.Linear):
    """Does what `nn.Linear` does for a matrix of rows, through `product`."""

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self.weight.T, self.bias)


def suits_onednn(left: Tensor, right: Tensor) -> bool:
    """Say whether `left @ right` is large, repeated, and slow in MKL on this processor."""
    return (
        ONEDNN_IS_QUICKER
        and _shapes_repeat.get()
        and left.is_cpu
        and left.dtype == right.dtype == torch.float32
        and left.numel() * right.shape[1] >= MIN_MULTIPLICATIONS
        and bool(torch.backends.mkldnn.enabled)
    )


def _multiply(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply through oneDNN, with the operands laid out as it is quickest."""
    if bias is None and left.stride(1) != 1:
        if len(left) > right.shape[1]:  # the transposed product copies the smaller side
            return _multiply(right.T, left.T).T.contiguous()
        if right.shape[1] < MIN_USES_OF_A_COPY:
            return left @ right
    if not (right.is_contiguous() or right.T.is_contiguous()):
        right = right.contiguous()  # or oneDNN takes its reference code, a thousand times slower
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], "")
    return result


def _transposed(left: Tensor, right: Tensor) -> Tensor:
    return product(left.T, right)


class _Product(torch.autograd.Function):
    """Sends a product and both its gradients through oneDNN."""

    @staticmethod
    def forward(
        ctx: Any, left: Tensor, right: Tensor, bias: Tensor | None, transposed: Any
    ) -> Tensor:
        by_left, by_right = ctx.needs_input_grad[:2]
        ctx.transposed = transposed
        ctx.save_for_backward(left if by_right else None, right if by_left else None)
        return _multiply(left, right, None if bias is None else bias.contiguous())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        left, right = ctx.saved_tensors
        by_left, by_right, by_bias = ctx.needs_input_grad[:3]
        return (
            product(gradient, right.T) if by_left else None,
            ctx.transposed(left, gradient) if by_right else None,
            gradient.sum(dim=0) if by_bias else None,
            None,
        )
