"""The Tweedie family for powers from 1 to 2, whose variance is dispersion mean^power.

A draw is the sum of a Poisson number of gamma *jumps*, each of shape (2 - power) / (power - 1), so
it is exactly 0 when there are none. The density and the tails are series over the number of jumps.
Their terms form one smooth bump, which a fixed number of them measures however wide it is.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from akaike.densities import tails
from akaike.densities.counts import poisson_from_excess
from akaike.densities.family import (
    NONNEGATIVE,
    Family,
    OwnParameter,
    RegressionForm,
    mean_first,
    on_support,
    register,
)
from akaike.densities.incomplete import gamma_tails
from akaike.densities.links import Link
from akaike.densities.loops import forward_only
from akaike.densities.positive import gamma_kernel
from akaike.densities.special import (
    LOG_ROOT_2PI,
    deviance,
    exp,
    exp_excess,
    log,
    log1mexp,
    reciprocal,
    stirling_error,
)
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

# The series leaves out the terms that are this many nats below its peak, a factor of 1e-13.
_DEPTH = 30.0
# With this many terms, a bump that needs more is smooth enough to skip some, at the same error.
_TERMS = 56
# A bump that needs a longer step than this is far enough from 0 for its sum to be an integral.
_LONGEST_WHOLE_STEP = 3
_START_POWER = 1.5


def _log_series(term: Callable[..., Array], peak: Array, spread: Array, least: int) -> Array:
    """ln of the sum of e^term(j, peak - j) over whole numbers j from ``least`` on.

    The terms must fall as fast as a Poisson mass of mean ``peak`` to the power 1 / ``spread``.
    """
    depth = _DEPTH * spread
    below = jnp.sqrt(2 * depth * peak) + 1
    above = depth / 3 + jnp.sqrt(depth * (depth / 9 + 2 * peak)) + 1  # by Bernstein's inequality
    step = (jnp.minimum(below, peak) + above) / (_TERMS - 1)
    # The nodes of an integral move with the bump, so that its derivatives do not cancel.
    is_wide = step > _LONGEST_WHOLE_STEP
    step = jnp.where(is_wide, step, jnp.ceil(step))
    first = step * jnp.maximum(jnp.floor((peak - below) / step), least)
    first, lead = jnp.where(is_wide, peak - below, first), jnp.where(is_wide, below, peak - first)

    def add(state: tuple[Array, Array], i: Array) -> tuple[tuple[Array, Array], None]:
        top, total = state
        value = term(first + i * step, lead - i * step)
        higher = lax.stop_gradient(jnp.maximum(top, value))
        return (higher, total * jnp.exp(top - higher) + jnp.exp(value - higher)), None

    start = jnp.full_like(step, jnp.finfo(step.dtype).min), jnp.zeros_like(step)
    (top, total), _ = lax.scan(add, start, jnp.arange(_TERMS, dtype=step.dtype))
    return top + log(total * step)


def _distances(power: Array) -> tuple[Array, Array]:
    """Return power - 1 and 2 - power. The latter stays above 0, so that 2 gives the gamma."""
    return power - 1, jnp.where(power == 2, jnp.finfo(jnp.result_type(power)).eps / 2, 2 - power)


def _log_jumps(log_mean: Array, dispersion: Array, to_two: Array) -> Array:
    """ln of the expected number of jumps."""
    return to_two * log_mean - log(dispersion) - log(to_two)


@forward_only
def _log_height(_: tuple[()], log_peak: Array, log_shape: Array) -> Array:
    """ln(x f(x)) where x is the mean, from the expected number of jumps and the shape of each."""
    log_peak, log_shape = jnp.broadcast_arrays(log_peak, log_shape)
    peak, shape = jnp.exp(log_peak), jnp.exp(log_shape)

    def term(j: Array, excess: Array) -> Array:
        fall = (1 + shape) * deviance(j, excess, log_peak - log(j))
        return -fall - stirling_error(j) - stirling_error(j * shape)

    return _log_series(term, peak, 1 / (1 + shape), 1) + 0.5 * log_shape - 2 * LOG_ROOT_2PI


def _from_log_mean(x: Array, log_mean: Array, dispersion: Array, power: Array) -> Array:
    # The series does not involve the mean, so the rest is all that a regression's slopes need.
    from_one, to_two = _distances(power)
    log_x, shape = log(jnp.where(x == 0, 1.0, x)), to_two * reciprocal(from_one)
    log_peak = jnp.where(x == 0, 0.0, _log_jumps(log_x, dispersion, to_two))
    t = jnp.where(x == 0, 0.0, log_mean - log_x)
    fall = exp(log_peak) * (exp_excess(to_two * t) + shape * exp_excess(-from_one * t))
    positive = _log_height((), log_peak, log(shape)) - fall - log_x
    return jnp.where(x == 0, -exp(_log_jumps(log_mean, dispersion, to_two)), positive)


def _density(x: Array, mean: Array, dispersion: Array, power: Array) -> Array:
    return _from_log_mean(x, log(mean), dispersion, power)


def _regression(link: Link, y: Any, trials: Any, eta: Any, dispersion: Any, power: Any) -> Array:
    return on_support(NONNEGATIVE, 1.0 * y, lambda y: _from_log_mean(y, eta, dispersion, power))


@forward_only
def _log_tail(side: tuple[Array], log_jumps: Array, log_room: Array, log_shape: Array) -> Array:
    """ln P(N <= M) where the side is positive, and else ln P(N > M).

    N is the number of jumps, and M the number that fit below x, of which about e^log_room do. The
    sum runs over the narrower of the two, since the other's tail is then smooth from term to term.
    """
    is_lower = side[0] > 0
    log_jumps, log_room, log_shape = jnp.broadcast_arrays(log_jumps, log_room, log_shape)
    jumps, shape, z = jnp.exp(log_jumps), jnp.exp(log_shape), jnp.exp(log_room + log_shape)
    points = jnp.stack([z, z, jumps])

    def term(j: Array, excess: Array) -> Array:
        shapes = jnp.stack([jnp.where(j == 0, 1.0, j) * shape, (j + 1) * shape, j + 1])
        lower, upper = gamma_tails(shapes, points, gamma_kernel(points, shapes, jnp.ones_like(j)))
        fits = tails.bounded(jnp.zeros_like(is_lower), j == 0, (lower[0], upper[0]))  # M >= j
        over_n = poisson_from_excess(j, jumps - j, log_jumps) + jnp.where(is_lower, *fits)
        exactly, _ = tails.between((lower[1], upper[1]), fits)
        return jnp.where(shape > 1, exactly + jnp.where(is_lower, upper[2], lower[2]), over_n)

    peak = jnp.exp((log_jumps + shape * log_room) / (1 + shape))
    return _log_series(term, peak, 1 / jnp.maximum(shape, 1), 0)


def _tails(x: Array, mean: Array, dispersion: Array, power: Array) -> Tails:
    from_one, to_two = _distances(power)
    log_jumps = _log_jumps(log(mean), dispersion, to_two)
    log_room = log_jumps + log(jnp.where(x == 0, mean, x)) - log(mean)
    is_lower = (x < mean) & (log_jumps > 0)
    side = jnp.where(is_lower, 1.0, -1.0).astype(log_room.dtype)
    tail = _log_tail((side,), log_jumps, log_room, log(to_two) - log(from_one))
    lower, upper = tails.from_one(is_lower, tail)
    none = -exp(log_jumps)
    return jnp.where(x == 0, none, lower), jnp.where(x == 0, log1mexp(none), upper)


def _dispersion_start(relative_sd: float, mean: float) -> float:
    return relative_sd**2 * (mean or 1) ** (2 - _START_POWER)


def _start(sample: Summary) -> tuple[float, float, float]:
    mean = sample.positive_mean
    return mean, _dispersion_start(sample.sd / mean, mean), _START_POWER


tweedie = register(
    Family(
        name="tweedie",
        support=NONNEGATIVE,
        kinds=("positive", "positive", "one_to_two"),
        density=_density,
        tails=_tails,
        moments=lambda mean, dispersion, power: (mean, dispersion * exp(power * log(mean))),
        has_mass_at_zero=True,
        start=_start,
        width=lambda mean, dispersion, power: np.sqrt(dispersion * mean ** (power - 2)),
        regression=RegressionForm(
            links=("log",),
            parameters={
                "dispersion": OwnParameter(_dispersion_start),
                "power": OwnParameter(lambda sd, typical: _START_POWER, 1.0, 2.0),
            },
            arguments=mean_first,
            density=_regression,
            weighted=lambda weights, dispersion, power: (dispersion / weights, power),
        ),
    )
)
