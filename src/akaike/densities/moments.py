"""What the means and the variances of several families share."""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from akaike.densities.special import exp, exprel, polynomial, reciprocal

Moments = tuple[Array, Array]

# Within this distance of 0, ln Gamma(1 + t) comes from its series, which is good to float64 there.
_SERIES_RADIUS = 0.1
# With this many terms, and Euler and Maclaurin's correction for the rest, so is zeta.
_ZETA_TERMS = 1000


def _zeta(k: int) -> float:
    n = float(_ZETA_TERMS)
    return float(np.sum(np.arange(1, n) ** -k)) + n**-k * (n / (k - 1) + 1 / 2 + k / (12 * n))


# (ln Gamma(1 + t) + Euler's constant times t) / t^2, in powers of t
_LOG_GAMMA_EXCESS = tuple((-1) ** k * _zeta(k) / k for k in range(2, 20))


def infinite_unless(
    exists: Array, x: Array, safe: float, moment: Callable[[Array], Array]
) -> Array:
    """Return moment(x) where it exists, and else inf. It does exist at ``safe``."""
    return jnp.where(exists, moment(jnp.where(exists, x, safe)), math.inf)


def _log_gamma_excess(t: Array) -> Array:
    near = jnp.abs(t) < _SERIES_RADIUS
    far = jnp.where(near, 1.0, t)
    direct = (lax.lgamma(1 + far) + np.euler_gamma * far) * reciprocal(far * far)
    return jnp.where(near, polynomial(_LOG_GAMMA_EXCESS, jnp.where(near, t, 0.0)), direct)


def power_mean(t: Array) -> Array:
    """The mean of (E^t - 1) / t, for a standard exponential E and t > -1. It is smooth at 0."""
    slope = t * _log_gamma_excess(t) - np.euler_gamma
    return slope * exprel(t * slope)


def power_variance(t: Array) -> Array:
    """The variance of the same, for t > -1/2."""
    spread = 4 * _log_gamma_excess(2 * t) - 2 * _log_gamma_excess(t)
    return exp(2 * lax.lgamma(1 + t)) * spread * exprel(t * t * spread)
