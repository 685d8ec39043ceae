"""Families of counts, and their log-masses from a linear predictor."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from akaike.densities import tails
from akaike.densities.family import (
    COUNTS,
    ClosedForm,
    Family,
    OwnParameter,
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
    finite,
    log,
    log1mexp,
    log1p,
    log_count,
    log_peak,
    reciprocal,
    stirling_error,
    weighted,
)
from akaike.densities.summary import Summary
from akaike.densities.tails import Tails

LARGEST_COUNT = 1e6  # above it, differences of log-factorials lose digits that the densities keep
# A negative binomial starts with a variance at least this share above the Poisson's. At the
# Poisson's own, its size would be infinite.
_LEAST_EXCESS = 0.1
# Added to successes and to failures, or to a count, so that its logit or logarithm is finite.
_HALF_A_COUNT = 0.5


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
    log_mass = log_choose - log_peak(few) + weighted(x, log_p) + weighted(failures, log_q)
    return jnp.where(x > trials, -jnp.inf, log_mass)


def _binomial_mass(x: Array, trials: Array, p: Array) -> Array:
    return _binomial(x, trials, _log_for(x, p), log1p(-jnp.where(x >= trials, 0.0, p)))


def _binomial_tails(x: Array, trials: Array, p: Array) -> Tails:
    above = x >= trials
    x, trials = jnp.where(above, 0.0, x), jnp.where(above, 1.0, trials)
    log_kernel = _binomial_mass(x, trials, p) + log(p * (trials - x))
    inner = beta_tails(trials - x, x + 1, (trials + 1) * (1 - p), (trials + 1) * p, log_kernel)
    return tails.bounded(jnp.zeros_like(above), above, inner)


def _linked_binomial(link: Callable[[Array], Tails], x: Array, trials: Array, eta: Array) -> Array:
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


def _negative_binomial_regression(link: Link, y: Any, trials: Any, eta: Any, size: Any) -> Array:
    """The negative binomial log-mass with mean e^eta, which is cheaper to differentiate."""
    x, size = 1.0 * y, finite(size)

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


def _linked_count(link: Link, y: np.ndarray, trials: Any) -> np.ndarray:
    return link.forward(y + _HALF_A_COUNT)


def _linked_share(link: Link, y: np.ndarray, trials: Any) -> np.ndarray:
    return link.forward((y + _HALF_A_COUNT) / (trials + 2 * _HALF_A_COUNT))


def _poisson_regression(link: Link, y: Any, trials: Any, eta: Any) -> Any:
    return poisson_log(y, eta)


def _binomial_regression(link: Link, y: Any, trials: Any, eta: Any) -> Any:
    masses = {"logit": binomial_logit, "probit": binomial_probit, "cloglog": binomial_cloglog}
    mass = masses[link.name]
    if isinstance(trials, float) and link.name != "cloglog":  # by symmetry, one tail is enough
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


def _negative_binomial_start(sample: Summary) -> tuple[float, float]:
    """Match the mean and the variance."""
    mean = sample.positive_mean
    return mean, mean**2 / max(sample.sd**2 - mean, _LEAST_EXCESS * mean)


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
            links=("log",),
            parameters={},
            arguments=mean_first,
            density=_poisson_regression,
            linked=_linked_count,
            concave=("log",),
        ),
    )
)
negative_binomial = register(
    Family(
        name="negative_binomial",
        support=COUNTS,
        kinds=("positive", "positive"),
        density=_negative_binomial_mass,
        tails=_negative_binomial_tails,
        moments=lambda mean, size: (mean, mean + mean**2 * reciprocal(size)),
        start=_negative_binomial_start,
        regression=RegressionForm(
            links=("log",),
            parameters={"size": OwnParameter(lambda sd, typical: sd**-2)},
            arguments=mean_first,
            density=_negative_binomial_regression,
            linked=_linked_count,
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
            links=PROBABILITY_LINKS,
            parameters={},
            arguments=mean_first,
            density=_binomial_regression,
            linked=_linked_share,
            concave=PROBABILITY_LINKS,
        ),
    )
)
