"""What follows from the fit of a mixed model, against the dense algebra of normal effects."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.scipy.stats import norm
from matplotlib.figure import Figure
from pytest import approx
from scipy import optimize, special, stats

import akaike as ak
from akaike import shortcuts
from akaike.infer.resampling import Draws
from akaike.models import regression

RANDOM, GROUPS = np.random.default_rng(3), 8
G = np.repeat(np.arange(GROUPS), [6, 9, 7, 12, 6, 8, 10, 6])
X, H, INNER = RANDOM.normal(size=len(G)), np.arange(len(G)) % 5, 3 * G + np.arange(len(G)) % 3
Y = 2 * RANDOM.normal(size=GROUPS)[G] + (1 + RANDOM.normal(size=GROUPS)[G]) * X
Y += RANDOM.normal(size=5)[H] + 1.5 * RANDOM.normal(size=3 * GROUPS)[INNER]
Y += 0.5 * RANDOM.normal(size=len(G))
DATA = pd.DataFrame({"y": Y, "x": X, "g": [f"g{g}" for g in G], "h": H, "inner": INNER})
DATA["count"] = RANDOM.poisson(np.exp(0.5 + 0.3 * Y.clip(-4, 4)))
MIXED, PLAIN, SD = regression("y ~ x + (1 | g)"), regression("y ~ x"), "sd(Intercept | g)"
COUNTS = regression("count ~ x + (1 | g)", "poisson")


@pytest.fixture(scope="module")
def fit():
    return ak.fit(MIXED, DATA)


def by_group(theta, table=DATA):
    """Return each group's log-likelihood, for an intercept, a slope, sigma and the effects' sd."""
    a, b, sigma, sd = theta
    return np.array(
        [
            stats.multivariate_normal.logpdf(
                rows.y, a + b * rows.x, sigma**2 * np.eye(len(rows)) + sd**2
            )
            for _, rows in table.groupby("g")
        ]
    )


def estimates(fit):
    return np.array([fit.params[name] for name in ("Intercept", "x", "sigma", SD)])


def maximum(table, start):
    found = optimize.minimize(lambda theta: -by_group(theta, table).sum(), start)
    return found.x, -found.fun


def plain_by_group(fitted_to=DATA):
    line = np.polyfit(fitted_to.x, fitted_to.y, 1)
    sd = np.std(fitted_to.y - np.polyval(line, fitted_to.x))
    return np.bincount(G, stats.norm.logpdf(Y, np.polyval(line, X), sd))


def posterior(fit, design, covariance):
    """Return the means and sds of normal effects, given the data."""
    rest, sigma = Y - fit.params["Intercept"] - fit.params["x"] * X, fit.params["sigma"]
    variance = np.linalg.inv(design.T @ design / sigma**2 + np.linalg.inv(covariance))
    return variance @ design.T @ rest / sigma**2, np.sqrt(variance.diagonal())


def indicators(codes):
    return 1.0 * (codes[:, None] == np.unique(codes))


def test_effects_are_the_conditional_means_and_sds(fit):
    modes, sds = posterior(fit, indicators(G), fit.params[SD] ** 2 * np.eye(GROUPS))
    table = fit.effects["g"]
    assert list(table) == ["Intercept", "sd(Intercept)"] and table.index.name == "g"
    assert list(table.index) == sorted(set(DATA.g))
    assert table.to_numpy() == approx(np.c_[modes, sds], abs=1e-6)
    assert ak.fit(PLAIN, DATA).effects == {} and ak.fit(PLAIN, DATA).loglik_error == 0
    drawn = fit.plot("effects", ax=Figure().subplots()).lines[0].get_xdata()
    assert drawn == approx(np.sort(modes)[::-1], abs=1e-6)


def test_predictions_use_the_effects_of_known_levels(fit):
    line, modes = fit.params["Intercept"] + fit.params["x"] * X, fit.effects["g"].Intercept
    assert fit.predict() == approx(line + modes.to_numpy()[G])
    assert fit.predict(DATA[::-1]) == approx(fit.predict()[::-1])
    assert fit.predict({"x": X}, effects=False) == approx(line)
    renamed = DATA.assign(g=DATA.g.replace("g1", "new"))
    estimate, low, high = fit.predict(renamed, 0.95)
    assert estimate == approx(np.where(G == 1, line, fit.predict()))
    assert (low + high) / 2 == approx(estimate)
    assert fit.quality.residuals == approx(Y - fit.predict()) and np.isnan(fit.quality.r2_adj)
    with pytest.raises(ak.DataError, match=r"need 'g'.*effects=False"):
        fit.predict({"x": X})


def test_groups_are_the_units_of_the_sandwich_beside_any_model(fit):
    theta, steps = estimates(fit), 1e-5 * np.eye(4)
    scores = np.array([by_group(theta + h) - by_group(theta - h) for h in steps]) / 2e-5
    sandwich = fit.cov @ scores @ scores.T
    assert list(fit.robust_se.values()) == approx(np.sqrt((sandwich @ fit.cov).diagonal()), 1e-4)
    assert fit.tic == approx(2 * np.trace(sandwich) - 2 * fit.loglik)
    gaps = by_group(theta) - plain_by_group()
    comparison = ak.compare([fit, ak.fit(PLAIN, DATA)])
    assert comparison.delta_se[1] == approx(2 * np.sqrt(GROUPS) * gaps.std(ddof=1), 1e-5)
    assert comparison.rank_by("tic").score[1] == approx(ak.fit(PLAIN.per("g"), DATA).tic)


def test_an_absent_effect_has_an_sd_of_zero(fit):
    plain, held = ak.fit(PLAIN, DATA), ak.fit(MIXED.fix(**{SD: 0}), DATA)
    for small in (plain, held):
        with pytest.warns(ak.FitWarning, match="mixture"):
            test = ak.lr_test(small, fit)
        assert test.p_value == approx(stats.chi2.sf(2 * (fit.loglik - plain.loglik), 1) / 2, 1e-4)
    even = ak.compare([fit, plain], criterion=lambda loglik, k, n: 0 * k)
    assert even.average().params[SD] == approx(fit.params[SD] / 2)
    assert even.predict() == approx((fit.predict() + plain.predict()) / 2)


def test_footnotes_name_what_the_errors_could_reverse(fit):
    rough, plain = pickle.loads(pickle.dumps(fit)), ak.fit(PLAIN, DATA)
    assert rough.loglik_error == fit.loglik_error < 1e-9
    assert "integral" not in repr(fit) + repr(ak.compare([fit, plain]))
    gap = plain.aic - fit.aic
    for error, is_named in ((0.49 * gap, False), (0.51 * gap, True)):
        rough._run.known_errors[0] = error
        notes = " ".join(ak.compare([rough, plain]).table().notes)
        assert (f"reverse the order of {MIXED.name} and {PLAIN.name}" in notes) == is_named
        assert "good only to about" in notes and "good only to about" in rough.table().notes[-1]


@pytest.mark.slow
def test_leaving_out_and_drawing_groups_agree_with_refits(fit):
    start, groups = estimates(fit), sorted(set(DATA.g))
    rests = [DATA[DATA.g != g] for g in groups]
    mixed = sum(by_group(maximum(rest, start)[0])[i] for i, rest in enumerate(rests))
    plain = sum(plain_by_group(rest)[i] for i, rest in enumerate(rests))
    ranked = ak.compare([MIXED, PLAIN], DATA, criterion="loo")
    assert ranked.score == approx([-2 * mixed, -2 * plain], abs=1e-3)
    replicates = ak.bootstrap([MIXED, PLAIN], DATA, 3, seed=5).fits[MIXED.name]
    for replicate, times in zip(replicates, Draws(5).counts(np.arange(3), GROUPS), strict=True):
        drawn = enumerate(np.repeat(groups, times))
        table = pd.concat([DATA[DATA.g == g].assign(g=copy) for copy, g in drawn])
        assert replicate.loglik == approx(maximum(table, start)[1], abs=1e-4)
        assert replicate.pointwise.sum() == approx(replicate.loglik) and replicate.n == len(table)
        assert len(replicate.effects["g"]) == np.count_nonzero(times)


@pytest.mark.slow
@pytest.mark.parametrize("closed_form", [True, False])
@pytest.mark.parametrize("other", ["h", "inner"])
def test_effects_of_two_groupings_share_their_uncertainty(other, closed_form):
    model = regression(f"y ~ x + (x | g) + (1 | {other})")
    with shortcuts.turned_off(*[] if closed_form else [shortcuts.Shortcut.CLOSED_FORM]):
        fit = ak.fit(model, DATA)
        tables = fit.effects
    sds = np.array([fit.params[SD], fit.params["sd(x | g)"]])
    corr, second = fit.params["corr(Intercept, x | g)"], indicators(DATA[other].to_numpy())
    covariance = fit.params[f"sd(Intercept | {other})"] ** 2 * np.eye(2 * GROUPS + second.shape[1])
    of_one = np.outer(sds, sds) * [[1, corr], [corr, 1]]
    covariance[: 2 * GROUPS, : 2 * GROUPS] = np.kron(of_one, np.eye(GROUPS))
    design = np.hstack([indicators(G), indicators(G) * X[:, None], second])
    modes, sds = posterior(fit, design, covariance)
    g, inner = tables["g"], tables[other]
    assert np.r_[g.Intercept, g.x, inner.Intercept] == approx(modes, abs=1e-5)
    assert np.r_[g["sd(Intercept)"], g["sd(x)"], inner["sd(Intercept)"]] == approx(sds, abs=1e-5)
    line = fit.params["Intercept"] + fit.params["x"] * X
    assert fit.predict(DATA) == approx(line + design @ modes, abs=1e-4)
    if other == "h":
        with pytest.raises(ak.ModelError, match="crossed"):
            _ = fit.robust_se
        with pytest.raises(ak.ModelError, match="crossed"):
            ak.bootstrap([model], DATA, 2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*mixture")
def test_nesting_takes_the_groupings_into_account(fit):
    slopes = regression("y ~ x + (x | g)")
    big, apart = ak.fit(slopes, DATA), ak.fit(regression("y ~ x + (x || g)"), DATA)
    statistic = 2 * (big.loglik - fit.loglik)
    for small in (fit, ak.fit(slopes.fix(**{"sd(x | g)": 0}), DATA)):
        assert ak.lr_test(small, big).p_value == approx(
            stats.chi2.sf(statistic, [1, 2]).mean(), 1e-4
        )
    test = ak.lr_test(apart, big)
    assert test.p_value == approx(stats.chi2.sf(test.statistic, 1)) and not test.note
    other = regression("y ~ x + (1 | h)")
    for small in (other, other.fix(x=1.0)):
        with pytest.raises(ak.ModelError, match="not nested"):
            ak.lr_test(ak.fit(small, DATA), fit if small is not other else big)
    assert ak.compare([fit, big]).average().left_out == ["corr(Intercept, x | g)"]


@pytest.mark.slow
def test_counts_in_ragged_batches_and_subsets():
    tables = [DATA, DATA[G != 0], DATA[G == 1]]
    with pytest.warns(ak.FitWarning), ThreadPoolExecutor(1) as pool:
        fits = pickle.loads(pickle.dumps(ak.fit_many(COUNTS, tables, executor=pool)))
    assert (fits.loglik_error[:2] < 0.005).all() and np.isnan(fits.loglik_error[2])
    assert fits.effects[2]["g"].empty
    for row in range(2):
        a, b, sd = fits[row].params.values()
        modes, sds = np.zeros((2, GROUPS))
        for g in range(row, GROUPS):
            rates, total = np.exp(a + b * X[g == G]).sum(), DATA["count"][g == G].sum()
            lambert = special.lambertw(sd**2 * rates * np.exp(sd**2 * total)).real
            modes[g], sds[g] = sd**2 * total - lambert, sd / np.sqrt(1 + lambert)
        assert fits.effects[row]["g"].to_numpy() == approx(np.c_[modes, sds][row:], abs=1e-3)
        assert fits.predict(DATA)[row] == approx(np.exp(a + b * X + modes[G]), 1e-3)
    with pytest.raises(ak.ModelError, match="share random effects"):
        _ = fits[0].c_hat
    subsets = ak.compare(ak.subsets(COUNTS), DATA)
    assert sorted(subsets.names) == ["count ~ 1 + (1 | g)", "count ~ x + (1 | g)"]
    for effects in (True, False):
        each = [subsets[rank].predict(DATA, effects=effects) for rank in range(2)]
        assert subsets.predict(DATA, effects=effects) == approx(subsets.weight @ each)


@pytest.mark.slow
def test_a_users_function_is_examined_given_its_effects():
    def kernel(y, x, a=ak.real(), b=ak.real(), sigma=ak.positive()):
        return -0.5 * ((y - a - b * x) / sigma) ** 2 - jnp.log(sigma)

    def whole(y, x, a=ak.real(), b=ak.real(), sigma=ak.positive()):
        return norm.logpdf(y, a + b * x, sigma)

    for table in (DATA, DATA.assign(y=Y + 1e4 * G)):
        with pytest.raises(ak.DataError, match="constant"):
            ak.compare([ak.model(kernel).vary(a="(1 | g)"), PLAIN], table)
        ranked = ak.compare([ak.model(whole).vary(a="(1 | g)"), MIXED], table)
        assert ranked.delta == approx([0, 0], abs=1e-4)
        assert ranked[0].check_density("y") == approx(1)


@pytest.mark.slow
def test_series_within_larger_groups_are_drawn_by_those():
    @ak.model
    def lagged(y, level=ak.real(), phi=ak.real(), sigma=ak.positive()):
        return norm.logpdf(y[1:], level + phi * y[:-1], sigma)

    pairs = DATA.assign(x=DATA.groupby("inner").y.shift()).dropna()
    series = ak.bootstrap([lagged.per("inner").vary(level="(1 | g)")], DATA, 3)
    rows = ak.bootstrap([MIXED], pairs, 3)
    assert series.loglik == approx(rows.loglik, abs=1e-4) and series.n == approx(rows.n)
    assert series.original[0].tic == approx(rows.original[0].tic, abs=1e-3)
    assert series[0][0].pointwise.sum() == approx(rows.loglik[0, 0], abs=1e-4)
