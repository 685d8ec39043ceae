"""The incomplete gamma and beta functions, twice differentiable in every argument.

On the log (gamma) or logit (beta) scale both densities are log-concave. The tail beyond a point is
the density there, which the caller has, times the integral over s > 0 of exp(-drop(s)), with

    drop(s) = ln(1 + r m (e^(sign s) - 1)) / r - sign shape s.

For a beta, r = 1 / (a + b) and m = x / r; a gamma, the limit r = 0, passes None. One
Gauss-Legendre rule, stretched to each integrand, costs the same for any shape, where a series or a
continued fraction needs a number of steps that grows as the shape's square root.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from akaike.densities.special import log, reciprocal, scaled_log1p
from akaike.densities.tails import Tails, from_one

# Each node costs time. With too few, the long spans that small shapes have lose digits.
_NODES = 48
# The integral ends where the integrand has fallen by this many nats, to 6e-19 of its start.
_DEPTH = 42.0
# The longest span of t (see `_span`) that the rule resolves. A shape below about 1e-9 needs a
# longer one, and gets NaN, which beats a wrong number.
_LONGEST_SPAN = 24.0
# These find the span to 0.02, always from above. A span that is a little long does no harm.
_BISECTIONS = 10
# Above this, a beta's x is too close to 1 to keep its digits, and 1 - x is used in its place.
_NEAR_ONE = 0.9


@cache
def _rule() -> np.ndarray:
    """Return the nodes and the weights of the rule on 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return np.stack([nodes + 1, weights]) / 2


def _span(drop: Callable[[Array], Array], unit: Array) -> Array:
    """Return the span, such that s = unit (e^t - 1) covers the integrand for t up to it."""

    def bisect(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        span, step = state
        too_short = drop(unit * jnp.expm1(span - step)) < _DEPTH
        return jnp.where(too_short, span, span - step), step / 2

    start = jnp.full_like(unit, _LONGEST_SPAN), jnp.asarray(_LONGEST_SPAN / 2, unit.dtype)
    span, _ = lax.fori_loop(0, _BISECTIONS, bisect, start)
    return jnp.where(span < _LONGEST_SPAN, span, jnp.nan)


def log_integral(drop: Callable[..., Array], unit: Array, *arguments: Any) -> Array:
    """ln of the integral over s > 0 of exp(-drop(s, *arguments)), for a drop that is convex.

    ``unit`` is about the distance at which the drop begins to matter.
    """
    # The integral does not depend on where the nodes lie, so they need no derivatives.
    unit, held = lax.stop_gradient((unit, arguments))
    span = _span(lambda s: drop(s, *held), unit)

    def add(total: Array, node_and_weight: Array) -> tuple[Array, None]:
        growth = jnp.expm1(span * node_and_weight[0])
        integrand = (1 + growth) * jnp.exp(-drop(unit * growth, *arguments))
        return total + node_and_weight[1] * integrand, None

    total, _ = lax.scan(add, jnp.zeros_like(unit), jnp.array(_rule().T.tolist(), unit.dtype))
    return jnp.log(unit * span) + log(total)


def _drop(s: Array, sign: Array, shape: Array, m: Array, r: Array | None) -> Array:
    change = m * jnp.expm1(sign * s)
    return (change if r is None else scaled_log1p(change, r)) - shape * (sign * s)


def _log_ratio(downward: Array, shape: Array, m: Array, r: Array | None) -> Array:
    """Return ln(tail / density), for the tail below the point if ``downward``, and else above."""
    unit = 2 / (1 + jnp.abs(m - shape) + jnp.sqrt(m))
    return log_integral(_drop, unit, jnp.where(downward, -1.0, 1.0), shape, m, r)


def gamma_tails(a: Array, z: Array, log_kernel: Array) -> Tails:
    """ln P(a, z) and ln Q(a, z), given log_kernel = ln(z^a e^-z / Gamma(a))."""
    lower = z < a + 1
    return from_one(lower, log_kernel + _log_ratio(lower, a, z, None))


def beta_ratio(a: Array, b: Array, nx: Array, ny: Array) -> tuple[Array, Array]:
    """Say whether the lower tail is the one to integrate, and give ln(that tail / kernel).

    The point x comes as nx = (a + b) x and ny = (a + b) (1 - x), so that the caller can keep either
    accurate while a or b grows without limit. The kernel is x^a (1 - x)^b / B(a, b).
    """
    r = reciprocal(a + b)
    x, y = nx * r, ny * r
    lower = x * (b + 1) < y * (a + 1)
    # The lower tail of x is the upper tail of y = 1 - x, so either can be integrated.
    from_x = jnp.where(lower, x < _NEAR_ONE, y >= _NEAR_ONE)
    shape, m = jnp.where(from_x, a, b), jnp.where(from_x, nx, ny)
    return lower, _log_ratio(lower == from_x, shape, m, r)


def beta_tails(a: Array, b: Array, nx: Array, ny: Array, log_kernel: Array) -> Tails:
    """ln I_x(a, b) and ln(1 - I_x(a, b)), with the arguments of `beta_ratio`."""
    lower, log_ratio = beta_ratio(a, b, nx, ny)
    return from_one(lower, log_kernel + log_ratio)
