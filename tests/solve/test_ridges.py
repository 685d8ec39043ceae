"""Flat directions that bend, or end at a bound, are unidentified and lower k."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import stats as jstats
from scipy import stats

import akaike as ak
from akaike.engine.records import Stop
from akaike.solve.regular import demote_ridges
from declared import normal_maximum
from statuses import engine_of, expect


def with_covariance(covariance, count=200):
    """Return rows whose mean products are exactly these, so that the maximum is known."""
    orthogonal = np.linalg.qr(np.random.default_rng(0).normal(size=(count, len(covariance))))[0]
    return np.sqrt(count) * orthogonal @ np.linalg.cholesky(covariance).T


@ak.model
def factors(x, loadings=ak.real(shape=(7, 3)), unique=ak.positive(shape=7)):
    covariance = loadings @ loadings.T + jnp.diag(unique)
    return jstats.multivariate_normal.logpdf(x, jnp.zeros(7), covariance)


LOADINGS = np.random.default_rng(1).normal(size=(7, 3))


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(("count", "rotations"), [(2, 1), (3, 3)])
@pytest.mark.parametrize("unit", [1, 1e3])
def test_the_rotation_of_factors(count, rotations, unit):
    loadings = unit * LOADINGS * (np.arange(3) < count)
    loadings[0, 1:] = 0  # so the first loading is at its highest, and stands still
    covariance = loadings @ loadings.T + unit**2 * np.eye(7)
    x = with_covariance(covariance)
    model = factors.fix(loadings={(row, 2): 0 for row in range(7)}) if count == 2 else factors
    fit = ak.fit(model, {"x": x}, init={"loadings": loadings, "unique": [unit**2] * 7}, starts=1)
    maximum = stats.multivariate_normal.logpdf(x, None, covariance).sum()
    expect(fit, "unidentified", maximum, 7 * count + 7 - rotations)
    assert np.isnan(fit.se["loadings"][:, :count]).all()
    assert np.isfinite(fit.se["unique"]).all()


@ak.model
def many_items(
    x, mean=ak.real(shape=30), loadings=ak.real(shape=(30, 2)), unique=ak.positive(shape=30)
):
    return jstats.multivariate_normal.logpdf(x, mean, loadings @ loadings.T + jnp.diag(unique))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_rotation_of_factors_of_many_items_from_any_starts(seed):
    loadings = np.random.default_rng(1).normal(size=(30, 2))
    covariance = loadings @ loadings.T + np.eye(30)
    half = with_covariance(covariance, 120)
    x = 5 + np.r_[half, -half]
    maximum = stats.multivariate_normal.logpdf(x - 5, None, covariance).sum()
    expect(ak.fit(many_items, {"x": x}, seed=seed), "unidentified", maximum, 4 * 30 - 1)


@ak.model(n=lambda trials: trials.sum())
def seen_again(seen, trials, first=ak.unit(), survive=ak.unit(), capture=ak.unit()):
    return jstats.binom.logpmf(seen, trials, jnp.stack([first, survive * capture])).sum()


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("init", [None, {"survive": 1 - 1e-9}], ids=["anywhere", "at its end"])
@pytest.mark.parametrize("seen", [10, 53, 97])
def test_a_ridge_that_ends_at_a_bound_in_a_model_of_one_sum(seen, init):
    data = {"seen": np.array([30, seen]), "trials": np.array([100, 100])}
    fit = ak.fit(seen_again, data, init=init, starts=init and 1)
    expect(fit, "unidentified", stats.binom.logpmf([30, seen], 100, [0.3, seen / 100]).sum(), 2)
    assert fit.se["first"] == pytest.approx(np.sqrt(0.3 * 0.7 / 100), rel=1e-4)


def test_a_ridge_beside_a_limit():
    fit = ak.fit(seen_again, {"seen": np.array([0, 53]), "trials": np.array([100, 100])})
    expect(fit, "boundary", stats.binom.logpmf(53, 100, 0.53), 2)
    assert "highest as first goes to 0." in fit.message


def test_a_valley_in_a_model_of_one_sum_is_no_ridge():
    @ak.model(n=20)
    def saturation(x, y, top=ak.positive(), half=ak.positive(), sd=ak.positive()):
        return jstats.norm.logpdf(y, top * x / (half + x), sd).sum()

    x = np.arange(1.0, 21)
    y = 2 * x + 0.02 * x**2
    fit = ak.fit(saturation, {"x": x, "y": y})
    expect(fit, "boundary", normal_maximum(y - x * (x @ y) / (x @ x)), 3)


def test_a_ridge_that_rounding_makes_look_regular():
    @ak.model
    def collinear(x, z, near_x, y, a=ak.real(), b=ak.real(), c=ak.real(), sd=ak.positive()):
        return jstats.norm.logpdf(y, a * x + b * near_x + c * z, sd)

    random = np.random.default_rng(0)
    x, z, y = random.normal(size=(3, 100))
    data = {"x": x, "z": z, "near_x": x + 1e-3 * z, "y": y}
    design = np.c_[x, z]
    fit = ak.fit(collinear, data)
    expect(fit, "unidentified", normal_maximum(y - design @ np.linalg.lstsq(design, y)[0]), 3)
    assert np.isnan(fit.se["c"])

    # About one climb in a thousand ends as regular, and that one would win any tie.
    engine, tasks = engine_of(collinear, data), np.zeros(20_000, int)
    results = engine.run(tasks, random.normal(0, 3, (len(tasks), 4)), 100)
    assert (results.stop == Stop.REGULAR).any()
    demote_ridges(engine, tasks, results)
    assert not (results.stop == Stop.REGULAR).any()
