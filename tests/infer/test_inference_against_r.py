"""Inference on ready-made models, against R's answers and against expanded data."""

import numpy as np
import pytest
from scipy import stats

import akaike as ak
import reference
from akaike.models import distribution, mixture, polynomial, regression, two_proportions

pytestmark = reference.needed
CASE = reference.load("inference.json")


def logistic(formula):
    return ak.fit(regression(formula, "binomial"), reference.table(CASE["data"]))


@pytest.fixture(scope="module")
def fit():
    return logistic(CASE["formula"])


def test_profile_intervals(fit):
    ends = fit.confint(method="profile")
    for name, expected in CASE["profile_95"].items():
        assert ends[name] == pytest.approx(expected, abs=1e-4 * fit.se[name])


def test_tic_and_loo(fit):
    assert (fit.tic, fit.loo) == pytest.approx((CASE["tic"], CASE["loo"]), abs=1e-5)


def test_the_likelihood_ratio(fit):
    expected = CASE["lr_test"]
    test = ak.lr_test(logistic(expected["against"]), fit)
    for name in ("statistic", "df", "p_value"):
        assert getattr(test, name) == pytest.approx(expected[name])
    with pytest.raises(ak.ModelError, match="not nested"):
        ak.lr_test(logistic("low ~ age"), fit)


def test_vuong_and_delta_se(fit):
    expected = CASE["vuong"]
    other = logistic(expected["against"])
    test = ak.vuong(fit, other)
    found = test.statistic, test.p_value, ak.compare([fit, other]).delta_se[1]
    assert found == pytest.approx([expected[k] for k in ("statistic", "p_value", "delta_se")])


def test_a_useless_term_gets_a_footnote():
    table = reference.table("mtcars")
    assert "Arnold" in repr(ak.compare(map(regression, ["mpg ~ wt", "mpg ~ wt + am"]), table))


def test_c_hat_and_a_band_on_the_link_scale():
    table = reference.table("biochemists")
    fit = ak.fit(regression("art ~ ment", "poisson"), table)
    eta = fit.params["Intercept"] + fit.params["ment"] * table.ment
    assert fit.c_hat == pytest.approx(((table.art - np.exp(eta)) ** 2 / np.exp(eta)).sum() / 913)
    _, low, high = fit.predict({"ment": [0]}, interval=0.95)
    assert (low[0], high[0]) == pytest.approx(np.exp(fit.confint()["Intercept"]))
    assert fit.check_density("art") == pytest.approx(1)


@pytest.mark.slow
def test_poisson_lies_on_a_bound_of_the_negative_binomial():
    table = reference.table("biochemists")
    fit = ak.fit(regression("art ~ ment", "poisson"), table)
    wider = ak.fit(regression("art ~ ment", "negative_binomial"), table)
    with pytest.warns(ak.FitWarning, match="size on a bound"):
        test = ak.lr_test(fit, wider)
    assert test.p_value / stats.chi2.sf(test.statistic, 1) == pytest.approx(0.5)


def test_a_null_inside_another_family_is_regular():
    data = {"x": reference.table("cars").dist}
    small, big = (ak.fit(distribution(name), data) for name in ("exponential", "weibull"))
    assert ak.lr_test(small, big).note == ""


@pytest.mark.slow
def test_one_component_against_two_has_no_p_value():
    data = {"x": reference.table("faithful").waiting}
    small, big = ak.fit(distribution("normal"), data), ak.fit(mixture("normal", 2), data)
    with pytest.warns(ak.FitWarning, match="not chi-square"):
        assert np.isnan(ak.lr_test(small, big).p_value)
    low, high = big.confint(method="profile")["weights"]
    np.testing.assert_allclose([low, high], big.confint()["weights"], atol=0.005)


@pytest.mark.parametrize("family", ["normal", pytest.param("poisson", marks=pytest.mark.slow)])
def test_frequency_weights_count_as_repeated_rows(family):
    table = reference.table("cars").assign(w=np.arange(50) % 4)
    long = table.loc[table.index.repeat(table.w)]
    formulas = "dist ~ speed", "dist ~ 1"
    models = [regression(each, family, weights="w") for each in formulas]
    short, full = (
        ak.compare(models, table),
        ak.compare([regression(f, family) for f in formulas], long),
    )
    for name in ("tic", "loo", "robust_se", *["c_hat"] * (family == "poisson")):
        assert getattr(short.best, name) == pytest.approx(getattr(full.best, name))
    assert short.best.quality.r2_adj == pytest.approx(full.best.quality.r2_adj)
    assert short.delta_se == pytest.approx(full.delta_se)
    assert short.best.check_density("dist") == pytest.approx(1)
    fits = ak.bootstrap(models, table, 300).fits[models[0].name]
    assert fits.params["speed"].std() == pytest.approx(full.best.robust_se["speed"], 0.15)
    assert fits[3].pointwise.sum() == pytest.approx(fits.loglik[3])


def test_totals_are_not_observations():
    with pytest.raises(ak.ModelError):
        ak.bootstrap(two_proportions(), {"successes": [9, 2], "trials": [12, 12]})


def test_quality_matches_r():
    cases = [each for each in reference.load("fits.json") if each["id"].startswith("wave degree")]
    for case in cases[:: len(cases) // 3]:
        quality = ak.fit(polynomial(**case["args"]), reference.table("wave")).quality
        for name, expected in case["quality"].items():
            assert getattr(quality, name) == pytest.approx(expected, abs=1e-8)


def test_a_predictor_may_be_named_y_and_a_density_may_be_transformed_or_censored():
    data = {"z": [1.0, 3.0, 2.5, 7.0, 6.0], "y": [0, 1, 2, 3, 4], "seen": [1, 0, 1, 1, 0]}
    assert ak.fit(regression("log(z) ~ y"), data).check_density("z") == pytest.approx(1)
    lifetimes = ak.fit(distribution("exponential", "z", event="seen", entry="y"), data)
    assert lifetimes.check_density("z") == pytest.approx(1)
