"""Formulas with powers of timestamps, against least squares on centred or on exact numbers."""

import numpy as np
import pytest
from scipy import stats

import akaike as ak
from akaike.models import regression
from rational import exactly, inverse

ORIGIN, N = 1_700_000_000, 30
RANDOM = np.random.default_rng(0)
SECONDS = np.sort(RANDOM.choice(600, N, replace=False))
T, W, B = SECONDS / 300 - 1, RANDOM.normal(size=N), np.resize([0, 1], N)
Y = 5 + T + 2 * T**2 - T**3 + W + B * T**2 + RANDOM.normal(0, 0.2, N)
DATA = {"x": ORIGIN + SECONDS, "w": W, "g": np.array(["a", "b"])[B], "y": Y}
DATA |= {"year": 2000 + SECONDS / 30, "hours": DATA["x"] / 3600, "count": RANDOM.poisson(3, N)}
CUBIC = "y ~ x + I(x**2) + I(x**3) + w"


def same(value):
    return pytest.approx(value, rel=1e-8)


def loglik(residuals):
    return stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum()


def exact(columns, y=Y):
    """Return the coefficients, the matrix from y to them, and the residuals."""
    design = exactly(np.array(columns, object).T)
    solver = inverse(design.T @ design) @ design.T
    coef = solver @ exactly(y)
    return coef.astype(float), solver.astype(float), (exactly(y) - design @ coef).astype(float)


X = DATA["x"].astype(object)
TERMS = {"x": X, "I(x ** 2)": X**2, "I(x ** 3)": X**3, "w": W}


@pytest.mark.parametrize(
    ("formula", "columns", "redundant"),
    [
        ("x + I(x**2)", [T, T**2], 0),
        ("I(x*x*x) + w + np.square(x / 60) + x", [T, T**2, T**3, W], 0),
        ("poly(year, 6, raw=True)", [T**j for j in range(1, 7)], 0),
        ("g * (x + I(x**2))", [T, T**2, B, B * T, B * T**2], 0),
        ("0 + g + x + I(x**2) + I(x**3)", [T, T**2, T**3, B], 0),
        ("x * year + w + x:w", [T, T**2, W, T * W], 1),
        ("x + I(x**2) + I(3 * x**2)", [T, T**2], 1),
        ("x + I(x**2) + hours", [T, T**2], 1),
    ],
)
def test_powers_far_from_zero_fit_as_centred_ones_do(formula, columns, redundant):
    fit, design = ak.fit(regression(f"y ~ {formula}"), DATA), np.c_[(np.ones(N), *columns)]
    curve = design @ np.linalg.lstsq(design, Y)[0]
    assert (fit.status, fit.k) == ("unidentified" if redundant else "ok", len(columns) + 2)
    assert fit.loglik == same(loglik(Y - curve))
    assert fit.predict() == same(curve)
    assert fit.predict({name: each[3:6] for name, each in DATA.items()}) == same(curve[3:6])


def test_the_coefficients_are_those_of_the_powers():
    fit = ak.fit(regression(CUBIC), DATA)
    coef, solver, residuals = exact([X**0, *TERMS.values()])
    expected = {
        "params": coef,
        "se": np.linalg.norm(solver, axis=1) * residuals.std(ddof=len(coef)),
        "robust_se": np.linalg.norm(solver * residuals, axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose([*getattr(fit, name).values()][:-1], values, rtol=1e-8)
    assert fit.pointwise == same(stats.norm.logpdf(residuals, 0, residuals.std()))
    assert fit.predict({"x": [0], "w": [0]}) == same(coef[:1])


def test_subsets_and_restrictions_keep_the_raw_powers():
    result, curves = ak.compare(ak.subsets(regression(CUBIC)), DATA), []
    for name, found, k in zip(result.names, result.loglik, result.k, strict=True):
        columns = [X**0, *(TERMS[term] for term in name[4:].split(" + ") if term != "1")]
        curves.append(Y - exact(columns)[2])
        assert (found, k) == (same(loglik(Y - curves[-1])), len(columns) + 1)
    assert result.predict(DATA) == same(result.weight @ curves)
    assert ak.compare(ak.subsets(regression(CUBIC), top=3), DATA).names == result.names[:3]

    fit = ak.fit(regression(CUBIC).fix(x=2.0).tie(c=("I(x ** 2)", "w")), DATA)
    coef, _, residuals = exact([X**0, X**2 + exactly(W), X**3], exactly(Y) - 2 * X)
    np.testing.assert_allclose([*fit.params.values()][:-1], coef, rtol=1e-8)
    assert fit.predict() == same(Y - residuals)


def test_batches_weights_and_replicates_match_centred_data():
    far = DATA | {"n": np.resize([1, 2, 0], N), "shift": T**3}
    near = far | {"x": T}
    model = regression("y ~ x + I(x**2) + center(w)", weights="n", offset="shift")
    fits, expected = ak.fit_many(model, [near, far]), ak.fit(model, near)
    assert fits.loglik == same([expected.loglik] * 2)
    assert fits[1].predict(far) == same(expected.predict())
    assert fits[1].loo == same(expected.loo)
    first, second = (ak.bootstrap([regression(CUBIC)], each, 3) for each in (far, near))
    assert first.loglik == same(second.loglik)


def test_data_sets_may_share_timestamps_or_lack_a_level():
    model, curve = regression("y ~ x + I(x**2) + g"), np.polyval(np.polyfit(T, Y, 2), T)
    fits = ak.fit_many(model, [DATA, DATA | {"g": ["b"] * N}])
    assert (fits.k.tolist(), fits.loglik[1]) == ([5, 4], same(loglik(Y - curve)))
    np.testing.assert_allclose(fits.predict(DATA)[1], np.where(B, curve, np.nan), rtol=1e-8)
    shared = ak.stacked({"y": [Y, 2 * Y]}, shared={"x": DATA["x"]})
    assert ak.fit_many(regression("y ~ x + I(x**2)"), shared).predict() == same(
        np.array([curve, 2 * curve])
    )


def test_too_few_distinct_values_still_lower_k():
    fit = ak.fit(regression("y ~ x + I(x**2) + I(x**3)"), DATA | {"x": ORIGIN + np.arange(N) % 3})
    means = np.array([Y[j::3].mean() for j in range(3)])
    assert (fit.k, fit.loglik) == (4, same(loglik(Y - np.resize(means, N))))
    found = fit.predict({"x": ORIGIN + np.arange(4)})
    np.testing.assert_allclose(found, [*means, np.nan], rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (regression("count ~ x + I(x**2)", "poisson"), DATA["x"]),
        (regression("y ~ x + log(x)"), DATA["x"]),
        (regression("y ~ x + I((x - 1)**2)"), DATA["x"]),
        (regression("y ~ g * (x + I(x**2))"), DATA["x"] + 2e9 * B),
    ],
)
def test_terms_that_rounding_erases_are_refused(model, x):
    with pytest.raises(ak.DataError, match=r"'x'.*float64.*center\(x\)"):
        ak.fit(model, DATA | {"x": x})


def test_the_cure_for_erased_terms_works():
    fit = ak.fit(regression("y ~ center(x) + I(center(x)**2)"), DATA)
    assert fit.loglik == same(loglik(Y - np.polyval(np.polyfit(T, Y, 2), T)))
