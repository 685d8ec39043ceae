"""Whatever JAX can run is a model."""

import functools
import sys

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.experimental.ode import odeint
from jax.scipy import special as jspecial
from jax.scipy import stats as jstats
from jax.scipy.stats import norm
from scipy import optimize, special

import akaike as ak
from akaike.tracing import rows
from declared import normal_maximum

R, P = ak.real(), ak.positive()
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.uniform(0.2, 4, 30), RANDOM.normal(size=30)
GROUP = np.arange(30) % 3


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


# Ways to read two means with the codes 0, 1 and 2, and the mean that each code then gets.
MODES = {
    "clip": (lambda mu, g: jnp.take(mu, g, mode="clip"), [0, 1, 1]),
    "fill": (lambda mu, g: jnp.take(mu, g, mode="fill", fill_value=0.0), [0, 1, None]),
    "wrap": (lambda mu, g: jnp.take(mu, g, mode="wrap"), [0, 1, 0]),
    "at": (lambda mu, g: jnp.nan_to_num(mu.at[g].get(mode="fill")), [0, 1, None]),
    "one at a time": (lambda mu, g: lax.map(lambda i: mu.at[i].get(mode="clip"), g), [0, 1, 1]),
    "drop": (
        lambda mu, g: lax.map(lambda i: jnp.zeros(2).at[i].add(1.0, mode="drop") @ mu, g),
        [0, 1, None],
    ),
    "clipped update": (
        lambda mu, g: lax.map(lambda i: jnp.zeros(2).at[i].set(1.0, mode="clip") @ mu, g),
        [0, 1, 1],
    ),
}


@pytest.mark.parametrize("way", MODES)
def test_indexing_with_a_mode(way):
    read, meaning = MODES[way]
    model = ak.model(lambda y, g, mu=ak.real(shape=2), sd=P: norm.logpdf(y, read(mu, g), sd))
    y, which = NOISE + GROUP, np.array(meaning)[GROUP]
    residuals = y - sum((which == at) * y[which == at].mean() for at in (0, 1))
    fit = ak.fit(model, {"y": y, "g": GROUP})
    assert fit.loglik == pytest.approx(normal_maximum(residuals))
    assert not fit._run.bound.tracer.verbatim


def in_a_while_loop(mu, g):
    def add(state):
        return state[0] + 1, state[1].at[state[0]].set(mu[g[state[0]]])

    return lax.while_loop(lambda state: state[0] < len(g), add, (0, jnp.zeros(len(g))))[1]


@pytest.mark.parametrize(
    "read",
    [
        lambda mu, g: jnp.take(mu, g, mode="clip") + mu[g],
        lambda mu, g: lax.map(lambda i: mu[i], g),
        lambda mu, g: lax.cond(g[0] == 0, lambda: mu[g], lambda: 0.0 * g),
        lambda mu, g: mu @ jax.ops.segment_sum(1.0 * g, g, 2),
        in_a_while_loop,
    ],
)
def test_an_index_out_of_range_without_a_mode_is_refused(read):
    model = ak.model(lambda y, g, mu=ak.real(shape=2): norm.logpdf(y, read(mu, g)))
    with pytest.raises(ak.ModelError, match="index 2 is out of bounds for axis 0 with size 2"):
        ak.fit(model, {"y": NOISE, "g": GROUP})


def test_complex_powers():
    def relaxation(tau, c):
        return (3 / (1 + (1j * tau / X) ** c)).real

    y = relaxation(1.0, 0.7) + 0.05 * NOISE

    @ak.model
    def cole(x, y, tau=P, c=ak.unit(), sd=P):
        return norm.logpdf(y, jnp.real(3 / (1 + (1j * tau / x) ** c)), sd)

    fit = ak.fit(cole, {"x": X, "y": y})
    assert fit.loglik == pytest.approx(by_least_squares(relaxation, y, [1.0, 0.7]))


def watched(a):
    jax.debug.callback(lambda a: None, a)
    return a


@pytest.mark.parametrize("through", [watched, lambda a: io_callback(lambda a: a, jax.typeof(a), a)])
def test_callbacks(through):
    model = ak.model(lambda x, y, a=R, sd=P: norm.logpdf(y, through(a) * x, sd))
    y = X + NOISE
    fits = ak.fit_many(model, [{"x": X, "y": y}, {"x": X[:9], "y": y[:9]}])
    expected = [
        normal_maximum(y[:n] - X[:n] * (X @ (y * (np.arange(30) < n))) / (X[:n] @ X[:n]))
        for n in (30, 9)
    ]
    assert fits.loglik == pytest.approx(expected, abs=1e-6)


def test_a_callback_under_a_rule_gets_float64():
    types = set()

    @jax.custom_jvp
    def exp(z):
        return jax.pure_callback(lambda z: types.add(z.dtype) or np.exp(z), jax.typeof(z), z)

    exp.defjvp(lambda z, dz: (exp(*z), exp(*z) * dz[0]))
    y = np.exp(-0.5 * X) + 0.05 * NOISE
    fits = ak.fit_many(ak.models.curve(lambda x, k=P: exp(-k * x)), [{"x": X, "y": y}] * 2)
    assert fits.loglik == pytest.approx([by_least_squares(lambda k: np.exp(-k * X), y, [1])] * 2)
    assert types == {np.dtype(float)}


def test_a_band_where_jax_has_no_derivative():
    y = special.betainc(0.5, 3, X / 4) + 0.05 * NOISE
    fit = ak.fit(ak.models.curve(lambda x, k=P: jspecial.betainc(0.5, k, x / 4)), {"x": X, "y": y})
    expected = special.betainc(0.5, fit.confint()["k"], 0.25)
    assert np.ravel(fit.predict({"x": [1.0]}, 0.95)[1:]) == pytest.approx(expected)


def test_jaxs_own_functions_may_index_out_of_range():
    def model(x, y, mu=R):
        return norm.logpdf(y + jnp.histogram(x, jnp.array([0.0, 1, 2]))[0][0], mu)

    fit = ak.fit(ak.model(model), {"x": X, "y": NOISE})
    assert fit.params["mu"] == pytest.approx(NOISE.mean() + np.sum(X < 1))


def test_a_mutable_array_is_refused():
    with pytest.raises(ak.ModelError, match="mutable array"):
        ak.fit(ak.model(lambda y, mu=R: norm.logpdf(jax.new_ref(y)[...], mu)), {"y": NOISE})


KEY = jax.random.key(3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: jax.random.normal(jax.random.key(0), (30, 5), jnp.float32).mean(1),
        lambda: jax.random.uniform(jax.random.split(KEY)[1], (30,)),
        lambda: 1.0 * jax.random.poisson(jax.random.PRNGKey(1), 2.0, (30,)),
    ],
)
def test_random_draws(draw):
    with jax.enable_x64(True):
        residuals = NOISE - np.asarray(draw(), float)
    fit = ak.fit(ak.model(lambda y, sd=P: norm.logpdf(y, draw(), sd)), {"y": NOISE})
    assert fit.loglik == pytest.approx(normal_maximum(residuals), abs=1e-9)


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


def test_the_logarithm_of_a_signed_base_under_where():
    @ak.model
    def signed(lag, y, rho=R):
        return norm.logpdf(y, rho**lag, 0.01) + jnp.where(rho > 0, 0 * jnp.log(rho), 0.0)

    lag = np.arange(8.0)
    fit = ak.fit(signed, {"lag": lag, "y": (-0.6) ** lag})
    assert fit.params["rho"] == pytest.approx(-0.6)


def test_jaxs_negative_binomial_has_independent_rows():
    model = ak.model(lambda y, p=ak.unit(), size=P: jstats.nbinom.logpmf(y, size, p))
    bound = ak.fit(model.fix(size=3, p=0.3), {"y": GROUP})._run.bound
    assert bound.buckets[0].layouts.dependence(None).mixing == rows.Mixing.NONE


def test_every_elementwise_operation_of_this_jax_is_known():
    from jax._src.interpreters import batching

    def is_elementwise(rule):
        while isinstance(rule, functools.partial):
            rule = rule.func
        return rule in (batching.vectorized_batcher, batching.broadcast_batcher)

    found = {
        each.name
        for each, rule in batching.fancy_primitive_batchers.items()
        if is_elementwise(rule)
    }
    assert {"sin", "add"} <= found
    # These work on the keys of random numbers, or place arrays, and are not arithmetic.
    others = ("random_", "threefry", "philox", "raw_bits", "from_edtype", "to_edtype", "tie")
    others += ("with_memory_space", "xla_metadata", "global_array", "host_local_array")
    assert not {name for name in found - rows._ROWWISE if not name.startswith(others)}


def test_annotations_that_name_nothing():
    lazy = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"
    names = {"__name__": "script", "R": R, "norm": norm}
    exec(f"{lazy}def model(y: Column, mu: Number = R) -> Terms: return norm.logpdf(y, mu)", names)
    assert ak.fit(ak.model(names["model"]), {"y": NOISE}).params["mu"] == pytest.approx(
        NOISE.mean()
    )
