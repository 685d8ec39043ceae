"""BFGS with a dense matrix, for exploring where a Hessian is dear.

Each trip of the loop evaluates the gradient once, so a refused step is shortened in the next trip.
The method takes the lane's own coordinates to have a curvature of about 1, and the caller makes
that true in any units through the lane's basis. It reports what it has learnt as
`LaneResults.cov_factor`, and a lane with that basis goes on where this one stopped.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.engine.methods import Method
from akaike.engine.objective import Objective
from akaike.engine.records import Stop

# A step is taken if it gains this share of what the slope promises (Armijo's rule).
_SUFFICIENT_GAIN = 1e-4
# A refused step is cut to the top of a parabola, but to a share of itself between these.
_SHORTEST_CUT, _LONGEST_CUT = 0.1, 0.5
# The most by which one step lengthens all later ones. BFGS soon corrects steps that are too long,
# but is slow to correct those that are too short.
_MOST_GROWTH = 2.0
# In log-likelihood. A climb has arrived after so many steps in a row that gain less and promise
# less. That tells maxima apart, and Newton's method does the rest. One such step may be a saddle.
_SMALL_GAIN, _CALM_STEPS = 1e-4, 3
# In log-likelihood. If even a step that promises so little is refused, the climb has stalled.
_NO_GAIN = 1e-9


class _State(NamedTuple):
    """The last point that was taken, and the step that is on trial from it."""

    value: jax.Array
    point: jax.Array
    gradient: jax.Array
    factor: jax.Array  # times its transpose, the estimate of the inverse information
    step: jax.Array  # in the basis `factor`
    calm_steps: jax.Array
    stop: jax.Array


def quasi_newton(objective: Objective) -> Method:
    """The lane's ``damping`` is 1 over the most that its first step may change a coordinate."""
    lane, size = objective.lane, objective.space.size

    def init(z: jax.Array) -> _State:
        zero, zeros = jnp.float64(0), jnp.zeros(size)
        climbing = jnp.float64(Stop.STILL_CLIMBING)
        return _State(jnp.float64(-np.inf), z, zeros, jnp.eye(size), zeros, zero, climbing)

    def update(_: Any, state: _State, z: jax.Array) -> tuple[jax.Array, _State]:
        value, gradient = objective.value_and_gradient(z)
        is_first, gain = jnp.isinf(state.value), value - state.value
        promised = (state.gradient * (z - state.point)).sum()
        is_defined = jnp.isfinite(value + (gradient * gradient).sum())
        taken = is_defined & (gain >= _SUFFICIENT_GAIN * promised)

        first = state.factor * jax.lax.rsqrt(jnp.maximum(lane["damping"] * abs(gradient).max(), 1))
        learnt = _learn(state, z - state.point, state.gradient - gradient)
        factor = jnp.where(taken, jnp.where(is_first, first, learnt), state.factor)
        point = jnp.where(taken, z, state.point)
        gradient = jnp.where(taken, gradient, state.gradient)

        cut = jnp.where(is_defined, 0.5 * promised / (promised - gain), 0.0)
        slope = (factor * gradient[:, None]).sum(0)
        step = jnp.where(taken, slope, state.step * jnp.clip(cut, _SHORTEST_CUT, _LONGEST_CUT))
        move = (factor * step).sum(1)
        allowed = 1 / jnp.maximum((abs(move) / lane["max_step"]).max(), 1)

        is_calm = (gain < _SMALL_GAIN) & ((slope * slope).sum() < _SMALL_GAIN)
        calm_steps = jnp.where(taken, (state.calm_steps + 1) * is_calm, state.calm_steps)
        stop = jnp.where(calm_steps >= _CALM_STEPS, np.float64(Stop.STATIONARY), state.stop)
        stop = jnp.where(~taken & ~(promised > _NO_GAIN), np.float64(Stop.STALLED), stop)
        stop = jnp.where(~taken & is_first, np.float64(Stop.UNDEFINED), stop)
        value = jnp.where(taken, value, state.value)
        after = _State(value, point, gradient, factor, allowed * step, calm_steps, stop)
        return point + allowed * move - z, after

    def report(state: _State, _: jax.Array) -> dict[str, Any]:
        slope = (state.factor * state.gradient[:, None]).sum(0)
        return {
            "value": state.value,
            "point": state.point,
            "stop": state.stop,
            "gradient": state.gradient,
            "decrement": (slope * slope).sum(),
            "pivots": jnp.ones(size),
            "elimination": state.factor.T,
        }

    return Method(init, update, lambda state: state.stop == Stop.STILL_CLIMBING, report)


def _learn(state: _State, move: jax.Array, fall: jax.Array) -> jax.Array:
    """Return the factor after a move over which the gradient fell by ``fall``.

    This is the product form of BFGS, which stays positive definite however it is rounded. Where
    the likelihood curved upwards there is nothing to learn, but that steps can be longer.
    """
    curvature, seen = (move * fall).sum(), (state.factor * fall[:, None]).sum(0)
    growth = jnp.sqrt(jnp.clip(curvature / (seen * seen).sum(), 1, _MOST_GROWTH))
    along = state.step * jax.lax.rsqrt(curvature * (state.step * state.step).sum())
    updated = growth * state.factor + move[:, None] * (along - growth * seen / curvature)
    return jnp.where(curvature > 0, updated, np.sqrt(_MOST_GROWTH) * state.factor)
