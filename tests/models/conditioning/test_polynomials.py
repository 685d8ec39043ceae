"""Polynomials whose powers cancel beyond float64, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import akaike as ak
from akaike.models import polynomial
from rational import exactly, inverse

YEARS = np.arange(1790, 1971, 10)
NEW = np.array([1795, 1901, 1980])
DATA = {
    "year": YEARS,
    "y": 250 / (1 + np.exp((1930 - YEARS) / 40)) + np.random.default_rng(0).normal(size=19),
}
FULL = polynomial(8, x="year")
# Each model, the powers that each of its free coefficients multiplies, and the fixed ones.
CASES = {
    "free": (FULL, [[j] for j in range(9)], {}),
    "gap": (FULL.fix(coef={3: 0.0}), [[j] for j in range(9) if j != 3], {}),
    "origin": (FULL.fix(coef={0: 5.0}), [[j] for j in range(1, 9)], {0: 5.0}),
    "leading": (FULL.fix(coef={8: 1e-15}), [[j] for j in range(8)], {8: 1e-15}),
    "tied": (FULL.tie(c=("coef[1]", "coef[2]")), [[0], [1, 2], *([j] for j in range(3, 9))], {}),
}


def least_squares(powers, fixed, data=DATA):
    """Return the curve at the years and at NEW, and the matrices from y to it and to the coef."""
    x, n = np.append(data["year"], NEW).astype(object), len(data["y"])
    design = exactly(np.array([sum(x**j for j in each) for each in powers]).T)
    offset = sum((x**j * Fraction(value) for j, value in fixed.items()), 0 * x)
    solver = inverse(design[:n].T @ design[:n]) @ design[:n].T
    hat = design @ solver
    curve = offset + hat @ (exactly(data["y"]) - offset[:n])
    return curve.astype(float), hat.astype(float), solver.astype(float)


def same(value):
    return pytest.approx(value, rel=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_all_that_follows_from_the_curve_is_accurate(case):
    model, powers, fixed = CASES[case]
    fit, (curve, hat, solver) = ak.fit(model, DATA), least_squares(powers, fixed)
    n = len(YEARS)
    residuals, leverage = DATA["y"] - curve[:n], hat.diagonal()
    sigma = np.sqrt(np.mean(residuals**2))
    z = residuals / sigma
    assert fit.pointwise == same(stats.norm.logpdf(residuals, 0, sigma))
    assert fit.loglik == same(fit.pointwise.sum())
    assert fit.quality.ss == same(n * sigma**2)
    assert fit.predict() == same(curve[:n])
    assert fit.predict({"year": NEW[1]}) == same(curve[n + 1])
    assert np.shape(fit.predict({"year": NEW[1]})) == ()
    band = fit.predict({"year": NEW}, interval=0.95)
    assert band.estimate == same(curve[n:])
    df = n - len(powers)
    reach = stats.t.ppf(0.975, df) * sigma * np.sqrt(n / df) * np.linalg.norm(hat[n:], axis=1)
    assert band.high - band.estimate == same(reach)

    penalty = leverage @ z**2 + np.sum((z**2 - 1) ** 2) / (2 * n)
    assert fit.tic == same(2 * (penalty - fit.loglik))
    missed = residuals / (1 - leverage)
    spread = np.sqrt((n * sigma**2 - residuals * missed) / (n - 1))
    assert fit.loo == same(-2 * stats.norm.logpdf(missed, 0, spread).sum())
    if case == "free":
        robust = np.linalg.norm(solver * residuals, axis=1)
        np.testing.assert_allclose(fit.robust_se["coef"], robust, rtol=1e-8)
        assert fit.check_density("y") == pytest.approx(1)


def test_batches_and_replicates_predict_their_own_curves():
    sets = [DATA, DATA | {"y": DATA["y"][::-1]}]
    expected = [least_squares(*CASES["free"][1:], each)[0][-3:] for each in sets]
    assert ak.fit_many(FULL, sets).predict({"year": NEW}) == same(np.array(expected))

    twice = {"year": YEARS.repeat(4), "y": DATA["y"].repeat(4) + np.sin(np.arange(76))}
    centred = twice | {"year": twice["year"] - 1880}
    far, near = (ak.bootstrap([FULL], each, 3).fits[FULL.name] for each in (twice, centred))
    assert far.predict({"year": NEW}) == same(near.predict({"year": NEW - 1880}))


def test_an_average_over_subsets_of_powers():
    result = ak.compare(ak.subsets(FULL, off={"coef[3]": 0.0}), DATA)
    curves = {k: least_squares(*CASES[case][1:])[0][-3:] for k, case in ((10, "free"), (9, "gap"))}
    expected = result.weight @ np.array([curves[k] for k in result.k])
    assert result.predict({"year": NEW}) == same(expected)


def test_a_tie_of_distant_powers_of_timestamps_is_accurate():
    random = np.random.default_rng(0)
    data = {"year": 1_700_000_000 + np.append(random.choice(64, 19, replace=False), 2000)}
    data["y"] = random.normal(size=20)
    fit = ak.fit(polynomial(6, x="year").tie(c=("coef[0]", "coef[5]")), data)
    residuals = data["y"] - least_squares([[0, 5], [1], [2], [3], [4], [6]], {}, data)[0][:20]
    expected = stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum()
    assert fit.loglik == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "degree", "determined"),
    [([0, 1, 2], 3, [0]), ([-1, 0, 1], 3, [0, 2]), ([-1, 0, 1], 4, [0]), ([1, 2, 3], 3, [])],
)
def test_too_few_values_leave_errors_to_the_coefficients_that_they_determine(
    values, degree, determined
):
    fit = ak.fit(polynomial(degree), {"x": np.resize(values, 19), "y": DATA["y"]})
    assert (fit.status, fit.k) == ("unidentified", 4)
    assert np.flatnonzero(np.isfinite(fit.se["coef"])).tolist() == determined


@pytest.mark.parametrize("seed", range(5))
def test_no_degree_is_fitted_beyond_one_that_rounding_has_erased(seed):
    random = np.random.default_rng(seed)
    data = {"year": 2000 + np.append(random.uniform(size=18), 1000), "y": random.normal(size=19)}
    highest, lower = (ak.fit(polynomial(degree, x="year"), data) for degree in (8, 6))
    assert (highest.status, highest.k) == ("unidentified", lower.k)


def test_a_restricted_batch_gives_each_data_set_its_own_basis():
    model, powers, fixed = CASES["gap"]
    sets = [DATA, DATA | {"year": YEARS - 1880}, DATA | {"year": -3 * YEARS}]
    for fit, data in zip(ak.fit_many(model, sets).loglik, sets, strict=True):
        residuals = data["y"] - least_squares(powers, fixed, data)[0][:19]
        assert fit == same(stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum())
