"""Decide whether a climb has ended, and why. `Stop` lists the reasons.

A vanishing decrement alone does not make a maximum regular, since it also vanishes on the way to
a limit. There a full step keeps shrinking the curvature, while at a maximum that has settled.
"""

import math

import jax
import numpy as np
from jax import lax

from akaike.engine.fusion import matvec
from akaike.engine.newton.elimination import IDLE_PIVOT, diagonal
from akaike.engine.newton.state import (
    OUTCOME,
    PREVIOUS_DECREMENT,
    PREVIOUS_TAIL_ERROR,
    NewtonState,
    Outcome,
    choose,
    pack,
    read,
)
from akaike.engine.records import Stop
from akaike.tracing.evaluate import inline

# The decrement that ends any climb. Where the curvature has settled, the lane's tolerance does.
_FLAT_DECREMENT = 1e-9

# A pivot has settled if the last step changed it by at most this share. On an exponential tail,
# a step divides it by e.
_SETTLED_CHANGE = 0.02
# That shows nothing if damping had multiplied the pivot by more than this, and so cut the step.
_MOST_DAMPED = 2
# Nor has it settled within this factor of its floor, where it is mostly rounding error.
_CLEAR_OF_FLOOR = 1e5

# On any exponential tail, a Newton step divides the decrement by e. The *tail error* is the
# departure from that. A climb is on a tail if the error was below this share of the decrement,
_TAIL_MATCH = 0.02
# and the decrement below this: further off, a steep exponential slope looks the same.
_TAIL_DECREMENT = 2
# It may end there only with an error below this, since the decrement is added to the value.
_MOST_TAIL_ERROR = 1e-2


@inline
def decide_stopping(
    state: NewtonState,
    control: jax.Array,
    pivots: jax.Array,
    floors: jax.Array,
    decrements: jax.Array,
    tolerance: jax.Array,
) -> jax.Array:
    """Return the next `NewtonState.stopping`. ``state`` is from before the trial.

    The other arrays are from after it, and ``decrements`` has each pivot's share.
    """
    unsettled = lax.convert_element_type(_is_unsettled(state, pivots, floors), float)
    both = lax.concatenate([decrements[None], unsettled[None]], 0)
    decrement, unsettled_count = matvec(both, np.ones(len(decrements)))  # two sums, one kernel
    outcome = read(control, OUTCOME)
    previous = read(control, PREVIOUS_DECREMENT)
    previous_error = read(control, PREVIOUS_TAIL_ERROR)

    has_moved = outcome > Outcome.REFUSED
    tail_error = choose(has_moved, lax.abs(decrement - previous / math.e), previous_error)
    was_on_tail = (previous_error < _TAIL_MATCH * previous) & (previous < _TAIL_DECREMENT)
    # Once the error grows again it is rounding error, and further steps would only climb that.
    tail_has_ended = was_on_tail & ((tail_error > previous_error) | (outcome < Outcome.TAKEN))

    is_settled = (unsettled_count == 0) & (outcome == Outcome.TAKEN)
    is_flat = (decrement < _FLAT_DECREMENT) & (outcome < Outcome.STARTED)
    is_flat |= (decrement < tolerance) & is_settled
    if_flat = choose(is_settled, Stop.REGULAR, Stop.STATIONARY)
    if_sloping = choose(
        tail_has_ended & (tail_error < _MOST_TAIL_ERROR),
        Stop.TAIL,
        choose(_is_stuck(outcome), Stop.STALLED, Stop.STILL_CLIMBING),
    )
    stop = choose(is_flat, if_flat, if_sloping)
    never_started = (previous == np.inf) & _is_stuck(outcome)
    return pack(choose(never_started, Stop.UNDEFINED, stop), decrement, tail_error)


def _is_unsettled(state: NewtonState, pivots: jax.Array, floors: jax.Array) -> jax.Array:
    earlier, earlier_damped = diagonal(state.systems)
    is_unsettled = lax.abs(pivots - earlier) > _SETTLED_CHANGE * pivots
    is_unsettled |= earlier_damped > _MOST_DAMPED * earlier
    is_unsettled |= pivots <= _CLEAR_OF_FLOOR * floors
    return is_unsettled & (floors != IDLE_PIVOT)


def _is_stuck(outcome: jax.Array) -> jax.Array:
    return outcome < Outcome.REFUSED
