"""Pairs (ln F, ln(1 - F)) of the standard distributions, accurate on both sides.

F is the distribution function. Far out it rounds to 0 or 1, so the smaller tail is computed as a
logarithm from the start, and the larger one follows from it.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from akaike.densities.special import (
    LOG_ROOT_2PI,
    exp,
    log,
    log1mexp,
    log1p,
    log1p_of_fraction,
    polynomial,
    reciprocal,
)

Tails = tuple[Array, Array]

# Beyond this many standard deviations, the normal tail comes from the series of Mills' ratio, which
# is good to float64 there. erfc would underflow at 38, or at 13 in float32.
_MILLS_FROM = 12.0
# d times Mills' ratio at d, in powers of 1 / d^2
_MILLS = tuple(float((-1) ** n * math.prod(range(1, 2 * n, 2))) for n in range(16))
# Below this hazard h, ln(1 - e^-h) comes from a series that starts with ln h, and so holds where h
# underflows. The series is long enough for float64 up to here.
_SMALL_HAZARD = 0.2
# ln(sinh(h / 2) / (h / 2)), in powers of h^2
_LOG_SINHC = (0.0, 1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800, 1 / 479001600)


def arrange(first_is_lower: Array, first: Array, second: Array) -> Tails:
    """Put two log tail probabilities in the order (lower, upper)."""
    return jnp.where(first_is_lower, first, second), jnp.where(first_is_lower, second, first)


def from_one(is_lower: Array, tail: Array) -> Tails:
    """Complete the pair from one log tail probability."""
    return arrange(is_lower, tail, log1mexp(tail))


def bounded(below: Array, above: Array, tails: Tails) -> Tails:
    """Overwrite the pair where the point lies off either end of the support."""
    return (
        jnp.where(below, -jnp.inf, jnp.where(above, 0.0, tails[0])),
        jnp.where(below, 0.0, jnp.where(above, -jnp.inf, tails[1])),
    )


def between(start: Tails, end: Tails) -> tuple[Array, Array]:
    """Return ln P(start < X <= end), from the smaller tail, and ln(the share cut off that tail)."""
    left = end[0] < start[1]
    whole, cut = jnp.where(left, end[0], start[1]), jnp.where(left, start[0], end[1])
    empty = cut >= whole
    value = whole + log1mexp(jnp.where(empty, -1.0, cut - whole))
    return jnp.where(empty, -jnp.inf, value), cut - whole


def symmetric(z: Array, beyond: Callable[[Array], Array]) -> Tails:
    """The pair of a symmetric distribution, from ln P(Z > d) for distances d >= 0."""
    # Unlike abs, this has the slope at 0 of the side that is then selected.
    tail = beyond(jnp.where(z < 0, -z, z))
    return arrange(z < 0, tail, log1p(-jnp.exp(tail)))


def _log_mills_series(d: Array) -> Array:
    r = reciprocal(d)
    return log(r * polynomial(_MILLS, r * r))


def normal(z: Array) -> Tails:
    def beyond(distance: Array) -> Array:
        far = distance > _MILLS_FROM
        d = jnp.where(far, distance, _MILLS_FROM)
        series = _log_mills_series(d) - 0.5 * d * d - LOG_ROOT_2PI
        direct = log(0.5 * lax.erfc(jnp.where(far, 0.0, distance) * math.sqrt(0.5)))
        return jnp.where(far, series, direct)

    return symmetric(z, beyond)


def log_mills(z: Array) -> Array:
    """ln of Mills' ratio, which is the normal's upper tail over its density."""
    far = z > _MILLS_FROM
    near = jnp.where(far, 0.0, z)
    direct = log(0.5 * lax.erfc(near * math.sqrt(0.5))) + 0.5 * near * near + LOG_ROOT_2PI
    return jnp.where(far, _log_mills_series(jnp.where(far, z, _MILLS_FROM)), direct)


def logistic(z: Array) -> Tails:
    distance = jnp.where(z < 0, -z, z)
    larger_tail = -log1p_of_fraction(jnp.exp(-distance))
    return arrange(z < 0, larger_tail - distance, larger_tail)


def smallest_extreme(z: Array) -> Tails:
    """For F = 1 - exp(-e^z)."""
    hazard = exp(z)
    small = hazard < _SMALL_HAZARD
    h = jnp.where(small, hazard, 0.0)
    series = z - 0.5 * h + polynomial(_LOG_SINHC, h * h)
    return jnp.where(small, series, log1mexp(-jnp.where(small, 1.0, hazard))), -hazard
