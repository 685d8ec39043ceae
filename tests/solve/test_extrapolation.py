"""Suprema at infinity, where rounding or a bent valley cuts the climb short."""

from itertools import product

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from scipy import stats

import akaike as ak
import reference
from declared import least_squares_maximum
from statuses import expect, negative_binomial

R, P = ak.real(), ak.positive()


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(("size", "seed"), [*product([12, 300, 3000], range(3)), (20_000, 2)])
def test_negative_binomial_at_its_poisson_limit(size, seed):
    y = np.random.default_rng(seed).binomial(30 * 3**seed, 0.7, size)
    fit = ak.fit(negative_binomial, {"y": y})
    expect(fit, "boundary", stats.poisson.logpmf(y, y.mean()).sum(), 2)
    assert fit.se["mean"] == pytest.approx(np.sqrt(y.mean() / size), rel=1e-2)
    assert np.isnan(fit.se["size"])
    assert "size goes to inf" in fit.message


@ak.model
def bertalanffy(t, y, linf=P, k=P, t0=R, sd=P):
    return norm.logpdf(y, linf * (1 - jnp.exp(-k * (t - t0))), sd)


@ak.model
def bertalanffy_of_any_sign(t, y, linf=R, k=P, t0=R, sd=P):
    return norm.logpdf(y, linf * (1 - jnp.exp(-k * (t - t0))), sd)


@ak.model
def decay(t, y, drop=P, k=P, floor=R, sd=P):
    return norm.logpdf(-y, floor + drop * jnp.exp(-k * t), sd)


@pytest.mark.slow
@pytest.mark.ci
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
