"""What Newton's method carries from step to step. Scalars share arrays, to save kernels."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from akaike.engine.fusion import fused, stack

# The places in `NewtonState.control`.
DAMPING = 0
GROWTH = 1  # the factor by which the next refusal raises the damping
BLOCKED = 2  # 1 after a higher point was refused for lack of finite derivatives, and then fading
OUTCOME = 3  # of the latest trial, as an `Outcome`
PREVIOUS_DECREMENT = 4
PREVIOUS_TAIL_ERROR = 5

# The places in `NewtonState.stopping`.
STOP, DECREMENT, TAIL_ERROR = range(3)

# The places on the first axis of `NewtonState.systems`.
UNDAMPED, DAMPED = range(2)


class Outcome:
    """What became of a trial point. The codes are ordered, and are compared by size."""

    STUCK = -1  # refused, and no shorter step can do better
    REFUSED = 0
    TAKEN = 1
    STARTED = 2  # taken, as the start itself


class NewtonState(NamedTuple):
    quadratic: jax.Array  # at the current point, but with the largest squared scores so far
    systems: jax.Array  # the eliminated [information | gradient], undamped and damped
    step: jax.Array  # to the next trial point
    control: jax.Array
    stopping: jax.Array


def read(vector: jax.Array, place: int) -> jax.Array:
    return lax.index_in_dim(vector, place, 0, False)


def pack(*scalars: jax.Array) -> jax.Array:
    """Compute scalars in one kernel, and return them as a vector."""
    return stack(*fused(list(scalars)))


def choose(condition: jax.Array, yes: Any, no: Any) -> jax.Array:
    """``lax.select``, for scalars that may be Python numbers."""
    yes, no = (case if isinstance(case, jax.Array) else np.float64(case) for case in (yes, no))
    return lax.select(condition, yes, no)
