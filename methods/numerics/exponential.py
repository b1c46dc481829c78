"""Computes float32 exponentials inside kernels, in a form that the compiler can vectorise.

Numba's own `exp` calls the C library once for each value, which takes several times as long.
"""

from typing import Any

import numpy as np

from .jit import inner

_LOWEST, _HIGHEST = np.float32(-87), np.float32(88)  # beyond, float32 has no normal result
_BITS_PER_NAT = np.float32(1 / np.log(2))
_LOG_2 = np.float32(np.log(2))
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (5040, 720, 120, 24, 6, 2, 1))


@inner
def _split(x: Any) -> tuple[Any, Any]:
    """Return a power of two and a small fraction, with exp(x) = power × (1 + fraction)."""
    x = _LOWEST if x < _LOWEST else x  # written so that NaN stays NaN
    x = _HIGHEST if x > _HIGHEST else x
    bits = np.rint(x * _BITS_PER_NAT)
    rest = x - bits * _LOG_2
    a, b, c, d, e, f, g = _TAYLOR
    fraction = (
        (((((a * rest + b) * rest + c) * rest + d) * rest + e) * rest + f) * rest + g
    ) * rest
    exponent = np.int32(bits) if bits > -127 else np.int32(0)
    return np.int32((exponent + 127) << 23).view(np.float32), fraction


@inner
def exp(x: Any) -> Any:
    """Return e to the power `x`, with `x` clipped to between -87 and 88."""
    power, fraction = _split(x)
    return power * fraction + power


@inner
def expm1(x: Any) -> Any:
    """Return `exp(x) - 1`, without losing digits near 0."""
    power, fraction = _split(x)
    return fraction if power == 1 else power * fraction + power - np.float32(1)
