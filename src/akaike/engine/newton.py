"""Damped Newton with the exact Hessian, as an optax transformation.

Each update evaluates one trial point, takes it or not, and plans the next. The damping follows
the gain ratio (Nielsen 1999) and is scaled by the running maximum of the squared scores, so no
step depends on the units of a parameter.

Compilation time grows with the number of kernels, so this file keeps to a few arrays, calls
``lax`` directly, and avoids divisions, which XLA never fuses into more than one consumer.
"""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from akaike.engine.methods import Method
from akaike.engine.objective import Objective
from akaike.engine.pointwise import stack, times, together
from akaike.engine.records import Packing, Stop
from akaike.tracing.evaluate import inline

TOLERANCE = 1e-9  # on the Newton decrement, which is in units of log-likelihood
_RIDGE = 1e-15
_CONTROL = Packing(
    **dict.fromkeys(("damping", "growth", "blocked", "moved", "before", "doubt_before"), ())
)


class NewtonState(NamedTuple):
    local: jax.Array  # the value, gradient, running scale and Hessian at the current point
    systems: jax.Array  # the eliminated [information | gradient], undamped and damped
    step: jax.Array
    control: jax.Array
    verdict: jax.Array  # the stop code, decrement and doubt


def newton(objective: Objective) -> Method:
    """Return the method. It evaluates the objective itself, as a line search does."""
    size = objective.space.size
    is_scale = np.repeat([False, True, False], [1 + size, size, size * size])

    def init(params: jax.Array) -> NewtonState:
        control = lax.concatenate([objective.lane["damping"][None], np.array([2.0, 0, 0, 0, 0])], 0)
        local = np.append(-np.inf, np.zeros(len(is_scale) - 1))
        systems, verdict = np.zeros((2, size, size + 1)), np.array([0, np.inf, np.inf])
        return NewtonState(local, systems, np.zeros(size), control, verdict)  # type: ignore[arg-type]

    def update(_: Any, state: NewtonState, params: jax.Array) -> tuple[jax.Array, NewtonState]:
        trial = objective.local(lax.add(params, state.step), state.local)
        control = _assess(state, trial, size)
        taken = _at(control, "moved") > 0
        best = lax.select(is_scale, lax.max(trial, state.local), trial)
        local = lax.select(taken, best, state.local)
        systems, floors = _eliminate(local, _at(control, "damping"), size)
        pivots = _diagonal(systems)
        solved = lax.index_in_dim(systems, size, 2, False)
        # Where the curvature is wrong in sign, its size still says how far to go.
        ratio = solved / lax.max(lax.abs(pivots), floors)
        step = times(_multipliers(systems, 1).T, ratio[1])
        verdict = _verdict(
            state, control, pivots[0], floors[0], solved[0] * ratio[0], objective.lane["tolerance"]
        )
        reach = objective.lane["max_step"]
        moves = lax.select(taken, state.step, np.zeros(size))
        return moves, NewtonState(local, systems, lax.clamp(-reach, step, reach), control, verdict)

    return Method(init, update, lambda state: state.verdict[0] == Stop.STILL_CLIMBING, _report)


@inline
def _report(state: NewtonState, z: jax.Array) -> dict[str, Any]:
    size = len(z)
    value, gradient, scale, _ = _split(state.local, size)
    stop = state.verdict[0]
    return {
        "value": value + _choose(stop == Stop.REGULAR, 0.5 * state.verdict[1], 0.0),
        "decrement": state.verdict[1],
        "tail_error": state.verdict[2],
        "blocked": _at(state.control, "blocked"),
        "stop": stop,
        # At a regular maximum the planned step is certain, and doubles the digits of the point.
        "point": z + lax.select(stop == Stop.REGULAR, state.step, np.zeros(size)),
        "gradient": gradient,
        "score_squares": scale,
        "pivots": _diagonal(state.systems)[0],
        "elimination": _multipliers(state.systems, 0),
    }


@inline
def _assess(state: NewtonState, trial: jax.Array, size: int) -> jax.Array:
    """Decide whether to take the trial point, and adapt the damping."""
    value, gradient, _, hessian = _split(state.local, size)
    new_value, new_gradient, _, _ = _split(trial, size)
    step, control = state.step, state.control
    slopes = lax.concatenate([each[None] for each in (gradient, new_gradient)], 0)
    slope, new_slope = times(slopes, step)
    predicted = slope + 0.5 * times(times(hessian, step)[None], step)[0]
    gain = new_value - value
    finite = lax.reduce_and(lax.is_finite(trial), [0])
    # Near the maximum rounding hides the gain, but a slope that has shrunk still shows it.
    unseen = (predicted < 1e-5) & (gain > -1e-6) & (lax.abs(new_slope) <= 0.5 * slope)
    unseen |= (state.verdict[1] < 1e-12) & (gain > -1e-6)
    first = value == -np.inf
    taken = finite & (first | ((predicted > 0) & (gain > 1e-4 * predicted)) | unseen)
    good = gain > 0.75 * predicted
    factor = _choose(good | unseen, 0.1, _choose(gain > 0.25 * predicted, 0.7, 2.0))
    growth = _at(control, "growth")
    damping = _at(control, "damping") * _choose(first, 1.0, _choose(taken, factor, growth))
    tiny = (lax.abs(slope) < 1e-13) | (damping > 1e30) | first
    blocked = ~finite & (gain > 0) & (gain < np.inf)
    return _stack(
        lax.max(damping, _choose(taken, 1e-300, 1e-14)),
        _choose(taken, 3.0, 2 * growth),
        _choose(blocked, 1.0, 0.9 * _at(control, "blocked")),
        _choose(taken, _choose(first, 2.0, 1.0), _choose(tiny, -1.0, 0.0)),
        state.verdict[1],
        state.verdict[2],
    )


def _eliminate(local: jax.Array, damping: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """Gaussian elimination in plain JAX: batched LAPACK calls are slow here, and can deadlock.

    What it does to the identity is kept below the diagonal, in the place of the zeros.
    """
    _, gradient, scale, hessian = _split(local, size)
    shape = (2, size, size + 1)
    curvature = lax.abs(_diagonal(hessian))
    scale = lax.max(scale, _RIDGE * curvature)
    # A coordinate on which nothing depends, such as a held one, gets a pivot of 1.
    idle = lax.convert_element_type(scale == 0, float)
    ridge = _RIDGE * lax.select(curvature > 0, curvature, scale) + idle
    floors = lax.concatenate([ridge[None], (ridge + damping * scale)[None]], 0)
    system = lax.concatenate([-hessian, gradient[:, None]], 1)
    shift = lax.broadcast_in_dim(floors, shape, [0, 1]) * np.eye(*shape[1:])[None]
    systems = lax.broadcast(system, [2]) + shift

    def sweep(j: jax.Array, systems: jax.Array) -> jax.Array:
        row = lax.dynamic_slice_in_dim(systems, j, 1, 1, allow_negative_indices=False)
        column = lax.dynamic_slice_in_dim(systems, j, 1, 2, allow_negative_indices=False)
        pivot = lax.dynamic_slice_in_dim(row, j, 1, 2, allow_negative_indices=False)
        below = lax.broadcasted_iota(j.dtype, shape, 1) > j
        is_column = lax.broadcasted_iota(j.dtype, shape, 2) == j
        ratio = lax.broadcast_in_dim(lax.neg(column / pivot), shape, [0, 1, 2])
        return lax.select(below, lax.select(is_column, ratio, systems + ratio * row), systems)

    if size == 2:
        return sweep(np.int64(0), systems), floors  # type: ignore[arg-type]
    return lax.fori_loop(0, size - 1, sweep, systems), floors


@inline
def _verdict(
    state: NewtonState,
    control: jax.Array,
    pivots: jax.Array,
    floors: jax.Array,
    gains: jax.Array,
    tolerance: jax.Array,
) -> jax.Array:
    earlier, damped = _diagonal(state.systems)
    # Towards a limit a full step keeps shrinking the curvature; at a maximum it has settled.
    unsettled = (lax.abs(pivots - earlier) > 0.02 * pivots) | (damped > 2 * earlier)
    unsettled |= pivots <= 1e5 * floors
    unsettled = lax.convert_element_type(unsettled & (floors != 1), float)
    decrement, unsettled = times(
        lax.concatenate([gains[None], unsettled[None]], 0), np.ones(len(gains))
    )
    moved, before, doubt_before = (_at(control, k) for k in ("moved", "before", "doubt_before"))
    # On any exponential tail, a Newton step divides the decrement by e. Once the departure from
    # that grows again, it is rounding noise, and further steps would only climb the noise.
    doubt = _choose(moved > 0, lax.abs(decrement - before / math.e), doubt_before)
    noisy = (doubt_before < 0.02 * before) & (before < 2) & ((doubt > doubt_before) | (moved < 1))
    settled = (unsettled == 0) & (moved == 1)
    flat = ((decrement < TOLERANCE) & (moved < 2)) | ((decrement < tolerance) & settled)
    stop = _choose(
        flat,
        _choose(settled, Stop.REGULAR, Stop.STATIONARY),
        _choose(
            noisy & (doubt < 1e-2), Stop.TAIL, _choose(moved < 0, Stop.STALLED, Stop.STILL_CLIMBING)
        ),
    )
    undefined = (before == np.inf) & (moved < 0)
    return _stack(_choose(undefined, Stop.UNDEFINED, stop), decrement, doubt)


def _split(local: jax.Array, size: int) -> tuple[jax.Array, ...]:
    value, gradient, scale, hessian = lax.split(local, [1, size, size, size * size])
    return lax.reshape(value, ()), gradient, scale, lax.reshape(hessian, (size, size))


def _multipliers(systems: jax.Array, which: int) -> jax.Array:
    size = systems.shape[1]
    square = lax.slice_in_dim(lax.index_in_dim(systems, which, 0, False), 0, size, axis=1)
    return lax.select(np.tri(size, k=-1, dtype=bool), square, np.eye(size))


def _diagonal(matrices: jax.Array) -> jax.Array:
    flat = lax.collapse(matrices, -2)
    return lax.slice_in_dim(flat, 0, None, matrices.shape[-1] + 1, axis=flat.ndim - 1)


def _at(control: jax.Array, name: str) -> jax.Array:
    return lax.index_in_dim(control, _CONTROL.places[name].start, 0, False)


def _stack(*scalars: jax.Array) -> jax.Array:
    return stack(*together(list(scalars)))


def _choose(condition: jax.Array, yes: Any, no: Any) -> jax.Array:
    yes, no = (each if isinstance(each, jax.Array) else np.float64(each) for each in (yes, no))
    return lax.select(condition, yes, no)
