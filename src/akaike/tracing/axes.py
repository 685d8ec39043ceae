"""Find which axes of a model's arrays run over the same things.

In ``x[:, None, :] - mean``, the last axis of ``mean`` runs over the columns of ``x``. Operations
join axes into groups. It is a guess, and only starts depend on it.
"""

from collections.abc import Iterable, Iterator

from akaike.tracing.graph import Graph, Node

Axis = tuple[int, int, int]  # the identity of a graph, one of its values, and an axis of that
Pairs = Iterable[tuple[int, int]]

_SQUARE = {"cholesky", "lu", "eigh", "triangular_solve"}  # their matrix has one thing on both axes


class Axes:
    """The groups of axes in a graph and its bodies."""

    def __init__(self, graph: Graph) -> None:
        self._parents: dict[Axis, Axis] = {}
        for each in graph.walk():
            for node in each.nodes:
                self._read(each, node)

    def group(self, graph: Graph, value: int, axis: int) -> Axis:
        """Return what all the axes of this one's group have in common."""
        found = id(graph), value, axis
        while found in self._parents:
            found = self._parents[found]
        return found

    def _join(self, graph: Graph, value: int, other_graph: Graph, other: int, pairs: Pairs) -> None:
        for axis, other_axis in pairs:
            if graph.shape(value)[axis] == other_graph.shape(other)[other_axis] > 1:
                first = self.group(graph, value, axis)
                if first != (second := self.group(other_graph, other, other_axis)):
                    self._parents[second] = first

    def _read(self, graph: Graph, node: Node) -> None:
        if not node.bodies:
            for value, other, pairs in _links(graph, node):
                self._join(graph, value, graph, other, pairs)
            return
        body = node.bodies[-1]
        for outer, inner in ((node.inputs, body.inputs), (node.outputs, body.outputs)):
            # From the end, since a loop's own operands and its own axis come first.
            for value, other in zip(outer[::-1], inner[::-1], strict=False):
                self._join(
                    graph, value, body, other, _from_last(graph.shape(value), body.shape(other))
                )


def _links(graph: Graph, node: Node) -> Iterator[tuple[int, int, Pairs]]:
    """Yield two values of an operation, and the pairs of their axes that may be one."""
    if not node.inputs or not node.outputs:
        return
    first, result, params = node.inputs[0], node.outputs[0], node.params
    rank = len(graph.shape(first))
    if node.name in _SQUARE:
        yield first, first, [(rank - 2, rank - 1)]
    if node.name == "broadcast_in_dim":
        yield first, result, enumerate(params["broadcast_dimensions"])
    elif node.name == "transpose":
        yield result, first, enumerate(params["permutation"])
    elif node.name == "dot_general":
        yield from _product_links(graph, node)
    elif node.name == "triangular_solve":
        solved = rank - 2 if params["left_side"] else rank - 1
        yield first, node.inputs[1], [(solved, solved)]
        yield node.inputs[1], result, enumerate(range(rank))
    elif node.name.startswith("reduce_") and "axes" in params:
        yield result, first, enumerate(_without(rank, params["axes"]))
    elif node.name in ("reshape", "squeeze"):
        long = ([i for i, n in enumerate(graph.shape(v)) if n > 1] for v in (first, result))
        yield first, result, zip(*map(reversed, long), strict=False)
    else:
        for value in node.inputs:
            for output in node.outputs:
                yield value, output, _from_last(graph.shape(value), graph.shape(output))


def _product_links(graph: Graph, node: Node) -> Iterator[tuple[int, int, Pairs]]:
    summed, shared = node.params["dimension_numbers"]
    yield node.inputs[0], node.inputs[1], zip(*summed, strict=True)
    place = len(shared[0])
    for value, its_summed, its_shared in zip(node.inputs, summed, shared, strict=True):
        own = _without(len(graph.shape(value)), (*its_summed, *its_shared))
        yield node.outputs[0], value, [*enumerate(its_shared), *enumerate(own, place)]
        place += len(own)


def _without(rank: int, axes: Iterable[int]) -> list[int]:
    return sorted(set(range(rank)) - set(axes))


def _from_last(shape: tuple[int, ...], other: tuple[int, ...]) -> Pairs:
    return zip(reversed(range(len(shape))), reversed(range(len(other))), strict=False)
