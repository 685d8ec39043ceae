"""Checks of a fit's status, and likelihoods written by hand that the solver's tests share."""

import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import gammaln
from jax.scipy.stats import norm

import akaike as ak
import reference


def expect(fit, status, loglik, k):
    assert (fit.status, fit.k) == (status, k), fit.message
    assert fit.loglik == reference.loglik(loglik, status)


def engine_of(model, data):
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        return ak.compare({"model": model}, data)["model"]._run.parts[0].engine


def refusal(model, data, **options):
    with pytest.raises(ak.FitError) as caught:
        ak.fit(model, data, **options)
    assert not caught.value.fit.converged
    assert np.isnan(caught.value.fit.aic)
    return caught.value.fit


@ak.model
def normal(x, mean=ak.real(), sd=ak.positive()):
    return norm.logpdf(x, mean, sd)


@ak.model
def line(x, y, a=ak.real(), b=ak.real(), sd=ak.positive()):
    return norm.logpdf(y, a + b * x, sd)


@ak.model
def lognormal(x, meanlog=ak.real(), sdlog=ak.positive()):
    return norm.logpdf(jnp.log(x), meanlog, sdlog) - jnp.log(x)


@ak.model
def negative_binomial(y, mean=ak.positive(), size=ak.positive()):
    ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
    return ways + size * jnp.log(size / (size + mean)) + y * jnp.log(mean / (size + mean))


@ak.model
def shifted_weibull(x, start=ak.real(), shape=ak.positive(), scale=ak.positive()):
    z = (x - start) / scale
    return jnp.log(shape / scale) + (shape - 1) * jnp.log(z) - z**shape
