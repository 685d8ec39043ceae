"""A model may call back to Python."""

import jax
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.scipy.stats import norm
from scipy import optimize

import akaike as ak
from declared import normal_maximum

R, P = ak.real(), ak.positive()
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(0.2, 4, 30), RANDOM.normal(size=30)


def by_least_squares(mean, y, start):
    return normal_maximum(optimize.least_squares(lambda p: mean(*p) - y, start, xtol=1e-14).fun)


def watched(a):
    jax.debug.callback(lambda a: None, a)
    return a


@pytest.mark.parametrize("through", [watched, lambda a: io_callback(lambda a: a, jax.typeof(a), a)])
def test_callbacks(through):
    model = ak.model(lambda x, y, a=R, sd=P: norm.logpdf(y, through(a) * x, sd))
    y = X + NOISE
    fits = ak.fit_many(model, [{"x": X, "y": y}, {"x": X[:9], "y": y[:9]}])
    expected = [
        normal_maximum(y[:n] - X[:n] * (X @ (y * (np.arange(30) < n))) / (X[:n] @ X[:n]))
        for n in (30, 9)
    ]
    assert fits.loglik == pytest.approx(expected, abs=1e-6)


def test_a_callback_under_a_rule_gets_float64():
    types = set()

    @jax.custom_jvp
    def exp(z):
        return jax.pure_callback(lambda z: types.add(z.dtype) or np.exp(z), jax.typeof(z), z)

    exp.defjvp(lambda z, dz: (exp(*z), exp(*z) * dz[0]))
    y = np.exp(-0.5 * X) + 0.05 * NOISE
    fits = ak.fit_many(ak.models.curve(lambda x, k=P: exp(-k * x)), [{"x": X, "y": y}] * 2)
    assert fits.loglik == pytest.approx([by_least_squares(lambda k: np.exp(-k * X), y, [1])] * 2)
    assert types == {np.dtype(float)}
