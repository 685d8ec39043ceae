"""Derivatives by central differences, for what JAX cannot differentiate, or gets wrong."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.derivatives.autodiff import summed_quadratic
from akaike.engine.pointwise import Pointwise

# A wider spacing feels the third derivative, and a narrower one the rounding. Until a curvature
# is known it is a share of the coordinate, near the cube root of a float's precision, or the
# second number at 0.
_RELATIVE_SPACING, _SPACING_AT_ZERO = 1e-5, 1e-6
_STANDARD_ERRORS = 0.01  # the spacing from then on
# Far from the maximum the value is huge, and so is its rounding. Beyond the inverse of this
# log-likelihood, the spacing grows with its square root.
_WIDENING = 1e-6
_LEAST_SPACING = 1e-15  # as a share of the coordinate: a few last digits, so that it moves at all
_SPACINGS_PER_STEP = 100  # the fewest in the longest step, where a flat direction asks for more


def scores(pointwise: Pointwise, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the log-densities, and their slopes along each coordinate."""
    return _differences(pointwise, z, _first_spacing(z), with_second=False)[:2]


def quadratic(pointwise: Pointwise, z: jax.Array, previous: jax.Array) -> jax.Array:
    """``previous`` is the quadratic at a point nearby, whose curvature sets the spacing."""
    size = len(z)
    curvature = jnp.abs(jnp.diag(previous[1 + 2 * size :].reshape(size, size)))
    wanted = _STANDARD_ERRORS * jnp.sqrt((1 + _WIDENING * jnp.abs(previous[0])) / curvature)
    spacing = jnp.where(
        curvature > 0, jnp.maximum(wanted, _LEAST_SPACING * jnp.abs(z)), _first_spacing(z)
    )
    spacing = jnp.minimum(spacing, pointwise.lane["max_step"] / _SPACINGS_PER_STEP)
    return summed_quadratic(pointwise, *_differences(pointwise, z, spacing, with_second=True))


def _first_spacing(z: jax.Array) -> jax.Array:
    return jnp.where(z == 0, _SPACING_AT_ZERO, _RELATIVE_SPACING * jnp.abs(z))


def _differences(
    pointwise: Pointwise, z: jax.Array, spacing: jax.Array, with_second: bool
) -> tuple[jax.Array, jax.Array, Any]:
    """Move both ways along each axis, and for second derivatives along each pair of axes."""
    size = len(z)
    axes = np.eye(size)
    upper = np.triu_indices(size, 1)
    moves = np.concatenate([axes, axes[upper[0]] + axes[upper[1]]]) if with_second else axes
    spacing = (z + spacing) - z  # the step that floating point really takes
    offsets = np.concatenate([np.zeros((1, size)), moves, -moves]) * spacing
    values = lax.map(lambda offset: pointwise(pointwise.lane.point(z + offset)), offsets)
    centre, ahead, behind = values[0], values[1 : 1 + len(moves)], values[1 + len(moves) :]
    slopes = (ahead[:size] - behind[:size]) / (2 * spacing[:, None])
    if not with_second:
        return centre, slopes, None
    along_move = (ahead - centre) + (behind - centre)
    move_of = np.diag(np.arange(size))  # for each pair of axes, the move along both
    move_of[upper] = move_of.T[upper] = size + np.arange(len(upper[0]))
    mixed = (along_move[move_of] - along_move[:size, None] - along_move[None, :size]) / 2
    second = jnp.where(axes[..., None] == 1, along_move[move_of], mixed)
    return centre, slopes, second / jnp.outer(spacing, spacing)[..., None]
