"""The start, the step and the report of Newton's method."""

from typing import Any

import jax
import numpy as np
from jax import lax

from akaike.engine.derivatives import extras_of, split_quadratic
from akaike.engine.fusion import matvec
from akaike.engine.methods import Method
from akaike.engine.newton.damping import assess, first_control
from akaike.engine.newton.elimination import diagonal, eliminate, multipliers
from akaike.engine.newton.state import (
    BLOCKED,
    DAMPED,
    DAMPING,
    DECREMENT,
    OUTCOME,
    STOP,
    TAIL_ERROR,
    UNDAMPED,
    NewtonState,
    Outcome,
    choose,
    read,
)
from akaike.engine.newton.stopping import decide_stopping
from akaike.engine.objective import ERROR, Objective
from akaike.engine.records import Stop
from akaike.tracing.evaluate import inline


def newton(objective: Objective) -> Method:
    """Return the method. It evaluates the objective itself, as a line search does."""
    size, lane = objective.space.size, objective.lane
    is_score_square = np.repeat(
        [False, True, False], [1 + size, size, size * size + objective.extras]
    )

    def init(params: jax.Array) -> Any:
        """The first step is zero, from a value of -inf, so the first trial is the start."""
        return NewtonState(
            quadratic=np.append(-np.inf, np.zeros(len(is_score_square) - 1)),  # type: ignore[arg-type]
            systems=np.zeros((2, size, size + 1)),  # type: ignore[arg-type]
            step=np.zeros(size),  # type: ignore[arg-type]
            control=first_control(lane["damping"]),
            stopping=np.array([Stop.STILL_CLIMBING, np.inf, np.inf]),  # type: ignore[arg-type]
        )

    def update(_: Any, state: NewtonState, params: jax.Array) -> tuple[jax.Array, NewtonState]:
        trial = objective.quadratic(lax.add(params, state.step), state.quadratic)
        control = assess(state, trial, size)
        is_taken = read(control, OUTCOME) > Outcome.REFUSED
        if_taken = lax.select(is_score_square, lax.max(trial, state.quadratic), trial)
        quadratic = lax.select(is_taken, if_taken, state.quadratic)
        systems, floors = eliminate(quadratic, read(control, DAMPING), size)
        pivots = diagonal(systems)
        slopes = lax.index_in_dim(systems, size, 2, False)  # the gradient, after elimination
        # Where the curvature is wrong in sign, its size still says how far to go.
        lengths = slopes / lax.max(lax.abs(pivots), floors)
        step = matvec(multipliers(systems, DAMPED).T, lengths[DAMPED])
        stopping = decide_stopping(
            state,
            control,
            pivots=pivots[UNDAMPED],
            floors=floors[UNDAMPED],
            decrements=slopes[UNDAMPED] * lengths[UNDAMPED],
            tolerance=lane["tolerance"],
        )
        max_step = lane["max_step"]
        moves = lax.select(is_taken, state.step, np.zeros(size))
        step = lax.clamp(-max_step, step, max_step)
        return moves, NewtonState(quadratic, systems, step, control, stopping)

    return Method(init, update, lambda state: state.stopping[STOP] == Stop.STILL_CLIMBING, _report)


@inline
def _report(state: NewtonState, z: jax.Array) -> dict[str, Any]:
    """At a regular maximum the next step is certain, and doubles the digits, so it is added."""
    size = len(z)
    value, gradient, score_squares, _ = split_quadratic(state.quadratic, size)
    stop = state.stopping[STOP]
    extras = extras_of(state.quadratic, size)
    return ({"value_error": extras[ERROR]} if len(extras) else {}) | {
        "value": value + choose(stop == Stop.REGULAR, 0.5 * state.stopping[DECREMENT], 0.0),
        "decrement": state.stopping[DECREMENT],
        "tail_error": state.stopping[TAIL_ERROR],
        "blocked": read(state.control, BLOCKED),
        "stop": stop,
        "point": z + lax.select(stop == Stop.REGULAR, state.step, np.zeros(size)),
        "gradient": gradient,
        "score_squares": score_squares,
        "pivots": diagonal(state.systems)[UNDAMPED],
        "elimination": multipliers(state.systems, UNDAMPED),
    }
