"""Flat directions are found also where the suspects are too many to profile."""

import numpy as np
from jax.scipy.stats import poisson
from scipy import stats

import akaike as ak
from statuses import expect


def test_each_of_many_rates_with_no_events_is_at_its_limit():
    @ak.model
    def rates(site, y, rate=ak.positive(shape=24)):
        return poisson.logpmf(y, rate[site])

    site = np.repeat(np.arange(24), 2)
    y = np.where(site < 20, 0, np.tile([3, 5], 24))
    fit = ak.fit(rates, {"site": site, "y": y})
    expect(fit, "boundary", 4 * stats.poisson.logpmf([3, 5], 4).sum(), 24)
    assert np.isnan(fit.se["rate"]).tolist() == [True] * 20 + [False] * 4
