"""Small operations, written so that XLA fuses them. Each kernel adds to the time to compile."""

from typing import Any

import jax
import numpy as np
from jax import lax


def matvec(matrix: jax.Array, vector: Any) -> jax.Array:
    """Multiply a matrix by a vector. As a sum, it fuses with its neighbours."""
    return lax.reduce_sum(lax.mul(matrix, lax.expand_dims(vector, [0])), [1])


def stack(*scalars: Any) -> jax.Array:
    return lax.concatenate([lax.reshape(scalar, (1,)) for scalar in scalars], 0)


def fused(arrays: list[Any]) -> list[jax.Array]:
    """Compute arrays of one shape in one kernel. Only a reduction can have several results.

    Each is the sum of its two halves. It must be a true reduction, with an identity and
    in any order, since a GPU combines the parts as it likes.
    """
    return fused_sums([lax.broadcast(lax.mul(array, np.float64(0.5)), [2]) for array in arrays])


def fused_sums(arrays: list[Any]) -> list[jax.Array]:
    """Add up arrays of one shape along their first axis, in one kernel."""
    zeros = [np.float64(0)] * len(arrays)
    return lax.reduce(arrays, zeros, lambda a, b: [*map(lax.add, a, b)], [0])
