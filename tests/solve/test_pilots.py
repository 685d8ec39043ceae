"""A large batch searches only a few data sets in full, and must lose nothing by that."""

import numpy as np
from jax.scipy.stats import norm

import akaike as ak
from akaike.shortcuts import Shortcut, turned_off, watched
from statuses import normal


def test_pilots_lead_to_the_maxima_of_a_full_search():
    x = np.random.default_rng(0).normal(5, np.linspace(1, 3, 60)[:, None], (60, 20))
    with watched() as taken:
        fast = ak.fit_many(normal, ak.stacked({"x": x}))
    with turned_off(Shortcut.PILOTS), watched() as taken_when_off:
        general = ak.fit_many(normal, ak.stacked({"x": x}))
    assert Shortcut.PILOTS in taken - taken_when_off
    assert np.median([fit.starts for fit in fast]) == 1 < min(fit.starts for fit in general)
    assert fast.status.tolist() == general.status.tolist()
    np.testing.assert_allclose(fast.loglik, general.loglik, 0, 1e-9)
    np.testing.assert_allclose(fast.se["mean"], general.se["mean"], 1e-4)


def test_pilots_with_a_close_second_maximum_send_every_data_set_to_a_full_search():
    @ak.model
    def two_peaks(x, a=ak.real()):
        return norm.logpdf(x, a**2, 1) + 0.01 * a  # the peak with a > 0 is a little higher

    x = np.random.default_rng(0).normal(4, 1, (40, 20))
    with watched() as taken:
        fits = ak.fit_many(two_peaks, ak.stacked({"x": x}))
    assert Shortcut.PILOTS not in taken
    assert (fits.params["a"] > 0).all()


def test_data_sets_on_unlike_scales_also_climb_from_starts_of_their_own():
    random = np.random.default_rng(0)
    x = random.normal(5, 1, (60, 20)) * 10 ** random.uniform(-40, 40, (60, 1))
    with watched() as taken:
        fits = ak.fit_many(normal, ak.stacked({"x": x}))
    assert Shortcut.PILOTS in taken
    assert np.median([fit.starts for fit in fits]) == 1
    np.testing.assert_allclose(fits.loglik, -10 * (np.log(2 * np.pi * x.var(1)) + 1), 0, 1e-8)
