"""ARMA of high order: the recursions as loops, and the starts from the series."""

import jax
import numpy as np
import pytest
from scipy import signal
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_acovf

import akaike as ak
from akaike.models import arma
from akaike.models.autocovariances import autocovariances
from akaike.models.series_starts import Series


def standard(y):
    return (y - y.mean()) / (y.std() or 1.0)


@pytest.mark.parametrize("order", [1, 2, 3, 9])
def test_autocovariances_are_those_of_statsmodels(order):
    ar, ma = np.random.default_rng(order).uniform(-0.9, 0.9, (2, order)) / order
    with jax.enable_x64(True):
        ours = np.asarray(jax.jit(autocovariances)(ar, ma))
    assert ours == pytest.approx(arma_acovf(np.r_[1, -ar], np.r_[1, ma], order + 1), abs=1e-10)


def test_the_trace_does_not_grow_with_the_order():
    def operations(order):
        coef = np.zeros(order, "f")
        return len(jax.make_jaxpr(arma(1, 1).function)(np.ones(50, "f"), 0.0, coef, coef, 1.0).eqns)

    assert operations(30) == operations(6)


def test_the_first_start_is_near_the_true_process():
    y = signal.lfilter([1, 0.4], [1, -0.9, 0.5], np.random.default_rng(0).normal(size=5000))
    process = Series(standard(y), 3).proposals(2, 1)[0]
    assert np.r_[process.ar, process.ma] == pytest.approx([1, -0.9, 0.5, 1, 0.4], abs=0.05)


@pytest.mark.parametrize("length", [200, 3000])
def test_the_best_start_has_its_roots_at_a_peak_of_the_periodogram(length):
    y = np.sin(1.3 * np.arange(length)) + np.random.default_rng(0).normal(size=length)
    series = Series(standard(y), 4)
    best = min(series.proposals(2, 2), key=series.error_sd)
    assert np.abs(np.angle(np.roots(best.ar))) == pytest.approx([1.3, 1.3], abs=0.02)


@pytest.mark.parametrize("orders", [(0, 1), (1, 1), (1, 3), (4, 4), (6, 7)])
def test_any_series_gets_as_many_starts_and_all_are_stationary_and_invertible(orders):
    noise = np.random.default_rng(0).normal(size=80)
    counts = set()
    for y in (noise, noise[:1], noise[:3], np.ones(20), np.arange(30.0), np.arange(30.0) % 2):
        processes = Series(standard(y), sum(orders)).proposals(*orders)
        counts.add(len(processes))
        for process in processes:
            assert (len(process.ar) - 1, len(process.ma) - 1) == orders
            assert np.abs(np.r_[np.roots(process.ar), np.roots(process.ma)]).max() < 1
    assert len(counts) == 1


@pytest.mark.slow
def test_a_seasonal_subset_of_a_long_moving_average():
    ma = np.convolve([1, -0.4], np.r_[1, np.zeros(11), -0.55])
    y = signal.lfilter(ma, [1], np.random.default_rng(0).normal(size=160))[-131:]
    fit = ak.fit(arma(0, 13).fix(ma=dict.fromkeys(range(1, 11), 0.0)), {"y": y})
    peer = ARIMA(y, order=(0, 0, [1, 12, 13]), enforce_invertibility=False)
    assert (fit.k, fit.loglik) == (5, pytest.approx(peer.fit().llf, abs=1e-4))


@pytest.mark.slow
def test_spare_orders_find_a_trough_that_random_starts_miss():
    random = np.random.default_rng(8)
    roots = [random.uniform(0.5, 0.95, n) * np.exp(1j * random.uniform(0.2, 3, n)) for n in (2, 1)]
    ar, ma = (np.poly(np.r_[each, each.conj()]).real for each in roots)
    y = signal.lfilter(ma, ar, random.normal(size=400))[280:]
    fit = ak.fit(arma(4, 4), {"y": y})
    mean, ar, ma, sigma = fit.params.values()
    peer = ARIMA(y, order=(4, 0, 4), enforce_invertibility=False)
    assert fit.loglik == pytest.approx(peer.loglike(np.r_[mean, ar, ma, sigma**2]), abs=1e-3)
    assert fit.loglik > -170.3
