"""The beta-binomial: successes among trials that share a chance, which itself varies.

That chance has a beta distribution with the mean p, and with shapes that add up to the precision.
"""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from akaike.densities import tails
from akaike.densities.counts import LINKED_TAILS, binomial_from_logs, linked_share, logs_of_chances
from akaike.densities.family import COUNTS, Family, RegressionForm, mean_first, on_support, register
from akaike.densities.links import PROBABILITY_LINKS, Link
from akaike.densities.loops import forward_only
from akaike.densities.moments import Moments
from akaike.densities.positive import PRECISION
from akaike.densities.special import deviance, finite, log, log1p, reciprocal, stirling_error
from akaike.densities.tails import Tails

# Below this shape, the mass of any successes is proportional to the shape, to float64.
_LOG_LEAST_SHAPE = math.log(1e-18)


def _log_rising(x: Array, shape: Array) -> Array:
    """ln(shape (shape + 1) ... (shape + x - 1) / shape^x), in terms that vanish with 1 / shape."""
    growth = log1p(x * reciprocal(shape))
    gammas = stirling_error(shape + x) - stirling_error(shape) - 0.5 * growth
    return gammas + deviance(shape + x, -x, -growth)


def _mass_from_logs(x: Array, trials: Array, log_p: Array, log_q: Array, precision: Array) -> Array:
    precision = finite(precision)
    least = _LOG_LEAST_SHAPE - log(precision)

    def side(count: Array, log_chance: Array) -> tuple[Array, Array]:
        """Return the log-chance for the binomial mass, and what the beta adds to that mass."""
        raised = jnp.where(log_chance < least, least, log_chance)
        shortfall = jnp.where(count > 0, log_chance - raised, 0.0)
        return raised, _log_rising(count, precision * jnp.exp(raised)) + shortfall

    log_p, successes = side(x, log_p)
    log_q, failures = side(jnp.where(x > trials, 0.0, trials - x), log_q)
    spread = successes + failures - _log_rising(trials, precision)
    return binomial_from_logs(x, trials, log_p, log_q) + spread


def _mass(x: Array, trials: Array, p: Array, precision: Array) -> Array:
    return _mass_from_logs(x, trials, *logs_of_chances(x, trials, p), precision)


def _regression(link: Link, y: Any, trials: Any, eta: Any, precision: Any) -> Array:
    logs, trials = LINKED_TAILS[link.name](eta), jnp.asarray(trials, eta.dtype)
    return on_support(COUNTS, 1.0 * y, lambda x: _mass_from_logs(x, trials, *logs, precision))


@forward_only
def _log_odds_of_more(counts: tuple[Array, Array], p: Array, r: Array) -> Array:
    """ln(P(X > x) / P(X <= x)) at a precision of 1 / r, for x below the trials.

    There is no closed form. Each mass follows from the last, so the time grows with the trials.
    """
    x, trials = counts

    def add(state: Any) -> Any:
        j, mass, lower, upper = state
        left = jnp.where(j > trials, 0.0, trials - j)
        mass += log((left + 1) / j * (p + (j - 1) * r) * reciprocal(1 - p + left * r))
        total = jnp.where(j == x + 1, mass, jnp.logaddexp(jnp.where(j > x, upper, lower), mass))
        upper = jnp.where((j > x) & (j <= trials), total, upper)
        return j + 1, mass, jnp.where(j > x, lower, total), upper

    zero = jnp.zeros_like(x + trials + p + r)
    start = jnp.ones((), zero.dtype), zero, zero, zero
    *_, lower, upper = lax.while_loop(lambda state: jnp.any(state[0] <= trials), add, start)
    return upper - lower


def _tails(x: Array, trials: Array, p: Array, precision: Array) -> Tails:
    above = (x >= trials) | (p == 0)
    below = (p == 1) & ~above
    counts, p = (x, jnp.where(jnp.isinf(trials), 0.0, trials)), jnp.where(above | below, 0.5, p)
    odds = _log_odds_of_more(counts, p, reciprocal(finite(precision)))
    odds = jnp.where(jnp.isfinite(x + trials), odds, jnp.nan)
    return tails.bounded(below, above, tails.logistic(-odds))


def _moments(trials: Array, p: Array, precision: Array) -> Moments:
    return trials * p, trials * p * (1 - p) * (1 + (trials - 1) * reciprocal(precision + 1))


beta_binomial = register(
    Family(
        name="beta_binomial",
        support=COUNTS,
        kinds=("unit", "positive"),
        density=_mass,
        tails=_tails,
        moments=_moments,
        known=("trials",),
        regression=RegressionForm(
            links=PROBABILITY_LINKS,
            parameters={"precision": PRECISION},
            arguments=mean_first,
            density=_regression,
            linked=linked_share,
        ),
    )
)
