"""Differences of the gradient finish a plain maximum, and leave any other to the exact Hessian."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import akaike as ak
from akaike import shortcuts
from akaike.engine.compiler import Compiler
from akaike.engine.quasi_newton import quasi_newton
from akaike.shortcuts import Shortcut

ROWS, COLUMNS = 41, 7
UNITS = np.geomspace(1e-6, 1e6, COLUMNS)
X = (np.random.default_rng(0).normal(size=(ROWS, COLUMNS)) + 30) * UNITS


@ak.model
def normals(x, mean=ak.real(shape=COLUMNS), sd=ak.positive(shape=COLUMNS)):
    return norm.logpdf(x, mean, sd).sum(1)


def fit_watched(model, x):
    with shortcuts.watched() as taken:
        fit = ak.fit(model, {"x": x})
    assert Shortcut.RACE in taken
    return fit, Shortcut.POLISH in taken


@pytest.mark.parametrize("known_mean", [False, True])
def test_a_plain_maximum_needs_no_other_program(known_mean, monkeypatch):
    methods, climber = set(), Compiler.climber
    monkeypatch.setattr(Compiler, "climber", lambda *args: methods.add(args[1]) or climber(*args))
    mean = 30 * UNITS if known_mean else X.mean(0)
    fit, is_polished = fit_watched(normals.fix(mean=mean) if known_mean else normals, X)
    assert (fit.status, is_polished, methods) == ("ok", True, {quasi_newton})
    sd = np.sqrt(np.square(X - mean).mean(0))
    np.testing.assert_allclose(fit.params["sd"], sd, rtol=1e-9)
    np.testing.assert_allclose(fit.se["sd"], sd / np.sqrt(2 * ROWS), rtol=1e-6)
    if not known_mean:
        np.testing.assert_allclose(fit.params["mean"], mean, rtol=1e-9)
        np.testing.assert_allclose(fit.se["mean"], sd / np.sqrt(ROWS), rtol=1e-6)


def test_the_exact_hessian_gives_the_same_covariance():
    @ak.model
    def chained(x, mean=ak.real(shape=COLUMNS), sd=ak.positive(shape=COLUMNS)):
        return norm.logpdf(x, jnp.cumsum(mean), jnp.cumsum(sd)).sum(1)

    x = X / UNITS * 2.0 ** np.arange(COLUMNS)
    fit, is_polished = fit_watched(chained, x)
    with shortcuts.turned_off(Shortcut.POLISH):
        exact, _ = fit_watched(chained, x)
    assert is_polished
    scale = np.sqrt(np.outer(*[np.diag(exact.cov)] * 2))
    np.testing.assert_allclose(fit.cov / scale, exact.cov / scale, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("term", "status"),
    [
        (lambda x, a, b: -jnp.abs(x - a) - (x - b) ** 2, "ok"),
        (lambda x, a, b: -((x - a * b) ** 2), "unidentified"),
        (lambda x, a, b: -((x - a) ** 2) - jnp.exp(-b), "boundary"),
    ],
    ids=["kink", "ridge", "limit"],
)
def test_an_irregular_maximum_is_not_polished(term, status):
    @ak.model
    def more(
        x, mean=ak.real(shape=COLUMNS), sd=ak.positive(shape=COLUMNS), a=ak.real(), b=ak.real()
    ):
        return norm.logpdf(x, mean, sd).sum(1) + term(x[:, 0], a, b)

    fit, is_polished = fit_watched(more, X / UNITS - 29)
    assert (fit.status, is_polished) == (status, False)
