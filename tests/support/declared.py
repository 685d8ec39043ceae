"""Models that several test files share, so that each compiles once, and their closed forms."""

import numpy as np
from jax.scipy.stats import norm

import akaike as ak

N = 24
_random = np.random.default_rng(11)
X = _random.normal(3, 2, N)
Y = 1 + 0.5 * X + _random.normal(0, 1, N)
XY = {"x": X, "y": Y}


@ak.model
def normal(x, mu=ak.real(), sd=ak.positive()):
    return norm.logpdf(x, mu, sd)


@ak.model
def separate(x, y, mu1=ak.real(), mu2=ak.real(), sd1=ak.positive(), sd2=ak.positive()):
    return norm.logpdf(x, mu1, sd1), norm.logpdf(y, mu2, sd2)


@ak.model(mean=lambda x, coef: coef[0] + coef[1] * x + coef[2] * x**2, response="y")
def quadratic(x, y, coef=ak.real(shape=3), sd=ak.positive()):
    return norm.logpdf(y, coef[0] + coef[1] * x + coef[2] * x**2, sd)


def normal_maximum(residuals):
    """The log-likelihood of these residuals at the best standard deviation."""
    return -len(residuals) / 2 * (np.log(2 * np.pi * np.mean(np.square(residuals))) + 1)


def least_squares_maximum(x, y, degree):
    return normal_maximum(y - np.polyval(np.polyfit(x, y, degree), x))
