"""A loop that is one kernel gives what it gives as many, and so do its derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy.stats import multivariate_normal, norm

import akaike as ak
from akaike import runtime, shortcuts
from akaike.engine import loop_kernels
from akaike.engine.loop_kernels import LoopKernels
from akaike.shortcuts import Shortcut
from akaike.tracing import jax_compat

Y = np.random.default_rng(0).normal(size=(30, 2))


def kalman_filter(a):
    def step(state, seen):
        mean, cov = a @ state[0], a @ state[1] @ a.T + jnp.eye(2)
        gain = jnp.linalg.solve(cov + jnp.eye(2), cov).T
        density = multivariate_normal.logpdf(seen, mean, cov + jnp.eye(2))
        return (mean + gain @ (seen - mean), cov - gain @ cov), density

    return lax.scan(step, (jnp.zeros(2), jnp.eye(2)), Y)[1].sum()


def with_an_unread_carry_and_narrow_types(a):
    def step(carry, seen):
        state, _ = carry
        moved = a[(seen[0] > 0).astype(np.int32)] * state + seen.astype(np.float32) * 0.5
        return (moved, a[0, 0]), None

    return jnp.sin(lax.scan(step, (jnp.ones(2), 0.0), Y)[0][0]).sum()


def solving_until_done(a):
    def step(x):
        return lax.cond(x[0] > 0, lambda: jnp.linalg.solve(a, x), lambda: -2 * x)

    return lax.while_loop(lambda x: x @ x < 1e3, step, jnp.array([-1.0, 0.5]))[0]


@pytest.mark.parametrize(
    ("function", "derivative"),
    [
        (kalman_filter, jax.grad),
        (with_an_unread_carry_and_narrow_types, jax.hessian),
        (solving_until_done, jax.jacfwd),
        pytest.param(kalman_filter, jax.hessian, marks=pytest.mark.slow),
    ],
)
def test_derivatives_are_those_of_jax(function, derivative):
    kernels, a = LoopKernels(is_wanted=True), np.array([[0.1, 0.4], [-0.3, 0.2]])
    with runtime.scope():
        program = jax.jit(lambda a, count: kernels.run(lambda: derivative(function)(a), count))
        options = jax_compat.quick_options(1) | jax_compat.library_options(matrix_products=False)
        compiled = program.lower(a, 1).compile(options)
        np.testing.assert_allclose(compiled(a, 1), jax.jit(derivative(function))(a), 1e-10)
    entry = compiled.as_text().partition("\nENTRY ")[2]
    assert kernels.has_made_any
    assert " while(" not in entry


def autoregression():
    @ak.model
    def model(y, weights=ak.real(shape=2)):
        def step(past, value):
            return jnp.stack([value, past[0]]), past @ weights

        return norm.logpdf(y, lax.scan(step, jnp.zeros(2), y)[1])

    return model


def least_squares(y):
    return np.linalg.lstsq(np.c_[np.r_[0, y[:-1]], np.r_[0, 0, y[:-2]]], y)[0]


def test_a_batch_takes_the_shortcut():
    with shortcuts.watched() as taken:
        fits = ak.fit_many(autoregression(), ak.stacked({"y": Y.T}))
    assert Shortcut.LOOP_KERNELS in taken
    np.testing.assert_allclose(fits.params["weights"], [least_squares(y) for y in Y.T], 1e-6)


def test_a_kernel_that_xla_refuses_is_done_without(monkeypatch):
    def refusing(*inputs):
        raise jax.errors.JaxRuntimeError("UNIMPLEMENTED")

    monkeypatch.setattr(loop_kernels, "as_one_kernel", lambda _: refusing)
    monkeypatch.setattr("akaike.engine.compiler.fallbacks", fallbacks := set())
    with shortcuts.watched() as taken:
        fit = ak.fit(autoregression(), {"y": Y[:25, 0]})
    assert Shortcut.LOOP_KERNELS not in taken
    assert fallbacks == {"loop kernels"}
    np.testing.assert_allclose(fit.params["weights"], least_squares(Y[:25, 0]), 1e-6)
