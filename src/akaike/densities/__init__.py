"""Log-densities and log-CDFs that are accurate in the tails and twice differentiable.

Each family is a `Family`, and ``FAMILIES`` holds them by name. NumPy or Python input gives NumPy
float64; JAX input is computed in the precision that JAX is set to.

>>> print(negative_binomial.logpmf(39, mean=54.59815, size=6e16).round(5))
-5.22991
"""

from akaike.densities.ageing import gompertz
from akaike.densities.clustered import beta_binomial
from akaike.densities.compound_poisson import tweedie
from akaike.densities.counts import (
    binomial,
    binomial_cloglog,
    binomial_logit,
    binomial_probit,
    geometric,
    poisson,
    poisson_log,
)
from akaike.densities.family import FAMILIES, Family, Support
from akaike.densities.first_passage import inverse_gaussian
from akaike.densities.lifetimes import exponential, loglogistic, lomax, weibull
from akaike.densities.negative_binomials import negative_binomial, negative_binomial_1
from akaike.densities.positive import beta, gamma, lognormal
from akaike.densities.prentice import generalized_gamma
from akaike.densities.real_line import cauchy, gev, gumbel, laplace, logistic, normal, student_t

__all__ = [
    "FAMILIES",
    "Family",
    "Support",
    "beta",
    "beta_binomial",
    "binomial",
    "binomial_cloglog",
    "binomial_logit",
    "binomial_probit",
    "cauchy",
    "exponential",
    "gamma",
    "generalized_gamma",
    "geometric",
    "gev",
    "gompertz",
    "gumbel",
    "inverse_gaussian",
    "laplace",
    "logistic",
    "loglogistic",
    "lognormal",
    "lomax",
    "negative_binomial",
    "negative_binomial_1",
    "normal",
    "poisson",
    "poisson_log",
    "student_t",
    "tweedie",
    "weibull",
]
