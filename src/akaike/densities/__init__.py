"""Log-densities and log-CDFs that are accurate in the tails and twice differentiable.

Each family is a `Family`, and ``FAMILIES`` holds them by name. NumPy or Python input gives NumPy
float64; JAX input is computed in the precision that JAX is set to.

>>> print(negative_binomial.logpmf(39, mean=54.59815, size=6e16).round(5))
-5.22991
"""

from akaike.densities.counts import (
    binomial,
    binomial_cloglog,
    binomial_logit,
    binomial_probit,
    geometric,
    negative_binomial,
    poisson,
    poisson_log,
)
from akaike.densities.family import FAMILIES, Family, Support
from akaike.densities.positive import (
    beta,
    exponential,
    gamma,
    loglogistic,
    lognormal,
    lomax,
    weibull,
)
from akaike.densities.real_line import cauchy, gev, gumbel, laplace, logistic, normal, student_t

__all__ = [
    "FAMILIES",
    "Family",
    "Support",
    "beta",
    "binomial",
    "binomial_cloglog",
    "binomial_logit",
    "binomial_probit",
    "cauchy",
    "exponential",
    "gamma",
    "geometric",
    "gev",
    "gumbel",
    "laplace",
    "logistic",
    "loglogistic",
    "lognormal",
    "lomax",
    "negative_binomial",
    "normal",
    "poisson",
    "poisson_log",
    "student_t",
    "weibull",
]
