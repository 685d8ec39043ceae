"""Derivatives by JAX's own transformations."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from akaike.engine.pointwise import Pointwise


def forward_scores(pointwise: Pointwise, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the log-densities, and their slopes along each coordinate."""
    return with_slopes(pointwise, pointwise.lane.point(z), pointwise.lane["basis"])


def forward_quadratic(pointwise: Pointwise, z: jax.Array) -> jax.Array:
    basis = pointwise.lane["basis"]
    (values, scores), (_, second) = with_slopes(
        lambda point: with_slopes(pointwise, point, basis), pointwise.lane.point(z), basis
    )
    return summed_quadratic(pointwise, values, scores, second)


def reverse_quadratic(pointwise: Pointwise, z: jax.Array) -> jax.Array:
    weights, basis, point = pointwise.weights, pointwise.lane["basis"], pointwise.lane.point(z)

    def with_gradient(point: jax.Array) -> tuple[jax.Array, jax.Array]:
        values, pull_back = jax.vjp(pointwise, point)
        return values, pull_back(weights)[0]

    (values, gradient), (scores, hessian) = with_slopes(with_gradient, point, basis)
    parts = [values @ weights, gradient @ basis, (scores * scores) @ weights, hessian @ basis]
    return jnp.concatenate([part.ravel() for part in parts])


def summed_quadratic(
    pointwise: Pointwise, values: jax.Array, scores: jax.Array, second: jax.Array
) -> jax.Array:
    """Add up the log-densities and their derivatives, which have the rows on their last axis."""
    parts = [lax.expand_dims(values, [0]), scores, lax.mul(scores, scores)]
    parts.append(lax.collapse(second, 0, 2))
    # XLA compiles and runs a product with the weights faster than a sum.
    return lax.concatenate([lax.dot(part, pointwise.weights) for part in parts], 0)


def with_slopes(function: Callable[..., Any], point: Any, basis: Any) -> Any:
    """Return a function's value, and its slope along each column of the basis."""

    def along(direction: jax.Array) -> Any:
        return jax.jvp(function, (point,), (direction,))

    return jax.vmap(along, in_axes=1, out_axes=(None, 0))(basis)
