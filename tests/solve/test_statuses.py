"""Every status, on likelihoods written by hand. Expected values are closed forms or scipy's."""

from itertools import product

import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import log_sigmoid, sigmoid
from jax.scipy import stats as jstats
from jax.scipy.special import gammaln
from jax.scipy.stats import norm
from scipy import optimize, stats

import akaike as ak
import reference
from declared import normal_maximum


def expect(fit, status, loglik, k):
    assert (fit.status, fit.k) == (status, k), fit.message
    assert fit.loglik == reference.loglik(loglik, status)


def refusal(model, data, **options):
    with pytest.raises(ak.FitError) as caught:
        ak.fit(model, data, **options)
    assert not caught.value.fit.converged
    assert np.isnan(caught.value.fit.aic)
    return caught.value.fit


@ak.model
def normal(x, mean=ak.real(), sd=ak.positive()):
    return norm.logpdf(x, mean, sd)


@ak.model(n=lambda trials: trials.sum())
def proportions(successes, trials, p=ak.unit(shape=2)):
    return jstats.binom.logpmf(successes, trials, p)


@ak.model
def logistic(x, y, a=ak.real(), b=ak.real()):
    return log_sigmoid((2 * y - 1) * (a + b * x))


@ak.model
def naive_logistic(x, y, a=ak.real(), b=ak.real()):
    p = sigmoid(a + b * x)
    return y * jnp.log(p) + (1 - y) * jnp.log(1 - p)


@ak.model
def negative_binomial(y, mean=ak.positive(), size=ak.positive()):
    ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
    return ways + size * jnp.log(size / (size + mean)) + y * jnp.log(mean / (size + mean))


@ak.model
def student(x, loc=ak.real(), scale=ak.positive(), df=ak.positive()):
    return jstats.t.logpdf(x, df, loc, scale)


@ak.model
def laplace_line(x, y, a=ak.real(), b=ak.real(), scale=ak.positive()):
    return jstats.laplace.logpdf(y, a + b * x, scale)


@ak.model
def line(x, y, a=ak.real(), b=ak.real(), sd=ak.positive()):
    return norm.logpdf(y, a + b * x, sd)


@pytest.mark.parametrize(("first", "limit"), [(0, 0), (20, 1)])
def test_no_successes_or_no_failures(first, limit):
    fit = ak.fit(proportions, {"successes": [first, 5], "trials": [20, 20]})
    expect(fit, "boundary", stats.binom.logpmf(5, 20, 0.25), 2)
    assert fit.params["p"] == pytest.approx([limit, 0.25], abs=1e-6)
    assert fit.se["p"] == pytest.approx([np.nan, np.sqrt(0.25 * 0.75 / 20)], nan_ok=True, rel=1e-4)
    assert f"p[0] goes to {limit}" in fit.message


@pytest.mark.parametrize("model", [logistic, naive_logistic])
@pytest.mark.parametrize("shift", [0, 2000])
@pytest.mark.parametrize(
    ("x", "supremum"), [([1, 2, 3, 4, 5, 6, 7, 8], 0), ([1, 2, 3, 4, 4, 5, 6, 7], np.log(0.25))]
)
def test_separation(model, shift, x, supremum):
    fit = ak.fit(model, {"x": np.add(x, shift), "y": [0, 0, 0, 0, 1, 1, 1, 1]})
    expect(fit, "boundary", supremum, 2)
    assert np.isnan(fit.se["b"])
    assert "b goes to inf" in fit.message


@pytest.mark.parametrize(("size", "seed"), [*product([12, 300, 3000], range(3)), (20_000, 2)])
def test_negative_binomial_at_its_poisson_limit(size, seed):
    y = np.random.default_rng(seed).binomial(30 * 3**seed, 0.7, size)
    fit = ak.fit(negative_binomial, {"y": y})
    expect(fit, "boundary", stats.poisson.logpmf(y, y.mean()).sum(), 2)
    assert fit.se["mean"] == pytest.approx(np.sqrt(y.mean() / size), rel=1e-2)
    assert np.isnan(fit.se["size"])
    assert "size goes to inf" in fit.message


@pytest.mark.parametrize("seed", range(3))
def test_t_with_light_tails(seed):
    x = np.random.default_rng(seed).uniform(0, 10**seed, 200)
    expect(ak.fit(student, {"x": x}), "boundary", normal_maximum(x - x.mean()), 3)


def test_variance_component_at_zero():
    @ak.model
    def random_effects(y, se, mean=ak.real(), tau=ak.positive()):
        return norm.logpdf(y, mean, jnp.sqrt(se**2 + tau**2))

    y = np.array([0.1, 0.2, 0.15, 0.12, 0.18])
    fit = ak.fit(random_effects, {"y": y, "se": np.ones(5)})
    expect(fit, "boundary", stats.norm.logpdf(y, y.mean()).sum(), 2)


def test_limit_along_a_curved_valley():
    @ak.model
    def saturation(x, y, top=ak.positive(), half=ak.positive(), sd=ak.positive()):
        return norm.logpdf(y, top * x / (half + x), sd)

    x = np.arange(1.0, 21)
    y = 2 * x + 0.02 * x**2
    expect(
        ak.fit(saturation, {"x": x, "y": y}),
        "boundary",
        normal_maximum(y - x * (x @ y) / (x @ x)),
        3,
    )


@pytest.mark.parametrize("x", [[3.0] * 5, [0.0] * 5, [1.7]])
def test_a_collapsing_variance_is_unbounded(x):
    fit = refusal(normal, {"x": x})
    assert fit.status == "unbounded"
    assert "sd collapses" in fit.message


def test_exact_fits_are_unbounded():
    @ak.model
    def decay(x, y, a=ak.real(), rate=ak.real(), log_sd=ak.real()):
        return norm.logpdf(y, a * jnp.exp(-rate * x), jnp.exp(log_sd))

    x = np.linspace(0, 3, 15)
    assert refusal(line, {"x": x, "y": 0.3 + 0.7 * x}).status == "unbounded"
    assert refusal(decay, {"x": x, "y": 2 * np.exp(-0.7 * x)}).status == "unbounded"
    assert refusal(normal.fix(mean=2.0), {"x": [2.0, 2.0]}).status == "unbounded"


@pytest.mark.parametrize("declare", [ak.real, ak.positive])
@pytest.mark.parametrize("combine", [jnp.multiply, jnp.add])
def test_structural_flatness_lowers_k(declare, combine):
    @ak.model
    def doubled(x, y, a=declare(), b=declare(), sd=ak.positive()):
        return norm.logpdf(y, combine(a, b) * x, sd)

    x = np.linspace(1, 5, 30)
    y = 3 * x + np.random.default_rng(0).normal(size=30)
    residuals = y - x * (x @ y) / (x @ x)
    fit = ak.fit(doubled, {"x": x, "y": y})
    expect(fit, "unidentified", normal_maximum(residuals), 2)
    assert np.isnan([fit.se["a"], fit.se["b"]]).all()
    assert fit.se["sd"] == pytest.approx(np.sqrt(np.mean(residuals**2) / 60), rel=1e-4)
    assert "a, b" in fit.message


def test_an_unused_parameter_is_not_counted():
    x, y = np.zeros(20), np.random.default_rng(0).normal(size=20)
    expect(ak.fit(line, {"x": x, "y": y}), "unidentified", normal_maximum(y - y.mean()), 2)


def test_a_zero_amplitude_keeps_k():
    def wave(x, y, amplitude, phase, sd):
        return norm.logpdf(y, amplitude * jnp.sin(x + phase), sd)

    data = {"x": np.repeat(np.arange(10.0), 2), "y": np.tile([1.0, -1.0], 10)}
    for declare, status in [(ak.real, "unidentified"), (ak.positive, "boundary")]:
        model = ak.model(
            lambda x, y, amplitude=declare(), phase=ak.real(), sd=ak.positive(): wave(
                x, y, amplitude, phase, sd
            )
        )
        fit = ak.fit(model, data)
        expect(fit, status, normal_maximum(data["y"]), 3)
        assert np.isnan(fit.se["phase"])


def test_separation_and_collinearity_together():
    @ak.model
    def both(x, y, a=ak.real(), b=ak.real(), c=ak.real()):
        return log_sigmoid((2 * y - 1) * (a + b * x + c * 2 * x))

    expect(ak.fit(both, {"x": np.arange(8.0), "y": [0] * 4 + [1] * 4}), "boundary", 0, 2)


@pytest.mark.parametrize("size", [4, 7, 100, 101])
def test_laplace_kink(size):
    x = np.random.default_rng(size).laplace(50, 2, size)
    scale = np.abs(x - np.median(x)).mean()
    fit = ak.fit(laplace_line.fix(b=0), {"x": x, "y": x})
    expect(fit, "ok", -size * (np.log(2 * scale) + 1), 2)
    assert fit.se["a"] == pytest.approx(scale / np.sqrt(size), rel=0.3)


@pytest.mark.parametrize("shift", [0, 1990])
def test_least_absolute_deviations(shift):
    random = np.random.default_rng(shift)
    x = shift + random.uniform(0, 30, 60)
    y = 0.5 * x + random.laplace(0, 2, 60)
    dual = optimize.linprog(-y, A_eq=[np.ones(60), x - shift], b_eq=[0, 0], bounds=(-1, 1))
    expect(ak.fit(laplace_line, {"x": x, "y": y}), "ok", -60 * (np.log(-2 * dual.fun / 60) + 1), 3)


def test_maxima_at_the_edge_of_the_support():
    @ak.model
    def shifted(x, start=ak.real(), scale=ak.positive()):
        return jstats.expon.logpdf(x, start, scale)

    @ak.model
    def uniform(x, start=ak.real(), width=ak.positive()):
        return jstats.uniform.logpdf(x, start, width)

    x = 7 + np.random.default_rng(0).exponential(2, 50)
    fit = ak.fit(shifted, {"x": x})
    expect(fit, "boundary", -50 * (np.log(x.mean() - x.min()) + 1), 2)
    assert np.isnan(fit.se["start"])
    expect(ak.fit(uniform, {"x": x}), "boundary", -50 * np.log(np.ptp(x)), 2)


def test_a_change_point_counts_in_k():
    @ak.model
    def step(x, y, at=ak.real(), before=ak.real(), after=ak.real(), sd=ak.positive()):
        return norm.logpdf(y, jnp.where(x < at, before, after), sd)

    x = np.arange(1871.0, 1971)
    y = np.where(x < 1899, 1100, 850) + np.random.default_rng(0).normal(0, 130, 100)
    splits = [np.r_[y[:i] - y[:i].mean(), y[i:] - y[i:].mean()] for i in range(1, 100)]
    expect(ak.fit(step, {"x": x, "y": y}), "ok", max(map(normal_maximum, splits)), 4)


@ak.model
def lognormal(x, meanlog=ak.real(), sdlog=ak.positive()):
    return norm.logpdf(jnp.log(x), meanlog, sdlog) - jnp.log(x)


def test_data_outside_the_support_are_named():
    data = {"x": [1.0, np.nan, 2.0, -1.0, 3.0, 0.0]}
    fit = refusal(lognormal, data, missing="drop")
    assert fit.status == "failed"
    assert "rows 3, 5" in fit.message
    with pytest.warns(ak.FitWarning, match="lognormal"):
        result = ak.compare([lognormal, normal], data, missing="drop")
    assert result.names == ["normal", "lognormal"]
    assert result.weight.tolist() == [1, 0]
    assert np.isnan([result.loglik[1], result.score[1]]).all()


def test_too_few_steps_are_not_ranked():
    x = np.random.default_rng(0).lognormal(3, 2, 50)
    assert refusal(lognormal, {"x": x}, max_steps=1, starts=1).status == "failed"


def test_bad_lanes_change_no_other():
    x = np.random.default_rng(0).lognormal(size=(2000, 20))
    clean = ak.fit_many(lognormal, ak.stacked({"x": x}))
    x[3, 4], x[700], x[1500, 0], x[1999, 2] = -1, 2.0, np.nan, np.inf
    with pytest.warns(ak.FitWarning, match="4 of 2000") as caught:
        fits = ak.fit_many(lognormal, ak.stacked({"x": x}))
    assert len(caught) == 1
    assert fits.status[~fits.converged].tolist() == ["failed", "unbounded", "failed", "failed"]
    assert np.isnan(fits.params["sdlog"][~fits.converged]).all()
    assert "infinite" in fits[1999].message
    np.testing.assert_allclose(fits.loglik[fits.converged], clean.loglik[fits.converged], 0, 1e-9)


def test_a_singular_covariance_is_unbounded():
    @ak.model
    def bivariate(x, mean=ak.real(shape=2), cov=ak.covariance(2)):
        return jstats.multivariate_normal.logpdf(x, mean, cov)

    assert refusal(bivariate, {"x": np.arange(30.0)[:, None] * [1, 2]}).status == "unbounded"


def test_a_climb_to_overflow_is_unbounded():
    assert refusal(ak.models.distribution("exponential"), {"x": np.zeros(3)}).status == "unbounded"


def test_terms_that_cancel_make_no_maximum():
    random = np.random.default_rng(0)
    x = random.weibull(1.3, 80) * 5
    entry = x * random.uniform(0, 0.7, 80)
    model = ak.models.distribution("laplace", entry="entry")
    plain, tiny = (ak.fit(model, {"x": x * unit, "entry": entry * unit}) for unit in (1, 1e-9))
    assert tiny.loglik == pytest.approx(plain.loglik - 80 * np.log(1e-9), abs=1e-5)


@pytest.mark.parametrize("rise", [lambda u: 1 - jnp.exp(-u), lambda u: jnp.log(1 + u)])
@pytest.mark.parametrize("seed", range(3))
def test_a_rounding_staircase_is_no_maximum(rise, seed):
    model = ak.model(
        lambda x, y, a=ak.positive(), k=ak.positive(), sd=ak.positive(): norm.logpdf(
            y, a * rise(k * x), sd
        )
    )
    x = np.linspace(1, 10, 20)
    y = 2 * x + 0.03 * x * x + np.random.default_rng(seed).normal(0, 0.2, 20)
    expect(
        ak.fit(model, {"x": x, "y": y}), "boundary", normal_maximum(y - x * (x @ y) / (x @ x)), 3
    )


def test_a_threshold_that_meets_the_smallest_value_is_unbounded():
    @ak.model
    def weibull(x, start=ak.real(), shape=ak.positive(), scale=ak.positive()):
        z = (x - start) / scale
        return jnp.log(shape / scale) + (shape - 1) * jnp.log(z) - z**shape

    for seed in range(3):
        x = 100 + np.random.default_rng(seed).weibull(0.7, 40)
        assert refusal(weibull, {"x": x}).status == "unbounded"


def test_a_barely_determined_maximum_is_no_boundary():
    model = ak.model(
        lambda x, y, a=ak.real(), c=ak.real(), sd=ak.positive(): norm.logpdf(
            y, a * jnp.exp(c * x), sd
        )
    )
    x = np.linspace(1980, 2020, 40)
    y = 2 * np.exp((1980 - x) / 8) + np.random.default_rng(0).normal(0, 0.1, 40)
    found = optimize.least_squares(
        lambda p: p[0] * np.exp(p[1] * (x - 1980)) - y, [2, -0.1], xtol=1e-14, ftol=1e-14
    )
    fit = ak.fit(model, {"x": x, "y": y})
    expect(fit, "ok", normal_maximum(found.fun), 3)
    assert fit.se["c"] == pytest.approx(
        0.1 * np.sqrt(np.linalg.inv(found.jac.T @ found.jac)[1, 1]), rel=0.3
    )
