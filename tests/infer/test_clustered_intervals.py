"""A fit with groups shows its clustered errors, and has intervals from them."""

import numpy as np
from pytest import approx
from scipy import stats

import akaike as ak

RANDOM, GROUP = np.random.default_rng(0), np.arange(8).repeat(5)
DATA = {"y": RANDOM.normal(size=8)[GROUP] + RANDOM.normal(0, 0.3, 40), "g": GROUP}
MEAN = DATA["y"].mean()
SE = np.linalg.norm(np.bincount(GROUP, DATA["y"] - MEAN)) / 40
MODEL = ak.models.regression("y ~ 1").per("g")


def test_clustered_errors_are_printed_and_give_intervals():
    fit = ak.fit(MODEL, DATA)
    assert all(text in " ".join(str(fit).split()) for text in (f"{SE:.3g}", "8 groups of 'g'"))
    expected = stats.t.interval(0.9, 7, MEAN, SE)
    assert fit.confint(0.9, "robust")["Intercept"] == approx(expected)
    low, high = ak.fit_many(MODEL, [DATA, DATA]).confint(0.9, "robust")["Intercept"]
    assert (low[1], high[1]) == approx(expected)


def test_a_fit_with_one_group_still_prints():
    assert "not clustered" in " ".join(str(ak.fit(MODEL, DATA | {"g": 0 * GROUP})).split())
