"""What the loop needs of an optimiser, and the methods other than Newton's.

A method is made from an `Objective`. `FirstOrder` and `ellipsoid` climb with the gradient alone,
and `jittering` uses the same loop to measure rounding error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.engine.objective import Objective
from akaike.engine.records import Stop

# In log-likelihood: a climb ends on a smaller change in a step, or across the ellipsoid. It is
# below the tolerance of Newton's method, which checks the result.
_NEGLIGIBLE_CHANGE = 1e-10
# The past steps that L-BFGS keeps. More learn the curvature better, and make each step dearer.
_LBFGS_MEMORY = 20
_LAST_DIGIT = 2.0**-52
_JITTER_DIGITS = (-2, -1, 1, 2)  # the errors that an operation may get, in last digits
# Evaluations, of which the first is exact. Errors can cancel in one, but hardly in all.
_JITTER_TRIALS = 8


class Method(NamedTuple):
    """An optax transformation that evaluates the objective itself, and how to read its state."""

    init: Callable[[jax.Array], Any]
    update: Callable[[Any, Any, jax.Array], tuple[jax.Array, Any]]
    running: Callable[[Any], jax.Array]
    report: Callable[[Any, jax.Array], dict[str, Any]]


class _Best(NamedTuple):
    """The best point so far, since these methods can step downhill, and their own state."""

    value: jax.Array
    point: jax.Array
    stop: jax.Array
    inner: Any

    def after(self, value: jax.Array, point: jax.Array, done: jax.Array, inner: Any) -> "_Best":
        better = (value > self.value) & jnp.isfinite(value)
        stop = jnp.where(done, np.float64(Stop.STALLED), np.float64(Stop.STILL_CLIMBING))
        value, point = jnp.where(better, value, self.value), jnp.where(better, point, self.point)
        return _Best(value, point, stop, inner)


def _keeping_the_best(init: Callable[[jax.Array], Any], update: Callable[..., Any]) -> Method:
    def start(params: Any) -> Any:
        return _Best(jnp.float64(-np.inf), params, jnp.float64(Stop.STILL_CLIMBING), init(params))

    return Method(
        start,
        update,
        lambda state: state.stop == Stop.STILL_CLIMBING,
        lambda state, _: {"value": state.value, "point": state.point, "stop": state.stop},
    )


@dataclass(frozen=True)
class FirstOrder:
    """Any optax optimiser, or L-BFGS for None. It runs until the value stops changing."""

    optimizer: Any = None

    def __call__(self, objective: Objective) -> Method:
        import optax  # slow to import, and most fits never need it

        chosen = self.optimizer or optax.lbfgs(memory_size=_LBFGS_MEMORY)
        optimizer = optax.with_extra_args_support(chosen)

        @jax.custom_jvp
        def loss(z: jax.Array) -> jax.Array:
            value = objective.value(z)
            return jnp.where(jnp.isnan(value), np.inf, -value)

        @loss.defjvp  # a line search differentiates in reverse, which the model may not allow
        def _(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
            value, gradient = objective.value_and_gradient(*primals)
            return jnp.where(jnp.isnan(value), np.inf, -value), -gradient @ tangents[0]

        def init(params: jax.Array) -> Any:
            return optimizer.init(params), jnp.float64(np.inf)

        def update(_: Any, state: _Best, params: jax.Array) -> tuple[jax.Array, _Best]:
            inner, previous = state.inner
            value, gradient = jax.value_and_grad(loss)(params)
            moves, updated = optimizer.update(
                gradient, inner, params, value=value, grad=gradient, value_fn=loss
            )
            # A loop's state must keep its types.
            updated = jax.tree.map(
                lambda new, old: jnp.astype(new, jnp.result_type(old)), updated, inner
            )
            is_unchanged = ~(jnp.abs(value - previous) > _NEGLIGIBLE_CHANGE)
            done = (is_unchanged & (state.value > -np.inf)) | jnp.isinf(value)
            return moves, state.after(-value, params, done, (updated, value))

        return _keeping_the_best(init, update)


def ellipsoid(objective: Objective) -> Method:
    """The ellipsoid method, from the unit ball. It needs no smoothness, so it finishes at kinks.

    Each gradient cuts away half of the ellipsoid. Outside the support there is no gradient, so
    the half that is further from the best point goes.
    """
    size = objective.space.size
    n = max(size, 2)  # the formulas need two dimensions
    swell, squeeze = n / np.sqrt(n * n - 1), 1 - np.sqrt((n - 1) / (n + 1))

    def update(_: Any, state: _Best, params: jax.Array) -> tuple[jax.Array, _Best]:
        axes, to_best = state.inner  # the second in the ellipsoid's own coordinates
        value, gradient = objective.value_and_gradient(params)
        to_best = jnp.where((value > state.value) & (value < np.inf), 0.0, to_best)
        normal = gradient @ axes
        usable = jnp.isfinite(value + normal @ normal) & (normal @ normal > 0)
        normal = jnp.where(usable, normal, to_best)
        length = jnp.sqrt(normal @ normal)
        unit = normal / length
        along = axes @ unit
        to_best -= unit / (n + 1)
        to_best = (to_best + squeeze / (1 - squeeze) * (to_best @ unit) * unit) / swell
        axes = swell * (axes - squeeze * jnp.outer(along, unit))
        moves, done = along / (n + 1), ~(length > _NEGLIGIBLE_CHANGE)
        return moves, state.after(value, params, done, (axes, to_best))

    return _keeping_the_best(lambda _: (jnp.eye(size), jnp.zeros(size)), update)


def jittering(objective: Objective) -> Method:
    """Stay in place, and see how far the value moves when each operation is off by a last digit."""
    shape = (_JITTER_TRIALS, len(objective.density.graph.types))
    errors = _LAST_DIGIT * np.random.default_rng(0).choice(_JITTER_DIGITS, shape)
    errors[0] = 0

    def update(_: Any, state: jax.Array, params: jax.Array) -> tuple[jax.Array, jax.Array]:
        values = jax.lax.map(lambda jitter: objective.value(params, jitter), errors)
        change = jnp.abs(values - values[0])
        return jnp.zeros_like(params), jnp.where(jnp.isfinite(change), change, 0.0).max()

    return Method(
        lambda _: jnp.float64(0),
        update,
        lambda _: jnp.bool_(True),
        lambda state, _: {"rounding_error": state},
    )
