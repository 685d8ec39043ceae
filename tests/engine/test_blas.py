"""BLAS has one thread while lanes factorise small matrices, and the user's number afterwards."""

import threading

import numpy as np
import pytest
import scipy.linalg  # noqa: F401
from jax.scipy.stats import multivariate_normal
from threadpoolctl import ThreadpoolController

import akaike as ak
from akaike.engine import blas, hardware
from akaike.engine.runner import Runner

BLAS = ThreadpoolController().select(user_api="blas")
pytestmark = pytest.mark.skipif(not BLAS.info(), reason="this BLAS has no threads to set")


def threads():
    return {library["num_threads"] for library in BLAS.info()}


def test_lanes_that_factorise_have_one_thread_of_blas(monkeypatch):
    @ak.model
    def exchangeable(x, variance=ak.positive()):
        return multivariate_normal.logpdf(x, np.zeros(12), variance * (np.eye(12) + 1))

    seen, run = set(), Runner._run
    monkeypatch.setattr(Runner, "_run", lambda *given: (seen.update(threads()), run(*given))[1])
    x = np.random.default_rng(0).normal(size=(30, 12))
    with BLAS.limit(limits=2):
        fit = ak.fit(exchangeable, {"x": x})
        assert (seen, threads()) == ({1}, {2})
    assert fit.params["variance"] == pytest.approx((x @ np.linalg.inv(np.eye(12) + 1) * x).mean())


def test_fits_that_overlap_restore_the_users_setting():
    entered, may_leave = threading.Event(), threading.Event()

    def second():
        with blas.one_thread():
            entered.set()
            may_leave.wait()

    other = threading.Thread(target=second)
    with BLAS.limit(limits=2):
        with blas.one_thread():
            other.start()
            entered.wait()
        may_leave.set()
        other.join()
        assert threads() == {2}


@pytest.mark.parametrize(
    ("size", "expected"), [(0, (True, False)), (100, (True, True)), (2000, (False, False))]
)
def test_either_lanes_or_lapack_have_the_cores(size, expected):
    load = hardware.Load(1000, 10**6, 1, 5, *[False] * 5, largest_factorisation=size)
    schedule = hardware.schedule(load)
    assert (schedule.shares_cores, schedule.limits_blas) == expected
