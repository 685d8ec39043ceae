"""Suprema at infinity, and poles, where rounding or a bent valley hides what the status is."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from scipy import optimize, stats

import akaike as ak
import reference
from declared import least_squares_maximum

R, P = ak.real(), ak.positive()


@ak.model
def bertalanffy(t, y, linf=P, k=P, t0=R, sd=P):
    return norm.logpdf(y, linf * (1 - jnp.exp(-k * (t - t0))), sd)


@ak.model
def bertalanffy_of_any_sign(t, y, linf=R, k=P, t0=R, sd=P):
    return norm.logpdf(y, linf * (1 - jnp.exp(-k * (t - t0))), sd)


@ak.model
def decay(t, y, drop=P, k=P, floor=R, sd=P):
    return norm.logpdf(-y, floor + drop * jnp.exp(-k * t), sd)


@pytest.mark.parametrize(
    ("model", "seeds"),
    [(bertalanffy, [9, 19]), (bertalanffy_of_any_sign, [1, 9, 11]), (decay, [1, 18, 41])],
    ids=["staircase", "bent valley", "cancelling terms"],
)
def test_a_curve_that_bends_the_wrong_way_tends_to_the_line(model, seeds):
    for seed in seeds:
        random = np.random.default_rng(seed)
        t = random.uniform(1, 10, 60)
        y = 5 + 3 * t + random.choice([0, 0.05, 0.2]) * t * t
        y += random.normal(0, random.choice([0.1, 1, 2]), 60)
        fit = ak.fit(model, {"t": t, "y": y})
        assert (fit.status, fit.k) == ("boundary", 4)
        assert fit.loglik == reference.loglik(least_squares_maximum(t, y, 1), "boundary")
        assert "k goes to 0" in fit.message


@ak.model
def gev(x, loc=R, scale=P, shape=R):
    t = 1 + shape * (x - loc) / scale
    return -jnp.log(scale) - (1 + 1 / shape) * jnp.log(t) - t ** (-1 / shape)


@pytest.mark.parametrize(("shape", "seed"), [(-2, 4), (-1.3, 6)])
def test_an_end_point_that_meets_the_largest_value_is_unbounded(shape, seed):
    x = stats.genextreme.rvs(-shape, 10, 2, size=30, random_state=seed)
    with pytest.raises(ak.FitError, match="meets an observation") as caught:
        ak.fit(gev, {"x": x})
    assert caught.value.fit.status == "unbounded"


def test_a_finite_maximum_beside_a_pole_stands():
    x = stats.genextreme.rvs(0.9, 10, 2, size=30, random_state=2)
    found = optimize.minimize(stats.genextreme.nnlf, [0.7, 9.5, 2], (x,), "Nelder-Mead", tol=1e-10)
    fit = ak.fit(gev, {"x": x})
    assert fit.status == "ok"
    assert fit.loglik == reference.loglik(-found.fun)


@pytest.mark.parametrize("tied", [False, True])
def test_separation_that_needs_no_one_coefficient(tied):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 12, 4))
    x[..., 0] = 1
    y = 1 * (np.einsum("nij,nj->ni", x, random.normal(size=(200, 4)) * [0.3, 1, 1, 1]) > 0)
    if tied:
        x[:, 1:3], y[:, :3] = x[:, :1], [0, 1, 1]
    wide = [23, 83, 197] if tied else [3, 71, 83, 146, 148, 160]  # many planes separate these
    data = {"a": x[wide, :, 1], "b": x[wide, :, 2], "c": x[wide, :, 3], "y": y[wide]}
    fits = ak.fit_many(ak.models.regression("y ~ a + b + c", "binomial"), ak.stacked(data))
    assert set(fits.status) == {"boundary"}
    assert fits.loglik == reference.loglik(tied * np.log(4 / 27), "boundary")


def test_two_terms_that_happen_to_coincide_are_no_boundary():
    @ak.model
    def powers(x, y, a=R, b=R, power=R, sd=P):
        return norm.logpdf(y, a * x + b * x**power, sd)

    x = np.repeat(np.arange(1.0, 7), 2)
    y = 3 * x + np.tile([0.5, -0.5], 6)
    fit = ak.fit(powers, {"x": x, "y": y})
    assert (fit.status, fit.k) == ("unidentified", 4)
    assert fit.loglik == reference.loglik(least_squares_maximum(x, y, 1))


def test_a_t_regression_that_collapses_onto_a_few_rows_is_not_ranked():
    @ak.model
    def spread(design, y, b=ak.real(shape=8), scale=ak.positive(), df=ak.positive(), h=ak.real()):
        return jax.scipy.stats.t.logpdf(y, df, design @ b, scale * jnp.exp(h * design[:, 0]))

    datasets = []
    for random in map(np.random.default_rng, (16, 17, 1019)):
        design = random.normal(size=(30, 8))
        datasets.append({"design": design, "y": design.sum(1) + random.standard_t(4, 30)})
    with warnings.catch_warnings(action="ignore", category=ak.FitWarning):
        fits = [ak.compare([spread], data)["spread"] for data in datasets]
    # Eight rows fit exactly, so nothing on the way there is a maximum. Which local one a search
    # meets, a regular one or the normal limit, depends on rounding.
    for fit in fits:
        assert fit.status == "unbounded" or fit.params["scale"] > 1e-3
        assert fit.status != "boundary" or "df goes to inf" in fit.message
