"""Derivatives of the terms along a lane's own coordinates, by JAX or by differences.

A *local* is one vector of the value, the gradient, the summed squared scores and the Hessian.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.pointwise import Pointwise


def forward_scores(terms: Pointwise, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the terms, and their slopes along each coordinate."""
    return _one_order(terms, terms.lane.point(z), terms.lane["basis"])


def difference_scores(terms: Pointwise, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    return _differences(terms, z, _first_spacing(z), cross=False)[:2]


def forward_local(terms: Pointwise, z: jax.Array) -> jax.Array:
    basis = terms.lane["basis"]
    (values, scores), (_, second) = _one_order(
        lambda point: _one_order(terms, point, basis), terms.lane.point(z), basis
    )
    return _summed(terms, values, scores, second)


def reverse_local(terms: Pointwise, z: jax.Array) -> jax.Array:
    weights, basis, point = terms.weights, terms.lane["basis"], terms.lane.point(z)

    def first(point: jax.Array) -> tuple[jax.Array, jax.Array]:
        values, pull = jax.vjp(terms, point)
        return values, pull(weights)[0]

    (values, gradient), (scores, hessian) = _one_order(first, point, basis)
    parts = [values @ weights, gradient @ basis, (scores * scores) @ weights, hessian @ basis]
    return jnp.concatenate([part.ravel() for part in parts])


def difference_local(terms: Pointwise, z: jax.Array, previous: jax.Array) -> jax.Array:
    """``previous`` is the local at a point nearby. The spacing is a hundredth of its errors."""
    size = len(z)
    curvature = jnp.abs(jnp.diag(previous[1 + 2 * size :].reshape(size, size)))
    # Far from the maximum the value is huge, and so is its rounding.
    wanted = 0.01 * jnp.sqrt((1 + 1e-6 * jnp.abs(previous[0])) / curvature)
    spacing = jnp.where(curvature > 0, jnp.maximum(wanted, 1e-15 * jnp.abs(z)), _first_spacing(z))
    spacing = jnp.minimum(spacing, terms.lane["max_step"] / 100)
    return _summed(terms, *_differences(terms, z, spacing, cross=True))


def _summed(terms: Pointwise, values: jax.Array, scores: jax.Array, second: jax.Array) -> jax.Array:
    parts = [lax.expand_dims(values, [0]), scores, lax.mul(scores, scores)]
    parts.append(lax.collapse(second, 0, 2))
    # XLA compiles and runs a product with the weights faster than a sum.
    return lax.concatenate([lax.dot(part, terms.weights) for part in parts], 0)


def _one_order(function: Callable[..., Any], point: Any, basis: Any) -> Any:
    return jax.vmap(lambda along: jax.jvp(function, (point,), (along,)), 1, (None, 0))(basis)


def _first_spacing(z: jax.Array) -> jax.Array:
    return jnp.where(z == 0, 1e-6, 1e-5 * jnp.abs(z))


def _differences(
    terms: Pointwise, z: jax.Array, spacing: jax.Array, cross: bool
) -> tuple[jax.Array, jax.Array, Any]:
    size = len(z)
    axes = np.eye(size)
    upper = np.triu_indices(size, 1)
    moves = np.concatenate([axes, axes[upper[0]] + axes[upper[1]]]) if cross else axes
    spacing = (z + spacing) - z  # the step that floating point really takes
    offsets = np.concatenate([np.zeros((1, size)), moves, -moves]) * spacing
    found = lax.map(lambda offset: terms(terms.lane.point(z + offset)), offsets)
    centre, ahead, behind = found[0], found[1 : 1 + len(moves)], found[1 + len(moves) :]
    scores = (ahead[:size] - behind[:size]) / (2 * spacing[:, None])
    if not cross:
        return centre, scores, None
    bend = (ahead - centre) + (behind - centre)
    pair = np.diag(np.arange(size))
    pair[upper] = pair.T[upper] = size + np.arange(len(upper[0]))
    mixed = (bend[pair] - bend[:size, None] - bend[None, :size]) / 2
    second = jnp.where(axes[..., None] == 1, bend[pair], mixed)
    return centre, scores, second / jnp.outer(spacing, spacing)[..., None]
