"""A line whose errors widen with x, some overdispersed counts, and models of both."""

import numpy as np
from jax.scipy.stats import norm, poisson

import akaike as ak

RANDOM = np.random.default_rng(0)
X = np.linspace(0, 4, 40)
Y = 1 + 0.5 * X + RANDOM.normal(size=40) * (0.3 + X / 2)
DATA = {"x": X, "y": Y}
DESIGN = np.c_[np.ones(40), X]
RESIDUAL = Y - DESIGN @ np.linalg.lstsq(DESIGN, Y)[0]
COUNTS = RANDOM.negative_binomial(2, 0.3, 40)


@ak.model(mean=lambda x, a, b: a + b * x)
def line(x, y, a=ak.real(), b=ak.real(), sd=ak.positive()):
    return norm.logpdf(y, a + b * x, sd)


@ak.model
def two(x, y, mx=ak.real(), my=ak.real()):
    return norm.logpdf(x, mx), norm.logpdf(y, my)


@ak.model
def summed(y, mean=ak.real()):
    return norm.logpdf(y, mean).sum()


@ak.model(discrete=True, response="y")
def counts(y, rate=ak.positive()):
    return poisson.logpmf(y, rate)
