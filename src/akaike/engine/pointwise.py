"""One lane's log-densities on one block of the data, as a function of the point."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.fusion import matvec
from akaike.engine.records import Packing
from akaike.problem import ParameterSpace, TracedFunction
from akaike.tracing.evaluate import inline, stage
from akaike.tracing.graph import Graph
from akaike.tracing.logarithm import Logarithms


class Lane:
    """A lane's settings. Each use reads its field afresh, so that the read fuses with that use."""

    def __init__(self, packing: Packing, buffer: jax.Array) -> None:
        self.packing, self.buffer = packing, buffer

    def __getitem__(self, name: str) -> jax.Array:
        place = self.packing.places[name]
        field = lax.slice(self.buffer, [place.start], [place.stop])
        return lax.reshape(field, self.packing.shapes[name])

    def point(self, z: jax.Array) -> jax.Array:
        """Return the point that has the coordinates z in this lane's basis."""
        return lax.add(self["offset"], matvec(self["basis"], z))


class Pointwise:
    """Calling it gives all log-densities in one flat array.

    Attributes:
        weights: One for each log-density. Padding has the weight 0.
        output_weights: The same, in the shape of each array that the model returns.
        is_resampled: Whether real rows may have the weight 0. Such a row may be impossible, so
            its log-density is replaced, where that of padding is only multiplied by 0.
    """

    def __init__(
        self,
        density: TracedFunction,
        graph: Graph,
        space: ParameterSpace,
        lane: Lane,
        columns: Mapping[str, jax.Array],
        output_weights: list[Any],
        is_resampled: bool,
        logarithms: Logarithms,
        faster_forms: Mapping[str, Callable[[Any], Any]],
    ) -> None:
        self.density, self.space, self.lane, self.columns = density, space, lane, columns
        self.output_weights, self.weights = output_weights, _flat(output_weights)
        self.is_resampled, self.logarithms = is_resampled, logarithms
        max_loop_trips = lane["max_loop_trips"] if "while" in density.operations else np.inf
        arrays = [columns[name] for name in density.columns]
        self._function = stage(graph, arrays, max_loop_trips, logarithms, faster_forms)

    def __call__(self, point: jax.Array, jitter: Any = None) -> jax.Array:
        """``jitter`` imitates rounding errors, as `stage` describes."""
        return _flat(self.outputs(self.parameters(point), jitter))

    def parameters(self, point: jax.Array) -> list[jax.Array]:
        lane = self.lane
        return parameters_at(self.space, point, lane["pinned"], lane["low"], lane["high"])

    def outputs(self, parameters: list[jax.Array], jitter: Any = None) -> list[jax.Array]:
        """Return the log-densities in the arrays that the model returns."""
        outputs = self._function(parameters, jitter)
        if not self.is_resampled:
            return outputs
        pairs = zip(outputs, self.output_weights, strict=True)
        return [jnp.where(weights > 0, values, 0.0) for values, weights in pairs]


def parameters_at(
    space: ParameterSpace, point: Any, pinned: Any, low: Any, high: Any
) -> list[jax.Array]:
    """Return the parameters at a point, each in its own shape."""
    flat = inline(space.values)(point, pinned, low, high, jnp)
    pairs = zip(flat, space.parameters, strict=True)
    return [lax.reshape(entries, parameter.shape) for entries, parameter in pairs]


def _flat(arrays: list[Any]) -> jax.Array:
    return lax.concatenate([lax.reshape(array, (math.prod(array.shape),)) for array in arrays], 0)
