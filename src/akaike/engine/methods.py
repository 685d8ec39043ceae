"""What the loop needs of an optimiser, and the optimisers that use only the gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.engine.objective import Objective
from akaike.engine.records import Stop


class Method(NamedTuple):
    """An optax transformation that evaluates the objective itself, and how to read its state."""

    init: Callable[[jax.Array], Any]
    update: Callable[[Any, Any, jax.Array], tuple[jax.Array, Any]]
    running: Callable[[Any], jax.Array]
    report: Callable[[Any, jax.Array], dict[str, Any]]


class _Best(NamedTuple):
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

        optimizer = optax.with_extra_args_support(self.optimizer or optax.lbfgs(memory_size=20))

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
            moves, moved = optimizer.update(
                gradient, inner, params, value=value, grad=gradient, value_fn=loss
            )
            moved = jax.tree.map(
                lambda new, old: jnp.astype(new, jnp.result_type(old)), moved, inner
            )
            done = ~(jnp.abs(value - previous) > 1e-10) & (state.value > -np.inf) | jnp.isinf(value)
            return moves, state.after(-value, params, done, (moved, value))

        return _keeping_the_best(init, update)


def ellipsoid(objective: Objective) -> Method:
    """The ellipsoid method, from the unit ball. It needs no smoothness, so it finishes at kinks.

    Each gradient cuts away half of the ellipsoid. Outside the support there is no gradient, so
    the half that is further from the best point goes.
    """
    size = objective.space.size
    n = max(size, 2)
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
        return along / (n + 1), state.after(value, params, ~(length > 1e-10), (axes, to_best))

    return _keeping_the_best(lambda _: (jnp.eye(size), jnp.zeros(size)), update)


def shaking(objective: Objective) -> Method:
    """Stay in place, and see how far the value moves when each operation is off by a last digit."""
    shape = (8, len(objective.density.graph.types))
    errors = 2.0**-52 * np.random.default_rng(0).choice([-2, -1, 1, 2], shape)
    errors[0] = 0

    def update(_: Any, state: jax.Array, params: jax.Array) -> tuple[jax.Array, jax.Array]:
        values = jax.lax.map(lambda shake: objective.value(params, shake), errors)
        change = jnp.abs(values - values[0])
        return jnp.zeros_like(params), jnp.where(jnp.isfinite(change), change, 0.0).max()

    return Method(
        lambda _: jnp.float64(0),
        update,
        lambda _: jnp.bool_(True),
        lambda state, _: {"rounding_error": state},
    )
