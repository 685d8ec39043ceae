"""The one compiled loop, and the two schedules that run lanes through it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.hardware import Schedule
from akaike.engine.methods import Method
from akaike.engine.objective import Mode, Objective
from akaike.engine.pointwise import Lane
from akaike.engine.records import Packing, result_packing
from akaike.problem import Padding, ParameterSpace, TracedFunction


class Progress(NamedTuple):
    z: jax.Array
    state: Any
    steps: jax.Array


@dataclass(frozen=True)
class Loop:
    """Builds what one lane does. A lane is a packed row, and its own arrays by name."""

    density: TracedFunction
    space: ParameterSpace
    padding: Padding | None
    mode: Mode
    schedule: Schedule
    packing: Packing

    def objective(self, shared: dict, row: jax.Array, own: dict) -> Objective:
        arguments = self.density, self.space, self.padding, self.mode, Lane(self.packing, row)
        return Objective(*arguments, shared | own, self.schedule)


class Climb:
    """The steps of one method on one lane."""

    def __init__(self, objective: Objective, method: Callable[[Objective], Method]) -> None:
        self.lane, self.method = objective.lane, method(objective)

    def start(self) -> Progress:
        z = self.lane["start"]
        return Progress(z, self.method.init(z), np.float64(0))  # type: ignore[arg-type]

    def running(self, now: Progress) -> jax.Array:
        return self.method.running(now.state) & (now.steps <= self.lane["limit"])

    def step(self, now: Progress) -> Progress:
        moves, state = self.method.update(now.z, now.state, now.z)
        return Progress(lax.add(now.z, moves), state, now.steps + 1)  # type: ignore[arg-type]

    def end(self, now: Progress) -> jax.Array:
        found = self.method.report(now.state, now.z) | {"steps": now.steps}
        # A sum of padded parts is one kernel, where a concatenation is one for each part.
        packing = result_packing(len(now.z))
        padded = [
            lax.pad(
                lax.reshape(part, (part.size,)),
                np.float64(0),
                [(place.start, packing.width - place.stop, 0)],
            )
            for name, part in found.items()
            for place in [packing.places[name]]
        ]
        return reduce(lax.add, padded)


def maximiser(loop: Loop, method: Callable[[Objective], Method]) -> Callable[..., Any]:
    """Return a function from (shared arrays, rows, own arrays, count) to rows of ends."""
    width = loop.schedule.width

    def climb(shared: dict, lane: Any) -> Climb:
        return Climb(loop.objective(shared, *lane), method)

    def one_by_one(shared: dict, rows: jax.Array, own: dict, count: jax.Array) -> jax.Array:
        def run(lane: Any) -> jax.Array:
            steps = climb(shared, lane)
            return steps.end(lax.while_loop(steps.running, steps.step, steps.start()))

        return _each(run, (rows, own), count, (result_packing(loop.space.size).width,))

    def side_by_side(shared: dict, rows: jax.Array, own: dict, count: jax.Array) -> jax.Array:
        """Step ``width`` lanes at once. A lane that ends gives its place to the next in line."""

        def step(index: jax.Array, fresh: jax.Array, now: Progress) -> Any:
            steps = climb(shared, jax.tree.map(lambda each: each[index], (rows, own)))
            now = steps.step(jax.tree.map(lambda a, b: jnp.where(fresh, a, b), steps.start(), now))
            return now, steps.running(now), steps.end(now)

        def advance(carry: Any) -> Any:
            index, fresh, now, waiting, ends = carry
            now, running, reports = jax.vmap(step)(jnp.minimum(index, count - 1), fresh, now)
            done = ~running & (index < count)
            ends = ends.at[jnp.where(done, index, len(rows))].set(reports, mode="drop")
            index = jnp.where(done, waiting + jnp.cumsum(done) - 1, index)
            # A place with no lane left restarts every time, so that it never runs wild.
            return index, done | (index >= count), now, waiting + done.sum(), ends

        first = jax.tree.map(lambda each: each[0], (rows, own))
        shapes = jax.eval_shape(lambda: climb(shared, first).start())
        blank = jax.tree.map(lambda each: jnp.zeros((width, *each.shape), each.dtype), shapes)
        ends = jnp.zeros((len(rows), result_packing(loop.space.size).width))
        carry = jnp.arange(width), jnp.ones(width, bool), blank, jnp.int64(width), ends
        return lax.while_loop(lambda carry: (carry[0] < count).any(), advance, carry)[-1]

    return one_by_one if width == 1 else side_by_side


def evaluator(loop: Loop, scores: bool) -> Callable[..., Any]:
    """Return a function like `maximiser`'s that gives each lane's terms, and perhaps scores."""

    def evaluate(shared: dict, rows: jax.Array, own: dict, count: jax.Array) -> jax.Array:
        def run(lane: Any) -> jax.Array:
            objective = loop.objective(shared, *lane)
            return objective.pointwise(objective.lane["start"], scores)

        if loop.schedule.width > 1:
            return jax.vmap(run)((rows, own))
        terms = sum(int(np.prod(shape)) for shape in loop.density.shapes)
        shape = (loop.padding.blocks if loop.padding else 1, 1 + scores * loop.space.size, terms)
        return _each(run, (rows, own), count, shape)

    return evaluate


def _each(run: Callable[[Any], Any], lanes: Any, count: jax.Array, shape: tuple[int, ...]) -> Any:
    def write(i: jax.Array, results: jax.Array) -> jax.Array:
        lane = jax.tree.map(
            lambda each: lax.dynamic_index_in_dim(each, i, 0, False, allow_negative_indices=False),
            lanes,
        )
        return lax.dynamic_update_index_in_dim(
            results, run(lane), i, 0, allow_negative_indices=False
        )

    return lax.fori_loop(0, count, write, lax.full((len(lanes[0]), *shape), 0.0))
