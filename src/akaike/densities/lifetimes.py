"""Families of lifetimes, whose tails have closed forms."""

from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from akaike.densities import tails
from akaike.densities.family import (
    NONNEGATIVE,
    POSITIVE,
    ClosedForm,
    Family,
    OwnParameter,
    RegressionForm,
    on_support,
    register,
)
from akaike.densities.links import Link
from akaike.densities.moments import Moments, infinite_unless, power_variance
from akaike.densities.real_line import GUMBEL_SD, LOGISTIC_SD
from akaike.densities.special import exp, log, log1mexp, log1p, reciprocal
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails


def _exponential_density(x: Array, rate: Array) -> Array:
    return log(rate) - rate * x


def _exponential_tails(x: Array, rate: Array) -> Tails:
    return log1mexp(-rate * x), -rate * x


def _exponential_maximum(total: Callable[[Any], Any], data: Mapping[str, Any]) -> tuple[Any, ...]:
    events = total(data.get("event", 1))
    exposure = total(data["x"] - np.maximum(data.get("entry", 0), 0))
    log_rate = np.log(events / exposure)
    return log_rate, events * (log_rate - 1), events


def _log_power(x: Array, shape: Array, scale: Array) -> Array:
    return shape * (log(x) - log(scale))


def _weibull_from_log(x: Array, shape: Array, log_scale: Array) -> Array:
    z = shape * (log(x) - log_scale)
    return z - exp(z) + log(shape) - log(x)


def _weibull_density(x: Array, shape: Array, scale: Array) -> Array:
    return _weibull_from_log(x, shape, log(scale))


def _weibull_regression(link: Link, y: Any, trials: Any, eta: Any, shape: Any) -> Array:
    return on_support(POSITIVE, 1.0 * y, lambda y: _weibull_from_log(y, shape, eta))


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


def _on_log_scale(
    standard_sd: float, density: Callable[..., Array] | None = None
) -> RegressionForm:
    """The form of a family for which shape (ln y - eta) has a fixed distribution with this sd."""
    return RegressionForm(
        links=("log",),
        parameters={"shape": OwnParameter(lambda sd, typical: standard_sd / sd)},
        arguments=lambda link, eta, shape: (shape, exp(eta)),
        density=density,
        predicts_mean=False,
        concave=("log",),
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
        regression=RegressionForm(
            links=("log",),
            parameters={},
            arguments=lambda link, eta: (exp(-eta),),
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
        regression=_on_log_scale(GUMBEL_SD, _weibull_regression),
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
        regression=_on_log_scale(LOGISTIC_SD),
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
