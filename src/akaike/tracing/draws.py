"""Random numbers in float32. They are built from bits, so they cannot be widened as sums can."""

from functools import cache
from typing import Any

import jax
import numpy as np

from akaike import runtime
from akaike.tracing.graph import Graph, is_narrow_draw
from akaike.tracing.jax_compat import outside_any_trace
from akaike.tracing.precision import is_narrow


def fix_draws(graph: Graph) -> None:
    """Make constants of such draws from a fixed key, and of float32 arithmetic on them alone.

    They are computed once and in float32, so they have the values that the user sees.
    """
    varying, drawn = graph.downstream(graph.inputs), set[int]()
    for node in graph.nodes:
        stays_narrow = all(is_narrow(graph.types[value].dtype) for value in node.outputs)
        is_fixed = stays_narrow and varying.isdisjoint(node.inputs)
        if is_fixed and (not drawn.isdisjoint(node.inputs) or is_narrow_draw(node.equation)):
            drawn.update(node.outputs)
    if not drawn:
        return
    makers = {value: node for node in graph.nodes for value in node.outputs}

    @cache
    def computed(value: int) -> Any:
        node = makers[value]
        made = {operand: computed(operand) for operand in node.inputs if operand in makers}

        @jax.jit  # with its constants inside, as jax.numpy compiles a mean, or it rounds otherwise
        def operation(made: dict[int, Any]) -> Any:
            return node.apply([(graph.constants | made)[operand] for operand in node.inputs])

        return operation(made)[node.outputs.index(value)]

    with runtime.scope(), outside_any_trace():
        arrays = {value: np.asarray(computed(value)) for value in sorted(drawn)}
    graph.constants |= {value: np.asarray(x * np.float64(1)) for value, x in arrays.items()}
    graph.nodes = [node for node in graph.nodes if drawn.isdisjoint(node.outputs)]
