"""A limit's message says where each parameter goes, wherever the data lie."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from scipy import stats

import akaike as ak
from declared import least_squares_maximum, normal_maximum
from statuses import expect, shifted_weibull

SKEWED_LEFT = 25 - np.random.default_rng(0).gamma(2, 2, 40)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("shift", [0, 100, 1000, -1000])
def test_a_shifted_weibull_at_its_gumbel_limit(shift):
    fit = ak.fit(shifted_weibull, {"x": SKEWED_LEFT + shift})
    supremum = stats.gumbel_l.logpdf(SKEWED_LEFT, *stats.gumbel_l.fit(SKEWED_LEFT)).sum()
    assert (fit.status, fit.k, fit.loglik) == ("boundary", 3, pytest.approx(supremum, abs=1e-4))
    words = "start goes to minus infinity, shape goes to infinity, scale goes to infinity"
    assert words in fit.message


@pytest.mark.slow
@pytest.mark.ci
def test_a_logarithm_that_is_dragged_along_goes_to_infinity_too():
    @ak.model
    def shifted_lognormal(x, mu=ak.real(), sd=ak.positive(), start=ak.real()):
        return norm.logpdf(jnp.log(x - start), mu, sd) - jnp.log(x - start)

    fit = ak.fit(shifted_lognormal, {"x": SKEWED_LEFT + 1000})
    supremum = normal_maximum(SKEWED_LEFT - SKEWED_LEFT.mean())
    assert (fit.status, fit.loglik) == ("boundary", pytest.approx(supremum, abs=1e-4))
    assert "mu goes to infinity, sd goes to 0, start goes to minus infinity" in fit.message


def logarithmic(declare):
    return ak.model(
        lambda t, y, a=ak.real(), b=declare(), start=ak.real(), sd=ak.positive(): norm.logpdf(
            y, a + b * jnp.log(t - start), sd
        )
    )


TIMES = np.random.default_rng(1).uniform(1, 10, 60)
CONVEX = 5 + 3 * TIMES + 0.1 * TIMES**2 + np.random.default_rng(2).normal(size=60)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(("declare", "shift"), [(ak.real, 0), (ak.real, 1000), (ak.positive, 0)])
def test_a_logarithmic_curve_at_its_linear_limit(declare, shift):
    fit = ak.fit(logarithmic(declare), {"t": TIMES + shift, "y": CONVEX})
    supremum = least_squares_maximum(TIMES, CONVEX, 1)
    assert (fit.status, fit.loglik) == ("boundary", pytest.approx(supremum, abs=1e-3))
    assert "start goes to minus infinity" in fit.message
    assert "higher one" not in fit.message


@pytest.mark.slow
@pytest.mark.parametrize("shape", [jnp.log, jnp.sqrt])
@pytest.mark.parametrize("seed", [1, 5])
def test_a_valley_that_a_positive_factor_bends(shape, seed):
    @ak.model
    def curve(t, y, a=ak.real(), b=ak.positive(), start=ak.real(), sd=ak.positive()):
        return norm.logpdf(y, a + b * shape(t - start), sd)

    random = np.random.default_rng(seed)
    t = random.uniform(100, 1000, 60)
    y = (5 + 0.03 * t + 1e-5 * t**2 + random.normal(size=60)) / 1000
    fit, supremum = ak.fit(curve, {"t": t, "y": y}, seed=seed), least_squares_maximum(t, y, 1)
    assert (fit.status, fit.loglik) == ("boundary", pytest.approx(supremum, abs=2e-3))


@pytest.mark.parametrize("empty", range(3))
def test_the_share_that_vanishes_is_named(empty):
    model = ak.model(lambda kind, share=ak.simplex(3): jnp.log(share[kind]))
    fit = ak.fit(model, {"kind": np.repeat(np.delete(np.arange(3), empty), 5)})
    expect(fit, "boundary", 10 * np.log(0.5), 2)
    assert f"highest as share[{empty}] goes to 0." in fit.message
