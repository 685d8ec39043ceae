"""Chunks, devices and executors change where lanes run, never their results."""

import os
import subprocess
import sys

import numpy as np
from jax.scipy.stats import norm

import akaike as ak

SAMPLES = np.random.default_rng(0).normal(5, np.linspace(1, 3, 300)[:, None], (300, 20))
MAXIMA = -10 * (np.log(2 * np.pi * SAMPLES.var(1)) + 1)


def normal():
    """A model with no importable name, as in a script or a notebook."""
    return ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))


def test_a_large_batch_with_forecast_starts_reaches_the_closed_form():
    random = np.random.default_rng(1)
    x = random.normal(
        random.uniform(-5, 5, (3000, 1)), random.uniform(0.5, 4, (3000, 1)), (3000, 20)
    )
    fits = ak.fit_many(normal(), ak.stacked({"x": x}))
    np.testing.assert_allclose(fits.loglik, -10 * (np.log(2 * np.pi * x.var(1)) + 1), 0, 1e-9)
    np.testing.assert_allclose(fits.se["mean"], x.std(1) / np.sqrt(20), 1e-4)


def test_a_column_that_no_term_reads():
    model = ak.model(lambda x, unread, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))
    fits = ak.fit_many(model, ak.stacked({"x": SAMPLES, "unread": SAMPLES}))
    np.testing.assert_allclose(fits.loglik, MAXIMA, 0, 1e-9)


def test_two_devices():
    code = """
import jax, numpy as np, akaike as ak
from jax.scipy.stats import norm
from akaike import shortcuts
assert jax.device_count() == 2
model = ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))
x = np.random.default_rng(0).normal(size=(1501, 20))
np.testing.assert_allclose(ak.fit_many(model, ak.stacked({"x": x})).params["sd"], x.std(1))
np.testing.assert_allclose(ak.fit(model, {"x": x.ravel()}).params["sd"], x.std())
with jax.default_device(jax.devices()[1]):
    fit = ak.fit(model, {"x": x.ravel()})
    fit.pointwise
np.testing.assert_allclose(fit.robust_se["mean"], x.std() / np.sqrt(x.size), 1e-4)
with jax.default_device(jax.devices()[0]):
    np.testing.assert_allclose(fit.tic, fit.aic, atol=0.1)
# On a mesh, JAX places the constants of its own derivative rules, such as that of logaddexp.
logistic = ak.model(lambda x, m=ak.real(): -2 * jax.numpy.logaddexp((x - m) / 2, (m - x) / 2))
with shortcuts.watched() as taken:
    fit = ak.fit(logistic, {"x": np.r_[x[0], -x[0]] + 3})
assert shortcuts.Shortcut.TAPE in taken
np.testing.assert_allclose(fit.params["m"], 3)
"""
    subprocess.run(
        [sys.executable, "-c", code],
        check=True,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
    )
