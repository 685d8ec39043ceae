"""Predictions mean on new data what they meant in the fit, and intervals hold what is possible."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from jax.scipy.stats import norm
from scipy import optimize, special, stats

import akaike as ak
from akaike.models import curve, distribution, polynomial, regression

R, P = ak.real(), ak.positive()
RANDOM, Z = np.random.default_rng(4), stats.norm.isf(0.025)
TABLE = pd.DataFrame({"x": np.linspace(1, 5, 13), "u": RANDOM.normal(size=13)})
TABLE["y"] = 2 + TABLE.x + RANDOM.normal(0, 0.7, 13)
NEW = {"x": np.array([2.5, 7.0]), "u": np.array([0.0, 1.0])}
OLS = smf.ols("y ~ x", TABLE).fit()


def straight(x, a=R, b=R):
    return a + b * x


@pytest.mark.parametrize("model", [regression("y ~ x"), polynomial(1), curve(straight)])
def test_least_squares_agrees_with_ols(model):
    fit = ak.fit(model, TABLE)
    np.testing.assert_allclose(fit.cov[:2, :2], OLS.cov_params(), 1e-4)
    for method in ("wald", "profile"):
        ends = np.hstack([np.reshape(each, (2, -1)) for each in fit.confint(0.9, method).values()])
        np.testing.assert_allclose(ends[:, :2].T, OLS.conf_int(0.1), 1e-4)
    band = OLS.get_prediction(pd.DataFrame(NEW)).conf_int()
    np.testing.assert_allclose(np.transpose(fit.predict(NEW, 0.95)[1:]), band, 1e-4)
    sigma = np.sqrt(OLS.ssr / 13)
    assert fit.loglik == pytest.approx(OLS.llf)
    assert (fit.params["sigma"], fit.se["sigma"]) == pytest.approx((sigma, sigma / 26**0.5), 1e-4)
    assert fit.derived(lambda sigma: sigma).confint() == pytest.approx(fit.confint()["sigma"])
    assert [*fit.robust_se.values()][-1] == pytest.approx(
        ak.fit(polynomial(1), TABLE).robust_se["sigma"], 1e-4
    )


def test_batches_restrictions_and_known_errors():
    fits = ak.fit_many(regression("y ~ x"), [TABLE, TABLE[:6]])
    short = smf.ols("y ~ x", TABLE[:6]).fit()
    np.testing.assert_allclose(
        np.transpose(fits.confint()["x"]), [each.conf_int().loc["x"] for each in (OLS, short)]
    )
    assert ak.fit(regression("y ~ x + u").fix(u=0), TABLE).se["x"] == pytest.approx(OLS.bse["x"])
    known = ak.fit(regression("y ~ x").fix(sigma=1.0), TABLE)
    assert np.ptp(known.confint()["x"]) == pytest.approx(2 * Z * OLS.bse["x"] / np.sqrt(OLS.scale))


def test_intervals_of_a_small_regression_cover():
    y = TABLE.x.to_numpy() + np.random.default_rng(0).normal(size=(4000, 13))
    low, high = ak.fit_many(regression("y ~ x"), ak.stacked({"y": y}, {"x": TABLE.x})).confint()[
        "x"
    ]
    assert np.mean((low < 1) & (high > 1)) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("c_hat", [None, 3.0])
@pytest.mark.parametrize("as_subsets", [False, True])
def test_averages_take_the_corrected_errors_and_c_hat(as_subsets, c_hat):
    formulas = ["y ~ 1", "y ~ x", "y ~ u", "y ~ x + u"]
    models = ak.subsets(regression(formulas[-1])) if as_subsets else map(regression, formulas)
    result = ak.compare(models, TABLE, "qaic" if c_hat else "aic", c_hat=c_hat)
    fits = [smf.ols(name, TABLE).fit() for name in result.names]

    def pooled(estimates, errors):
        mean = result.weight @ np.array(estimates)
        squares = (c_hat or 1) * np.square(errors) + np.square(estimates - mean)
        return mean, np.sqrt(result.weight @ squares)

    slopes = pooled(*([getattr(f, k).get("u", 0.0) for f in fits] for k in ("params", "bse")))
    assert (result.average().params["u"], result.average().se["u"]) == pytest.approx(slopes)
    found = [each.get_prediction(pd.DataFrame(NEW)) for each in fits]
    mean, se = pooled([each.predicted_mean for each in found], [each.se_mean for each in found])
    t = stats.t.isf(0.025, 1 / (result.weight @ [1 / each.df_resid for each in fits]))
    np.testing.assert_allclose(result.predict(NEW, 0.95), [mean, mean - t * se, mean + t * se])


@pytest.mark.parametrize(
    ("models", "left_out"),
    [
        ([regression("y ~ x"), regression("log(y) ~ x")], ["Intercept", "x", "sigma"]),
        ([regression("y ~ x"), regression("y ~ x", link="log")], ["Intercept", "x"]),
        ([polynomial(1), polynomial(2, x="u")], ["coef"]),
        ([distribution(name, "y") for name in ("weibull", "loglogistic")], ["shape", "scale"]),
    ],
)
def test_parameters_on_different_scales_are_not_averaged(models, left_out):
    average = ak.compare(models, TABLE).average()
    assert sorted(average.left_out) == sorted(left_out)
    assert left_out[0] in repr(average).splitlines()[-1]


LIVES = {"x": [6, 7, 10, 13, 22, 9, 20, 32], "event": [1, 1, 1, 1, 1, 0, 0, 0]}


def alive(shape, scale):
    return jnp.exp(-((6 / scale) ** shape))


@pytest.fixture(scope="module")
def weibull():
    return ak.fit(distribution("weibull", event="event"), LIVES)


def test_an_interval_is_the_range_over_the_ellipse(weibull):
    estimates = np.array([*weibull.params.values()])
    root = np.linalg.cholesky(weibull.cov / np.outer(estimates, estimates))
    angles = np.linspace(0, 2 * np.pi, 20_000)
    shape, scale = estimates[:, None] * np.exp(Z * root @ [np.cos(angles), np.sin(angles)])
    around = np.exp(-((6 / scale) ** shape))
    low, high = weibull.derived(alive).confint()
    assert (low, high) == pytest.approx((around.min(), around.max()), abs=1e-6)
    dead = weibull.derived(lambda shape, scale: 1 - alive(shape, scale)).confint()
    assert dead == pytest.approx((1 - high, 1 - low))


def test_a_pickled_estimate_keeps_its_intervals(weibull):
    found = weibull.derived(alive)
    again = pickle.loads(pickle.dumps(found))
    assert again.confint() == pytest.approx(found.confint(), abs=1e-12)
    assert again.confint(0.87) == pytest.approx(found.confint(0.87), abs=2e-3)


def test_extremes_and_poles_inside_the_interval():
    fit = ak.fit(ak.model(lambda y, a=R: norm.logpdf(y, a)), {"y": [0.0, 0.5, 1.0, 0.5]})
    assert fit.derived(lambda a: a**2).confint() == pytest.approx((0, (0.5 + Z / 2) ** 2), abs=1e-6)
    assert fit.derived(lambda a: 1 / a).confint() == (-np.inf, np.inf)
    assert fit.derived(lambda a: jnp.log(a)).confint() == pytest.approx(
        (-np.inf, np.log(0.5 + Z / 2))
    )
    assert fit.derived(lambda a: jnp.sqrt(a)).confint()[0] == pytest.approx(0, abs=1e-3)


def test_an_averaged_probability_stays_one():
    def free(x, event, shape=P, scale=P):
        return event * jnp.log(shape / scale * (x / scale) ** (shape - 1)) - (x / scale) ** shape

    result = ak.compare([ak.model(free), ak.model(free).fix(shape=1)], LIVES)
    low, high = result.derived(alive).confint()
    assert 0 < low < high < 1
    dead = result.derived(lambda shape, scale: 1 - alive(shape, scale)).confint()
    assert dead == pytest.approx((1 - high, 1 - low), abs=1e-4)


@pytest.mark.parametrize(
    ("order", "rows"), [(lambda x: x, 5000), (jnp.cumsum, 40), (jnp.cumsum, 300)]
)
def test_the_band_of_a_users_mean(order, rows):
    def share(x, b):
        return 1 - jnp.exp(-b * order(x))

    data = {"x": np.full(6, 0.3), "y": [0.1, 0.6, 0.4, 0.9, 0.5, 1.0]}
    fit = ak.fit(ak.model(lambda x, y, b=P: norm.logpdf(y, share(x, b), 0.3), mean=share), data)
    x = np.linspace(0.01, 3, rows) / (rows if order is jnp.cumsum else 1)
    mean, low, high = fit.predict({"x": x}, 0.95)
    assert ((low > 0) & (low < mean) & (mean < high) & (high < 1)).all()
    with jax.enable_x64(True):
        expected = [share(x, b) for b in fit.confint()["b"]]
    if rows == 300:  # past a few hundred linked rows, the band is made on the logit scale
        reach = Z * fit.se["b"] * np.cumsum(x) / mean
        expected = special.expit(special.logit(mean) + np.array([-reach, reach]))
    np.testing.assert_allclose([low, high], expected, atol=1e-8)


def test_a_probit_band_is_that_of_the_predictor():
    table = TABLE.assign(hit=[0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1])
    fit = ak.fit(regression("hit ~ x", "binomial", link="probit"), table)
    ends = stats.norm.cdf(fit.confint()["Intercept"])
    np.testing.assert_allclose(np.ravel(fit.predict({"x": [0.0]}, 0.95)[1:]), ends)


def on_z(prepare, **options):
    return ak.model(
        lambda y, z, a=R, b=R, sd=P: norm.logpdf(y, a + b * z, sd),
        mean=lambda z, a, b: a + b * z,
        prepare=lambda x: {"z": prepare(x)},
        **options,
    )


@pytest.mark.parametrize(
    "prepare",
    [
        lambda x: (x - x.mean()) / x.std(),
        lambda x: x / x.max(),
        lambda x: x - x[0],
        lambda x: np.arange(len(x)),
    ],
)
def test_prepare_that_reads_other_rows_is_refused_on_new_data(prepare):
    fit = ak.fit(on_z(prepare), TABLE)
    assert fit.predict(TABLE) == pytest.approx(OLS.fittedvalues.to_numpy(), 1e-6)
    with pytest.raises(ak.ModelError, match=r"'z'.*depends on other rows"):
        fit.predict(NEW)


def test_prepare_keeps_the_fitted_summaries():
    def mean(x, centre, a, b):
        return a + b * (x - centre)

    @ak.model(prepare=lambda x: {"centre": x.mean()}, mean=mean)
    def centred(x, y, centre, a=R, b=R, sd=P):
        return norm.logpdf(y, mean(x, centre, a, b), sd)

    expected = OLS.predict(pd.DataFrame(NEW)).to_numpy()
    for model in (centred, on_z(lambda x: x - x.min()), on_z(lambda x: 2 * x)):
        assert ak.fit(model, TABLE).predict(NEW) == pytest.approx(expected, 1e-6)
        moved = TABLE.assign(x=TABLE.x + 1, y=TABLE.y + OLS.params["x"])
        assert ak.fit_many(model, [TABLE, moved]).predict(NEW) == pytest.approx(
            np.array([expected] * 2), 1e-6
        )


def test_a_new_series_has_its_own_lags_and_sums():
    x = np.array([3.0, 1.0, 4.0])
    for prepare, rows in [(lambda x: np.r_[0, x[:-1]], None), (np.cumsum, "sequential")]:
        fit = ak.fit(on_z(prepare, rows=rows), TABLE)
        assert fit.predict({"x": x}) == pytest.approx(
            fit.params["a"] + fit.params["b"] * prepare(x)
        )


def test_prepare_keeps_the_values_of_its_time():
    now = {"cap": 9.0}
    fit = ak.fit(on_z(lambda x: np.minimum(x, now["cap"])), TABLE)
    now["cap"] = 6.0  # which no fitted row would show
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert each.predict(NEW) == pytest.approx(OLS.predict(pd.DataFrame(NEW)).to_numpy(), 1e-6)


@pytest.mark.parametrize("centre", [jnp.mean, jnp.median, jnp.min])
def test_a_mean_that_pools_rows_is_refused_on_new_data(centre):
    fit = ak.fit(curve(lambda x, a=R, b=R: a + b * (x - centre(x))), TABLE)
    assert fit.predict(TABLE) == pytest.approx(OLS.fittedvalues.to_numpy(), 1e-6)
    with pytest.raises(ak.ModelError, match="depends on all rows"):
        fit.predict({"x": [7.0]})


def test_a_mean_that_measures_from_its_first_row():
    fit = ak.fit(curve(lambda x, a=R, b=R: a + b * (x - x[0])), TABLE)
    expected = OLS.predict(pd.DataFrame({"x": [1.0, 7.0]})).to_numpy()
    assert fit.predict({"x": [1.0, 7.0]}) == pytest.approx(expected, 1e-6)
    with pytest.raises(ak.ModelError, match="measures from one row"):
        fit.predict(NEW)


def test_conditions_that_are_added_in_a_formula_count():
    fit = ak.fit(regression("y ~ I((x > 2) + (u > 0))"), TABLE)
    counted = TABLE.assign(count=1 * (TABLE.x > 2) + 1 * (TABLE.u > 0))
    assert fit.loglik == pytest.approx(smf.ols("y ~ count", counted).fit().llf)


def test_what_the_data_do_not_determine_has_no_error():
    @ak.model
    def graded(y, shift=R, cut=ak.ordered(2)):
        return jnp.log(jnp.diff(jax.nn.sigmoid(cut - shift), prepend=0.0, append=1.0)[y])

    data = {"y": np.repeat([0, 1, 2], [20, 30, 25])}
    fit = ak.fit(graded, data)
    assert np.isnan([fit.se["shift"], *fit.se["cut"], *fit.robust_se["cut"]]).all()
    expected = (1 / 20 + 1 / 55) ** 0.5, (1 / 50 + 1 / 25) ** 0.5  # of two cumulative logits
    assert ak.fit(graded.fix(shift=0), data).se["cut"] == pytest.approx(expected, 1e-4)


def test_shares_beside_an_empty_one_keep_their_errors():
    fit = ak.fit(ak.model(lambda y, p=ak.simplex(3): jnp.log(p[y])), {"y": [0] * 5 + [2] * 15})
    assert fit.se["p"] == pytest.approx(
        [(3 / 320) ** 0.5, np.nan, (3 / 320) ** 0.5], 1e-3, nan_ok=True
    )


def test_a_bootstrap_resamples_or_refuses():
    data = {"y": TABLE.y, "group": np.arange(13) % 4}

    @ak.model(rows="independent")
    def totals(y, group, mu=R, sd=P):
        return norm.logpdf(jax.ops.segment_sum(y, group, 4), mu, sd)

    with pytest.raises(ak.ModelError, match="which row each term"):
        ak.bootstrap([totals], data, 20)

    @ak.model(rows="independent")
    def summed(y, mu=R):
        return jax.lax.scan(lambda total, y: (total + norm.logpdf(y, mu), None), 0.0, y)[0]

    with pytest.raises(ak.ModelError, match="independent observations"):
        ak.bootstrap([summed], data, 20)


def test_a_nonlinear_curve_divides_by_its_residual_degrees_of_freedom():
    fit = ak.fit(curve(lambda x, a=P, b=R: a * x**b), TABLE)
    _, cov = optimize.curve_fit(lambda x, a, b: a * x**b, TABLE.x, TABLE.y)
    # scipy leaves out the curvature of the mean, which is worth a few per cent here.
    assert [fit.se["a"], fit.se["b"]] == pytest.approx(np.sqrt(np.diag(cov)), 0.03)
