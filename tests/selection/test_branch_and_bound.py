"""Branch and bound against full listing."""

import warnings

import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike.models import regression
from akaike.selection.least_squares import LeastSquares
from subset_problems import KINDS, problem

slow = pytest.mark.slow


@pytest.fixture
def visited(monkeypatch):
    """Count the subsets that a linear search looks at. Nothing else here touches internals."""
    visited, without = [], LeastSquares.without

    def counted(self, subsets, rows, terms):
        visited.append(len(rows))
        return without(self, subsets, rows, terms)

    monkeypatch.setattr(LeastSquares, "without", counted)
    return visited


def assert_top_is_the_head(model, data, top, criterion, c_hat=None, **choices):
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        whole = ak.compare(ak.subsets(model, **choices), data, criterion, c_hat=c_hat)
        best = ak.compare(ak.subsets(model, top=top, **choices), data, criterion, c_hat=c_hat)
    assert len(best) == min(top, len(whole))
    np.testing.assert_allclose(best.score, whole.score[:top], atol=1e-6, rtol=0)
    # Rounding may order models whose scores agree to that tolerance.
    scores = dict(zip(whole.names, whole.score, strict=True))
    np.testing.assert_allclose([scores[name] for name in best.names], best.score, atol=1e-6, rtol=0)
    return best, whole


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(s, marks=slow) for s in range(2, 24))])
@pytest.mark.parametrize("kind", KINDS)
def test_top_is_the_head_of_the_listing(kind, seed):
    model, data = problem(kind, seed)
    criterion, top = ["aicc", "bic", "aic", "hqic"][seed % 4], [10, 3, 1, 40, 300][seed % 5]
    choices = [{}, {"max_terms": 4}, {"keep": ["x1"]}][seed % 3]
    best, whole = assert_top_is_the_head(model, data, top, criterion, **choices)
    if kind not in ("nearly", "precise", "years") and not np.isnan(best.score).any():
        assert best.names == whole.names[:top]


def test_infinite_scores_fill_the_table_in_order():
    best, whole = assert_top_is_the_head(*problem("few_rows", 0), 100, "aicc")
    assert np.isinf(best.score[-7:]).all() and best.names == whole.names[:100]


@pytest.mark.parametrize(
    ("family", "kind", "size"),
    [
        ("binomial", "plain", 8),
        pytest.param("binomial", "collinear", 7, marks=slow),
        pytest.param("binomial", "ties", 8, marks=slow),
        pytest.param("negative_binomial", "plain", 7, marks=slow),
    ],
)
def test_top_for_other_families(family, kind, size):
    best, _ = assert_top_is_the_head(*problem(kind, 3, size, family), 6, "qaicc", c_hat=1.5)
    assert any("global" in note for note in best.table().notes) == (family != "binomial")


@slow
def test_top_with_separation():
    model, data = problem("plain", 5, 6, "binomial")
    data["x5"] = data["y"] * (data["x5"] > 1)
    assert "boundary" in assert_top_is_the_head(model, data, 5, "bic")[0].status


@slow
def test_top_where_holding_one_parameter_idles_another():
    @ak.model
    def product(x, y, a=ak.real(), b=ak.real(), c=ak.real(), d=ak.real(), sd=ak.positive()):
        return norm.logpdf(y, a * b * x[0] + c * x[1] + c * d * x[2], sd)

    x = np.random.default_rng(0).normal(size=(4, 40))
    data, off = {"x": x[:3], "y": 0.5 * x[1] + x[3]}, dict.fromkeys("abcd", 0.0)
    best, whole = assert_top_is_the_head(product, data, 5, "bic", off=off)
    assert whole["product[a=0, c=0]"].k == 1 and best.names == whole.names[:5]


def test_criteria_must_be_monotone():
    model, data = problem("plain", 0)
    assert_top_is_the_head(model, data, 5, lambda loglik, k, n: k**1.5 - 2 * loglik)
    for criterion in ("tic", "loo", lambda ll, k, n: (k - 4) ** 2 - ll, lambda ll, k, n: ll + k):
        with pytest.raises(ak.ModelError, match="monotone"):
            ak.compare(ak.subsets(model, top=5), data, criterion)


def test_a_partial_table_searches_again_and_refuses_averages():
    model, data = problem("plain", 1)
    best = ak.compare(ak.subsets(model, top=5), data)
    assert best.rank_by("bic").names == ak.compare(ak.subsets(model), data, "bic").names[:5]
    for call in (best.importance, best.average, best.confidence_set, best.predict):
        with pytest.raises(ak.ModelError, match="top=5"):
            call()


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("kind", ["plain", "collinear"])
def test_top_visits_few_of_the_subsets(kind, visited):
    assert_top_is_the_head(*problem(kind, 0, 17), 10, "bic")
    assert 0 < sum(visited) < 2**17 / 20


def test_many_weak_effects_are_bounded_together(visited):
    rng = np.random.default_rng(0)
    x = np.linalg.qr(np.c_[np.ones(1000), rng.normal(size=(1000, 40))])[0].T[1:]
    data = {f"x{i}": each for i, each in enumerate(x)}
    model, y = regression("y ~ " + " + ".join(data)), 2 * x.sum(0) + rng.normal(size=1000)
    result = ak.compare(ak.subsets(model, top=10), data | {"y": y}, "bic")
    # With orthonormal columns, the best subset of each size has the largest projections.
    squares = 1000 * y.var() - np.r_[0, np.sort((x @ y) ** 2)[::-1].cumsum()]
    bic = 1000 * (np.log(2 * np.pi * squares / 1000) + 1) + np.log(1000) * np.arange(2, 43)
    assert result.score[0] == pytest.approx(bic.min(), abs=1e-6)
    assert sum(visited) < 20_000
