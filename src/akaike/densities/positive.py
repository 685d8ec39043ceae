"""Families of positive values: lifetimes, sizes and proportions."""

from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from akaike.densities import tails
from akaike.densities.family import (
    NONNEGATIVE,
    POSITIVE,
    UNIT,
    ClosedForm,
    Family,
    OwnParameter,
    RegressionForm,
    on_support,
    register,
)
from akaike.densities.incomplete import beta_tails, gamma_tails
from akaike.densities.links import PROBABILITY_LINKS, Link
from akaike.densities.moments import Moments, infinite_unless, power_variance
from akaike.densities.real_line import GUMBEL_SD, LOGISTIC_SD, normal_density, normal_tails
from akaike.densities.special import (
    deviance,
    exp,
    exp_excess,
    log,
    log1mexp,
    log1p,
    log_peak,
    reciprocal,
)
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

# A beta's start keeps its mean, and a + b, this far from the limits at which a or b would be 0.
_LEAST_MEAN, _LEAST_TOTAL = 1e-6, 0.1


def _lognormal_density(x: Array, meanlog: Array, sdlog: Array) -> Array:
    return normal_density(log(x), meanlog, sdlog) - log(x)


def _lognormal_tails(x: Array, meanlog: Array, sdlog: Array) -> Tails:
    return normal_tails(log(x), meanlog, sdlog)


def _lognormal_moments(meanlog: Array, sdlog: Array) -> Moments:
    mean = exp(meanlog + 0.5 * sdlog**2)
    return mean, mean**2 * jnp.expm1(sdlog**2)


def _exponential_density(x: Array, rate: Array) -> Array:
    return log(rate) - rate * x


def _exponential_tails(x: Array, rate: Array) -> Tails:
    return log1mexp(-rate * x), -rate * x


def _exponential_maximum(total: Callable[[Any], Any], data: Mapping[str, Any]) -> tuple[Any, ...]:
    events = total(data.get("event", 1))
    exposure = total(data["x"] - np.maximum(data.get("entry", 0), 0))
    log_rate = np.log(events / exposure)
    return log_rate, events * (log_rate - 1), events


def _gamma_kernel(x: Array, shape: Array, rate: Array) -> Array:
    log_ratio = log(x) + (log(rate) - log(shape))
    return log(shape) - log_peak(shape) - deviance(shape, rate * x - shape, log_ratio)


def _gamma_density(x: Array, shape: Array, rate: Array) -> Array:
    return _gamma_kernel(x, shape, rate) - log(x)


def _gamma_regression(link: Link, y: Any, trials: Any, eta: Any, shape: Any) -> Array:
    """The gamma log-density with mean e^eta."""
    y, peak = 1.0 * y, log(shape) - log_peak(shape)
    return on_support(POSITIVE, y, lambda y: peak - shape * exp_excess(log(y) - eta) - log(y))


def _gamma_start(sample: Summary) -> tuple[float, float]:
    return (sample.positive_mean / sample.sd) ** 2, sample.positive_mean / sample.sd**2


def _gamma_tails(x: Array, shape: Array, rate: Array) -> Tails:
    return gamma_tails(shape, rate * x, _gamma_kernel(x, shape, rate))


def _log_power(x: Array, shape: Array, scale: Array) -> Array:
    return shape * (log(x) - log(scale))


def _weibull_density(x: Array, shape: Array, scale: Array) -> Array:
    z = _log_power(x, shape, scale)
    return z - exp(z) + log(shape) - log(x)


def _weibull_tails(x: Array, shape: Array, scale: Array) -> Tails:
    return tails.smallest_extreme(_log_power(x, shape, scale))


def _weibull_moments(shape: Array, scale: Array) -> Moments:
    t = reciprocal(shape)
    return scale * exp(lax.lgamma(1 + t)), (scale * t) ** 2 * power_variance(t)


def _weibull_start(sample: Summary) -> tuple[float, float]:
    logs = sample.log
    return GUMBEL_SD / logs.sd, np.exp(logs.mean + np.euler_gamma * logs.sd / GUMBEL_SD)


def _loglogistic_density(x: Array, shape: Array, scale: Array) -> Array:
    lower, upper = _loglogistic_tails(x, shape, scale)
    return lower + upper + log(shape) - log(x)


def _loglogistic_tails(x: Array, shape: Array, scale: Array) -> Tails:
    return tails.logistic(_log_power(x, shape, scale))


def _loglogistic_moments(shape: Array, scale: Array) -> Moments:
    def mean(angle: Array) -> Array:
        return scale * angle / jnp.sin(angle)

    def variance(angle: Array) -> Array:
        return mean(angle) ** 2 * (jnp.tan(angle) / angle - 1)

    angle = np.pi * reciprocal(shape)
    return (
        infinite_unless(shape > 1, angle, 1.0, mean),
        infinite_unless(shape > 2, angle, 1.0, variance),
    )


def _lomax_density(x: Array, shape: Array, scale: Array) -> Array:
    return log(shape) - log(scale) - (shape + 1) * log1p(x * reciprocal(scale))


def _lomax_tails(x: Array, shape: Array, scale: Array) -> Tails:
    upper = -shape * log1p(x * reciprocal(scale))
    return log1mexp(upper), upper


def _lomax_moments(shape: Array, scale: Array) -> Moments:
    return (
        infinite_unless(shape > 1, shape, 3.0, lambda a: scale / (a - 1)),
        infinite_unless(shape > 2, shape, 3.0, lambda a: (scale / (a - 1)) ** 2 * a / (a - 2)),
    )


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
    )
)
exponential = register(
    Family(
        name="exponential",
        support=NONNEGATIVE,
        kinds=("positive",),
        density=_exponential_density,
        tails=_exponential_tails,
        moments=lambda rate: (reciprocal(rate), reciprocal(rate) ** 2),
        start=lambda sample: (1 / sample.positive_mean,),
        location=lambda rate: 1 / rate,
        one_maximum="always",
        closed_form=ClosedForm(_exponential_maximum, frozenset({"event", "entry"})),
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
            links=("log",),
            parameters={"shape": OwnParameter(lambda sd, typical: sd**-2)},
            arguments=lambda link, eta, shape: (shape, shape * reciprocal(link.inverse(eta))),
            density=_gamma_regression,
            weighted=lambda weights, shape: (shape * weights,),
            concave=("log",),
        ),
    )
)
weibull = register(
    Family(
        name="weibull",
        support=POSITIVE,
        kinds=("positive", "positive"),
        density=_weibull_density,
        tails=_weibull_tails,
        moments=_weibull_moments,
        start=_weibull_start,
        location=lambda shape, scale: scale,
        width=lambda shape, scale: 1 / shape,
        one_maximum="always",
    )
)
loglogistic = register(
    Family(
        name="loglogistic",
        support=POSITIVE,
        kinds=("positive", "positive"),
        density=_loglogistic_density,
        tails=_loglogistic_tails,
        moments=_loglogistic_moments,
        start=lambda sample: (LOGISTIC_SD / sample.log.sd, np.exp(sample.log.mean)),
        location=lambda shape, scale: scale,
        width=lambda shape, scale: 1 / shape,
        one_maximum="always",
    )
)
# It starts at a shape of 2, where the scale is about 2.4 medians.
lomax = register(
    Family(
        name="lomax",
        support=NONNEGATIVE,
        kinds=("positive", "positive"),
        density=_lomax_density,
        tails=_lomax_tails,
        moments=_lomax_moments,
        start=lambda sample: (2.0, 2.4 * np.exp(sample.log.median)),
        location=lambda shape, scale: scale * np.expm1(np.log(2) / shape),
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
            parameters={"precision": OwnParameter(lambda sd, typical: 1 + 4 * sd**-2)},
            arguments=_beta_arguments,
        ),
    )
)
