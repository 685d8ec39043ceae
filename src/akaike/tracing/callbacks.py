"""Run a graph's calls back to Python, in float64 and with no false derivative."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike import runtime
from akaike.tracing.graph import Graph, Node
from akaike.tracing.precision import wide_type

CALLBACKS = ("pure_callback", "io_callback")


def run_callback(graph: Graph, node: Node, operands: list[Any]) -> list[Any]:
    opaque = jax.custom_jvp(lambda *arrays: _call_with_bytes(graph, node, list(arrays)))
    opaque.defjvp(_no_derivative)  # bytes would silently have a slope of zero
    return opaque(*operands)


def _no_derivative(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError("A callback has no derivative.")


def _call_with_bytes(graph: Graph, node: Node, operands: list[Any]) -> list[Any]:
    """Pass arrays as bytes: XLA may call back on a thread where JAX narrows them to float32."""
    given = [graph.types[value] for value in node.inputs]
    wanted = [graph.types[value] for value in node.outputs]

    def on_host(*raw: Any) -> list[np.ndarray]:
        arrays = _from_bytes([np.array(array) for array in raw], given)
        with runtime.scope():
            return _to_bytes(node.params["callback"](*arrays), wanted, np)

    shapes = [jax.ShapeDtypeStruct((aval.size * aval.dtype.itemsize,), np.uint8) for aval in wanted]
    raw = _to_bytes(operands, given, jnp)
    results = jax.pure_callback(on_host, shapes, *raw, vmap_method="sequential")
    return [array.astype(wide_type(array.dtype)) for array in _from_bytes(results, wanted)]


def _to_bytes(arrays: list[Any], types: list[Any], numpy: Any) -> list[Any]:
    pairs = zip(arrays, types, strict=True)
    return [numpy.ravel(array).astype(aval.dtype).view(np.uint8) for array, aval in pairs]


def _from_bytes(raw: list[Any], types: list[Any]) -> list[Any]:
    pairs = zip(raw, types, strict=True)
    return [array.view(aval.dtype).reshape(aval.shape) for array, aval in pairs]
