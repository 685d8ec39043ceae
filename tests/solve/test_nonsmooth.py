"""Maxima at kinks, edges and steps. Expected values are closed forms or scipy's."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import stats as jstats
from jax.scipy.stats import norm
from scipy import optimize

import akaike as ak
from declared import normal_maximum
from statuses import expect


@ak.model
def laplace_line(x, y, a=ak.real(), b=ak.real(), scale=ak.positive()):
    return jstats.laplace.logpdf(y, a + b * x, scale)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("size", [4, 7, 100, 101])
def test_laplace_kink(size):
    x = np.random.default_rng(size).laplace(50, 2, size)
    scale = np.abs(x - np.median(x)).mean()
    fit = ak.fit(laplace_line.fix(b=0), {"x": x, "y": x})
    expect(fit, "ok", -size * (np.log(2 * scale) + 1), 2)
    assert fit.se["a"] == pytest.approx(scale / np.sqrt(size), rel=0.3)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("shift", [0, 1990])
def test_least_absolute_deviations(shift):
    random = np.random.default_rng(shift)
    x = shift + random.uniform(0, 30, 60)
    y = 0.5 * x + random.laplace(0, 2, 60)
    dual = optimize.linprog(-y, A_eq=[np.ones(60), x - shift], b_eq=[0, 0], bounds=(-1, 1))
    expect(ak.fit(laplace_line, {"x": x, "y": y}), "ok", -60 * (np.log(-2 * dual.fun / 60) + 1), 3)


@pytest.mark.slow
@pytest.mark.ci
def test_maxima_at_the_edge_of_the_support():
    @ak.model
    def shifted(x, start=ak.real(), scale=ak.positive()):
        return jstats.expon.logpdf(x, start, scale)

    @ak.model
    def uniform(x, start=ak.real(), width=ak.positive()):
        return jstats.uniform.logpdf(x, start, width)

    x = 7 + np.random.default_rng(0).exponential(2, 50)
    fit = ak.fit(shifted, {"x": x})
    expect(fit, "boundary", -50 * (np.log(x.mean() - x.min()) + 1), 2)
    assert np.isnan(fit.se["start"])
    expect(ak.fit(uniform, {"x": x}), "boundary", -50 * np.log(np.ptp(x)), 2)


def test_a_change_point_counts_in_k():
    @ak.model
    def step(x, y, at=ak.real(), before=ak.real(), after=ak.real(), sd=ak.positive()):
        return norm.logpdf(y, jnp.where(x < at, before, after), sd)

    x = np.arange(1871.0, 1971)
    y = np.where(x < 1899, 1100, 850) + np.random.default_rng(0).normal(0, 130, 100)
    splits = [np.r_[y[:i] - y[:i].mean(), y[i:] - y[i:].mean()] for i in range(1, 100)]
    expect(ak.fit(step, {"x": x, "y": y}), "ok", max(map(normal_maximum, splits)), 4)
