"""Intervals cover and tests hold their size. Each bound is 3.3 binomial standard errors wide."""

import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak

pytestmark = pytest.mark.slow
X = np.linspace(-1, 1, 200)


@ak.model(mean=lambda x, a, b: a + b * x)
def line(x, y, a=ak.real(), b=ak.real(), sd=ak.positive()):
    return norm.logpdf(y, a + b * x, sd)


def samples(count, slope=0.5, sd=1.0):
    noise = np.random.default_rng(0).normal(size=(count, len(X)))
    return ak.stacked({"y": 1 + slope * X + sd * noise}, shared={"x": X})


def assert_rate(events, rate):
    assert np.mean(events) == pytest.approx(
        rate, abs=3.3 * np.sqrt(rate * (1 - rate) / len(events))
    )


def assert_covers(ends, truth):
    assert_rate((ends[0] < truth) & (truth < ends[1]), 0.95)


@pytest.mark.parametrize("method", ["wald", "profile"])
def test_intervals_cover(method):
    ends = ak.fit_many(line, samples(1000)).confint(method=method)
    for name, truth in {"a": 1, "b": 0.5, "sd": 1}.items():
        assert_covers(ends[name], truth)


def test_derived_intervals_and_bands_cover():
    fits = ak.fit_many(line, samples(1000))
    assert_covers(fits.derived(lambda a, b: b / a).confint(), 0.5)
    assert_covers(np.array(fits.predict({"x": [2.0]}, interval=0.95))[1:, :, 0], 2)


def test_the_sandwich_covers_where_the_model_is_wrong():
    fits = ak.fit_many(line, samples(1000, sd=0.2 + 2 * X**2))
    error = np.abs(fits.params["b"] - 0.5)
    assert_rate(error < 1.96 * fits.robust_se["b"], 0.95)
    assert np.mean(error < 1.96 * fits.se["b"]) < 0.9


def test_percentile_intervals_cover():
    noise = np.random.default_rng(0).normal(size=(200, len(X)))
    results = (ak.bootstrap(line, {"x": X, "y": y}, 400, seed) for seed, y in enumerate(noise))
    assert_covers(np.transpose([each.confint()["line"]["b"] for each in results]), 0)


def test_the_likelihood_ratio_test_holds_its_size():
    fits = ak.compare_many([line.fix(b=0), line], samples(1000, slope=0)).fits.values()
    assert_rate([ak.lr_test(*pair).p_value < 0.05 for pair in zip(*fits, strict=True)], 0.05)


def test_it_holds_its_size_on_a_bound():
    spread = ak.model(lambda y, tau=ak.positive(): norm.logpdf(y, 1, jnp.sqrt(1 + tau)))
    fits = ak.compare_many([spread.fix(tau=0), spread], samples(1000, slope=0)).fits.values()
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        assert_rate([ak.lr_test(*pair).p_value < 0.05 for pair in zip(*fits, strict=True)], 0.05)


def test_vuongs_test_holds_its_size():
    u, v, noise = np.random.default_rng(0).normal(size=(3, 1000, 200))
    data = ak.stacked({"u": u, "v": v, "y": u + v + noise})
    fits = [ak.fit_many(line.using(x=column), data) for column in "uv"]
    assert_rate([ak.vuong(*pair).p_value < 0.05 for pair in zip(*fits, strict=True)], 0.05)
