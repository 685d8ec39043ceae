"""Families of positive values: lifetimes, sizes and proportions."""

from jax import Array

from akaike.densities import tails
from akaike.densities.family import NONNEGATIVE, POSITIVE, UNIT, Family, on_support
from akaike.densities.incomplete import beta_tails, gamma_tails
from akaike.densities.real_line import normal_density, normal_tails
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
from akaike.densities.tails import Tails


def _lognormal_density(x: Array, meanlog: Array, sdlog: Array) -> Array:
    return normal_density(log(x), meanlog, sdlog) - log(x)


def _lognormal_tails(x: Array, meanlog: Array, sdlog: Array) -> Tails:
    return normal_tails(log(x), meanlog, sdlog)


def _exponential_density(x: Array, rate: Array) -> Array:
    return log(rate) - rate * x


def _exponential_tails(x: Array, rate: Array) -> Tails:
    return log1mexp(-rate * x), -rate * x


def _gamma_kernel(x: Array, shape: Array, rate: Array) -> Array:
    log_ratio = log(x) + (log(rate) - log(shape))
    return log(shape) - log_peak(shape) - deviance(shape, rate * x - shape, log_ratio)


def _gamma_density(x: Array, shape: Array, rate: Array) -> Array:
    return _gamma_kernel(x, shape, rate) - log(x)


def gamma_log(x: Array, eta: Array, shape: Array) -> Array:
    """The gamma log-density with mean e^eta."""
    peak = log(shape) - log_peak(shape)
    return on_support(POSITIVE, x, lambda x: peak - shape * exp_excess(log(x) - eta) - log(x))


def _gamma_tails(x: Array, shape: Array, rate: Array) -> Tails:
    return gamma_tails(shape, rate * x, _gamma_kernel(x, shape, rate))


def _log_power(x: Array, shape: Array, scale: Array) -> Array:
    return shape * (log(x) - log(scale))


def _weibull_density(x: Array, shape: Array, scale: Array) -> Array:
    z = _log_power(x, shape, scale)
    return z - exp(z) + log(shape) - log(x)


def _weibull_tails(x: Array, shape: Array, scale: Array) -> Tails:
    return tails.smallest_extreme(_log_power(x, shape, scale))


def _loglogistic_density(x: Array, shape: Array, scale: Array) -> Array:
    lower, upper = _loglogistic_tails(x, shape, scale)
    return lower + upper + log(shape) - log(x)


def _loglogistic_tails(x: Array, shape: Array, scale: Array) -> Tails:
    return tails.logistic(_log_power(x, shape, scale))


def _lomax_density(x: Array, shape: Array, scale: Array) -> Array:
    return log(shape) - log(scale) - (shape + 1) * log1p(x * reciprocal(scale))


def _lomax_tails(x: Array, shape: Array, scale: Array) -> Tails:
    upper = -shape * log1p(x * reciprocal(scale))
    return log1mexp(upper), upper


def _beta_kernel(x: Array, a: Array, b: Array) -> Array:
    excess = b * x - a * (1 - x)
    log_a, log_b = -log1p(b * reciprocal(a)), -log1p(a * reciprocal(b))  # as shares of a + b
    peak = log_peak(a + b) - log_peak(a) - log_peak(b) + log(a) + log_b
    return peak - deviance(a, excess, log(x) - log_a) - deviance(b, -excess, log1p(-x) - log_b)


def _beta_density(x: Array, a: Array, b: Array) -> Array:
    return _beta_kernel(x, a, b) - log(x) - log1p(-x)


def _beta_tails(x: Array, a: Array, b: Array) -> Tails:
    return beta_tails(a, b, (a + b) * x, (a + b) * (1 - x), _beta_kernel(x, a, b))


_KINDS = ("positive", "positive")

lognormal = Family(
    "lognormal", POSITIVE, ("real", "positive"), _lognormal_density, _lognormal_tails
)
exponential = Family(
    "exponential", NONNEGATIVE, ("positive",), _exponential_density, _exponential_tails
)
gamma = Family("gamma", POSITIVE, _KINDS, _gamma_density, _gamma_tails)
weibull = Family("weibull", POSITIVE, _KINDS, _weibull_density, _weibull_tails)
loglogistic = Family("loglogistic", POSITIVE, _KINDS, _loglogistic_density, _loglogistic_tails)
lomax = Family("lomax", NONNEGATIVE, _KINDS, _lomax_density, _lomax_tails)
beta = Family("beta", UNIT, _KINDS, _beta_density, _beta_tails)
