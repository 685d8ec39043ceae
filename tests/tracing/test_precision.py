"""A model runs in float64, whatever narrower numbers it holds or draws."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from scipy import special

import akaike as ak
from declared import normal_maximum

R, P = ak.real(), ak.positive()
SAMPLE = np.random.default_rng(0).normal(3, 2, 40)
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(0.2, 4, 30), RANDOM.normal(size=30)


def test_float32_constants_cost_nothing_or_warn():
    x = 1e6 + SAMPLE
    tenth, third = jnp.array([0.1]), jnp.array(1 / 3)
    assert tenth.dtype == np.float32

    @ak.model
    def scaled(x, mean=R, sd=P):
        return norm.logpdf(x * jnp.exp(jnp.log(tenth)) * jnp.mean(x > 0), mean, sd)

    with warnings.catch_warnings(action="error"):
        fit = ak.fit(scaled, {"x": x})
    assert fit.loglik == pytest.approx(normal_maximum(0.1 * (x - x.mean())), abs=1e-7)
    with pytest.warns(ak.FitWarning, match="float32"):
        ak.fit(ak.model(lambda x, sd=P: norm.logpdf(x, third, sd)), {"x": x})


def test_a_large_float32_constant_warns():
    constant = jnp.asarray(special.gammaln(1e6 + np.arange(40)))
    with pytest.warns(ak.FitWarning, match="float32"):
        ak.fit(ak.model(lambda x, mean=R: norm.logpdf(x, mean) - constant), {"x": SAMPLE})


def test_powers_of_an_integer_column_do_not_overflow():
    x = np.arange(1, 41) * 125_000
    fit = ak.fit(
        ak.model(lambda x, y, b=R: norm.logpdf(y, b * (x**3 + x))), {"x": x, "y": x**3.0 / 1e18}
    )
    assert fit.params["b"] == pytest.approx(1e-18, rel=1e-6, abs=0)


KEY = jax.random.key(3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: jax.random.normal(jax.random.key(0), (30, 5), jnp.float32).mean(1),
        lambda: jax.random.uniform(jax.random.split(KEY)[1], (30,)),
        lambda: 1.0 * jax.random.poisson(jax.random.PRNGKey(1), 2.0, (30,)),
    ],
)
def test_random_draws(draw):
    with jax.enable_x64(True):
        residuals = NOISE - np.asarray(draw(), float)
    fit = ak.fit(ak.model(lambda y, sd=P: norm.logpdf(y, draw(), sd)), {"y": NOISE})
    assert fit.loglik == pytest.approx(normal_maximum(residuals), abs=1e-9)
