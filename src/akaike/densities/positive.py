"""Families of positive sizes, and of proportions."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from akaike.densities.family import (
    POSITIVE,
    UNIT,
    Family,
    OwnParameter,
    RegressionForm,
    on_support,
    register,
)
from akaike.densities.incomplete import beta_tails, gamma_tails
from akaike.densities.links import PROBABILITY_LINKS, Link
from akaike.densities.moments import Moments
from akaike.densities.real_line import normal_density, normal_tails
from akaike.densities.special import deviance, exp, exp_excess, log, log1p, log_peak, reciprocal
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

# A beta's start keeps its mean, and a + b, this far from the limits at which a or b would be 0.
_LEAST_MEAN, _LEAST_TOTAL = 1e-6, 0.1
# That of a beta near 1/2, whose logit has a variance of about 4 / precision.
PRECISION = OwnParameter(lambda sd, typical: 1 + 4 * sd**-2)


def _lognormal_density(x: Array, meanlog: Array, sdlog: Array) -> Array:
    return normal_density(log(x), meanlog, sdlog) - log(x)


def _lognormal_tails(x: Array, meanlog: Array, sdlog: Array) -> Tails:
    return normal_tails(log(x), meanlog, sdlog)


def _lognormal_moments(meanlog: Array, sdlog: Array) -> Moments:
    mean = exp(meanlog + 0.5 * sdlog**2)
    return mean, mean**2 * jnp.expm1(sdlog**2)


def gamma_kernel(x: Array, shape: Array, rate: Array) -> Array:
    """The log-density of ln X, for a gamma X."""
    log_ratio = log(x) + (log(rate) - log(shape))
    return log(shape) - log_peak(shape) - deviance(shape, rate * x - shape, log_ratio)


def _gamma_density(x: Array, shape: Array, rate: Array) -> Array:
    return gamma_kernel(x, shape, rate) - log(x)


def _gamma_arguments(link: Link, eta: Any, shape: Any) -> tuple[Any, Any]:
    return shape, shape * (eta if link.name == "inverse" else reciprocal(link.inverse(eta)))


def _gamma_regression(link: Link, y: Any, trials: Any, eta: Any, shape: Any) -> Array:
    if link.name != "log":
        return gamma.logpdf(y, *_gamma_arguments(link, eta, shape))
    y, peak = 1.0 * y, log(shape) - log_peak(shape)
    return on_support(POSITIVE, y, lambda y: peak - shape * exp_excess(log(y) - eta) - log(y))


def _gamma_start(sample: Summary) -> tuple[float, float]:
    return (sample.positive_mean / sample.sd) ** 2, sample.positive_mean / sample.sd**2


def _gamma_tails(x: Array, shape: Array, rate: Array) -> Tails:
    return gamma_tails(shape, rate * x, gamma_kernel(x, shape, rate))


def _beta_kernel(x: Array, a: Array, b: Array) -> Array:
    excess = b * x - a * (1 - x)
    log_a, log_b = -log1p(b * reciprocal(a)), -log1p(a * reciprocal(b))  # as shares of a + b
    peak = log_peak(a + b) - log_peak(a) - log_peak(b) + log(a) + log_b
    return peak - deviance(a, excess, log(x) - log_a) - deviance(b, -excess, log1p(-x) - log_b)


def _beta_density(x: Array, a: Array, b: Array) -> Array:
    return _beta_kernel(x, a, b) - log(x) - log1p(-x)


def _beta_tails(x: Array, a: Array, b: Array) -> Tails:
    return beta_tails(a, b, (a + b) * x, (a + b) * (1 - x), _beta_kernel(x, a, b))


def _beta_start(sample: Summary) -> tuple[float, float]:
    """Match the mean and the variance."""
    mean = np.clip(sample.mean, _LEAST_MEAN, 1 - _LEAST_MEAN)
    total = max(mean * (1 - mean) / sample.sd**2 - 1, _LEAST_TOTAL)
    return mean * total, (1 - mean) * total


def _beta_arguments(link: Link, eta: Any, precision: Any) -> tuple[Any, Any]:
    rest = jnp.exp(-exp(eta)) if link.name == "cloglog" else link.inverse(-eta)
    return link.inverse(eta) * precision, rest * precision


lognormal = register(
    Family(
        name="lognormal",
        support=POSITIVE,
        kinds=("real", "positive"),
        density=_lognormal_density,
        tails=_lognormal_tails,
        moments=_lognormal_moments,
        start=lambda sample: (sample.log.mean, sample.log.sd),
        width=lambda meanlog, sdlog: sdlog,
        one_maximum="always",
        normal_on="log",
        regression=RegressionForm(
            links=("log",),
            parameters={"sdlog": OwnParameter(lambda sd, typical: sd)},
            arguments=lambda link, eta, sdlog: (eta, sdlog),
            predicts_mean=False,
            concave=("log",),
        ),
    )
)
gamma = register(
    Family(
        name="gamma",
        support=POSITIVE,
        kinds=("positive", "positive"),
        density=_gamma_density,
        tails=_gamma_tails,
        moments=lambda shape, rate: (shape / rate, shape / rate / rate),
        start=_gamma_start,
        location=lambda shape, rate: shape / rate,
        width=lambda shape, rate: shape**-0.5,
        one_maximum="uncensored",
        regression=RegressionForm(
            links=("log", "identity", "inverse"),
            parameters={"shape": OwnParameter(lambda sd, typical: sd**-2)},
            arguments=_gamma_arguments,
            density=_gamma_regression,
            weighted=lambda weights, shape: (shape * weights,),
            concave=("log", "inverse"),
        ),
    )
)
beta = register(
    Family(
        name="beta",
        support=UNIT,
        kinds=("positive", "positive"),
        density=_beta_density,
        tails=_beta_tails,
        moments=lambda a, b: (a / (a + b), a / (a + b) * b / (a + b) / (a + b + 1)),
        start=_beta_start,
        location=lambda a, b: a / (a + b),
        width=lambda a, b: np.sqrt(1 / a + 1 / b),
        one_maximum="uncensored",
        regression=RegressionForm(
            links=PROBABILITY_LINKS,
            parameters={"precision": PRECISION},
            arguments=_beta_arguments,
        ),
    )
)
