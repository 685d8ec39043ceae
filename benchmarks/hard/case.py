"""What a hard case is, and the maximum that scipy finds for it when it is told the truth."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy import optimize

import akaike as ak
from akaike.problem import Covariance, Ordered, Simplex

KINDS: dict[str, Callable[[np.random.Generator], "Case"]] = {}


class Case(NamedTuple):
    """``best`` is the exact maximum, if known. Otherwise scipy climbs from ``truth``."""

    model: ak.Model
    data: dict[str, np.ndarray]
    truth: dict[str, Any] | None = None
    best: float | None = None

    def known_maximum(self):
        return climb_from_truth(self) if self.best is None else self.best


def kind(simulate):
    KINDS[simulate.__name__] = simulate
    return simulate


def unit(random, low=-3, high=4):
    """Return a unit of measurement, from tiny to huge."""
    return 10 ** random.uniform(low, high)


def normal_maximum(squares, n):
    return -n / 2 * (np.log(2 * np.pi * squares / n) + 1)


def _unconstrained(declaration, value):
    value, constraint = np.asarray(value, float), declaration.constraint
    if isinstance(constraint, Simplex):
        return np.log(value)
    if isinstance(constraint, Covariance):
        return np.linalg.cholesky(value)
    if isinstance(constraint, Ordered) or declaration.low == -np.inf:
        return value
    if declaration.high == np.inf:
        return np.log(value - declaration.low)
    return np.log((value - declaration.low) / (declaration.high - value))


def _natural(declaration, free):
    constraint = declaration.constraint
    if isinstance(constraint, Simplex):
        return jax.nn.softmax(free)
    if isinstance(constraint, Covariance):
        return jnp.tril(free) @ jnp.tril(free).T
    if isinstance(constraint, Ordered) or declaration.low == -np.inf:
        return free
    if declaration.high == np.inf:
        return declaration.low + jnp.exp(free)
    return declaration.low + (declaration.high - declaration.low) * jax.nn.sigmoid(free)


@cache
def _cost(model):
    def cost(free, data):
        named = {name: _natural(model.declarations[name], each) for name, each in free.items()}
        return -model(**data, **named).sum()

    return jax.jit(jax.value_and_grad(cost))


def climb_from_truth(case):
    """Run BFGS in units of each parameter's curvature, so that the data's units do not matter."""
    declarations, cost = case.model.declarations, _cost(case.model)
    with jax.enable_x64(True):
        free = {name: _unconstrained(declarations[name], each) for name, each in case.truth.items()}
        start, unravel = ravel_pytree(free)
        start, data = np.asarray(start), jax.device_put(case.data)

        def evaluate(point):
            value, gradient = cost(unravel(point), data)
            return float(value), np.asarray(ravel_pytree(gradient)[0])

        steps = 1e-7 * np.where(start == 0, 1, np.abs(start))
        slope = evaluate(start)[1]
        changes = np.array([evaluate(start + move)[1] - slope for move in np.diag(steps)])
        curvature = np.abs(changes.diagonal()) / steps
        scale = np.where(curvature > 0, curvature, 1.0) ** -0.5

        def scaled(z):
            value, gradient = evaluate(start + scale * z)
            return (
                (value, scale * gradient) if np.isfinite(value + gradient.sum()) else (1e300, 0 * z)
            )

        return -optimize.minimize(scaled, 0 * start, jac=True, method="BFGS").fun
