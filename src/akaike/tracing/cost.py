"""Estimate from its graph what one evaluation of a function costs."""

import math
from collections.abc import Sequence

from akaike.tracing.graph import Graph, Node

# On a CPU these are calls of LAPACK. The matrix is the first operand of each.
_FACTORISATIONS = frozenset(
    """cholesky eig eigh geqp3 geqrf hessenberg householder_product lu qr schur svd
    triangular_solve tridiagonal""".split()  # noqa: SIM905
)
# These only say where numbers are, and fuse with whatever reads them.
_FREE = {"broadcast_in_dim", "convert_element_type", "reshape", "slice", "squeeze", "stop_gradient"}


def arithmetic(graph: Graph, inputs: Sequence[int]) -> int:
    """Count the operations on single numbers that depend on these inputs.

    A while loop counts as one trip, since only running it could tell how many it makes.
    """
    varying = graph.downstream(inputs)
    return sum(_of_node(graph, node) for node in graph.nodes if not varying.isdisjoint(node.inputs))


def largest_factorisation(graph: Graph) -> int:
    """Return the size of the largest matrix that is factorised or solved with, or 0 for none."""
    sizes = (
        min(nested.shape(node.inputs[0])[-2:])
        for nested in graph.walk()
        for node in nested.nodes
        if node.name in _FACTORISATIONS
    )
    return max(sizes, default=0)


def _of_node(graph: Graph, node: Node) -> int:
    if node.bodies:
        counts = [arithmetic(body, body.inputs) for body in node.bodies]
        return max(counts) if node.name == "cond" else sum(counts) * node.params.get("length", 1)
    if node.name in _FREE or not node.outputs:
        return 0
    first = graph.shape(node.inputs[0])
    results = max(math.prod(graph.shape(value)) for value in node.outputs)
    if node.name == "dot_general":
        (contracted, _), _ = node.params["dimension_numbers"]
        return results * math.prod(first[axis] for axis in contracted)
    if node.name in _FACTORISATIONS:
        return results * min(first[-2:])
    return math.prod(first) if node.name.startswith(("reduce", "arg")) else results
