"""Families of counts, and their log-masses from a linear predictor."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from akaike.densities import tails
from akaike.densities.family import (
    COUNTS,
    ClosedForm,
    Family,
    RegressionForm,
    evaluate,
    mean_first,
    on_support,
    register,
)
from akaike.densities.incomplete import beta_tails, gamma_tails
from akaike.densities.links import PROBABILITY_LINKS, Link
from akaike.densities.special import (
    deviance,
    exp,
    exp_excess,
    log,
    log1mexp,
    log1p,
    log_count,
    log_peak,
    weighted,
)
from akaike.densities.tails import Tails

LARGEST_COUNT = 1e6  # above it, differences of log-factorials lose digits that the densities keep
# Added to successes and to failures, or to a count, so that its logit or logarithm is finite.
_HALF_A_COUNT = 0.5
# ln p and ln(1 - p) from a linear predictor, for each link of a probability
LINKED_TAILS = {"logit": tails.logistic, "probit": tails.normal, "cloglog": tails.smallest_extreme}


def log_for(count: Array, value: Array) -> Array:
    """ln(value) for a term that count multiplies, with finite derivatives where both are 0."""
    return log(jnp.where(count == 0, 1.0, value))


def poisson_from_excess(x: Array, excess: Array, log_mean: Array) -> Array:
    """The Poisson log-mass at the mean x + excess."""
    return -deviance(x, excess, log_mean - log_count(x)) - log_peak(x)


def _poisson_mass(x: Array, mean: Array) -> Array:
    return poisson_from_excess(x, mean - x, log_for(x, mean))


def _poisson_tails(x: Array, mean: Array) -> Tails:
    return gamma_tails(x + 1, mean, _poisson_mass(x, mean) + log(mean))[::-1]


def _geometric_mass(x: Array, p: Array) -> Array:
    return log(p) + x * log1p(-jnp.where(x == 0, 0.0, p))


def _geometric_tails(x: Array, p: Array) -> Tails:
    upper = (x + 1) * log1p(-p)
    return log1mexp(upper), upper


def binomial_from_logs(x: Array, trials: Array, log_p: Array, log_q: Array) -> Array:
    failures = jnp.where(x > trials, 0.0, trials - x)
    # Exactly 0 when all trials agree, so that a mass within 1e-300 of 1 keeps its logarithm.
    few, many = jnp.minimum(x, failures), jnp.maximum(x, failures)
    entropy = few * (log_count(trials) - log_count(few))
    entropy += many * log1p(few / jnp.where(many == 0, 1.0, many))
    log_choose = jnp.where(few == 0, 0.0, entropy + log_peak(trials) - log_peak(many))
    log_mass = log_choose - log_peak(few) + weighted(x, log_p) + weighted(failures, log_q)
    return jnp.where(x > trials, -jnp.inf, log_mass)


def logs_of_chances(x: Array, trials: Array, p: Array) -> Tails:
    """ln p and ln(1 - p), for terms that the successes and the failures multiply."""
    return log_for(x, p), log1p(-jnp.where(x >= trials, 0.0, p))


def _binomial_mass(x: Array, trials: Array, p: Array) -> Array:
    return binomial_from_logs(x, trials, *logs_of_chances(x, trials, p))


def _binomial_tails(x: Array, trials: Array, p: Array) -> Tails:
    above = x >= trials
    x, trials = jnp.where(above, 0.0, x), jnp.where(above, 1.0, trials)
    log_kernel = _binomial_mass(x, trials, p) + log(p * (trials - x))
    inner = beta_tails(trials - x, x + 1, (trials + 1) * (1 - p), (trials + 1) * p, log_kernel)
    return tails.bounded(jnp.zeros_like(above), above, inner)


def _linked_binomial(link: Callable[[Array], Tails], x: Array, trials: Array, eta: Array) -> Array:
    return on_support(COUNTS, x, lambda x: binomial_from_logs(x, trials, *link(eta)))


def poisson_from_log(x: Array, eta: Array) -> Array:
    gap = eta - log_count(x)
    return -jnp.where(x == 0, jnp.exp(gap), x * exp_excess(gap)) - log_peak(x)


def _linked_poisson(_: None, x: Array, eta: Array) -> Array:
    return on_support(COUNTS, x, lambda x: poisson_from_log(x, eta))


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


def linked_count(link: Link, y: np.ndarray, trials: Any) -> np.ndarray:
    return link.forward(y + _HALF_A_COUNT)


def linked_share(link: Link, y: np.ndarray, trials: Any) -> np.ndarray:
    return link.forward((y + _HALF_A_COUNT) / (trials + 2 * _HALF_A_COUNT))


def _poisson_regression(link: Link, y: Any, trials: Any, eta: Any) -> Any:
    return poisson_log(y, eta) if link.name == "log" else poisson.logpmf(y, link.inverse(eta))


def _binomial_regression(link: Link, y: Any, trials: Any, eta: Any) -> Any:
    if link.name == "log":
        return binomial.logpmf(y, trials, exp(eta))
    mass = partial(evaluate, _linked_binomial, LINKED_TAILS[link.name])
    is_one_trial = isinstance(trials, float) and trials == 1
    if is_one_trial and link.name != "cloglog":  # by symmetry, one tail is enough
        return jnp.where((y == 0) | (y == 1), mass(1.0, 1.0, (2 * y - 1) * eta), -jnp.inf)
    return mass(y, trials, eta)


def _poisson_maximum(total: Callable[[Any], Any], data: Mapping[str, Any]) -> tuple[Any, ...]:
    from scipy.special import gammaln  # slow to import

    count = total(data["x"])
    log_mean = np.log(count / total(1.0))
    loglik = count * (log_mean - 1) - total(gammaln(data["x"] + 1))
    return log_mean, np.where(count > LARGEST_COUNT, np.nan, loglik), count


def _geometric_maximum(total: Callable[[Any], Any], data: Mapping[str, Any]) -> tuple[Any, ...]:
    n, failures = total(1.0), total(data["x"])
    loglik = -n * np.log1p(failures / n) - failures * np.log1p(n / failures)
    return np.log(n / failures), loglik, n * failures / (n + failures)


poisson = register(
    Family(
        name="poisson",
        support=COUNTS,
        kinds=("positive",),
        density=_poisson_mass,
        tails=_poisson_tails,
        moments=lambda mean: (mean, mean),
        start=lambda sample: (sample.positive_mean,),
        one_maximum="always",
        closed_form=ClosedForm(_poisson_maximum),
        regression=RegressionForm(
            links=("log", "identity"),
            parameters={},
            arguments=mean_first,
            density=_poisson_regression,
            linked=linked_count,
            concave=("log", "identity"),
        ),
    )
)
geometric = register(
    Family(
        name="geometric",
        support=COUNTS,
        kinds=("unit",),
        density=_geometric_mass,
        tails=_geometric_tails,
        moments=lambda p: ((1 - p) / p, (1 - p) / p / p),
        start=lambda sample: (1 / (1 + sample.positive_mean),),
        location=lambda p: 1 / p,
        one_maximum="always",
        closed_form=ClosedForm(_geometric_maximum),
    )
)
binomial = register(
    Family(
        name="binomial",
        support=COUNTS,
        kinds=("unit",),
        density=_binomial_mass,
        tails=_binomial_tails,
        moments=lambda trials, p: (trials * p, trials * p * (1 - p)),
        known=("trials",),
        regression=RegressionForm(
            links=(*PROBABILITY_LINKS, "log"),
            parameters={},
            arguments=mean_first,
            density=_binomial_regression,
            linked=linked_share,
            concave=(*PROBABILITY_LINKS, "log"),
        ),
    )
)
