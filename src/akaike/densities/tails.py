"""Pairs (ln F, ln(1 - F)) of the standard distributions, accurate on both sides."""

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

_MILLS = tuple(float((-1) ** n * math.prod(range(1, 2 * n, 2))) for n in range(16))
_LOG_SINHC = (0.0, 1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800, 1 / 479001600)


def arrange(first_is_lower: Array, first: Array, second: Array) -> Tails:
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


def symmetric(z: Array, beyond: Callable[[Array], Array]) -> Tails:
    """The pair of a symmetric distribution, from ln P(Z > d) for distances d >= 0."""
    # Unlike abs, this has the slope at 0 of the side that is then selected.
    tail = beyond(jnp.where(z < 0, -z, z))
    return arrange(z < 0, tail, log1p(-jnp.exp(tail)))


def normal(z: Array) -> Tails:
    def beyond(distance: Array) -> Array:
        far = distance > 12
        d = jnp.where(far, distance, 12.0)
        r = reciprocal(d)
        series = log(r * polynomial(_MILLS, r * r)) - 0.5 * d * d - LOG_ROOT_2PI
        direct = log(0.5 * lax.erfc(jnp.where(far, 0.0, distance) * math.sqrt(0.5)))
        return jnp.where(far, series, direct)

    return symmetric(z, beyond)


def logistic(z: Array) -> Tails:
    distance = jnp.where(z < 0, -z, z)
    bulk = -log1p_of_fraction(jnp.exp(-distance))
    return arrange(z < 0, bulk - distance, bulk)


def smallest_extreme(z: Array) -> Tails:
    """For F = 1 - exp(-e^z)."""
    hazard = exp(z)
    small = hazard < 0.2
    h = jnp.where(small, hazard, 0.0)
    series = z - 0.5 * h + polynomial(_LOG_SINHC, h * h)
    return jnp.where(small, series, log1mexp(-jnp.where(small, 1.0, hazard))), -hazard
