"""Regressions whose own starts take the place of the search."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import akaike as ak
from akaike import shortcuts
from akaike.formulas.evaluation import sample_of_rows
from akaike.models import regression
from akaike.models.regressions.corners import best_corners
from akaike.shortcuts import Shortcut

INFLATED = regression("y ~ x", "poisson", zero="inflated")


def counts(seed, logit_of_zero=lambda z: -np.inf, n=300):
    r = np.random.default_rng(seed)
    x, z = r.normal(size=(2, n))
    y = r.poisson(np.exp(0.8 + 0.4 * x)) * (r.logistic(size=n) > logit_of_zero(z))
    return {"x": x, "z": z, "y": y}


def poisson_maximum(data, rows=slice(None)):
    return sm.Poisson(data["y"][rows], sm.add_constant(data["x"][rows])).fit(disp=0).llf


def test_a_clear_zero_part_needs_few_starts_in_any_units():
    data = counts(0, lambda z: -0.5 + z)
    designs = (sm.add_constant(data[name]) for name in "xz")
    expected = sm.ZeroInflatedPoisson(data["y"], *designs).fit(disp=0, maxiter=200).llf
    rescaled = data | {"x": 1e5 * (data["x"] + 30), "z": 1e-6 * (data["z"] - 200)}
    with shortcuts.watched() as taken:
        fit = ak.fit(INFLATED.vary(zero="z"), rescaled)
    assert Shortcut.CHOSEN_STARTS in taken
    assert (fit.status, fit.starts) == ("ok", 3)
    assert fit.loglik == pytest.approx(expected, abs=1e-6)


def test_a_zero_part_that_is_not_needed_is_a_boundary_without_a_search():
    data = counts(0)
    data["y"] = np.random.default_rng(0).binomial(6, 1 / (1 + np.exp(0.5 - 0.4 * data["x"])))
    fit = ak.fit(INFLATED, data)
    assert fit.status == "boundary"
    assert fit.starts < 10
    assert fit.loglik == pytest.approx(poisson_maximum(data), abs=1e-6)


def test_the_zero_part_may_take_only_the_outermost_rows():
    data = counts(1)
    order = np.argsort(data["z"])
    data["y"][order[-2:]], data["y"][order[-12:-2]] = 0, 2
    fit = ak.fit(INFLATED.vary(zero="z"), data)
    assert fit.status == "boundary"
    assert fit.starts < 16
    assert fit.loglik == pytest.approx(poisson_maximum(data, order[:-2]), abs=1e-5)


def test_the_best_corner_is_found_in_a_plane():
    r = np.random.default_rng(0)
    rows = r.normal(size=(200, 2))
    rows -= rows.mean(0)
    in_corner = rows @ [1, -2] > 3.5
    is_zero = in_corner | (r.random(200) < 0.1)
    found = best_corners(rows[is_zero], rows[~is_zero], np.ones(is_zero.sum()), 3, r)
    is_beyond = rows @ found.directions[0] > found.edges[0]
    assert is_zero[is_beyond].all()
    assert is_beyond.sum() >= in_corner.sum() > 5


def test_a_poisson_hurdle_has_one_maximum_under_a_formula():
    data = counts(2, lambda z: z)
    fit = ak.fit(regression("y ~ x", "poisson", zero="hurdle").vary(zero="z"), data)
    zeros = sm.Logit(data["y"] == 0, sm.add_constant(data["z"])).fit(disp=0)
    y, mean = data["y"], np.exp(fit.params["Intercept"] + fit.params["x"] * data["x"])
    others = (stats.poisson.logpmf(y, mean) - stats.poisson.logsf(0, mean))[y > 0]
    residuals = (y - mean / stats.poisson.sf(0, mean))[y > 0]
    assert fit.starts == 1
    assert fit.loglik == pytest.approx(zeros.llf + others.sum(), abs=1e-7)
    assert [residuals.sum(), residuals @ data["x"][y > 0]] == pytest.approx([0, 0], abs=1e-4)


@pytest.mark.parametrize("period", [2, 7, 12, 25])
def test_a_sample_of_rows_has_every_season(period):
    seasons = sample_of_rows(4096 * period * 2, 3) % period
    assert np.bincount(seasons, minlength=period).min() > 0.7 * len(seasons) / period


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        INFLATED,
        INFLATED.vary(zero="z"),
        regression("y ~ x", "negative_binomial", zero="inflated").vary(zero="z"),
    ],
)
def test_the_search_finds_nothing_higher(model):
    logits = [lambda z: -np.inf, lambda z: z - 3, lambda z: z * z - 3, lambda z: 3 * z]
    for seed in range(24):
        data = counts(seed, logits[seed % 4])
        with shortcuts.turned_off(Shortcut.CHOSEN_STARTS):
            searched = ak.fit(model, data)
        assert ak.fit(model, data).loglik > searched.loglik - 1e-4


@pytest.mark.slow
def test_a_formula_for_the_spread_ends_the_promise_of_one_maximum():
    r = np.random.default_rng(0)
    z = r.normal(size=300)
    data = {"z": z, "y": np.exp(abs(z) + 0.05 * r.normal(size=300))}
    fit = ak.fit(regression("y ~ z", "lognormal").vary(sdlog="z"), data)
    assert fit.starts > 3
    assert abs(fit.params["z"]) > 0.5  # the line follows one arm, where its spread is small
