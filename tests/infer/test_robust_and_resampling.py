"""Robust criteria, tests, the bootstrap and the density check, against closed forms."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm, poisson
from scipy import special, stats

import akaike as ak

RANDOM = np.random.default_rng(0)
X = np.linspace(0, 4, 40)
Y = 1 + 0.5 * X + RANDOM.normal(size=40) * (0.3 + X / 2)
DATA = {"x": X, "y": Y}
DESIGN = np.c_[np.ones(40), X]
RESIDUAL = Y - DESIGN @ np.linalg.lstsq(DESIGN, Y)[0]
COUNTS = RANDOM.negative_binomial(2, 0.3, 40)


@ak.model(mean=lambda x, a, b: a + b * x)
def line(x, y, a=ak.real(), b=ak.real(), sd=ak.positive()):
    return norm.logpdf(y, a + b * x, sd)


@ak.model
def two(x, y, mx=ak.real(), my=ak.real()):
    return norm.logpdf(x, mx), norm.logpdf(y, my)


@ak.model
def series(y, phi=ak.real()):
    return norm.logpdf(y[1:], phi * y[:-1])


@ak.model(n=lambda w: w.sum())
def totals(y, w, mean=ak.real()):
    return norm.logpdf(y, mean, w**-0.5)


@ak.model
def summed(y, mean=ak.real()):
    return norm.logpdf(y, mean).sum()


@ak.model(discrete=True, response="y")
def counts(y, rate=ak.positive()):
    return poisson.logpmf(y, rate)


@pytest.fixture(scope="module")
def fit():
    return ak.fit(line, DATA)


def test_the_sandwich_of_a_line_is_whites(fit):
    bread = np.linalg.inv(DESIGN.T @ DESIGN)
    expected = np.sqrt(np.diag(bread @ (DESIGN.T * RESIDUAL**2) @ DESIGN @ bread))
    assert [fit.robust_se["a"], fit.robust_se["b"]] == pytest.approx(expected, 1e-5)


def test_tic_and_loo_of_a_line(fit):
    leverage, ss = np.diag(DESIGN @ np.linalg.pinv(DESIGN)), RESIDUAL @ RESIDUAL
    z = RESIDUAL / np.sqrt(ss / 40)
    assert fit.tic == pytest.approx(-2 * fit.loglik + 2 * leverage @ z**2 + (z**4).mean() - 1, 1e-6)
    sd = np.sqrt((ss - RESIDUAL**2 / (1 - leverage)) / 39)
    assert fit.loo == pytest.approx(-2 * stats.norm.logpdf(RESIDUAL / (1 - leverage), 0, sd).sum())


def test_tic_and_loo_are_criteria(fit):
    result = ak.compare([line.fix(b=0), line], DATA, "TIC")
    assert (result.score[0], result.rank_by("loo").score[0]) == pytest.approx((fit.tic, fit.loo))
    assert "LOO" in repr(pickle.loads(pickle.dumps(result.rank_by("loo"))))
    many = ak.compare_many([line, line.fix(b=0)], ak.stacked({"y": [Y, Y]}, {"x": X}), "tic")
    assert many.total().score[0] == pytest.approx(2 * fit.tic)


def test_redundant_parameters_change_neither_tic_nor_loo(fit):
    @ak.model
    def doubled(x, y, a=ak.real(), b=ak.real(), c=ak.real(), sd=ak.positive()):
        return norm.logpdf(y, a + (b + c) * x, sd)

    same = ak.fit(doubled, DATA)
    assert (same.tic, same.robust_se["a"]) == pytest.approx((fit.tic, fit.robust_se["a"]), 1e-5)
    assert same.loo == pytest.approx(fit.loo)


@pytest.mark.parametrize("size", [40, 25])
def test_two_samples_leave_out_one_observation_at_a_time(size):
    gaps = [(v - v.mean()) * len(v) / (len(v) - 1) for v in (X[:size], Y)]
    expected = -2 * stats.norm.logpdf(np.concatenate(gaps)).sum()
    assert ak.fit(two, {"x": X[:size], "y": Y}).loo == pytest.approx(expected)


def test_a_level_that_occurs_once_has_no_loo():
    @ak.model
    def means(group, y, mean=ak.real(shape="group")):
        return norm.logpdf(y, mean[group])

    with pytest.warns(ak.FitWarning, match="observation 4"):
        assert np.isnan(ak.fit(means, {"group": list("aabbc"), "y": Y[:5]}).loo)


@pytest.mark.parametrize(
    ("model", "words"), [(series, "independent"), (totals, "frequencies"), (summed, "summing")]
)
def test_models_without_single_observations_are_refused(model, words):
    data = {"y": Y, "w": COUNTS + 1}
    fit = ak.fit(model, data)
    calls = [lambda: fit.tic, lambda: fit.loo, lambda: fit.robust_se, lambda: ak.vuong(fit, fit)]
    calls += [lambda: ak.compare([fit]).delta_se]
    for call in calls + [lambda: ak.bootstrap([model], data, 5)] * (model is not summed):
        with pytest.raises(ak.ModelError, match=words):
            call()


def test_the_likelihood_ratio_test(fit):
    small = ak.fit(line.fix(b=0), DATA)
    test, expected = ak.lr_test(small, fit), 40 * np.log(Y.var() / RESIDUAL.var())
    assert (test.statistic, test.df, test.note) == (pytest.approx(expected), 1, "")
    assert test.p_value == pytest.approx(stats.chi2.sf(expected, 1), 1e-6)
    with pytest.raises(ak.ModelError, match="smaller model first"):
        ak.lr_test(fit, small)
    with pytest.raises(ak.DataError, match="different data"):
        ak.lr_test(small, ak.fit(line, {"x": X, "y": Y + 1}))
    with pytest.raises(ak.ModelError, match="not nested"):
        ak.lr_test(ak.fit(line.fix(b=0, sd=1), DATA), ak.fit(line.fix(a=0), DATA))


@pytest.mark.parametrize("restricted", [True, False])
def test_a_null_on_a_bound_halves_the_p_value(restricted):
    spread = ak.model(lambda y, tau=ak.positive(): norm.logpdf(y, 0, jnp.sqrt(1 + tau)))
    null = spread.fix(tau=0) if restricted else ak.model(lambda y: norm.logpdf(y))
    data = {"y": 1.2 * Y / np.sqrt(np.mean(Y**2))}
    with pytest.warns(ak.FitWarning, match="tau on a bound"):
        test = ak.lr_test(ak.fit(null, data), ak.fit(spread, data))
    assert test.p_value == pytest.approx(stats.chi2.sf(40 * (0.44 - np.log(1.44)), 1) / 2, 1e-6)


def test_an_empty_component_has_no_p_value():
    @ak.model
    def mixed(y, share=ak.unit(), shift=ak.real()):
        return jnp.log((1 - share) * norm.pdf(y) + share * norm.pdf(y, shift))

    big = ak.fit(mixed, DATA)
    for null in (mixed.fix(share=0), mixed.fix(share=0, shift=1)):
        with pytest.warns(ak.FitWarning, match="no meaning"):
            assert np.isnan(ak.lr_test(ak.fit(null, DATA), big).p_value)


def test_vuong_and_delta_se():
    result = ak.compare([line.fix(a=0), line.fix(b=0)], DATA)
    gaps = [Y - X * (X @ Y) / (X @ X), Y - Y.mean()]
    a, b = (stats.norm.logpdf(gap, 0, np.sqrt(np.mean(gap**2))) for gap in gaps)
    test, z = ak.vuong(result["line[a=0]"], result["line[b=0]"]), stats.ttest_1samp(a - b, 0)[0]
    assert (test.statistic, test.p_value) == pytest.approx((z, 2 * stats.norm.sf(abs(z))), 1e-6)
    assert result.delta_se == pytest.approx([0, 2 * np.sqrt(40) * np.std(a - b, ddof=1)])


def test_a_useless_parameter_gets_a_footnote():
    data = {"x": X, "y": RESIDUAL + 0.05 * X}
    assert "Arnold" in repr(ak.compare([line, line.fix(b=0)], data))
    assert "Arnold" not in repr(ak.compare([line, line.fix(b=0)], DATA))
    assert "Arnold" not in repr(ak.compare([line.fix(a=0), line.fix(a=0.1, b=0)], data))


def test_replicates_are_fits_to_the_same_resampled_rows():
    result = ak.bootstrap([line, line.fix(b=0), summed.fix(mean=0).named("sum")], DATA, 60, seed=3)
    result = pickle.loads(pickle.dumps(result))
    for i in (0, 59):
        x, y = (result[i]["line"].derived(f).estimate for f in (lambda x: x, lambda y: y))
        assert set(zip(x, y, strict=True)) < set(zip(X, Y, strict=True))
        spreads = np.std(y - np.polyval(np.polyfit(x, y, 1), x)), y.std()
        expected = [-20 * (np.log(2 * np.pi * sd**2) + 1) for sd in spreads]
        assert result.loglik[i] == pytest.approx([*expected, stats.norm.logpdf(y).sum()])
        assert result[i]["line"].pointwise.sum() == pytest.approx(expected[0])
    slopes = result.fits["line"].params["b"]
    assert result.confint(0.9)["line"]["b"] == pytest.approx(np.quantile(slopes, [0.05, 0.95]))
    assert result.frequency.sum() == 1
    assert result.original.names[0] == "line"
    np.testing.assert_allclose(ak.bootstrap(line, DATA, 9, 3).fits["line"].params["b"], slopes[:9])
    assert ak.bootstrap(line, DATA, 9, 4).loglik[0, 0] != result.loglik[0, 0]
    with pytest.raises(ak.DataError, match="different data"):
        ak.lr_test(result[0]["line[b=0]"], result[1]["line"])


@pytest.mark.parametrize("size", [10, 5000])
def test_each_sample_is_resampled_within_itself(size):
    x = np.random.default_rng(1).normal(size=size)
    fits = ak.bootstrap([two], {"x": x, "y": Y}, 400).fits["two"]
    for name, sample in (("mx", x), ("my", Y)):
        assert fits.params[name].std() == pytest.approx(sample.std() / np.sqrt(len(sample)), 0.12)
    assert fits[7].pointwise.sum() == pytest.approx(fits.loglik[7])


def test_quality_counts_the_coefficients_of_the_mean(fit):
    r2 = np.corrcoef(X, Y)[0, 1] ** 2
    assert (fit.quality.r2, fit.quality.r2_adj) == pytest.approx((r2, 1 - (1 - r2) * 39 / 38))
    table = ak.compare([line, line.fix(b=0)], DATA).to_frame(quality=True)
    assert table.aic_rss["line[b=0]"] == pytest.approx(40 * np.log(Y.var()) + 2)
    with pytest.raises(ak.ModelError, match="mean="):
        ak.fit(two, DATA).quality  # noqa: B018
    with pytest.raises(ak.ModelError, match="response="):
        ak.fit(ak.model(two.function, mean=lambda mx: mx), DATA).quality  # noqa: B018


def test_c_hat_of_a_users_counts(fit):
    assert ak.fit(counts, {"y": COUNTS}).c_hat == pytest.approx(COUNTS.var(ddof=1) / COUNTS.mean())
    with pytest.raises(ak.ModelError, match="discrete=True"):
        fit.c_hat  # noqa: B018


def kernel(y, mean=ak.real(), sd=ak.positive()):
    return -jnp.log(sd) - 0.5 * ((y - mean) / sd) ** 2


def beta(y, a=ak.positive()):
    return jnp.log(a) + (a - 1) * jnp.log(y)


@pytest.mark.parametrize(
    ("model", "y", "total"),
    [
        (line, Y, 1),
        (two, Y, 1),
        (summed, Y, 1),
        (counts, COUNTS + 1_000_000, 1),
        (ak.model(kernel), 1e6 + Y / 100, np.sqrt(2 * np.pi)),
        (ak.model(lambda y, r=ak.positive(): jnp.log(r) - r * y), COUNTS, 1),
        (ak.model(beta), np.linspace(0.001, 0.6, 40), 1),
        (ak.model(lambda y, p=ak.unit(): y * jnp.log(p) + (1 - y) * jnp.log1p(-p)), COUNTS % 2, 1),
        (ak.model(lambda y, r=ak.positive(): y * jnp.log(r) - r), COUNTS, np.inf),
        (
            ak.model(
                lambda y, c, r=ak.positive(): y * jnp.log(r) - r - c,
                prepare=lambda y: {"c": special.gammaln(y + 1.0)},
            ),
            COUNTS,
            1,
        ),
    ],
)
def test_check_density(model, y, total):
    assert ak.fit(model, {"x": X, "y": y}).check_density("y") == pytest.approx(total, 1e-6)


def test_check_density_takes_a_support_and_names_the_columns(fit):
    mean, sd = fit.params["a"], fit.params["sd"]
    assert fit.check_density("y", (mean, mean + sd), [0]) == pytest.approx(stats.norm.cdf(1) - 0.5)
    with pytest.raises(ak.DataError, match="reads x, y"):
        fit.check_density("z")
