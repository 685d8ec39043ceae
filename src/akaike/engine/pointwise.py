"""One lane's terms on one piece of the data, as a function of the point."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.records import Packing
from akaike.problem import ParameterSpace, TracedFunction
from akaike.tracing.evaluate import inline, stage
from akaike.tracing.graph import Graph


class Lane:
    """A packed row. Each use reads its field afresh, so that the read fuses with that use."""

    def __init__(self, packing: Packing, row: jax.Array) -> None:
        self.packing, self.row = packing, row

    def __getitem__(self, name: str) -> jax.Array:
        place = self.packing.places[name]
        return lax.reshape(
            lax.slice(self.row, [place.start], [place.stop]), self.packing.shapes[name]
        )

    def point(self, z: jax.Array) -> jax.Array:
        return lax.add(self["offset"], times(self["basis"], z))


class Pointwise:
    """Calling it gives all terms in one flat array.

    Attributes:
        weights, each_weight: Those of the flat terms, and of each array that the model returns.
        skips: Whether rows of weight 0 may be real ones, which may be impossible.
        own_logs: Whether to use the vectorised logarithms.
    """

    def __init__(
        self,
        density: TracedFunction,
        graph: Graph,
        space: ParameterSpace,
        lane: Lane,
        columns: Mapping[str, jax.Array],
        each_weight: list[Any],
        skips: bool,
        own_logs: bool,
    ) -> None:
        self.density, self.space, self.lane, self.columns = density, space, lane, columns
        self.each_weight, self.weights, self.skips = each_weight, _flat(each_weight), skips
        max_loop_trips = lane["max_loop_trips"] if "while" in density.operations else np.inf
        arrays, self.own_logs = [columns[name] for name in density.columns], own_logs
        self.function = stage(graph, arrays, max_loop_trips, own_logs)

    def __call__(self, point: jax.Array, shake: Any = None) -> jax.Array:
        return _flat(self.arrays(self.parameters(point), shake))

    def parameters(self, point: jax.Array) -> list[jax.Array]:
        return shaped(self.space, point, self.lane["pinned"], self.lane["low"], self.lane["high"])

    def arrays(self, parameters: list[jax.Array], shake: Any = None) -> list[jax.Array]:
        arrays = self.function(parameters, shake)
        if not self.skips:
            return arrays
        pairs = zip(arrays, self.each_weight, strict=True)
        return [jnp.where(weights > 0, values, 0.0) for values, weights in pairs]


def shaped(space: ParameterSpace, point: Any, pinned: Any, low: Any, high: Any) -> list[jax.Array]:
    """Return the parameters at a point, each in its own shape."""
    flat = inline(space.values)(point, pinned, low, high, jnp)
    return [lax.reshape(each, b.shape) for each, b in zip(flat, space.parameters, strict=True)]


def times(matrix: jax.Array, vector: Any) -> jax.Array:
    """Multiply a matrix by a vector. As a sum, it fuses with its neighbours."""
    return lax.reduce_sum(lax.mul(matrix, lax.expand_dims(vector, [0])), [1])


def stack(*scalars: Any) -> jax.Array:
    return lax.concatenate([lax.reshape(each, (1,)) for each in scalars], 0)


def together(arrays: list[Any]) -> list[jax.Array]:
    """Compute arrays of one shape in one kernel. Only a reduction can have several results.

    Each is the sum of its two halves. It must be a true reduction, with an identity and
    in any order, since a GPU combines the parts as it likes.
    """
    return sums([lax.broadcast(lax.mul(each, np.float64(0.5)), [2]) for each in arrays])


def sums(arrays: list[Any]) -> list[jax.Array]:
    """Add up arrays of one shape along their first axis, in one kernel."""
    zeros = [np.float64(0)] * len(arrays)
    return lax.reduce(arrays, zeros, lambda a, b: [*map(lax.add, a, b)], [0])


def _flat(arrays: list[Any]) -> jax.Array:
    return lax.concatenate([lax.reshape(a, (math.prod(a.shape),)) for a in arrays], 0)
