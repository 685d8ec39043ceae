"""Families with a location and a scale. Throughout, z = (x - location) / scale."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from akaike.densities import tails
from akaike.densities.family import REAL, Family, OwnParameter, RegressionForm, mean_first, register
from akaike.densities.incomplete import beta_ratio
from akaike.densities.moments import Moments, infinite_unless, power_mean, power_variance
from akaike.densities.special import (
    LOG_ROOT_2PI,
    deviance,
    exp,
    finite,
    log,
    log1p,
    reciprocal,
    scaled_log1p,
    stirling_error,
)
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

# The sds of the standard distributions, which turn a sample's sd into a start for the scale.
GUMBEL_SD, LOGISTIC_SD = math.pi / math.sqrt(6), math.pi / math.sqrt(3)


def _standard(x: Array, loc: Array, scale: Array) -> Array:
    return (x - loc) * reciprocal(scale)


def normal_density(x: Array, mean: Array, sd: Array) -> Array:
    z = _standard(x, mean, sd)
    return -0.5 * z * z - (log(sd) + LOG_ROOT_2PI)


def normal_tails(x: Array, mean: Array, sd: Array) -> Tails:
    return tails.normal(_standard(x, mean, sd))


def _logistic_density(x: Array, loc: Array, scale: Array) -> Array:
    lower, upper = _logistic_tails(x, loc, scale)
    return lower + upper - log(scale)


def _logistic_tails(x: Array, loc: Array, scale: Array) -> Tails:
    return tails.logistic(_standard(x, loc, scale))


def _laplace_density(x: Array, loc: Array, scale: Array) -> Array:
    return -jnp.abs(_standard(x, loc, scale)) - log(2 * scale)


def _laplace_tails(x: Array, loc: Array, scale: Array) -> Tails:
    return tails.symmetric(_standard(x, loc, scale), lambda d: -d - math.log(2))


def _cauchy_density(x: Array, loc: Array, scale: Array) -> Array:
    z = _standard(x, loc, scale)
    return -log1p(z * z) - log(math.pi * scale)


def _cauchy_tails(x: Array, loc: Array, scale: Array) -> Tails:
    return tails.symmetric(_standard(x, loc, scale), lambda d: log(jnp.arctan2(1.0, d) / math.pi))


def _gumbel_density(x: Array, loc: Array, scale: Array) -> Array:
    z = _standard(x, loc, scale)
    return -z - exp(-z) - log(scale)


def _gumbel_tails(x: Array, loc: Array, scale: Array) -> Tails:
    return tails.smallest_extreme(-_standard(x, loc, scale))[::-1]


def _gev_to_gumbel(z: Array, shape: Array) -> tuple[Array, Array]:
    outside = shape * z <= -1
    return outside, scaled_log1p(jnp.where(outside, 0.0, z), shape)


def _gev_density(x: Array, loc: Array, scale: Array, shape: Array) -> Array:
    outside, y = _gev_to_gumbel(_standard(x, loc, scale), shape)
    return jnp.where(outside, -jnp.inf, -(1 + shape) * y - exp(-y) - log(scale))


def _gev_tails(x: Array, loc: Array, scale: Array, shape: Array) -> Tails:
    outside, y = _gev_to_gumbel(_standard(x, loc, scale), shape)
    inner = tails.smallest_extreme(-y)[::-1]
    return tails.bounded(outside & (shape > 0), outside & (shape < 0), inner)


def _standard_t_density(z: Array, df: Array) -> Array:
    r, half = reciprocal(df), 0.5 * df
    # ln Gamma(half + 1/2) - ln Gamma(half) - ln sqrt(half), in terms that each vanish with 1 / df.
    gammas = stirling_error(half + 0.5) - stirling_error(half)
    gammas -= deviance(half, jnp.full_like(half, 0.5), log1p(r))
    return gammas - LOG_ROOT_2PI - 0.5 * (1 + r) * scaled_log1p(z * z, r)


def _t_density(x: Array, loc: Array, scale: Array, df: Array) -> Array:
    return _standard_t_density(_standard(x, loc, scale), finite(df)) - log(scale)


def _t_tails(x: Array, loc: Array, scale: Array, df: Array) -> Tails:
    df = finite(df)
    r = reciprocal(df)

    def beyond(d: Array) -> Array:
        # P(|Z| > d) is I_x(df / 2, 1 / 2) at x = df / (df + d^2), whose kernel is d f(d).
        common = 0.5 * (1 + r) * reciprocal(1 + d * d * r)
        outer, log_ratio = beta_ratio(0.5 * df, jnp.full_like(df, 0.5), common * df, common * d * d)
        log_part = _standard_t_density(d, df) + log_ratio
        # The central part keeps d outside the logarithm, for its derivatives at d = 0.
        central = d * jnp.exp(jnp.where(outer, -jnp.inf, log_part))
        return log(0.5 * jnp.where(outer, d, 1 - central)) + jnp.where(outer, log_part, 0.0)

    return tails.symmetric(_standard(x, loc, scale), beyond)


def _gumbel_start(sample: Summary) -> tuple[float, float]:
    return sample.mean - np.euler_gamma * sample.sd / GUMBEL_SD, sample.sd / GUMBEL_SD


def _gev_moments(loc: Array, scale: Array, shape: Array) -> Moments:
    mean = infinite_unless(shape < 1, shape, 0.0, lambda shape: loc - scale * power_mean(-shape))
    variance = infinite_unless(shape < 0.5, shape, 0.0, lambda s: scale**2 * power_variance(-s))
    return mean, variance


def _t_moments(loc: Array, scale: Array, df: Array) -> Moments:
    variance = infinite_unless(df > 2, df, 3.0, lambda df: scale**2 / (1 - 2 * reciprocal(df)))
    return jnp.where(df > 1, loc, jnp.nan), jnp.where(df > 1, variance, jnp.nan)


def _weighted_scale(weights: Any, scale: Any, *shape: Any) -> tuple[Any, ...]:
    return scale / jnp.sqrt(weights), *shape


def _scale(loc: Any, scale: Any, *shape: Any) -> Any:
    return scale


normal = register(
    Family(
        name="normal",
        support=REAL,
        kinds=("real", "positive"),
        density=normal_density,
        tails=normal_tails,
        moments=lambda mean, sd: (mean, sd**2),
        start=lambda sample: (sample.mean, sample.sd),
        width=_scale,
        one_maximum="always",
        normal_on="identity",
        regression=RegressionForm(
            links=("identity", "log"),
            parameters={"sigma": OwnParameter(lambda sd, typical: sd)},
            arguments=mean_first,
            weighted=_weighted_scale,
            concave=("identity",),
        ),
    )
)
logistic = register(
    Family(
        name="logistic",
        support=REAL,
        kinds=("real", "positive"),
        density=_logistic_density,
        tails=_logistic_tails,
        moments=lambda loc, scale: (loc, (LOGISTIC_SD * scale) ** 2),
        start=lambda sample: (sample.mean, sample.sd / LOGISTIC_SD),
        width=_scale,
        one_maximum="always",
    )
)
laplace = register(
    Family(
        name="laplace",
        support=REAL,
        kinds=("real", "positive"),
        density=_laplace_density,
        tails=_laplace_tails,
        moments=lambda loc, scale: (loc, 2 * scale**2),
        start=lambda sample: (sample.median, sample.sd / np.sqrt(2)),
        width=_scale,
    )
)
cauchy = register(
    Family(
        name="cauchy",
        support=REAL,
        kinds=("real", "positive"),
        density=_cauchy_density,
        tails=_cauchy_tails,
        moments=lambda loc, scale: (jnp.full_like(loc, jnp.nan),) * 2,
        start=lambda sample: (sample.median, sample.mad),
        width=_scale,
    )
)
gumbel = register(
    Family(
        name="gumbel",
        support=REAL,
        kinds=("real", "positive"),
        density=_gumbel_density,
        tails=_gumbel_tails,
        moments=lambda loc, scale: (loc + np.euler_gamma * scale, (GUMBEL_SD * scale) ** 2),
        start=_gumbel_start,
        width=_scale,
        one_maximum="always",
    )
)
gev = register(
    Family(
        name="gev",
        support=REAL,
        kinds=("real", "positive", "real"),
        density=_gev_density,
        tails=_gev_tails,
        moments=_gev_moments,
        start=lambda sample: (*_gumbel_start(sample), 0.0),
        width=_scale,
    )
)
# It starts with heavy tails. At 4 degrees of freedom the scale is about 1.3 median deviations, and
# at 5 about 0.8 standard deviations.
student_t = register(
    Family(
        name="student_t",
        support=REAL,
        kinds=("real", "positive", "positive"),
        density=_t_density,
        tails=_t_tails,
        moments=_t_moments,
        start=lambda sample: (sample.median, 1.3 * sample.mad, 4.0),
        width=_scale,
        regression=RegressionForm(
            links=("identity", "log"),
            parameters={
                "scale": OwnParameter(lambda sd, typical: 0.8 * sd),
                "df": OwnParameter(lambda sd, typical: 5.0),
            },
            arguments=mean_first,
            weighted=_weighted_scale,
        ),
    )
)
