"""The Tweedie near a power of 1, where its density breaks into spikes."""

import numpy as np
import pytest
from scipy import special, stats

import akaike as ak
from akaike.models import distribution, regression
from akaike.models.shapes.lattices import _Rows

TWEEDIE = distribution("tweedie")
N = 50


def drawn(mean, dispersion, power, seed=0):
    random = np.random.default_rng(seed)
    jumps = random.poisson(mean ** (2 - power) / dispersion / (2 - power), N)
    size = dispersion * (power - 1) * mean ** (power - 1)
    return random.gamma(jumps * (2 - power) / (power - 1), size)


def loglik(y, mean, dispersion, power):
    """Sum the gamma densities over the number of jumps."""
    expected = mean ** (2 - power) / dispersion / (2 - power)
    jumps = np.arange(1, 2 * expected + 50)[:, None]
    size = dispersion * (power - 1) * mean ** (power - 1)
    terms = stats.gamma.logpdf(y[y > 0], jumps * (2 - power) / (power - 1), scale=size)
    terms += stats.poisson.logpmf(jumps, expected)
    return special.logsumexp(terms, 0).sum() - expected * (y == 0).sum()


def rows(y, dispersion, power):
    y = y[y > 0]
    return _Rows(y, y, np.full(len(y), power), y ** (2 - power) / (2 - power) / dispersion)


def test_spikes_count_only_where_the_data_bear_them_out():
    smooth, spiked = drawn(10, 0.01, 1.5), drawn(3, 1, 1.003)
    assert not rows(smooth, 0.01, 1.5).is_spurious
    assert rows(smooth, 0.03, 1.0001).is_spurious
    assert not rows(spiked, 1, 1.003).is_spurious
    assert rows(spiked.round(), 1, 1.003).is_spurious
    assert rows(0.37 * spiked.round(), 0.4, 1.05).are_counts
    assert not rows(spiked.round(1), 1, 1.05).are_counts


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_tiny_dispersion_gives_a_smooth_fit(unit):
    truths = [(10 * unit, each * unit**0.5, 1.5) for each in (0.001, 0.01) * 3]
    samples = [drawn(*truth, seed) for seed, truth in enumerate(truths)]
    fits = ak.fit_many(TWEEDIE, [{"x": each} for each in samples])
    assert any("breaks into spikes" in fit.message for fit in fits)
    for fit, y in zip(fits, samples, strict=True):
        # So many jumps make every smooth member all but normal.
        assert fit.loglik == pytest.approx(stats.norm.logpdf(y, y.mean(), y.std()).sum(), abs=0.7)
        if fit.params["power"] < 1.9:
            assert fit.loglik == pytest.approx(loglik(y, **fit.params), abs=1e-5)


@pytest.mark.slow
def test_counts_are_refused_and_true_spikes_are_kept():
    counts, spiked = 0.37 * np.random.default_rng(0).poisson(3, N), drawn(3, 1, 1.003)
    rounded = drawn(5, 2, 1.5).round()
    with pytest.warns(ak.FitWarning):
        fits = ak.fit_many(TWEEDIE, [{"x": each} for each in (counts, spiked, rounded)])
    assert list(fits.status) == ["unbounded", "ok", "ok"]
    assert "counts times a constant" in fits[0].message
    assert fits[1].params["power"] == pytest.approx(1.003, abs=0.002)
    assert fits[1].loglik > loglik(spiked, 3, 1, 1.003)
    assert fits[2].params["power"] == pytest.approx(1.5, abs=0.3)
    assert ak.fit(TWEEDIE.fix(power=1.01), {"x": counts}).status == "ok"


@pytest.mark.slow
def test_the_rule_holds_under_formulas():
    groups = drawn(10, 0.001, 1.5), drawn(10, 0.01, 1.5, seed=1)
    data = {"y": np.concatenate(groups), "g": np.repeat(["a", "b"], N)}
    fit = ak.fit(regression("y ~ g", "tweedie").vary(dispersion="g"), data)
    normal = sum(stats.norm.logpdf(y, y.mean(), y.std()).sum() for y in groups)
    assert (fit.status, fit.k) == ("boundary", 5)
    assert fit.loglik == pytest.approx(normal, abs=1)
