"""Logarithms in plain arithmetic. On a CPU, XLA calls libm for each element; these vectorise."""

import math
from typing import Any

import jax
import numpy as np
from jax import lax

_MANTISSA = 52
_ONE, _ROOT_HALF, _TWO_TO_52 = np.array([1.0, math.sqrt(0.5), 2.0**_MANTISSA]).view(np.int64)
_SERIES = [np.float64(2 / (2 * i + 1)) for i in range(1, 11)]


def apply(name: str, own: bool, x: Any) -> jax.Array:
    """Apply "log" or "log1p": the one from here, if it is wanted and x is an array."""
    if own and np.ndim(x):
        return log(x) if name == "log" else log1p(x)
    return getattr(lax, name)(x)


def log(x: jax.Array, lost: Any = None) -> jax.Array:
    """Return ln(x + lost) to the last digit or two, where ``lost`` is a rounding error of x."""
    # With x = 2^e m and m between the roots of 1/2 and 2, ln m = 2 atanh((m - 1) / (m + 1)).
    bits = lax.bitcast_convert_type(x, np.int64) + (_ONE - _ROOT_HALF)
    mantissa = _as_float((bits & np.int64(2**_MANTISSA - 1)) + _ROOT_HALF)
    # Integers do not convert in vector registers, but their bits can be set into a float.
    biased = _as_float(lax.shift_right_logical(bits, np.int64(_MANTISSA)) | _TWO_TO_52)
    exponent = biased - np.float64(2.0**_MANTISSA + 1023)
    excess = lax.sub(mantissa, np.float64(1))
    ratio = lax.div(excess, lax.add(mantissa, np.float64(1)))
    square = lax.mul(ratio, ratio)
    tail: Any = _SERIES[-1]
    for coefficient in _SERIES[-2::-1]:
        tail = lax.add(lax.mul(tail, square), coefficient)
    found = exponent * math.log(2) + (excess - ratio * (excess - square * tail))
    found = found if lost is None else found + lost / x
    found = lax.select(x < np.inf, found, x)
    limit = lax.select(x == 0, lax.full_like(x, -np.inf), lax.full_like(x, np.nan))
    return lax.select(x > 0, found, limit)


def log1p(x: jax.Array) -> jax.Array:
    total = 1 + x
    # The maximum keeps XLA from cancelling the two ones.
    return log(total, x - (lax.max(total, np.float64(0)) - 1))


def _as_float(bits: jax.Array) -> jax.Array:
    return lax.bitcast_convert_type(bits, np.float64)
