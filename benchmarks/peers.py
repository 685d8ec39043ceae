"""The usual ways to maximise a likelihood. Each takes a loss of unconstrained parameters."""

import jax
import numpy as np
import optax
from scipy import optimize


def vmapped_bfgs(loss):
    """Return a compiled function of (starts, *data) that gives the maxima, by optimistix."""
    import optimistix

    def one(start, *data):
        solver = optimistix.BFGS(rtol=1e-6, atol=1e-6)
        found = optimistix.minimise(lambda u, _: loss(u, *data), solver, start, throw=False)
        return -loss(found.value, *data)

    compiled = jax.jit(jax.vmap(one))

    def run(*arguments):
        with jax.enable_x64(True):
            return np.asarray(compiled(*arguments))

    return run


def scipy_lbfgs(loss):
    """Return a function of (start, *data) that gives the maximum, with a JAX gradient."""
    compiled = jax.jit(jax.value_and_grad(loss))

    def run(start, *data):
        with jax.enable_x64(True):
            data = jax.device_put(data)
            return -optimize.minimize(
                lambda u: jax.device_get(compiled(u, *data)), start, jac=True, method="L-BFGS-B"
            ).fun

    return run


def optax_lbfgs(loss, start, steps=200, tolerance=1e-6):
    """Return the minimiser by a hand-written loop, to be called under jit."""
    optimizer = optax.lbfgs()
    value_and_grad = optax.value_and_grad_from_state(loss)

    def step(carry):
        point, state = carry
        value, grad = value_and_grad(point, state=state)
        moves, state = optimizer.update(grad, state, point, value=value, grad=grad, value_fn=loss)
        return optax.apply_updates(point, moves), state

    def going(carry):
        count, grad = (optax.tree.get(carry[1], name) for name in ("count", "grad"))
        return (count == 0) | ((count < steps) & (optax.tree.norm(grad) > tolerance))

    return jax.lax.while_loop(going, step, (start, optimizer.init(start)))[0]
