"""Zero parts, censoring and truncation, against probabilities that are put together from scipy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

import akaike as ak
from akaike import densities, runtime
from akaike.models import distribution, observing

INF = np.inf
CASES = {
    "poisson": ((1.7,), stats.poisson(1.7)),
    "binomial": ((9.0, 0.2), stats.binom(9, 0.2)),
    "weibull": ((1.5, 2.0), stats.weibull_min(1.5, scale=2)),
    "logistic": ((1.0, 2.0), stats.logistic(1, 2)),
}


def expected(twin, kind, zero, y, upper, entry):
    """The chance of y <= Y <= upper given Y > entry, or the density where the two ends meet."""
    discrete = hasattr(twin, "pmf")
    lost = twin.pmf(0) if discrete and kind == "hurdle" else 0.0

    def beyond(t):
        return zero * (t < 0) + (1 - zero) * (twin.sf(t) - lost * (t < 0)) / (1 - lost)

    if discrete:
        return (beyond(y - 1) - beyond(upper)) / beyond(entry)
    chance = beyond(y) - beyond(upper) + zero * (y == 0)
    return np.where((y == upper) & (y != 0), (1 - zero) * twin.pdf(y), chance) / beyond(entry)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("poisson", "inflated"),
        ("poisson", "hurdle"),
        ("weibull", "hurdle"),
        ("logistic", "hurdle"),
        pytest.param("binomial", "inflated", marks=pytest.mark.slow),
        pytest.param("binomial", "hurdle", marks=pytest.mark.slow),
    ],
)
def test_a_zero_part_combines_with_censoring_and_truncation(name, kind):
    family, (arguments, twin) = densities.FAMILIES[name], CASES[name]
    y = np.array([0, 3, 0, -INF, -INF, 2, 0, 2, 3, 2])
    upper = np.array([0, 3, 2, 0, 2, 4, INF, INF, 3, 5])
    entry = np.array([-1, -1, -1, -INF, -INF, -1, -1, 0, 0, 1])

    def found(zero, **columns):
        with runtime.scope():
            return np.exp(
                observing.log_likelihood(family, arguments, zero_kind=kind, zero=zero, **columns)
            )

    for zero in (0.3, 0.0):
        wanted = expected(twin, kind, zero, y, upper, entry)
        np.testing.assert_allclose(found(zero, y=y, upper=upper, entry=entry), wanted, atol=1e-14)
    # A right-censored 0 says that the value is above 0.
    y = np.where(y < 0, 0, y)
    above = y + (1 if family.discrete else 1e-300)
    wanted = expected(twin, kind, 0.3, above, INF, entry)
    np.testing.assert_allclose(found(0.3, y=y, event=0 * y, entry=entry), wanted, rtol=1e-12)


def value_and_derivatives(kind, y, log_mean, zero):
    def total(point):
        def exact(x):
            return densities.poisson_log(x, point[0])

        arguments = (jnp.exp(point[0]),)
        return observing.log_likelihood(
            densities.poisson, arguments, y, exact=exact, zero_kind=kind, zero=point[1]
        )

    with runtime.scope():
        point = jnp.array([log_mean, zero])
        found = jax.jit(lambda at: (total(at), jax.grad(total)(at), jax.hessian(total)(at)))(point)
        value, slope, curvature = map(np.array, found)
    assert np.isfinite(slope).all() and np.isfinite(curvature).all()
    return value, slope[0]


def test_a_hurdle_is_accurate_where_the_family_nearly_always_gives_zero():
    # P(2 | not 0) tends to half of the mean.
    value, slope = value_and_derivatives("hurdle", 2.0, -100.0, 0.25)
    assert (value, slope) == pytest.approx((np.log(0.75 / 2) - 100, 1), rel=1e-12)


def test_no_inflation_keeps_a_chance_of_zero_that_underflows():
    value, slope = value_and_derivatives("inflated", 0.0, np.log(2000), 0.0)
    assert (value, slope) == pytest.approx((-2000, -2000), rel=1e-12)


@pytest.mark.parametrize("kind", ["inflated", "hurdle"])
def test_moments_are_those_of_the_masses(kind):
    y = np.arange(60.0)
    mass = expected(stats.poisson(1.7), kind, 0.3, y, y, -1)
    found = observing.moments(densities.poisson, (1.7,), kind, 0.3)
    assert found == pytest.approx((mass @ y, mass @ y**2 - (mass @ y) ** 2), rel=1e-12)


RANDOM = np.random.default_rng(0)
IS_KEPT = RANDOM.random(150) > 0.3
COUNTS, SIZES = RANDOM.poisson(2.5, 150) * IS_KEPT, RANDOM.exponential(2, 150) * IS_KEPT


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("kind", ["inflated", "hurdle"])
def test_a_poisson_with_a_zero_part_matches_the_zeros_and_the_mean_of_the_rest(kind):
    rest, zeros = COUNTS[COUNTS > 0].mean(), np.mean(COUNTS == 0)
    mean = optimize.brentq(lambda mean: mean / -np.expm1(-mean) - rest, 0.1, 10)
    zero = zeros if kind == "hurdle" else 1 - COUNTS.mean() / mean
    fit = ak.fit(distribution("poisson", zero=kind), {"x": COUNTS})
    assert fit.params == pytest.approx({"mean": mean, "zero": zero}, rel=1e-6)


def test_a_zero_part_that_is_not_needed_is_a_boundary():
    x = np.arange(150) % 4 + 1
    fit = ak.fit(distribution("poisson", zero="inflated"), {"x": x})
    assert (fit.status, fit.k) == ("boundary", 2)
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(x, x.mean()).sum(), abs=1e-7)


@pytest.mark.slow
@pytest.mark.ci
def test_at_least_zero_says_nothing_where_zero_has_a_mass():
    model = distribution("exponential", upper="upper", zero="hurdle")
    fit = ak.fit(model, {"x": np.r_[SIZES, 0], "upper": np.r_[SIZES, INF]})
    wanted = {"rate": 1 / SIZES[IS_KEPT].mean(), "zero": 1 - IS_KEPT.mean()}
    assert fit.params == pytest.approx(wanted, rel=1e-6)


@pytest.mark.slow
def test_a_positive_family_is_left_censored_from_minus_infinity():
    upper = np.maximum(SIZES, 1)
    data = {"x": np.where(SIZES < 1, -INF, SIZES), "upper": upper}
    # The slope of m ln(1 - e^-rate) + the log-densities of the rest.
    m, rest = np.sum(SIZES < 1), SIZES[SIZES >= 1]
    rate = optimize.brentq(lambda rate: m / np.expm1(rate) + np.sum(1 / rate - rest), 0.01, 10)
    fit = ak.fit(distribution("exponential", upper="upper"), data)
    assert fit.params["rate"] == pytest.approx(rate, rel=1e-6)


@pytest.mark.parametrize(
    ("family", "options", "data", "words"),
    [
        ("poisson", {"zero": "hurdle"}, {"x": [0, 0]}, "nothing but zeros"),
        ("gamma", {}, {"x": [0, 1]}, "use zero='hurdle'"),
        ("gamma", {"event": "e"}, {"x": [1, 2], "e": [1, 2]}, "R's coding.*subtract 1"),
        ("gamma", {"zero": "hurdle", "entry": "e"}, {"x": [0, 2], "e": [0, 0]}, "enter before"),
    ],
)
def test_impossible_data_are_named(family, options, data, words):
    with pytest.raises(ak.DataError, match=words):
        ak.fit(distribution(family, **options), data)


@pytest.mark.parametrize(("zero", "words"), [("inflated", "continuous"), ("hurdel", "hurdle")])
def test_impossible_zero_parts_are_named(zero, words):
    with pytest.raises(ak.ModelError, match=words):
        distribution("gamma", zero=zero)


@pytest.mark.slow
def test_a_negative_binomial_hurdle_reaches_its_logarithmic_limit():
    x = np.repeat([0, 1, 2, 9, 30], [40, 100, 10, 8, 2])
    best = optimize.minimize_scalar(lambda p: -stats.logser.logpmf(x[40:], p).sum(), bounds=(0, 1))
    fit = ak.fit(distribution("negative_binomial", zero="hurdle"), {"x": x})
    assert fit.status == "boundary"
    assert fit.loglik == pytest.approx(40 * np.log(0.25) + 120 * np.log(0.75) - best.fun, abs=1e-5)
