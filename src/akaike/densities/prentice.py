"""The generalized gamma, in Prentice's form.

With w = (ln x - mu) / sigma, e^(q w) has a gamma distribution of mean 1 and shape 1 / q^2. So q = 1
gives the Weibull, q = sigma the gamma, and the limit q = 0 the lognormal. Every formula here is
smooth through that limit.
"""

import math

import jax.numpy as jnp
from jax import Array

from akaike.densities.family import POSITIVE, Family, OwnParameter, RegressionForm, register
from akaike.densities.incomplete import log_integral
from akaike.densities.moments import Moments, infinite_unless
from akaike.densities.special import (
    LOG_ROOT_2PI,
    exp,
    exprel,
    log,
    log1p,
    reciprocal,
    scaled_exp_excess,
    scaled_log1p,
    stirling_error_of_reciprocal,
)
from akaike.densities.tails import Tails, from_one

# Beyond this q w, the log-density is so large that it is also the logarithm of the tail.
_FAR = 60.0


def _standard_density(w: Array, q: Array) -> Array:
    return -scaled_exp_excess(w, q) - stirling_error_of_reciprocal(q * q) - LOG_ROOT_2PI


def _density(x: Array, mu: Array, sigma: Array, q: Array) -> Array:
    return _standard_density((log(x) - mu) * reciprocal(sigma), q) - log(sigma) - log(x)


def _drop(s: Array, slope: Array, curvature: Array, q: Array) -> Array:
    """The fall in the standard log-density over a distance s, given its derivatives at s = 0."""
    return slope * s + curvature * scaled_exp_excess(s, q)


def _tails(x: Array, mu: Array, sigma: Array, q: Array) -> Tails:
    w = (log(x) - mu) * reciprocal(sigma)
    is_lower = w < scaled_log1p(q, q)  # the side that `gamma_tails` would integrate
    far, sign = q * w > _FAR, jnp.where(is_lower, -1.0, 1.0)
    near = jnp.where(far, 0.0, w)
    slope, curvature = near * exprel(q * near), jnp.exp(q * near)
    unit = 2 / (jnp.abs(q) + jnp.abs(slope) + jnp.exp(0.5 * q * near))
    log_ratio = log_integral(_drop, unit, sign * slope, curvature, sign * q)
    return from_one(is_lower, _standard_density(w, q) + log_ratio)


def _log_moment(t: Array, q: Array) -> Array:
    """ln E(e^(t W)), for t q > -1."""
    ratio = 1 + t * q
    gammas = stirling_error_of_reciprocal(q * q / ratio) - stirling_error_of_reciprocal(q * q)
    return ratio * scaled_exp_excess(-scaled_log1p(t, q), q) - 0.5 * log1p(t * q) + gammas


def _moments(mu: Array, sigma: Array, q: Array) -> Moments:
    def mean(q: Array) -> Array:
        return exp(mu + _log_moment(sigma, q))

    def variance(q: Array) -> Array:
        return mean(q) ** 2 * jnp.expm1(_log_moment(2 * sigma, q) - 2 * _log_moment(sigma, q))

    return (
        infinite_unless(sigma * q > -1, q, 0.0, mean),
        infinite_unless(2 * sigma * q > -1, q, 0.0, variance),
    )


generalized_gamma = register(
    Family(
        name="generalized_gamma",
        support=POSITIVE,
        kinds=("real", "positive", "real"),
        density=_density,
        tails=_tails,
        moments=_moments,
        start=lambda sample: (sample.log.mean, sample.log.sd, 0.0),
        width=lambda mu, sigma, q: sigma * (1 + q * q) ** 0.5,
        regression=RegressionForm(
            links=("log",),
            parameters={
                "sigma": OwnParameter(lambda sd, typical: sd),
                "q": OwnParameter(lambda sd, typical: 0.0, -math.inf),
            },
            arguments=lambda link, eta, sigma, q: (eta, sigma, q),
            predicts_mean=False,
        ),
    )
)
