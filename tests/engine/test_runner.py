"""Chunks, devices and executors change where lanes run, never their results."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
import pytest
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


def test_a_spawned_process_pool():
    datasets = [{"x": x} for x in SAMPLES] + [{"x": []}]
    with (
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
        pytest.warns(ak.FitWarning),
    ):
        fits = ak.fit_many(normal(), datasets, executor=pool)
    np.testing.assert_allclose(fits.loglik, [*MAXIMA, np.nan], 0, 1e-9)
    assert fits[5].params["mean"] == pytest.approx(SAMPLES[5].mean())


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_compiles_once_a_worker_and_survives_losing_one():
    from distributed import Client

    def count_compilations():

        jax.compilations = []
        jax.monitoring.register_event_duration_secs_listener(
            lambda event, _, **__: (
                event.endswith("backend_compile_duration") and jax.compilations.append(1)
            )
        )

    class Killing:
        """Kills a worker once some chunks have been handed out."""

        def __init__(self):
            self.sent = 0

        def submit(self, *job):
            self.sent += 1
            future = executor.submit(*job)
            if self.sent == 4:
                os.kill(next(iter(client.run(os.getpid).values())), 9)
            return future

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        executor, data = client.get_executor(), ak.stacked({"x": SAMPLES})
        client.run(count_compilations)
        np.testing.assert_allclose(
            ak.fit_many(normal(), data, executor=executor).loglik, MAXIMA, 0, 1e-9
        )
        assert max(client.run(lambda: len(sys.modules["jax"].compilations)).values()) == 1
        np.testing.assert_allclose(
            ak.fit_many(normal(), data, executor=Killing()).loglik, MAXIMA, 0, 1e-9
        )
