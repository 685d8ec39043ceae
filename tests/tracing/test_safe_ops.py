"""The stand-ins for powers and logarithms keep the meaning of what they replace."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from scipy import optimize

import akaike as ak
from akaike import shortcuts
from akaike.shortcuts import Shortcut
from akaike.tracing.evaluate import stage
from akaike.tracing.graph import flatten
from declared import normal_maximum

R, P = ak.real(), ak.positive()
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(0.2, 4, 30), RANDOM.normal(size=30)


def test_a_negative_base_with_whole_exponents():
    model = ak.model(lambda lag, y, rho=R: norm.logpdf(y, rho**lag, 0.01))
    lag = np.arange(8.0)
    assert ak.fit(model, {"lag": lag, "y": (-0.6) ** lag}).params["rho"] == pytest.approx(-0.6)


@pytest.mark.parametrize("scale", [-2.0, 0.0, 3.0])
def test_logarithms_and_powers_of_a_rescaled_column(scale):
    def terms(s, p, x):
        return jnp.log(x / s), jnp.log(s / x), (x * s) ** p, (s / (x + 1)) ** p, (x / s) ** p

    x = np.array([-4.0, -1.0, 0.0, 0.5, 1e200, np.inf])
    with jax.enable_x64(True):
        graph = flatten(jax.make_jaxpr(terms)(1.0, 1.0, x))
        found = jax.jit(lambda s, p, x: stage(graph, [x])([s, p]))(scale, -1.0, x)
        expected = np.array(terms(scale, jnp.float64(-1.0), jnp.asarray(x)))
    # A limit has no sign.
    found, expected = (np.where(np.isinf(a), np.inf, a) for a in (np.array(found), expected))
    np.testing.assert_allclose(found, expected, 1e-12)


def by_least_squares(mean, y, start):
    return normal_maximum(optimize.least_squares(lambda p: mean(*p) - y, start, xtol=1e-14).fun)


def test_complex_powers():
    def relaxation(tau, c):
        return (3 / (1 + (1j * tau / X) ** c)).real

    y = relaxation(1.0, 0.7) + 0.05 * NOISE

    @ak.model
    def cole(x, y, tau=P, c=ak.unit(), sd=P):
        return norm.logpdf(y, jnp.real(3 / (1 + (1j * tau / x) ** c)), sd)

    fit = ak.fit(cole, {"x": X, "y": y})
    assert fit.loglik == pytest.approx(by_least_squares(relaxation, y, [1.0, 0.7]))


def test_the_logarithm_of_a_signed_base_under_where():
    @ak.model
    def signed(lag, y, rho=R):
        return norm.logpdf(y, rho**lag, 0.01) + jnp.where(rho > 0, 0 * jnp.log(rho), 0.0)

    lag = np.arange(8.0)
    fit = ak.fit(signed, {"lag": lag, "y": (-0.6) ** lag})
    assert fit.params["rho"] == pytest.approx(-0.6)


def test_parameters_may_be_the_bounds_of_a_clamp():
    @ak.model
    def clipped(x, y, low=ak.real(init=2.0), high=ak.real(init=6.0)):
        return -0.5 * (y - jax.lax.clamp(low, x, high)) ** 2

    x = np.arange(10.0)
    with shortcuts.turned_off(Shortcut.TAPE):
        fit = ak.fit(clipped, {"x": x, "y": np.clip(x, 2.5, 6.5)})
    assert fit.params == pytest.approx({"low": 2.5, "high": 6.5})
