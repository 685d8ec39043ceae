"""Run a graph on a tape, with its short axes unrolled, so that all arithmetic is elementwise.

A value becomes a NumPy array of *cells*, each a scalar or a vector over the rows. Reshaping,
slicing and stacking then only move cells about, and cost nothing in the compiled program.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.tracing import logarithm, partials
from akaike.tracing.graph import Graph, Node, flatten
from akaike.tracing.rows import is_elementwise
from akaike.tracing.tape import Pairs, Partials, Scaled, Tape, Variable

_MOST_CELLS = 600  # beyond these, the unrolled program takes too long to compile
_REDUCTIONS = {"reduce_sum": partials.add, "reduce_max": partials.larger}
_MOVES = {"concatenate", "cumsum", "reshape", "slice", "squeeze", "stack", "transpose", "unstack"}


def can_unroll(graph: Graph, parameters: int, few: int) -> bool:
    """Say whether each row stands alone, in operations that have rules here.

    Axes of more than ``few`` entries run over rows.
    """
    varying = graph.downstream(graph.inputs[:parameters])
    nodes = [node for node in graph.nodes if not varying.isdisjoint(node.inputs)]
    if graph.verbatim or not all(node.outputs for node in nodes):
        return False
    cells = sum(math.prod(_short(graph.shape(node.outputs[0]), few)) for node in nodes)
    return cells <= _MOST_CELLS and all(_has_rule(graph, node, few) for node in nodes)


def _has_rule(graph: Graph, node: Node, few: int) -> bool:
    before, after = graph.shape(node.inputs[0]), graph.shape(node.outputs[0])
    rows_before, rows = ([size for size in shape if size > few] for shape in (before, after))
    kind = getattr(graph.types[node.outputs[0]].dtype, "kind", "")
    if len(rows) > 1 or 0 in (*before, *after) or kind not in ("f", "i", "b"):
        return False
    if is_elementwise(node) or node.name == "broadcast_in_dim":
        return len(node.outputs) == 1
    if node.name == "gather":  # as in mean[group]
        is_lookup = graph.shape(node.inputs[1]) == (*after, 1) and len(before) == 1
        is_lookup &= not rows_before and node.params["slice_sizes"] == (1,)
        return is_lookup and not graph.has_index_mode  # the rule here clips
    if node.name == "cumsum":
        return before[node.params["axis"]] <= few and not node.params["reverse"]
    if node.name == "reshape":
        outside = [
            [math.prod(shape[:axis]) for axis, size in enumerate(shape) if size > few]
            for shape in (before, after)
        ]
        return rows_before == rows and outside[0] == outside[1] and not node.params["dimensions"]
    return rows_before == rows and (node.name in _MOVES or node.name in _REDUCTIONS)


class Derivatives(NamedTuple):
    """A scalar or a vector of terms, with the derivatives that are not zero by structure."""

    value: Any
    first: dict[int, Scaled]
    second: Pairs
    weight: Any


def row_derivatives(
    function: Callable[..., Sequence[Any]],
    inputs: Sequence[Any],
    weights: Sequence[Any],
    few: int,
    own_logs: bool,
) -> list[Derivatives]:
    """Differentiate each row of each array that a function returns. Each array has its weights.

    An input is a scalar, or a vector of which each entry acts on its own row only.
    """
    tape = Tape(inputs)
    unroller = _Unroller(tape, few, own_logs)
    graph = flatten(jax.make_jaxpr(function)(*inputs))
    cells = [np.full(np.ndim(each.value) * (1,), each, object) for each in tape.inputs]
    return [
        Derivatives(_value(cell), *tape.derivatives(cell), weight)
        for result, own in zip(unroller.run(graph, cells), weights, strict=True)
        for cell, weight in zip(result.flat, unroller.cells(own).flat, strict=True)
    ]


class _Unroller:
    def __init__(self, tape: Tape, few: int, own_logs: bool) -> None:
        self.tape, self.few, self.own_logs = tape, few, own_logs
        self.rules = partials.rules(own_logs)

    def run(self, graph: Graph, inputs: Sequence[Any]) -> list[np.ndarray]:
        """Return the cells of each output. An input is cells, or else an ordinary array."""
        found = graph.pruned().propagate(
            inputs, lambda constant: constant, partial(self._apply, graph)
        )
        return list(map(self.cells, found))

    def cells(self, array: Any) -> np.ndarray:
        if _is_cells(array):
            return array
        shape = np.shape(array)
        array = array[()] if isinstance(array, np.ndarray) else array
        cells = np.empty(_short(shape, self.few), object)
        for index in np.ndindex(cells.shape):
            part = [slice(None) if n > self.few else i for i, n in zip(index, shape, strict=True)]
            cells[index] = array[tuple(part)] if part else array
        return cells

    def _apply(self, graph: Graph, node: Node, operands: list[Any]) -> Sequence[Any]:
        if not any(map(_is_cells, operands)) and node.name != "broadcast_in_dim":
            return node.apply(operands)
        cells = list(map(self.cells, operands))
        if node.name == "unstack":
            return _unstack(cells[0], node.params["axis"])
        if not is_elementwise(node):
            shape = _short(graph.shape(node.outputs[0]), self.few)
            return [self._rearrange(node, cells, shape)]
        is_float = np.issubdtype(graph.types[node.outputs[0]].dtype, np.floating)
        varying = [at for at, each in enumerate(cells) if any(map(_varies, each.flat))]
        if not varying or not is_float or node.name == "stop_gradient":
            values = [_each(_value, each) for each in cells]
            if node.bodies:
                return self.run(node.bodies[0], values)
            return [_each(partial(self._plainly, node), *values)]
        if node.name in self.rules:
            return [_each(partial(self._record, self.rules[node.name]), *cells)]
        return [self._by_jax(graph, node, cells, varying)]

    def _plainly(self, node: Node, *operands: Any) -> Any:
        if node.name == "select_n":
            return partials.choose(*operands)
        if node.name in ("log", "log1p"):
            return logarithm.apply(node.name, self.own_logs, *operands)
        return node.bind(operands, node.params)[0]

    def _record(self, rule: Callable[..., Any], *operands: Any) -> Any:
        if rule is partials.select and isinstance(operands[0], np.generic):
            return operands[1 + int(operands[0])]
        return self.tape.record(operands, rule(*map(_value, operands)))

    def _by_jax(
        self, graph: Graph, node: Node, cells: list[np.ndarray], varying: list[int]
    ) -> np.ndarray:
        """Let JAX differentiate one operation, by its own rule or by the user's."""
        pairs = list(combinations_with_replacement(varying, 2))

        def slope(function: Callable[..., Any], at: int, *values: Any) -> Any:
            def alone(x: Any) -> Any:
                return function(*values[:at], x, *values[at + 1 :])

            return jax.jvp(alone, (values[at],), (lax.full_like(values[at], 1),))

        def derivatives(*values: Any) -> list[Any]:
            found = {
                (a, b): slope(partial(slope, lambda *x: node.apply(x)[0], a), b, *values)
                for a, b in pairs
            }
            first = [found[at, at][0][1] for at in varying]
            return [found[pairs[0]][0][0], *first, *(found[pair][1][1] for pair in pairs)]

        def record(*everything: Any) -> Any:
            operands, (value, *rest) = everything[: len(cells)], everything[len(cells) :]
            first = dict(zip(varying, rest, strict=False))
            second = zip(pairs, rest[len(varying) :], strict=True)
            curved = {pair: each for pair, each in second if not _is_zero(each)}
            for at in varying if node.bodies else ():
                if (at, at) in curved:
                    curved[at, at] = partials.unless_lost(curved[at, at], first[at])
            return self.tape.record(operands, Partials(value, first, curved))

        traced = jax.make_jaxpr(derivatives)(*(graph.types[value] for value in node.inputs))
        rule = flatten(traced).pruned()
        if not all(_has_rule(rule, each, self.few) for each in rule.nodes if each.inputs):
            raise NotImplementedError("A custom derivative is not elementwise.")
        found = self.run(rule, [_each(_value, each) for each in cells])
        return _each(record, *cells, *found)

    def _rearrange(self, node: Node, cells: list[np.ndarray], shape: tuple[int, ...]) -> Any:
        name, params, first = node.name, node.params, cells[0]
        if name == "broadcast_in_dim":
            kept = dict(zip(params["broadcast_dimensions"], first.shape, strict=True))
            lifted = first.reshape([kept.get(axis, 1) for axis in range(len(shape))])
            return np.broadcast_to(lifted, shape)
        if name in ("squeeze", "reshape"):
            return first.reshape(shape)
        if name == "transpose":
            return first.transpose(params["permutation"])
        if name == "slice":
            steps = params["strides"] or [1] * len(shape)
            return first[tuple(map(slice, params["start_indices"], params["limit_indices"], steps))]
        if name == "concatenate":
            return np.concatenate(cells, params["dimension"])
        if name == "stack":
            return np.stack(cells, params["axis"])
        if name == "cumsum":
            add = np.frompyfunc(partial(self._record, partials.add), 2, 1)
            return add.accumulate(first, params["axis"])
        if name == "gather":
            places = _each(lambda at: jnp.clip(at, 0, len(first) - 1), cells[1][..., 0])
            return _each(lambda at: self._record(partials.select, at, *first), places)
        if name not in _REDUCTIONS:
            raise NotImplementedError(name)
        parts = np.moveaxis(first, params["axes"], range(len(params["axes"]))).reshape(-1, *shape)
        return reduce(partial(_each, partial(self._record, _REDUCTIONS[name])), _unstack(parts, 0))


def _short(shape: Sequence[int], few: int) -> tuple[int, ...]:
    return tuple(1 if size > few else size for size in shape)


def _unstack(cells: np.ndarray, axis: int) -> list[np.ndarray]:
    return [np.moveaxis(cells, axis, 0)[at, ...] for at in range(cells.shape[axis])]


def _is_cells(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _varies(cell: Any) -> bool:
    return isinstance(cell, Variable)


def _value(cell: Any) -> Any:
    return cell.value if isinstance(cell, Variable) else cell


def _is_zero(cell: Any) -> bool:
    return isinstance(cell, np.ndarray | np.generic) and not cell.any()


def _each(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    arrays = np.broadcast_arrays(*arrays)
    results = np.empty(arrays[0].shape, object)
    for index in np.ndindex(results.shape):
        results[index] = function(*(array[index] for array in arrays))
    return results
