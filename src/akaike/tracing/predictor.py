"""Find a linear predictor: a vector of parameters that acts only through ``design @ vector``."""

from dataclasses import replace
from typing import NamedTuple

from akaike.tracing.graph import Graph
from akaike.tracing.rows import is_elementwise

_MATRIX_TIMES_VECTOR = (((1,), (0,)), ((), ()))  # the contracted axes, and no batch axes


class Predictor(NamedTuple):
    """Which parameter and column make the predictor, and the graph that takes it in their place."""

    parameter: int
    column: int
    graph: Graph


def linear_predictor(graph: Graph, parameters: int) -> Predictor | None:
    """Return the predictor, if each row's log-density depends on that row's predictor alone."""
    if graph.verbatim:
        return None
    vectors, columns = graph.inputs[:parameters], graph.inputs[parameters:]
    for product in graph.nodes:
        if product.name != "dot_general":
            continue
        if product.params["dimension_numbers"] != _MATRIX_TIMES_VECTOR:
            continue
        (design, vector), (predictor,) = product.inputs, product.outputs
        others = [node for node in graph.nodes if node is not product]
        shape, reached = graph.shape(predictor), graph.downstream([predictor])
        if (
            design in columns
            and vector in vectors
            and len(shape) == 1
            and [graph.shape(value) for value in graph.outputs] == [shape]
            and not any(vector in node.inputs for node in others)
            and all(is_elementwise(node) for node in others if not reached.isdisjoint(node.inputs))
        ):
            inputs = tuple(predictor if value == vector else value for value in graph.inputs)
            rest = replace(graph, nodes=others, inputs=inputs)
            return Predictor(vectors.index(vector), columns.index(design), rest)
    return None
