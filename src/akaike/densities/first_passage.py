"""The inverse Gaussian: the time at which a drifting random walk first reaches a level."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from akaike.densities import tails
from akaike.densities.family import (
    POSITIVE,
    Family,
    OwnParameter,
    RegressionForm,
    mean_first,
    register,
)
from akaike.densities.special import LOG_ROOT_2PI, log, log1mexp, log1p, reciprocal
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

# Two logarithms of Mills' ratio cancel when their arguments are this close, for their size. The
# slope between them then gives the difference, to 1e-10.
_CLOSE = 1e-5


def _density(x: Array, mean: Array, shape: Array) -> Array:
    excess = x * reciprocal(mean) - 1
    return 0.5 * (log(shape) - 3 * log(x) - shape * reciprocal(x) * excess * excess) - LOG_ROOT_2PI


def _tails(x: Array, mean: Array, shape: Array) -> Tails:
    # With z = centre - half, the CDF is Phi(z) plus a share e^-gap of Phi(-z), where the gap is the
    # fall in the logarithm of Mills' ratio from z to centre + half.
    half = jnp.exp(0.5 * (log(shape) - log(x)))
    centre = half * (x * reciprocal(mean))
    z, far = centre - half, tails.log_mills(centre + half)
    _, midpoint_rule = jax.jvp(tails.log_mills, (centre,), (jnp.full_like(centre, -2) * half,))
    gap = jnp.where(half < _CLOSE * (1 + centre), midpoint_rule, tails.log_mills(z) - far)
    upper = tails.normal(z)[1] + log1mexp(-gap)
    is_lower = upper > -math.log(2)  # which needs z < 0
    near = tails.log_mills(jnp.where(is_lower, -z, centre))
    lower = near + log1p(jnp.exp(far - near)) - 0.5 * z * z - LOG_ROOT_2PI
    return tails.from_one(is_lower, jnp.where(is_lower, lower, upper))


def _start(sample: Summary) -> tuple[float, float]:
    """The logarithm has a variance of about mean / shape."""
    return sample.positive_mean, sample.positive_mean / sample.log.sd**2


inverse_gaussian = register(
    Family(
        name="inverse_gaussian",
        support=POSITIVE,
        kinds=("positive", "positive"),
        density=_density,
        tails=_tails,
        moments=lambda mean, shape: (mean, mean**2 * (mean * reciprocal(shape))),
        start=_start,
        width=lambda mean, shape: np.sqrt(mean / shape),
        one_maximum="uncensored",
        regression=RegressionForm(
            links=("log",),
            parameters={"shape": OwnParameter(lambda sd, typical: (typical or 1) / sd**2)},
            arguments=mean_first,
            weighted=lambda weights, shape: (shape * weights,),
        ),
    )
)
