"""Plots of fits whose rows differ in more than their means, and of series."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats

import akaike as ak
from akaike.models import arma, curve, regression

RANDOM, N = np.random.default_rng(0), 60
IS_B, X = np.arange(N) % 2, RANDOM.uniform(1, 2, N)
Y = RANDOM.normal((1 + IS_B) * X, 0.1 + 0.4 * IS_B)
DATA = {"x": X, "g": np.array(["a", "b"])[IS_B], "y": Y}


def drawn(fit, kind, **options):
    return fit.plot(kind, ax=Figure().subplots(), **options)


def proportional(x, slope=ak.real()):
    return slope * x


@pytest.mark.slow
def test_each_level_has_its_curve_and_its_sd():
    fit = ak.fit(curve(proportional).vary(slope="g", sigma="g"), DATA)
    ax, scaled = drawn(fit, "fit", x="x"), []
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["g = a", "g = b"]
    for level in (0, 1):
        x, y = X[level == IS_B], Y[level == IS_B]
        points, line = (each.get_xydata() for each in ax.lines[2 * level : 2 * level + 2])
        slope = x @ y / (x @ x)
        assert points == approx(np.c_[x, y])
        assert line[:, 1] == approx(slope * line[:, 0], rel=1e-5)
        scaled += list((y - slope * x) / np.sqrt(np.mean((y - slope * x) ** 2)))
    assert drawn(fit, "qq").lines[0].get_ydata() == approx(np.sort(scaled), abs=1e-4)


def test_a_hurdle_has_quantile_residuals():
    y = np.where(np.arange(N) < 20, 0, X)
    fit = ak.fit(regression("y ~ 1", "exponential", zero="hurdle"), {"y": y})
    shares = stats.norm.cdf(drawn(fit, "qq").lines[0].get_ydata())
    above = 1 / 3 + 2 / 3 * stats.expon.cdf(np.sort(X[20:]), scale=X[20:].mean())
    assert shares[20:] == approx(above, abs=1e-5)
    assert stats.kstest(3 * shares[:20], "uniform").pvalue > 0.01


@pytest.mark.slow
def test_a_count_lies_within_its_own_step():
    fit = ak.fit(regression("y ~ 1", "poisson", weights="w"), {"y": [0, 1, 4], "w": [3, 2, 2]})
    shares = stats.norm.cdf(drawn(fit, "qq").lines[0].get_ydata())
    assert stats.poisson.ppf(shares, 10 / 7).tolist() == [0, 0, 0, 1, 1, 4, 4]


@pytest.mark.slow
@pytest.mark.parametrize(("formula", "label"), [("g", "row"), ("g + year", "year")])
def test_a_series_is_drawn_against_time(formula, label):
    fit = ak.fit(arma(1, 0).vary(mean=formula), DATA | {"year": np.arange(N) / 4})
    assert drawn(fit, "fit").get_xlabel() == label
