"""Arrays of simplexes and of covariances, against maxima that have closed forms."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import multivariate_normal
from pytest import approx
from scipy import optimize, special

import akaike as ak

COUNTS = np.array([[30, 6, 4], [8, 25, 7], [3, 9, 18]])
TOTALS = COUNTS.sum(1, keepdims=True)


def moves_in(counts):
    before, after = (np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices(counts.shape))
    return {"before": np.array(list("abc"))[before], "after": after}


@ak.model
def chain(before, after, moves=ak.simplex(3, shape="before")):
    return jnp.log(moves[before, after])


@pytest.fixture(scope="module")
def fit():
    return ak.fit(chain, moves_in(COUNTS))


def test_each_row_is_a_simplex(fit):
    shares = COUNTS / TOTALS
    assert (fit.status, fit.k) == ("ok", 6)
    assert fit.labels[2:4] == ["moves[a,2]", "moves[b,0]"]
    assert fit.params["moves"] == approx(shares)
    assert fit.se["moves"] == approx(np.sqrt(shares * (1 - shares) / TOTALS))
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_profiles_of_a_row_are_those_of_binomials(fit):
    def excess(share, count):
        counts = np.array([count, 40 - count])
        return 2 * counts @ np.log(counts / 40 / [share, 1 - share]) - special.chdtri(1, 0.05)

    low, high = fit.confint(method="profile", names="moves[b]")["moves[b]"]
    assert low == approx([optimize.brentq(excess, 0.01, c / 40, c) for c in COUNTS[1]], abs=1e-4)
    assert high == approx([optimize.brentq(excess, c / 40, 0.99, c) for c in COUNTS[1]], abs=1e-4)


def test_rows_and_entries_can_be_fixed_tied_and_started():
    data = moves_in(COUNTS)
    fixed = ak.fit(chain.fix(moves={"a": [0.5, 0.3, 0.2], ("c", 2): 0.4}), data)
    assert fixed.k == 3
    expected = [[0.5, 0.3, 0.2], COUNTS[1] / 40, [0.15, 0.45, 0.4]]
    assert fixed.params["moves"] == approx(np.array(expected))
    model = chain.tie(common=("moves[a]", "moves[c]"))
    tied = ak.fit(model, data, init={"moves": {"b": [0.2, 0.6, 0.2]}})
    assert tied.k == 4
    assert tied.params["common"] == approx((COUNTS[0] + COUNTS[2]) / 70)


def test_an_average_keeps_the_labels(fit):
    result = ak.compare([chain, chain.fix(moves={("a", 0): 0.7})], moves_in(COUNTS))
    assert all(f"\n{label} " in str(result.average()) for label in fit.labels)


def test_a_move_that_never_happens_is_named_and_costs_no_other_row_its_errors():
    counts = COUNTS + np.array([[0, 0, 0], [0, 7, -7], [0, 0, 0]])
    fit = ak.fit(chain, moves_in(counts))
    assert (fit.status, fit.k) == ("boundary", 6)
    assert "as moves[b,2] goes to 0." in fit.message
    assert fit.se["moves"][0, 2] == approx(np.sqrt(0.1 * 0.9 / 40))


@pytest.mark.parametrize(
    ("model", "init", "words"),
    [
        (chain.fix(moves={"b": [0.5, 0.6, 0.1]}), None, r"'moves\[b\]' must sum to 1"),
        (chain.fix(moves={"d": [0.5, 0.4, 0.1]}), None, r"no entry moves\[d\]"),
        (chain.tie(one=("moves[a,0]", "moves[b,0]")), None, r"entries of 'moves\[a\]' cannot"),
        (chain, {"moves": {"c": [0.5, 0.6, 0.1]}}, r"start for 'moves\[c\]'.*sum to 1"),
        (ak.model(lambda after, p=ak.simplex(3, shape=0): p[0, after]), None, "1 or more"),
    ],
)
def test_errors_name_the_row(model, init, words):
    with pytest.raises(ak.ModelError, match=words):
        ak.fit(model, moves_in(COUNTS), init=init)


@ak.model
def spreads(x, group, cov=ak.covariance(2, shape=lambda group: group.max() + 1)):
    logs = [multivariate_normal.logpdf(x, jnp.zeros(2), each) for each in cov]
    return jnp.where(group == 0, *logs)


def test_each_matrix_is_a_covariance():
    roots = np.array([[[1.0, 0.0], [30.0, 40.0]], [[2.0, 0.0], [-10.0, 90.0]]])
    x = np.random.default_rng(0).normal(size=(2, 30, 2)) @ roots.mT
    data, cov = {"x": x.reshape(-1, 2), "group": np.repeat([0, 1], 30)}, x.mT @ x / 30
    fit = ak.fit(spreads, data)
    assert (fit.status, fit.k) == ("ok", 6)
    assert fit.labels[2:] == ["cov[0,1,1]", "cov[1,0,0]", "cov[1,1,0]", "cov[1,1,1]"]
    assert fit.params["cov"] == approx(cov)
    variance = np.einsum("gii->gi", cov)
    assert fit.se["cov"] == approx(np.sqrt((cov**2 + variance[:, None] * variance[..., None]) / 30))

    diagonal = ak.fit(spreads.fix(cov={(1, 0, 1): 0.0}), data)
    assert diagonal.k == 5
    assert diagonal.params["cov"] == approx(np.array([cov[0], np.diag(variance[1])]))
    pooled = ak.fit(spreads.tie(common=("cov[0]", "cov[1]")), data, init={"common": np.eye(2)})
    assert pooled.k == 3
    assert pooled.params["common"] == approx(cov.mean(0))
