"""Decide from its graph whether `unroll.py` can put a function on the tape.

An axis of up to ``max_short`` entries is *short*, and is unrolled. A longer one runs over rows.
Each value may have one such axis, and no operation may combine its rows.
"""

import math
from collections.abc import Sequence

from akaike.tracing import jax_compat
from akaike.tracing.graph import Graph, Node
from akaike.tracing.predictor import is_lookup
from akaike.tracing.rows import is_elementwise

_MOST_CELLS = 600  # beyond these, the unrolled program takes too long to compile
_REDUCTIONS = {"reduce_sum", "reduce_max"}
_MOVES = {"concatenate", "slice", "squeeze", "stack", "transpose", "unstack"}


def can_unroll(graph: Graph, parameters: int, max_short: int) -> bool:
    """Say whether each row stands alone, in few enough operations for the tape."""
    if not rows_stand_alone(graph, parameters, max_short):
        return False
    shapes = (graph.shape(node.outputs[0]) for node in _varying_nodes(graph, parameters))
    return sum(math.prod(cell_shape(shape, max_short)) for shape in shapes) <= _MOST_CELLS


def rows_stand_alone(graph: Graph, parameters: int, max_short: int) -> bool:
    """Say whether all operations have rules, and so keep the rows apart.

    The first ``parameters`` inputs of the graph are those to differentiate by.
    """
    nodes = _varying_nodes(graph, parameters)
    return not graph.verbatim and all(
        node.outputs and has_rule(graph, node, max_short) for node in nodes
    )


def _varying_nodes(graph: Graph, parameters: int) -> list[Node]:
    varying = graph.downstream(graph.inputs[:parameters])
    return [node for node in graph.nodes if not varying.isdisjoint(node.inputs)]


def cell_shape(shape: Sequence[int], max_short: int) -> tuple[int, ...]:
    """Return the shape of an array's cells. All rows go into one."""
    return tuple(1 if size > max_short else size for size in shape)


def has_rule(graph: Graph, node: Node, max_short: int) -> bool:
    before, after = graph.shape(node.inputs[0]), graph.shape(node.outputs[0])
    rows_before = [size for size in before if size > max_short]
    rows_after = [size for size in after if size > max_short]
    kind = getattr(graph.types[node.outputs[0]].dtype, "kind", "")
    if len(rows_after) > 1 or 0 in (*before, *after) or kind not in ("f", "i", "b"):
        return False
    if is_elementwise(node) or node.name in ("broadcast_in_dim", *jax_compat.PLACEMENTS):
        return len(node.outputs) == 1
    if node.name == "gather":
        return is_lookup(graph, node) and not rows_before
    if node.name == "cumsum":
        return before[node.params["axis"]] <= max_short and not node.params["reverse"]
    if rows_before != rows_after:
        return False
    if node.name == "reshape":
        keeps_rows = _sizes_outside_rows(before, max_short) == _sizes_outside_rows(after, max_short)
        return keeps_rows and not node.params["dimensions"]
    return node.name in _MOVES or node.name in _REDUCTIONS


def _sizes_outside_rows(shape: Sequence[int], max_short: int) -> list[int]:
    """For each axis of rows, return the product of the sizes of the axes before it."""
    return [math.prod(shape[:axis]) for axis, size in enumerate(shape) if size > max_short]
