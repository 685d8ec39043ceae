"""Schedules, devices and executors change where a fit runs, never its result."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import accelerator
import akaike as ak
from akaike import runtime
from akaike.engine import hardware

SAMPLES = np.random.default_rng(0).normal(5, np.linspace(1, 3, 300)[:, None], (300, 20))
MAXIMA = -10 * (np.log(2 * np.pi * SAMPLES.var(1)) + 1)


def normal():
    """A model with no importable name, as in a script or a notebook."""
    return ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))


def test_the_two_schedules_agree(monkeypatch):
    @ak.model
    def inflated(y, zero=ak.unit(), mean=ak.positive()):
        count = jnp.log1p(-zero) + jax.scipy.stats.poisson.logpmf(y, mean)
        return jnp.where(y == 0, jnp.logaddexp(jnp.log(zero), count), count)

    random = np.random.default_rng(0)
    datasets = [
        {"y": random.poisson(2, n) * (random.random(n) > 0.2)} for n in random.integers(20, 60, 150)
    ]
    datasets[7] = {"y": [1, 2, -1]}
    results = []
    for pretend in (False, True):
        monkeypatch.setattr(hardware, "is_accelerator", lambda device, answer=pretend: answer)
        with pytest.warns(ak.FitWarning):
            results.append(ak.fit_many(inflated, datasets))
    one_by_one, side_by_side = results
    assert set(one_by_one.status) == {"ok", "boundary", "failed"}
    assert one_by_one.status.tolist() == side_by_side.status.tolist()
    np.testing.assert_allclose(one_by_one.loglik, side_by_side.loglik, 0, 1e-7)
    np.testing.assert_allclose(one_by_one.se["mean"], side_by_side.se["mean"], 1e-3)


def test_long_data_on_the_accelerator_schedule(monkeypatch):
    monkeypatch.setattr(hardware, "is_accelerator", lambda device: True)
    x = np.random.default_rng(0).normal(5, 2, 20_000)
    fit = ak.fit(normal(), {"x": x})
    assert fit.params == pytest.approx({"mean": x.mean(), "sd": x.std()})
    assert fit.pointwise.sum() == pytest.approx(fit.loglik)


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


def test_a_linear_predictor_changes_nothing():
    def gamma(y, eta, shape):
        return jax.scipy.stats.gamma.logpdf(y, shape, scale=jnp.exp(eta) / shape)

    found, hidden = (
        ak.model(
            lambda design, y, b=ak.real(shape=3), shape=ak.positive(): gamma(y, design @ b, shape)
        ),
        ak.model(
            lambda design, y, b=ak.real(shape=3), shape=ak.positive(): gamma(
                y, (design * b).sum(1), shape
            )
        ),
    )
    random = np.random.default_rng(0)
    design = np.c_[np.ones(50), random.normal(size=(50, 2))]
    data = ak.stacked(
        {"y": random.gamma(3, np.exp(design @ [1, 0.5, 0]), (40, 50))}, shared={"design": design}
    )
    fast, plain = (ak.fit_many(model.fix(b={2: 0.1}), data) for model in (found, hidden))
    assert [each._run.parts[0].problem.density.predictor is None for each in (fast, plain)] == [
        False,
        True,
    ]
    np.testing.assert_allclose(fast.loglik, plain.loglik, 0, 1e-8)
    np.testing.assert_allclose(fast.cov, plain.cov, 1e-3, 1e-6)


def test_two_devices():
    code = """
import jax, numpy as np, akaike as ak
from jax.scipy.stats import norm
assert jax.device_count() == 2
model = ak.model(lambda x, mean=ak.real(), sd=ak.positive(): norm.logpdf(x, mean, sd))
x = np.random.default_rng(0).normal(size=(1501, 20))
np.testing.assert_allclose(ak.fit_many(model, ak.stacked({"x": x})).params["sd"], x.std(1))
np.testing.assert_allclose(ak.fit(model, {"x": x.ravel()}).params["sd"], x.std())
with jax.default_device(jax.devices()[1]):
    fit = ak.fit(model, {"x": x.ravel()})
    terms = fit.pointwise
np.testing.assert_allclose(fit.robust_se["mean"], x.std() / np.sqrt(x.size), 1e-4)
with jax.default_device(jax.devices()[0]):
    np.testing.assert_allclose(fit.tic, fit.aic, atol=0.1)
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
        import jax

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


def test_every_reduction_of_the_accelerator_schedule_is_a_true_one():
    x = np.random.default_rng(0).normal(size=(2, 41))
    with accelerator.recorded() as programs:
        ak.fit(normal(), {"x": x[0]})
        ak.fit(ak.models.regression("y ~ x", "binomial"), {"x": x[0], "y": x[1] > 0})
    assert len(programs) >= 2
    for program in programs:
        assert not accelerator.false_reductions(program.function, *program.arguments)


def test_false_reductions_are_found():
    def faults(start, combine):
        return accelerator.false_reductions(
            lambda x: jax.lax.reduce([x], [np.float64(start)], combine, [0]), np.ones(3)
        )

    assert faults(0, lambda _, last: last) == ["reduce: not commutative"]
    assert faults(0, lambda a, b: [*map(jax.lax.max, a, b)]) == [
        "reduce: its initial value is no identity"
    ]


@pytest.mark.parametrize("stats", [None, {}, {"bytes_limit": -1}])
def test_a_device_that_does_not_know_its_memory(stats):
    assert hardware.memory_of(SimpleNamespace(memory_stats=lambda: stats)) > 1e9


def test_a_device_without_float64_gives_way_to_the_cpu(monkeypatch):
    class Metal:
        platform = "METAL"

    def device_put(array, device=None):
        return jnp.asarray(array, np.float32) if device is metal else put(array, device)

    metal, put = Metal(), jax.device_put
    monkeypatch.setattr(runtime, "_chosen_devices", lambda: (metal,))
    monkeypatch.setattr(jax, "device_put", device_put)
    with pytest.warns(ak.FitWarning, match="no float64.*CPU"):
        fit = ak.fit(normal(), {"x": SAMPLES[0]})
    assert fit.loglik == pytest.approx(MAXIMA[0], abs=1e-9)


@pytest.mark.parametrize(
    ("setting", "value"),
    [(jax.disable_jit, True), (jax.debug_nans, True), (jax.numpy_rank_promotion, "raise")],
)
def test_the_users_settings_of_jax_change_nothing(setting, value):
    x = SAMPLES[0, : 11 + len(str(value))]
    model = ak.model(normal().function, mean=lambda x, mean: mean + 0 * x)
    with setting(value):
        fit = ak.fit(model, {"x": x})
        assert fit.params == pytest.approx({"mean": x.mean(), "sd": x.std()})
        assert fit.pointwise.sum() == pytest.approx(fit.loglik)
        assert fit.predict({"x": [0.0]}, 0.9).estimate == pytest.approx([x.mean()])
        assert fit.check_density("x") == pytest.approx(1)
