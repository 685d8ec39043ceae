"""Ranking on one data set, and the ways in which a ranking can go wrong."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import akaike as ak
from declared import XY, N, X, Y, least_squares_maximum, normal, normal_maximum, quadratic

NESTED = {
    "flat": quadratic.fix(coef={1: 0, 2: 0}),
    "line": quadratic.fix(coef={2: 0}),
    "curve": quadratic,
}
LOGLIK = np.array([least_squares_maximum(X, Y, degree) for degree in range(3)])
K = np.array([2, 3, 4])


def figures(n=None, **models):
    return [ak.reported(name, loglik=ll, k=k, n=n) for name, (ll, k) in models.items()]


@pytest.mark.parametrize(
    ("criterion", "options", "score"),
    [
        ("aic", {}, -2 * LOGLIK + 2 * K),
        ("AICc", {}, -2 * LOGLIK + 2 * K * N / (N - K - 1)),
        ("BIC", {}, -2 * LOGLIK + K * np.log(N)),
        ("hqic", {}, -2 * LOGLIK + 2 * K * np.log(np.log(N))),
        ("qaic", {"c_hat": 2}, -LOGLIK + 2 * (K + 1)),
        ("qaicc", {"c_hat": 2}, -LOGLIK + 2 * (K + 1) * N / (N - K - 2)),
        (lambda loglik, k, n: max(k, 3) * n - loglik, {}, np.maximum(K, 3) * N - LOGLIK),
    ],
)
def test_scores_and_weights(criterion, options, score):
    order = np.argsort(score)
    relative = np.exp((score.min() - score[order]) / 2)
    direct = ak.compare(NESTED, XY, criterion, **options)
    for result in (direct, ak.compare(NESTED, XY).rank_by(criterion, **options)):
        assert result.names == np.array(list(NESTED))[order].tolist()
        assert result.k.tolist() == K[order].tolist()
        assert result.loglik == approx(LOGLIK[order], abs=1e-8)
        assert result.score == approx(score[order])
        assert result.delta == approx(score[order] - score.min(), abs=1e-7)
        assert result.relative_likelihood == approx(relative)
        assert result.weight == approx(relative / relative.sum())


def test_looking_up_and_showing_a_result():
    result = ak.compare(NESTED, XY)
    assert (len(result), result.criterion, result.n) == (3, "aic", N)
    assert result.best is result[result.names[0]]
    assert result["flat"].name == "flat"
    with pytest.raises(KeyError, match="Did you mean 'line'"):
        result["Line"]
    assert result.to_frame().aic.to_dict() == approx(
        dict(zip(NESTED, 2 * (K - LOGLIK), strict=True))
    )
    for text in (repr(result), result._repr_html_(), result.to_markdown(), result.to_latex()):
        assert f"{2 * (K - LOGLIK)[0]:.2f}" in text
    assert max(map(len, repr(result).splitlines())) <= 80


def test_finished_and_reported_fits_rank_together():
    paper = ak.reported("paper", loglik=LOGLIK[1] + 10, k=5, n=N)
    result = ak.compare([ak.fit(NESTED["line"], XY), paper])
    assert (result.best.name, result.delta[1]) == ("paper", approx(16))
    textbook = ak.compare(figures(a=(-49, 1), b=(-50, 1), c=(-54, 1)))
    assert textbook.relative_likelihood == approx([1, 0.368, 0.007], abs=5e-4)


def test_a_reported_fit_has_only_its_figures():
    fit = pickle.loads(pickle.dumps(ak.reported("paper", loglik=-46, k=4)))
    assert (fit.aic, fit.n, fit.status, fit.params, fit.se) == (100, None, "ok", {}, {})
    assert "loglik -46.000, k 4, AIC 100.00" in repr(fit)
    for needs_a_fit in (fit.confint, fit.predict, fit.to_frame, fit.plot, lambda: fit.loo):
        with pytest.raises(ak.ModelError, match="paper was reported"):
            needs_a_fit()


def test_finished_fits_are_kept_and_renamed_only_in_the_result():
    a, b = figures(a=(-10, 1), b=(-9, 1))
    assert ak.compare([a, b]).rank_by("aic")["a"] is a
    renamed = ak.compare({"first": a, "second": a})
    assert (renamed.names, renamed[1].name, a.name) == (["first", "second"], "second", "a")


def test_aicc_never_rewards_too_many_parameters():
    result = ak.compare(figures(5, full=(50, 6), edge=(50, 4), small=(-20, 2)), criterion="aicc")
    assert result.best.name == "small"
    assert (result.score[1:] == np.inf).all()
    assert result.weight.tolist() == [1, 0, 0]


def test_the_table_says_when_aicc_would_disagree():
    models = {"small": (-20, 2), "big": (-17.5, 4)}
    assert "picks small" in " ".join(repr(ak.compare(figures(12, **models))).split())
    assert "AICc" not in repr(ak.compare(figures(1000, **models)))


def test_one_failure_leaves_the_rest_of_the_table():
    exact = {"x": X, "y": 1 + X**2}
    with pytest.warns(ak.FitWarning, match="curve") as caught:
        result = ak.compare(NESTED, exact)
    assert len(caught) == 1
    assert (result.names[-1], result.status[-1], result.weight[-1]) == ("curve", "unbounded", 0)
    assert np.isnan([result.loglik[-1], result.score[-1]]).all()
    assert result.weight.sum() == approx(1)
    assert "not ranked" in repr(result)
    with pytest.raises(ak.FitError, match="unbounded") as raised:
        ak.fit(quadratic, exact)
    assert raised.value.fit.params["coef"] == approx([1, 0, 1], abs=1e-5)


def test_k_counts_sigma_but_no_collinear_column():
    formulas = ["y ~ x", "y ~ x + twice"]
    result = ak.compare([ak.models.regression(each) for each in formulas], XY | {"twice": 2 * X})
    assert result.k.tolist() == [3, 3]
    assert result.loglik == approx(LOGLIK[[1, 1]])
    assert result[formulas[1]].status == "unidentified"


def test_a_logged_response_is_on_the_scale_of_the_response():
    y = np.exp(Y)
    result = ak.compare([ak.models.regression(f) for f in ("y ~ 1", "log(y) ~ 1")], {"y": y})
    expected = stats.lognorm.logpdf(y, Y.std(), scale=np.exp(Y.mean())).sum()
    assert result["log(y) ~ 1"].loglik == approx(expected)


def test_a_weibull_has_no_hidden_location():
    x = 50 + np.exp(Y)
    fit = ak.fit(ak.models.distribution("weibull"), {"x": x})
    shape, _, scale = stats.weibull_min.fit(x, floc=0)
    assert (fit.k, fit.params) == (2, approx({"shape": shape, "scale": scale}, rel=1e-4))


def test_n_counts_frequencies():
    counts = np.arange(N) % 3 + 1
    fit = ak.fit(ak.models.distribution("normal", weights="w"), {"x": X, "w": counts})
    repeated = X.repeat(counts)
    assert fit.bic == approx(2 * np.log(48) - 2 * normal_maximum(repeated - repeated.mean()))


def test_results_pickle():
    result = ak.compare(NESTED, XY, lambda loglik, k, n: k - loglik)
    loaded = pickle.loads(pickle.dumps(result))
    assert repr(loaded) == repr(result)
    assert loaded.rank_by("bic").score.tolist() == result.rank_by("bic").score.tolist()
    fit = pickle.loads(pickle.dumps(result["line"]))
    assert fit.predict({"x": [2.0]}) == approx(np.polyval(np.polyfit(X, Y, 1), [2.0]))
    with pytest.raises(ak.FitError) as raised:
        ak.fit(normal, {"x": np.ones(N)})
    assert pickle.loads(pickle.dumps(raised.value)).fit.status == "unbounded"


def test_changing_the_data_afterwards_changes_no_result():
    x = X.copy()
    fit = ak.fit(normal, {"x": x})
    x[:] = 0
    assert fit.pointwise == approx(stats.norm.logpdf(X, X.mean(), X.std()))
