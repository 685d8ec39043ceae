"""The incomplete gamma and beta functions, twice differentiable in every argument.

On the log (gamma) or logit (beta) scale both densities are log-concave. The tail beyond a point is
the density there, which the caller has, times the integral over s > 0 of exp(-drop(s)), with

    drop(s) = ln(1 + r m (e^(sign s) - 1)) / r - sign shape s.

For a beta, r = 1 / (a + b) and m = x / r; a gamma, the limit r = 0, passes None. One
Gauss-Legendre rule, stretched to each integrand, costs the same for any shape, where a series or a
continued fraction needs a number of terms that grows as its root.
"""

from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from akaike.densities.special import log, reciprocal, scaled_log1p
from akaike.densities.tails import Tails, from_one

_NODES = 48
# The integral ends where the integrand has fallen by this many nats.
_DEPTH = 42.0
# A shape below about 1e-9 needs a longer span than the rule resolves: NaN beats a wrong number.
_SPAN = 24.0


@cache
def _rule() -> np.ndarray:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return np.stack([nodes + 1, weights]) / 2


def _drop(s: Array, sign: Array, shape: Array, m: Array, r: Array | None) -> Array:
    change = m * jnp.expm1(sign * s)
    return (change if r is None else scaled_log1p(change, r)) - shape * (sign * s)


def _stretch(sign: Array, shape: Array, m: Array, r: Array | None) -> tuple[Array, Array]:
    """Return unit and span, such that s = unit (e^t - 1) covers the integrand for t up to span."""
    unit = 2 / (1 + jnp.abs(m - shape) + jnp.sqrt(m))

    def bisect(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        span, step = state
        short = _drop(unit * jnp.expm1(span - step), sign, shape, m, r) < _DEPTH
        return jnp.where(short, span, span - step), step / 2

    start = jnp.full_like(unit, _SPAN), jnp.asarray(_SPAN / 2, unit.dtype)
    span, _ = lax.fori_loop(0, 10, bisect, start)
    return unit, jnp.where(span < _SPAN, span, jnp.nan)


def _log_integral(downward: Array, shape: Array, m: Array, r: Array | None) -> Array:
    arguments = jnp.where(downward, -1.0, 1.0), shape, m, r
    # The integral does not depend on where the nodes lie, so they need no derivatives.
    unit, span = _stretch(*lax.stop_gradient(arguments))

    def add(total: Array, node_and_weight: Array) -> tuple[Array, None]:
        growth = jnp.expm1(span * node_and_weight[0])
        term = (1 + growth) * jnp.exp(-_drop(unit * growth, *arguments))
        return total + node_and_weight[1] * term, None

    total, _ = lax.scan(add, jnp.zeros_like(unit), jnp.array(_rule().T.tolist(), unit.dtype))
    return jnp.log(unit * span) + log(total)


def gamma_tails(a: Array, z: Array, log_kernel: Array) -> Tails:
    """ln P(a, z) and ln Q(a, z), given log_kernel = ln(z^a e^-z / Gamma(a))."""
    lower = z < a + 1
    return from_one(lower, log_kernel + _log_integral(lower, a, z, None))


def beta_ratio(a: Array, b: Array, nx: Array, ny: Array) -> tuple[Array, Array]:
    """Say whether the lower tail is the one to integrate, and give ln(that tail / kernel).

    The point x comes as nx = (a + b) x and ny = (a + b) (1 - x), so that the caller can keep either
    accurate while a or b grows without limit. The kernel is x^a (1 - x)^b / B(a, b).
    """
    r = reciprocal(a + b)
    x, y = nx * r, ny * r
    lower = x * (b + 1) < y * (a + 1)
    # Close to 1 a fraction has lost its digits: integrate its complement in the other direction.
    from_x = jnp.where(lower, x < 0.9, y >= 0.9)
    shape, m = jnp.where(from_x, a, b), jnp.where(from_x, nx, ny)
    return lower, _log_integral(lower == from_x, shape, m, r)


def beta_tails(a: Array, b: Array, nx: Array, ny: Array, log_kernel: Array) -> Tails:
    """ln I_x(a, b) and ln(1 - I_x(a, b)), in the terms of `beta_ratio`."""
    lower, log_ratio = beta_ratio(a, b, nx, ny)
    return from_one(lower, log_kernel + log_ratio)
