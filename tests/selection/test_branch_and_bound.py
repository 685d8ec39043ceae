"""Branch and bound against full listing, and the linear paths against the general ones."""

import warnings

import numpy as np
import optax
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike.models import regression
from akaike.selection import qr_tree
from akaike.selection.fitter import SubsetFitter
from akaike.selection.least_squares import LeastSquares

slow = pytest.mark.slow
KINDS = ["plain", "collinear", "nearly", "factors", "few_rows", "exact", "precise", "years", "ties"]
KINDS += ["one_level"]


def problem(kind, seed, size=8, family="normal"):
    rng = np.random.default_rng(seed)
    n = 7 if kind == "few_rows" else 64
    x = rng.normal(size=(size, n)) + rng.uniform(0, 2) * rng.normal(size=n)
    coef, noise = rng.normal(size=size) * rng.choice([0, 0.15, 0.6], size), rng.normal(size=n)
    if kind == "collinear":
        x[1], x[4], x[6] = 2 * x[0], x[2] - x[3], 3.0
    if kind == "nearly":
        x[1], x[4] = x[0] + 1e-6 * x[1], x[2] - x[3] + 1e-3 * x[4]
    if kind == "ties":  # orthogonal columns with equal effects
        signs = 1.0 - 2 * (np.bitwise_count(np.arange(n)[:, None] & np.arange(n)) % 2)
        x, coef, noise = signs[1 : size + 1], np.full(size, 0.2), signs[-1]
    mean = coef @ x
    if kind == "years":
        x[:3] = rng.uniform(1990, 2020, n) ** np.arange(1, 4)[:, None]
    data = {f"x{i}": each for i, each in enumerate(x)}
    right = " + ".join(data)
    if kind == "factors":
        data |= {"f": rng.choice(list("pqr"), n), "g": rng.choice(list("uv"), n)}
        right, mean = "x0 * f * g + x1 * x2 + x3", mean + (data["f"] == "q") * x[0]
    if kind == "one_level":  # such a factor has no column
        data["x2"] = data["x3"] = data["x7"] = ["u"] * n
    data["y"] = {
        "normal": mean + noise * {"exact": 0, "precise": 1e-6}.get(kind, 1),
        "binomial": 1 * (mean > rng.logistic(size=n)),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + np.exp(mean / 2))),
    }[family]
    return regression(f"y ~ {right}", family), data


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


@pytest.fixture
def visited(monkeypatch):
    visited, without = [], LeastSquares.without

    def counted(self, subsets, nodes, terms):
        visited.append(len(nodes))
        return without(self, subsets, nodes, terms)

    monkeypatch.setattr(LeastSquares, "without", counted)
    return visited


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


@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_agrees_with_the_closed_form_for_one_fit(kind):
    model, data = problem(kind, 7)
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        family = ak.compare(ak.subsets(model), data)._candidates.family
    fast = family.lanes
    general, subsets = (
        SubsetFitter(fast.full, fast.lattice, family.holding),
        fast.lattice.listing(10**4),
    )
    nodes, terms = np.nonzero(subsets[::5])
    assert isinstance(fast, LeastSquares)
    for job in (lambda by: by.maxima(subsets), lambda by: by.without(subsets[::5], nodes, terms)):
        ours, theirs = job(fast), job(general)
        np.testing.assert_allclose(ours.loglik, theirs.loglik, atol=1e-6, rtol=0)
        np.testing.assert_array_equal(ours[1:], theirs[1:])
    ours, theirs = (family.holding.fitted(subsets, by.solve(subsets)) for by in (fast, general))
    np.testing.assert_allclose(ours.se, theirs.se, rtol=1e-6)
    assert not (np.abs(ours.entries - theirs.entries) > 1e-6 * theirs.se).any()


@pytest.mark.parametrize("choices", [{}, {"keep": "x1"}, {"keep": "x0", "max_terms": 4}])
@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_averages_as_the_fits_would(kind, choices, monkeypatch):
    monkeypatch.setattr(qr_tree, "_STATE", 200)  # so that there are several runs
    model, data = problem(kind, 7)
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        result = ak.compare(ak.subsets(model, **choices), data)
    ours, band = result.average().to_frame(), np.array(result.predict(interval=0.95))
    monkeypatch.setattr(LeastSquares, "average", lambda *_: None)
    theirs = result.average().to_frame()
    np.testing.assert_allclose(ours.se, theirs.se, rtol=1e-6)
    np.testing.assert_allclose(band, result.predict(interval=0.95), rtol=1e-6, atol=1e-9)
    scale = theirs.se.fillna(theirs.estimate.abs())
    assert ((ours.estimate - theirs.estimate).abs() <= 1e-6 * scale).all()


@pytest.mark.parametrize("kind", ["plain", "collinear"])
def test_a_linear_average_solves_no_subset(kind, monkeypatch):
    model, data = problem(kind, 0)
    result = ak.compare(ak.subsets(model), data)
    monkeypatch.setattr(LeastSquares, "solve", None)
    columns, expected = data | {"1": np.ones(64)}, 0.0
    for name, weight in zip(result.names, result.weight, strict=True):
        if "x7" in name:
            design = np.array([columns[each] for each in ["1", *name.split()[2::2]]]).T
            expected += weight * np.linalg.lstsq(design, data["y"])[0][-1]
    assert result.average().params["x7"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_no_subset_beats_the_ceiling_for_its_size(kind):
    model, data = problem(kind, 4)
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        candidates = ak.compare(ak.subsets(model), data)._candidates
    subsets, ranked = candidates.table.subsets, ~np.isnan(candidates.loglik)
    may, other = subsets[np.random.default_rng(0).choice(len(subsets), (2, 60))]
    must = may & other
    ceilings = candidates.family.lanes.ceilings(may, must, 2.0)
    for wide, narrow, *bounds in zip(may, must, *ceilings, strict=True):
        within = ranked & ((subsets <= wide) & (subsets >= narrow)).all(1)
        beats = candidates.loglik[within, None] > bounds[0] + 1e-6
        assert not (beats | (candidates.k[within, None] < bounds[1])).all(1).any()


@slow
def test_least_squares_agrees_with_an_optimiser():
    model, data = problem("plain", 2, 4)
    fast = ak.compare(ak.subsets(model), data)
    general = ak.compare(ak.subsets(model), data, optimizer=optax.lbfgs())
    assert fast.names == general.names
    np.testing.assert_allclose(fast.loglik, general.loglik, atol=1e-6, rtol=0)
