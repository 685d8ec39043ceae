"""The Gompertz family, whose hazard is rate e^(shape x).

At a shape of 0 it is the exponential. Below 0 the hazard dies away, and a share e^(rate / shape)
never fails: that share lies beyond every x, and makes the mean infinite.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from akaike.densities.family import NONNEGATIVE, Family, OwnParameter, RegressionForm, register
from akaike.densities.moments import Moments, infinite_unless
from akaike.densities.real_line import GUMBEL_SD
from akaike.densities.special import exp, exprel, log, log1mexp, reciprocal, scaled_log1p
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

# The moments are integrals over the logarithm of the cumulative hazard, which is a standard
# exponential. With this range and step, the trapezoid rule gives them to 1e-13.
_LOG_HAZARDS = -36.0, 4.0, 0.25
# Starts have shape x between these, at the mean x. The first is close to the exponential but keeps
# the data's units, and the second keeps the rate from underflowing.
_LEAST_GROWTH, _MOST_GROWTH = 0.01, 300.0


def _cumulative_hazard(x: Array, shape: Array, rate: Array) -> Array:
    return rate * x * exprel(shape * x)


def _density(x: Array, shape: Array, rate: Array) -> Array:
    return log(rate) + shape * x - _cumulative_hazard(x, shape, rate)


def _tails(x: Array, shape: Array, rate: Array) -> Tails:
    upper = -_cumulative_hazard(x, shape, rate)
    return log1mexp(upper), upper


def _moments(shape: Array, rate: Array) -> Moments:
    hazards = np.exp(np.arange(*_LOG_HAZARDS))
    weights = hazards * np.exp(-hazards) * _LOG_HAZARDS[-1]

    def lifetimes(shape: Array) -> Array:
        return scaled_log1p(hazards * reciprocal(rate)[..., None], shape[..., None])

    def mean(shape: Array) -> Array:
        return (lifetimes(shape) * weights).sum(-1)

    def variance(shape: Array) -> Array:
        return (jnp.square(lifetimes(shape) - mean(shape)[..., None]) * weights).sum(-1)

    ends = ~(shape < 0)
    return infinite_unless(ends, shape, 0.0, mean), infinite_unless(ends, shape, 0.0, variance)


def _start(sample: Summary) -> tuple[float, float]:
    """The sd runs from the mean, at a shape of 0, to a Gumbel's. Take the best rate for that."""
    mean, largest = sample.positive_mean, max(sample.values.max(), sample.positive_mean)
    shape = min(
        max(GUMBEL_SD * (mean / sample.sd - 1), _LEAST_GROWTH) / mean, _MOST_GROWTH / largest
    )
    exposure = np.average(np.expm1(shape * sample.values), weights=sample.weights) / shape
    return shape, 1 / (exposure if exposure > 0 else mean)


def _median(shape: Any, rate: Any) -> Any:
    growth = np.log1p(np.maximum(shape * math.log(2) / rate, -1))
    return np.where(shape == 0, math.log(2) / rate, growth / shape)


gompertz = register(
    Family(
        name="gompertz",
        support=NONNEGATIVE,
        kinds=("real", "positive"),
        density=_density,
        tails=_tails,
        moments=_moments,
        start=_start,
        location=_median,
        width=lambda shape, rate: 1 / (1 + np.log1p(np.maximum(shape, 0) / rate)),
        one_maximum="uncensored",
        regression=RegressionForm(
            links=("log",),
            parameters={
                "shape": OwnParameter(lambda sd, typical: _LEAST_GROWTH / (typical or 1), -math.inf)
            },
            arguments=lambda link, eta, shape: (shape, exp(eta)),
            predicts_mean=False,
            linked=lambda link, y, trials: -np.log(y),
            concave=("log",),
        ),
    )
)
