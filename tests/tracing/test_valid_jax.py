"""Whatever JAX can run is a model."""

import sys
import threading

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from jax.experimental.ode import odeint
from jax.scipy import special as jspecial
from jax.scipy.stats import norm, poisson
from scipy import optimize, special, stats

import akaike as ak
from declared import normal_maximum

R, P = ak.real(), ak.positive()
SAMPLE = np.random.default_rng(0).normal(3, 2, 40)
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(0.2, 4, 30), RANDOM.normal(size=30)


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


def test_text_tested_inside_a_helper_is_refused():
    def treated(group):
        return group == "treated"

    model = ak.model(lambda group, x, effect=R: norm.logpdf(x, effect * treated(group)))
    with pytest.raises(ak.ModelError, match="can never equal 'treated'"):
        ak.fit(model, {"group": ["control", "treated"] * 20, "x": SAMPLE})


def by_least_squares(mean, y, start):
    return normal_maximum(optimize.least_squares(lambda p: mean(*p) - y, start, xtol=1e-14).fun)


def by_odeint(t, k):
    return odeint(lambda x, t: -k * x, jnp.ones(1), t)[:, 0]


def by_diffrax(t, k):
    term, saved = diffrax.ODETerm(lambda t, x, k: -k * x), diffrax.SaveAt(ts=t)
    return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0.0, t[-1], 0.1, 1.0, k, saveat=saved).ys


@pytest.mark.parametrize("solve", [by_odeint, pytest.param(by_diffrax, marks=pytest.mark.slow)])
def test_differential_equations_in_a_batch(solve):
    times = [np.linspace(0, end, 10) for end in (4, 4.4)]
    data = [{"t": t, "y": np.exp(-0.5 * t) + 0.05 * NOISE[:10]} for t in times]
    model = ak.model(
        lambda t, y, k=P, sd=P: norm.logpdf(y, solve(t, k), sd), mean=lambda t, k: solve(t, k)
    )
    fits = ak.fit_many(model, data)
    for fit, (t, y) in zip(fits, (each.values() for each in data), strict=True):
        expected = by_least_squares(lambda k: np.exp(-k * t), y, [0.5])  # noqa: B023
        assert fit.loglik == pytest.approx(expected, abs=1e-4)  # the solver's own error
    assert len(ak.compare([fit, ak.fit(ak.models.polynomial(1, "t"), data[1])])) == 2
    assert fit.predict({"t": [0.0, 2.0]})[1] == pytest.approx(np.exp(-2 * fit.params["k"]), 1e-5)


@pytest.mark.slow
def test_a_comparison_never_solves_an_equation_up_to_wild_times():
    def counts(day, seen, k=P):
        return poisson.logpmf(seen, 50 * by_odeint(day, k))

    def without_constant(day, seen, k=P):
        mean = 50 * by_odeint(day, k)
        return seen * jnp.log(mean) - mean

    data = {"day": np.arange(1.0, 9), "seen": [38, 31, 20, 16, 9, 9, 5, 4]}
    with pytest.raises(ak.DataError, match="without_constant"):
        ak.compare([ak.model(counts), ak.model(without_constant)], data)


def test_a_band_where_jax_has_no_derivative():
    y = special.betainc(0.5, 3, X / 4) + 0.05 * NOISE
    fit = ak.fit(ak.models.curve(lambda x, k=P: jspecial.betainc(0.5, k, x / 4)), {"x": X, "y": y})
    expected = special.betainc(0.5, fit.confint()["k"], 0.25)
    assert np.ravel(fit.predict({"x": [1.0]}, 0.95)[1:]) == pytest.approx(expected)


def test_a_mutable_array_is_refused():
    with pytest.raises(ak.ModelError, match="mutable array"):
        ak.fit(ak.model(lambda y, mu=R: norm.logpdf(jax.new_ref(y)[...], mu)), {"y": NOISE})


def test_a_rule_that_solves_a_system_inside_a_scan():
    @jax.custom_jvp
    def implicit(matrix, state):
        return jnp.linalg.solve(matrix, state)

    @implicit.defjvp
    def _(primals, tangents):
        solved = implicit(*primals)
        return solved, jnp.linalg.solve(primals[0], tangents[1] - tangents[0] @ solved)

    @ak.model
    def chain(y, k=P, sd=P):
        matrix = jnp.eye(2) + k * jnp.array([[1.0, 0.0], [-1.0, 0.5]])
        step = lambda state, _: (implicit(matrix, state), state[1])  # noqa: E731
        return norm.logpdf(y, lax.scan(step, jnp.array([1.0, 0.0]), y)[1], sd)

    def mean(k):
        inverse = np.linalg.inv(np.eye(2) + k * np.array([[1.0, 0.0], [-1.0, 0.5]]))
        return np.array([np.linalg.matrix_power(inverse, t)[1, 0] for t in range(30)])

    y = mean(0.3) + 0.02 * NOISE
    assert ak.fit(chain, {"y": y}).loglik == pytest.approx(by_least_squares(mean, y, [0.3]))


def test_annotations_that_name_nothing():
    lazy = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"
    names = {"__name__": "script", "R": R, "norm": norm}
    exec(f"{lazy}def model(y: Column, mu: Number = R) -> Terms: return norm.logpdf(y, mu)", names)
    assert ak.fit(ak.model(names["model"]), {"y": NOISE}).params["mu"] == pytest.approx(
        NOISE.mean()
    )
