"""Find a linear predictor: a vector of parameters that acts only through ``design @ vector``."""

from dataclasses import replace
from typing import NamedTuple

from akaike.tracing.graph import Graph
from akaike.tracing.rows import is_elementwise


class Predictor(NamedTuple):
    """Which parameter and column make the predictor, and the graph that takes it in their place."""

    block: int
    column: int
    graph: Graph


def linear_predictor(graph: Graph, parameters: int) -> Predictor | None:
    """Return the predictor, if the graph gives one term a row, from that row's predictor alone."""
    if graph.verbatim:
        return None
    blocks, columns = graph.inputs[:parameters], graph.inputs[parameters:]
    for node in graph.nodes:
        if node.name != "dot_general" or node.params["dimension_numbers"] != (
            ((1,), (0,)),
            ((), ()),
        ):
            continue
        (design, vector), (predictor,) = node.inputs, node.outputs
        others = [each for each in graph.nodes if each is not node]
        shape, reached = graph.shape(predictor), graph.downstream([predictor])
        if (
            design in columns
            and vector in blocks
            and len(shape) == 1
            and [graph.shape(value) for value in graph.outputs] == [shape]
            and not any(vector in each.inputs for each in others)
            and all(is_elementwise(each) for each in others if not reached.isdisjoint(each.inputs))
        ):
            inputs = tuple(predictor if value == vector else value for value in graph.inputs)
            rest = replace(graph, nodes=others, inputs=inputs)
            return Predictor(blocks.index(vector), columns.index(design), rest)
    return None
