"""Groups are the independent units of a model with `per`, and a series has conditional ones."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.scipy.stats import norm
from scipy import stats

import akaike as ak
from akaike.infer.resampling import Draws
from panel import PANEL, lagged, least_squares, pairs, panel

LINE, FLAT = ak.models.regression("y ~ x"), ak.models.regression("y ~ 1")


def line_of(table):
    """Return the coefficients of least squares, highest power first, and the sd of the maximum."""
    coefficients = np.polyfit(table.x, table.y, 1)
    return coefficients, np.std(table.y - np.polyval(coefficients, table.x))


def under_line(table, coefficients, sd):
    return pd.Series(stats.norm.logpdf(table.y, np.polyval(coefficients, table.x), sd))


def sandwich(scores, information):
    """Return the robust errors, and the trace that TIC counts."""
    bread = np.linalg.inv(information)
    meat = np.asarray(scores).T @ np.asarray(scores)
    return np.sqrt(np.diag(bread @ meat @ bread)), np.trace(bread @ meat)


def scores_of_lags(rows):
    phi, sd, _ = least_squares(rows)
    z = (rows.y - phi * rows.before) / sd
    scores = pd.DataFrame({"phi": z * rows.before / sd, "sd": (z**2 - 1) / sd})
    return scores, np.diag([rows.before @ rows.before, 2 * len(rows)]) / sd**2


def test_a_regression_has_the_cluster_sandwich_with_no_correction():
    design = np.c_[np.ones(len(PANEL)), PANEL.x]
    residuals = (PANEL.y - np.polyval(line_of(PANEL)[0], PANEL.x)).to_numpy()
    scores = pd.DataFrame(design * residuals[:, None]).groupby(PANEL.id).sum()
    found = ak.fit(LINE.per("id"), PANEL).robust_se
    expected, _ = sandwich(scores, design.T @ design)
    assert [found["Intercept"], found["x"]] == pytest.approx(expected)


def test_a_distribution_has_the_cluster_sandwich_of_its_mean():
    totals = (PANEL.y - PANEL.y.mean()).groupby(PANEL.id).sum()
    found = ak.fit(ak.models.distribution("normal", x="y").per("id"), PANEL).robust_se
    assert found["mean"] == pytest.approx(np.linalg.norm(totals) / len(PANEL))


def test_grouped_series_have_the_sandwich_tic_and_loo_of_their_groups():
    fit, rows = ak.fit(lagged.per("id"), PANEL), pairs(PANEL)
    scores, information = scores_of_lags(rows)
    errors, size = sandwich(scores.groupby(rows.id).sum(), information)
    assert list(fit.robust_se.values()) == pytest.approx(errors, 1e-4)
    assert fit.tic == pytest.approx(2 * size - 2 * fit.loglik, 1e-5)
    total = 0.0
    for subject, own in rows.groupby("id"):
        phi, sd, _ = least_squares(rows[rows.id != subject])
        total += stats.norm.logpdf(own.y, phi * own.before, sd).sum()
    assert fit.loo == pytest.approx(-2 * total, 1e-6)


def test_a_regression_leaves_out_whole_groups():
    refits = (under_line(own, *line_of(PANEL[PANEL.id != k])) for k, own in PANEL.groupby("id"))
    assert ak.fit(LINE.per("id"), PANEL).loo == pytest.approx(-2 * sum(map(np.sum, refits)))
    with pytest.warns(ak.FitWarning, match="without group 's3'"):
        lone = ak.fit(LINE.per("id"), PANEL.assign(x=PANEL.x * (PANEL.id == "s3"))).loo
    assert np.isnan(lone)


def test_a_model_without_groups_takes_those_of_the_other():
    gaps = under_line(PANEL, *line_of(PANEL)) - under_line(PANEL, [PANEL.y.mean()], np.std(PANEL.y))
    se = np.sqrt(8) * gaps.groupby(PANEL.id).sum().std()
    result = ak.compare([LINE.per("id"), FLAT], PANEL)
    assert result.delta_se.max() == pytest.approx(2 * se)
    with pytest.warns(ak.FitWarning, match="nested"):
        test = ak.vuong(result["y ~ 1"], result["y ~ x"])
    assert test.statistic == pytest.approx(-gaps.sum() / se)
    assert set(ak.compare([LINE, LINE.per("id")], PANEL).names) == {"y ~ x", "y ~ x per id"}
    with pytest.raises(ak.DataError, match="divide the rows differently"):
        ak.vuong(result["y ~ x"], ak.fit(FLAT.per("t"), PANEL))


def resampled(table, seed, replicate):
    """Return each drawn subject's rows, as often as it was drawn."""
    times = dict(
        zip(PANEL.id.unique(), Draws(seed).counts(np.array([replicate]), 8)[0], strict=True)
    )
    return table.loc[table.index.repeat(table.id.map(times))]


def test_the_bootstrap_draws_whole_groups_for_all_models():
    result = pickle.loads(pickle.dumps(ak.bootstrap([FLAT.per("id"), LINE], PANEL, 20, seed=1)))
    for i in (0, 19):
        table = resampled(PANEL, 1, i)
        loglik = under_line(table, *line_of(table)).sum()
        assert (result.loglik[i, 1], result.n[i]) == (pytest.approx(loglik), len(table))
    assert result[19]["y ~ x"].pointwise.sum() == pytest.approx(loglik)


def test_the_bootstrap_draws_whole_series():
    fits = ak.bootstrap(lagged.per("id"), PANEL, 20, seed=1).fits["lagged"]
    rows = resampled(pairs(PANEL), 1, 7)
    phi, _, loglik = least_squares(rows)
    assert (fits.params["phi"][7], fits.loglik[7]) == pytest.approx((phi, loglik), 1e-5)
    assert fits.n[7] == len(rows)
    assert fits[7].pointwise.sum() == pytest.approx(loglik)


def test_too_few_groups_are_refused():
    one = PANEL.assign(id="only")
    fit = ak.fit(LINE.per("id"), one)
    calls = [lambda: fit.robust_se, lambda: fit.tic, lambda: fit.loo, lambda: ak.vuong(fit, fit)]
    for call in [*calls, lambda: ak.bootstrap(LINE.per("id"), one, 5)]:
        with pytest.raises(ak.ModelError, match="two or more independent groups"):
            call()
    fits = ak.fit_many(LINE.per("id"), [PANEL, PANEL.assign(id=np.where(PANEL.t < 3, "a", "b"))])
    with pytest.warns(ak.FitWarning, match="3 parameters and only 2 groups of 'id'"):
        assert np.isnan(fits.robust_se["x"]).tolist() == [False, True]


def test_a_series_has_the_sandwich_of_its_conditional_densities():
    table = panel([60])
    fit = ak.fit(lagged, table)
    errors, size = sandwich(*scores_of_lags(pairs(table)))
    assert list(fit.robust_se.values()) == pytest.approx(errors, 1e-4)
    assert fit.tic == pytest.approx(2 * size - 2 * fit.loglik, 1e-5)


@pytest.mark.slow
def test_garch_has_the_sandwich_of_bollerslev_and_wooldridge():
    @ak.model
    def garch(y, mu=ak.real(), w=ak.positive(), a=ak.unit(), b=ak.unit()):
        squares = (y - mu) ** 2
        h = jax.lax.scan(lambda h, e: (w + a * e + b * h, h), squares.mean(), squares)[1]
        return norm.logpdf(y, mu, jnp.sqrt(h))

    y, h = np.random.default_rng(2).standard_t(8, 800), 1.0
    for t in range(len(y)):
        y[t] *= np.sqrt(h)
        h = 0.1 + 0.15 * y[t] ** 2 + 0.7 * h

    def terms(point):
        mu, w, a, b = point
        h = [np.mean((y - mu) ** 2)]
        for value in y[:-1]:
            h.append(w + a * (value - mu) ** 2 + b * h[-1])
        return stats.norm.logpdf(y, mu, np.sqrt(h))

    def slopes(function, point):
        return (
            np.array([function(point + s) - function(point - s) for s in 1e-5 * np.eye(4)]) / 2e-5
        )

    fit = ak.fit(garch, {"y": y})
    point = np.array(list(fit.params.values()))
    hessian = slopes(lambda point: slopes(terms, point).sum(1), point)
    errors, _ = sandwich(slopes(terms, point).T, -hessian)
    assert list(fit.robust_se.values()) == pytest.approx(errors, 2e-3)
