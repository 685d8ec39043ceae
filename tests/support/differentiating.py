"""Derivatives from JAX, and from mpmath to check them."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np


def quick_jit(f):
    # These programs run once, so compiling is all that they cost.
    return jax.jit(f, compiler_options={"xla_backend_optimization_level": 0})


def derivatives(f, theta, outer=jax.jacfwd):
    """Value, gradient and Hessian of each output of f, forward over `outer`."""

    def first(t):
        slope, value = outer(lambda t: (f(t),) * 2, has_aux=True)(t)
        return slope, (value, slope)

    run = quick_jit(jax.jacfwd(first, has_aux=True))
    with jax.enable_x64(True):
        curvature, (value, slope) = run(jnp.array(theta, float))
    return np.array(value), np.array(slope), np.array(curvature)


def exact_derivatives(f, theta, digits=40):
    eye = np.eye(len(theta), dtype=int)
    with mp.workdps(digits):

        def diff(order):
            return float(mp.diff(f, theta, order.tolist(), h=mp.mpf(10) ** -12))

        slope = [diff(i) for i in eye]
        return float(f(*map(mp.mpf, theta))), slope, [[diff(i + j) for j in eye] for i in eye]
