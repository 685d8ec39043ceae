"""Families of counts, and their log-masses from a linear predictor."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpy.typing import ArrayLike

from akaike.densities import tails
from akaike.densities.family import COUNTS, Family, evaluate, on_support
from akaike.densities.incomplete import beta_tails, gamma_tails
from akaike.densities.special import (
    deviance,
    exp,
    exp_excess,
    finite,
    log,
    log1mexp,
    log1p,
    log_count,
    log_peak,
    reciprocal,
    stirling_error,
    times,
)
from akaike.densities.tails import Tails

Link = Callable[[Array], Tails]


def _log_for(count: Array, value: Array) -> Array:
    """ln(value) for a term that count multiplies, with finite derivatives where both are 0."""
    return log(jnp.where(count == 0, 1.0, value))


def _poisson(x: Array, excess: Array, log_mean: Array) -> Array:
    """The Poisson log-mass at the mean x + excess."""
    return -deviance(x, excess, log_mean - log_count(x)) - log_peak(x)


def _poisson_mass(x: Array, mean: Array) -> Array:
    return _poisson(x, mean - x, _log_for(x, mean))


def _poisson_tails(x: Array, mean: Array) -> Tails:
    return gamma_tails(x + 1, mean, _poisson_mass(x, mean) + log(mean))[::-1]


def _beyond_poisson(x: Array, mean: Array, size: Array) -> tuple[Array, Array]:
    """Return ln((size + x) / (size + mean)), and what is left of a negative binomial's gammas."""
    r = reciprocal(size)
    growth = log1p(x * r)
    return growth - log1p(mean * r), stirling_error(size + x) - stirling_error(size) - 0.5 * growth


def _negative_binomial_mass(x: Array, mean: Array, size: Array) -> Array:
    # A Poisson mass at mean (size + x) / (size + mean), times terms that each vanish with 1 / size.
    size = finite(size)
    excess = (mean - x) * reciprocal(1 + mean * reciprocal(size))
    log_ratio, gammas = _beyond_poisson(x, mean, size)
    correction = gammas - deviance(size, -excess, log_ratio)
    return _poisson(x, excess, _log_for(x, mean) + log_ratio) + correction


def _negative_binomial_tails(x: Array, mean: Array, size: Array) -> Tails:
    size = finite(size)
    r = reciprocal(size)
    p = reciprocal(1 + mean * r)
    log_kernel = _negative_binomial_mass(x, mean, size) + log(mean * p) + log1p(x * r)
    return beta_tails(size, x + 1, (size + x + 1) * p, (1 + (x + 1) * r) * mean * p, log_kernel)


def _geometric_mass(x: Array, p: Array) -> Array:
    return log(p) + x * log1p(-jnp.where(x == 0, 0.0, p))


def _geometric_tails(x: Array, p: Array) -> Tails:
    upper = (x + 1) * log1p(-p)
    return log1mexp(upper), upper


def _binomial(x: Array, trials: Array, log_p: Array, log_q: Array) -> Array:
    failures = jnp.where(x > trials, 0.0, trials - x)
    # Exactly 0 when all trials agree, so that a mass within 1e-300 of 1 keeps its logarithm.
    few, many = jnp.minimum(x, failures), jnp.maximum(x, failures)
    entropy = few * (log_count(trials) - log_count(few))
    entropy += many * log1p(few / jnp.where(many == 0, 1.0, many))
    log_choose = jnp.where(few == 0, 0.0, entropy + log_peak(trials) - log_peak(many))
    log_mass = log_choose - log_peak(few) + times(x, log_p) + times(failures, log_q)
    return jnp.where(x > trials, -jnp.inf, log_mass)


def _binomial_mass(x: Array, trials: Array, p: Array) -> Array:
    return _binomial(x, trials, _log_for(x, p), log1p(-jnp.where(x >= trials, 0.0, p)))


def _binomial_tails(x: Array, trials: Array, p: Array) -> Tails:
    above = x >= trials
    x, trials = jnp.where(above, 0.0, x), jnp.where(above, 1.0, trials)
    log_kernel = _binomial_mass(x, trials, p) + log(p * (trials - x))
    inner = beta_tails(trials - x, x + 1, (trials + 1) * (1 - p), (trials + 1) * p, log_kernel)
    return tails.bounded(jnp.zeros_like(above), above, inner)


poisson = Family("poisson", COUNTS, ("positive",), _poisson_mass, _poisson_tails)
negative_binomial = Family(
    "negative_binomial",
    COUNTS,
    ("positive", "positive"),
    _negative_binomial_mass,
    _negative_binomial_tails,
)
geometric = Family("geometric", COUNTS, ("unit",), _geometric_mass, _geometric_tails)
binomial = Family("binomial", COUNTS, ("unit",), _binomial_mass, _binomial_tails, ("trials",))


def _linked_binomial(link: Link, x: Array, trials: Array, eta: Array) -> Array:
    return on_support(COUNTS, x, lambda x: _binomial(x, trials, *link(eta)))


def _poisson_from_log(x: Array, eta: Array) -> Array:
    gap = eta - log_count(x)
    return -jnp.where(x == 0, jnp.exp(gap), x * exp_excess(gap)) - log_peak(x)


def _linked_poisson(_: None, x: Array, eta: Array) -> Array:
    return on_support(COUNTS, x, lambda x: _poisson_from_log(x, eta))


@jax.custom_jvp
def _shrunk(x: Array, eta: Array, r: Array) -> Array:
    """eta + ln((1 + r x) / (1 + r e^eta)), with slopes that do not cancel at large counts."""
    return eta + (jnp.log1p(x * r) - jnp.log1p(exp(eta) * r))


_shrunk.defjvps(
    None,
    lambda d, _, x, eta, r: d * reciprocal(1 + exp(eta) * r),
    lambda d, _, x, eta, r: d * (x - exp(eta)) * reciprocal(1 + exp(eta) * r) / (1 + x * r),
)


def negative_binomial_log(x: Array, eta: Array, size: Array) -> Array:
    """The negative binomial log-mass with mean e^eta, which is cheaper to differentiate."""
    size = finite(size)

    def mass(x: Array) -> Array:
        log_ratio, gammas = _beyond_poisson(x, exp(eta), size)
        shrunk = _shrunk(x, eta, reciprocal(size))
        return _poisson_from_log(x, shrunk) + gammas - size * exp_excess(log_ratio)

    return on_support(COUNTS, x, mass)


def binomial_logit(x: ArrayLike, trials: ArrayLike, eta: ArrayLike) -> Any:
    """The binomial log-mass of x successes, with p = 1 / (1 + e^-eta).

    >>> print(binomial_logit(0, 1, 800.0))
    -800.0
    """
    return evaluate(_linked_binomial, tails.logistic, x, trials, eta)


def binomial_probit(x: ArrayLike, trials: ArrayLike, eta: ArrayLike) -> Any:
    """The binomial log-mass of x successes, with p = Phi(eta), the normal CDF.

    >>> print(binomial_probit(1, 1, -40.0).round(3))
    -804.608
    """
    return evaluate(_linked_binomial, tails.normal, x, trials, eta)


def binomial_cloglog(x: ArrayLike, trials: ArrayLike, eta: ArrayLike) -> Any:
    """The binomial log-mass of x successes, with p = 1 - exp(-e^eta).

    >>> print(binomial_cloglog(1, 1, -800.0))
    -800.0
    """
    return evaluate(_linked_binomial, tails.smallest_extreme, x, trials, eta)


def poisson_log(x: ArrayLike, eta: ArrayLike) -> Any:
    """The Poisson log-mass with mean e^eta: x eta - e^eta - ln x!.

    >>> print(poisson_log(1, -800.0).round(9))
    -800.0
    """
    return evaluate(_linked_poisson, None, x, eta)
