"""Slots that head for their limits alone are recognised without profiles."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import poisson
from scipy import stats

import akaike as ak
from akaike import shortcuts
from akaike.shortcuts import Shortcut
from statuses import expect

SITE = np.repeat(np.arange(5), [2, 3, 4, 4, 4])
COUNTS = np.r_[[0] * 5, [3, 5] * 6]
MAXIMUM = 6 * stats.poisson.logpmf([3, 5], 4).sum()


@ak.model
def rates(site, y, log_rate=ak.real(shape=5), background=ak.positive()):
    return poisson.logpmf(y, jnp.exp(log_rate[site]) + background * (site == 0))


def fit_and_shortcut(model, y=COUNTS, **options):
    with shortcuts.watched() as taken:
        return ak.fit(model, {"site": SITE, "y": y}, **options), Shortcut.PLAIN_LIMITS in taken


def test_plain_limits_give_what_profiles_give():
    fit, is_plain = fit_and_shortcut(rates.fix(background=0))
    with shortcuts.turned_off(Shortcut.PLAIN_LIMITS):
        profiled, _ = fit_and_shortcut(rates.fix(background=0))
    assert is_plain
    expect(fit, "boundary", MAXIMUM, 5)
    assert fit.se["log_rate"] == pytest.approx([np.nan] * 2 + [0.25] * 3, nan_ok=True, rel=1e-4)
    assert fit.message == profiled.message
    assert "log_rate[1] goes to minus infinity" in fit.message


def test_two_terms_of_a_sum_at_zero_still_count_once():
    fit, is_plain = fit_and_shortcut(rates)
    assert not is_plain
    expect(fit, "boundary", MAXIMUM, 5)


def test_a_slot_that_another_can_replace_is_at_no_limit():
    y = np.r_[[3, 5], [4] * 3, COUNTS[5:]]
    fit, is_plain = fit_and_shortcut(rates, y, init={"background": 1e-12}, starts=1)
    assert not is_plain
    expect(fit, "unidentified", stats.poisson.logpmf(y, 4).sum(), 5)
