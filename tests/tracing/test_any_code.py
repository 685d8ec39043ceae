"""Any JAX code is a model, and padding, blocks, precision and caching never change a result."""

import threading
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from jax.experimental.ode import odeint
from jax.scipy import special as jspecial
from jax.scipy.stats import norm
from scipy import optimize, special, stats

import akaike as ak
from akaike.tracing.evaluate import stage
from akaike.tracing.graph import flatten
from declared import normal_maximum

R, P = ak.real(), ak.positive()
RANDOM = np.random.default_rng(0)
SAMPLE = RANDOM.normal(3, 2, 40)


def by_scipy(loglik, start):
    options = {"xatol": 1e-9, "fatol": 1e-11}
    return -optimize.minimize(
        lambda p: -loglik(*p).sum(), start, method="Nelder-Mead", options=options
    ).fun


def root_by_newton(square):
    return lax.while_loop(
        lambda r: jnp.abs(r * r - square) > 1e-14 * square,
        lambda r: (r + square / r) / 2,
        square + 1,
    )


def root_by_bisection(square):
    def halve(ends):
        middle = (ends[0] + ends[1]) / 2
        return jnp.where(
            middle**2 > square, jnp.array([ends[0], middle]), jnp.array([middle, ends[1]])
        )

    return lax.while_loop(lambda ends: ends[1] - ends[0] > 1e-13, halve, jnp.array([0.0, 50.0]))[0]


@jax.custom_vjp
def root_with_a_rule(square):
    return root_by_bisection(square)


root_with_a_rule.defvjp(
    lambda square: (root_by_bisection(square),) * 2, lambda root, g: (g / (2 * root),)
)


def root_by_callback(square):
    return jax.pure_callback(
        np.sqrt, jax.ShapeDtypeStruct((), float), square, vmap_method="sequential"
    )


@pytest.mark.parametrize(
    "root", [root_by_newton, root_by_bisection, root_with_a_rule, root_by_callback]
)
def test_code_without_the_usual_derivatives(root):
    fit = ak.fit(ak.model(lambda x, mean=R, var=P: norm.logpdf(x, mean, root(var))), {"x": SAMPLE})
    assert (fit.status, fit.k) == ("ok", 2)
    assert fit.loglik == pytest.approx(normal_maximum(SAMPLE - SAMPLE.mean()), abs=1e-6)
    assert fit.se["var"] == pytest.approx(SAMPLE.var() * np.sqrt(2 / 40), rel=1e-3)


def test_odeint():
    @ak.model
    def growth(t, y, start=P, rate=P, top=P, sd=P):
        return norm.logpdf(y, odeint(lambda n, t: rate * n * (1 - n / top), start, t), sd)

    def exact(start, rate, top):
        return top / (1 + (top / start - 1) * np.exp(-rate * t))

    t = np.linspace(0, 400, 20)
    y = exact(30, 0.02, 900) + np.random.default_rng(1).normal(0, 20, 20)
    residuals = optimize.least_squares(lambda p: exact(*p) - y, [30, 0.02, 900], x_scale="jac").fun
    fit = ak.fit(growth, {"t": t, "y": y})
    assert fit.status == "ok"
    assert fit.loglik == pytest.approx(
        normal_maximum(residuals), abs=1e-4
    )  # the solver's own error


def test_beta_cdf():
    @ak.model
    def binned(low, high, a=P, b=P):
        return jnp.log(jspecial.betainc(a, b, high) - jspecial.betainc(a, b, low))

    low = np.floor(np.random.default_rng(1).beta(2, 5, 60) * 10) / 10
    expected = by_scipy(
        lambda a, b: np.log(special.betainc(a, b, low + 0.1) - special.betainc(a, b, low)), [2, 5]
    )
    assert ak.fit(binned, {"low": low, "high": low + 0.1}).loglik == pytest.approx(
        expected, abs=1e-6
    )


def test_a_nan_in_the_branch_not_taken():
    @ak.model
    def hurdle(x, p=ak.unit(), meanlog=R, sdlog=P, unused_slope=R):
        positive = jnp.log1p(-p) + norm.logpdf(jnp.log(x), meanlog + unused_slope, sdlog)
        return jnp.where(x > 0, positive, jnp.log(p))

    x = np.r_[np.zeros(10), np.exp(SAMPLE)]
    expected = normal_maximum(SAMPLE - SAMPLE.mean()) + 10 * np.log(0.2) + 40 * np.log(0.8)
    assert ak.fit(hurdle.fix(unused_slope=0), {"x": x}).loglik == pytest.approx(expected, abs=1e-6)


def test_a_share_fixed_on_its_bound():
    @ak.model
    def two(x, w=ak.unit(), a=R, b=R, sd=P):
        return jnp.logaddexp(
            jnp.log(w) + norm.logpdf(x, a, sd), jnp.log1p(-w) + norm.logpdf(x, b, sd)
        )

    fit = ak.fit(two.fix(w=0.0), {"x": SAMPLE})
    assert (fit.status, fit.k) == ("unidentified", 2)
    assert fit.loglik == pytest.approx(normal_maximum(SAMPLE - SAMPLE.mean()), abs=1e-6)


def test_a_negative_base_with_whole_exponents():
    model = ak.model(lambda lag, y, rho=R: norm.logpdf(y, rho**lag, 0.01))
    lag = np.arange(8.0)
    assert ak.fit(model, {"lag": lag, "y": (-0.6) ** lag}).params["rho"] == pytest.approx(-0.6)


def test_hundreds_of_parameters_are_diagnosed():
    @ak.model
    def rates(group, y, log_rate=ak.real(shape="group"), offset=R):
        return jax.scipy.stats.poisson.logpmf(y, jnp.exp(offset + log_rate[group]))

    group = np.repeat(np.arange(200), 6)
    y = np.random.default_rng(0).poisson(8, 1200)
    expected = stats.poisson.logpmf(y, y.reshape(200, 6).mean(1)[group]).sum()
    result = ak.compare([rates, rates.fix(offset=0)], {"group": group, "y": y})
    assert result.status.tolist() == ["unidentified", "ok"]
    assert result.k.tolist() == [200, 200]
    assert result.loglik == pytest.approx(expected, abs=1e-6)
    y[:30], y[30:48] = 0, 1  # the latter have no scores, but do have a maximum
    fit = ak.fit(rates.fix(offset=0), {"group": group, "y": y})
    assert fit.status == "boundary"
    assert np.isnan(fit.se["log_rate"]).tolist() == [True] * 5 + [False] * 195
    assert "does not depend" not in fit.message
    expected = stats.poisson.logpmf(y, y.reshape(200, 6).mean(1)[group]).sum()
    assert fit.loglik == pytest.approx(expected, abs=1e-6)


@ak.model
def normal(x, mean=R, sd=P):
    return norm.logpdf(x, mean, sd)


@pytest.mark.parametrize("optimizer", [optax.adam(0.05), optax.sgd(1e3), optax.lbfgs()])
def test_any_optax_optimiser(optimizer):
    fit = ak.fit(normal, {"x": SAMPLE}, optimizer=optimizer)
    assert fit.loglik == pytest.approx(normal_maximum(SAMPLE - SAMPLE.mean()), abs=1e-6)


def smoothed(x):
    return lax.scan(lambda level, value: (0.7 * level + 0.3 * value, level), 0.0, x)[1]


# What a term reads, in JAX and in NumPy, and whether padding is harmless.
READINGS = {
    "own row": (lambda x: jnp.stack([x, x**2], 1).sum(1), True),
    "picked from its row": (lambda x: jnp.stack([x, -x], 1)[jnp.arange(len(x)), 1 * (x > 0)], True),
    "differences": (lambda x: x[1:] - 0.5 * x[:-1], True),
    "running sum": (jnp.cumsum, True),
    "first row": (lambda x: x / x[0], True),
    "scan": (lambda x: x - smoothed(x), True),
    "mean": (lambda x: x / x.mean(), False),
    "length": (lambda x: x * len(x), False),
    "last row": (lambda x: x * x[-1] + x[-2], False),
    "next row": (lambda x: x - jnp.roll(x, -1), False),
    "reversed": (lambda x: x + 2 * x[::-1], False),
    "sorted": (lambda x: x + jnp.sort(x), False),
    "grid": (lambda x: x + np.linspace(0, 5, len(x)), False),
    "half": (lambda x: x[: len(x) // 2], False),
    "window": (lambda x: jnp.convolve(x, jnp.ones(3), "same"), False),
}


@pytest.mark.parametrize("name", READINGS)
def test_padding_changes_nothing(name):
    read, harmless = READINGS[name]
    model = ak.model(lambda x, sd=P: norm.logpdf(read(x), 0, sd))
    samples = [SAMPLE[:9], SAMPLE[9:]]
    fits = ak.fit_many(model, [{"x": x} for x in samples])
    assert (len(fits._run.parts) == 1) == harmless
    for fit, x in zip(fits, samples, strict=True):
        with jax.enable_x64(True):
            values = np.asarray(read(jnp.array(x)))
        assert fit.n == len(values)
        np.testing.assert_allclose(
            fit.pointwise, stats.norm.logpdf(values, 0, np.sqrt(np.mean(values**2))), 1e-7
        )
        assert fit.loglik == pytest.approx(normal_maximum(values), abs=1e-8)


@pytest.mark.parametrize("name", ["own row", "differences", "mean"])
def test_blocks_change_nothing(name):
    read, _ = READINGS[name]
    x = np.sort(np.random.default_rng(0).normal(3, 1, 30_011))
    fit = ak.fit(
        ak.model(lambda x, y, sd=P: (norm.logpdf(read(x), 0, sd), norm.logpdf(y, 0, sd), -1.5)),
        {"x": x, "y": SAMPLE},
    )
    with jax.enable_x64(True):
        values = np.r_[read(jnp.array(x)), SAMPLE]
    assert fit.n == len(values)
    assert fit.loglik == pytest.approx(normal_maximum(values) - 1.5, abs=1e-6)
    np.testing.assert_allclose(fit.pointwise, stats.norm.logpdf(values, 0, fit.params["sd"]))


def test_a_rare_level_in_long_data():
    model = ak.model(lambda g, x, mean=ak.real(shape="g"), sd=P: norm.logpdf(x, mean[g], sd))
    x, g = np.random.default_rng(0).normal(size=50_000), np.zeros(50_000, int)
    x[7], g[7] = 1e3, 1
    assert ak.fit(model, {"x": x, "g": g}).params["mean"] == pytest.approx(
        [np.delete(x, 7).mean(), 1e3]
    )


def test_float32_constants_cost_nothing_or_warn():
    x = 1e6 + SAMPLE
    tenth, third = jnp.array([0.1]), jnp.array(1 / 3)
    assert tenth.dtype == np.float32

    @ak.model
    def scaled(x, mean=R, sd=P):
        return norm.logpdf(x * jnp.exp(jnp.log(tenth)) * jnp.mean(x > 0), mean, sd)

    with warnings.catch_warnings(action="error"):
        fit = ak.fit(scaled, {"x": x})
    assert fit.loglik == pytest.approx(normal_maximum(0.1 * (x - x.mean())), abs=1e-7)
    with pytest.warns(ak.FitWarning, match="float32"):
        ak.fit(ak.model(lambda x, sd=P: norm.logpdf(x, third, sd)), {"x": x})


SETTINGS = {"shift": 0.0}


def shift_step(carry, value):
    return carry, value + SETTINGS["shift"]


class Holder:
    table = np.zeros(2)

    def shift(self):
        return self.table[1]


def test_a_changed_global_is_seen(monkeypatch):
    holder = Holder()

    @ak.model
    def shifted(x, mean=R):
        return norm.logpdf(lax.scan(shift_step, 0.0, x)[1] + holder.shift(), mean)

    first = ak.fit(shifted, {"x": SAMPLE})
    monkeypatch.setitem(SETTINGS, "shift", 5.0)
    assert ak.fit(shifted, {"x": SAMPLE}).params["mean"] == pytest.approx(SAMPLE.mean() + 5)
    Holder.table[1] = 2.0
    assert ak.fit(shifted, {"x": SAMPLE}).params["mean"] == pytest.approx(SAMPLE.mean() + 7)
    assert first.pointwise.sum() == pytest.approx(first.loglik)


def test_the_process_is_left_alone():
    state, results = np.random.get_state()[1].copy(), {}

    def work(shift):
        results[shift] = ak.fit(normal, {"x": SAMPLE + shift}).params["mean"]

    threads = [threading.Thread(target=work, args=(shift,)) for shift in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == pytest.approx({shift: SAMPLE.mean() + shift for shift in range(6)})
    assert jnp.ones(1).dtype == np.float32
    assert (np.random.get_state()[1] == state).all()


def test_only_what_a_model_reads_makes_it_new(monkeypatch):
    model = ak.model(lambda x, mean=R: norm.logpdf(x, mean))
    first = ak.fit(model, {"x": SAMPLE})._fitted.problem.density
    monkeypatch.setitem(globals(), "logpdf", "named like an attribute that it uses")
    assert ak.fit(model, {"x": SAMPLE})._fitted.problem.density is first


@pytest.mark.parametrize("read", [lambda x: x[:11], lambda x: x * (2 if len(x) > 12 else 1)])
def test_short_data_sets_are_not_padded_past_a_branch(read):
    samples = [SAMPLE[:9], SAMPLE[:13], SAMPLE[:21]]
    fits = ak.fit_many(
        ak.model(lambda x, sd=P: norm.logpdf(read(x), 0, sd)), [{"x": x} for x in samples]
    )
    assert fits.loglik == pytest.approx([normal_maximum(read(x)) for x in samples])


def test_text_tested_inside_a_helper_is_refused():
    def treated(group):
        return group == "treated"

    model = ak.model(lambda group, x, effect=R: norm.logpdf(x, effect * treated(group)))
    with pytest.raises(ak.ModelError, match="can never equal 'treated'"):
        ak.fit(model, {"group": ["control", "treated"] * 20, "x": SAMPLE})


def test_a_large_float32_constant_warns():
    constant = jnp.asarray(special.gammaln(1e6 + np.arange(40)))
    with pytest.warns(ak.FitWarning, match="float32"):
        ak.fit(ak.model(lambda x, mean=R: norm.logpdf(x, mean) - constant), {"x": SAMPLE})


def test_a_lag_made_in_prepare_is_not_spliced():
    def density(x, z, slope=R):
        return norm.logpdf(x, slope * z)

    data = {"x": np.insert(SAMPLE, 10, np.nan)}
    with pytest.raises(ak.DataError, match="splice"):
        ak.fit(ak.model(density, prepare=lambda x: {"z": np.r_[0, x[:-1]]}), data, missing="drop")
    centred = ak.model(density, prepare=lambda x: {"z": x - x.mean()})
    assert ak.fit(centred, data, missing="drop").n == 40


def test_powers_of_an_integer_column_do_not_overflow():
    x = np.arange(1, 41) * 125_000
    fit = ak.fit(
        ak.model(lambda x, y, b=R: norm.logpdf(y, b * (x**3 + x))), {"x": x, "y": x**3.0 / 1e18}
    )
    assert fit.params["b"] == pytest.approx(1e-18, rel=1e-6, abs=0)


@pytest.mark.parametrize("scale", [-2.0, 0.0, 3.0])
def test_logarithms_and_powers_of_a_rescaled_column(scale):
    def terms(s, p, x):
        return jnp.log(x / s), jnp.log(s / x), (x * s) ** p, (s / (x + 1)) ** p, (x / s) ** p

    x = np.array([-4.0, -1.0, 0.0, 0.5, 1e200, np.inf])
    with jax.enable_x64(True):
        graph = flatten(jax.make_jaxpr(terms)(1.0, 1.0, x))
        found = jax.jit(lambda s, p, x: stage(graph, [x])([s, p]))(scale, -1.0, x)
        expected = np.array(terms(scale, jnp.float64(-1.0), jnp.asarray(x)))
    # A limit has no sign.
    found, expected = (np.where(np.isinf(a), np.inf, a) for a in (np.array(found), expected))
    np.testing.assert_allclose(found, expected, 1e-12)
