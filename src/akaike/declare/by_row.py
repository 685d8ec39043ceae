"""Let a function that was written for scalar parameters take a value for each row.

Row i's result must be what the function gives there when the parameter has row i's value. Where
the trace shows that arrays broadcast to just that, they are passed as they are. Any other function
is run on one row at a time, under ``vmap``, which is right only if its rows do not mix.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.declare.arguments import arguments
from akaike.declare.padding import Layouts, number_row_sets
from akaike.declare.signatures import derived_function
from akaike.declare.trace import Types
from akaike.declare.tracer import Tracer
from akaike.errors import ModelError, listing
from akaike.problem import TracedFunction
from akaike.tracing.rows import Mixing, is_elementwise


class _Rows(NamedTuple):
    """What runs over the rows of the formulas.

    Attributes:
        columns: Those columns of the function, each with its number of axes.
        axes: For each array that it returns, the axis of the rows, or None if it has none.
    """

    parameters: tuple[str, ...]
    columns: tuple[tuple[str, int], ...]
    axes: tuple[int | None, ...]


def by_row(
    tracer: Tracer,
    types: tuple[Types, Types],
    varied: Collection[str],
    rows: int,
    declared: str | None,
    is_density: bool,
) -> Callable[..., Any]:
    """Return a traced function in a form that takes an array of ``rows`` values for the ``varied``.

    ``declared`` is the user's word on how rows depend on each other. Unlike a mean, a density must
    give a result for each row.
    """
    parameters, columns = types
    varied = [name for name, _, _ in parameters if name in varied]
    row_sets = number_row_sets((name, shape[0]) for name, shape, _ in columns if shape)
    own = {name: len(shape) for name, shape, _ in columns if shape[:1] == (rows,)}
    layouts = Layouts(tracer, parameters, columns, row_sets)
    if not own:  # a mean that reads no rows
        is_plain = _broadcasts(layouts, varied, rows)
        return tracer.function if is_plain else with_unknown_columns(tracer.function, varied, ())
    mixing, axes = layouts.dependence(declared)
    if mixing & ~Mixing.POOLED or not axes:
        raise _rows_mix(tracer.name, varied, is_sure=mixing != Mixing.UNKNOWN)

    row_set = row_sets[next(iter(own))]
    row_axes = tuple(along[1] if along and along[0] == row_set else None for along in axes)
    graph, reached = layouts.exact.graph, _reached(layouts.exact, parameters, varied)
    for value, axis in zip(graph.outputs, row_axes, strict=True):
        shape = graph.shape(value)
        is_by_row = axis is not None and shape[axis] == rows
        if value in reached and not is_by_row and (is_density or shape):
            raise ModelError(
                f"A formula gives {listing(map(repr, varied))} a value for each of {rows:,} rows, "
                f"but {tracer.name} returns an array of shape {shape} that depends on that. Return "
                "one result for each row, or use per() if the value is that of a group."
            )
    if _broadcasts(layouts, varied, rows):
        return tracer.function
    if mixing:
        raise _rows_mix(tracer.name, varied, is_sure=True)
    return row_at_a_time(tracer.function, _Rows(tuple(varied), tuple(own.items()), row_axes))


def with_unknown_columns(function: Callable[..., Any], varied: Sequence[str], rows: Any) -> Any:
    """Return the form for a mean that cannot be traced yet: only new data have its ``rows``."""
    return row_at_a_time(function, _Rows(tuple(varied), tuple((name, 1) for name in rows), (0,)))


def row_at_a_time(function: Callable[..., Any], rows: _Rows) -> Callable[..., Any]:
    return derived_function(_on_each_row, function, rows, (), arguments(function))


def _rows_mix(name: str, varied: Sequence[str], is_sure: bool) -> ModelError:
    advice = "" if is_sure else " If the rows are independent, declare rows='independent'."
    return ModelError(
        f"The results of {name} {'' if is_sure else 'may '}depend on other rows, so "
        f"{listing(map(repr, varied))} cannot have a value for each row. Say whose rows belong "
        f"together first, as in .per('subject').vary(...), with predictors that are constant "
        f"within a group.{advice}"
    )


def _reached(traced: TracedFunction, parameters: Types, varied: Sequence[str]) -> set[int]:
    """Return the values of a graph that depend on the varied parameters."""
    pairs = zip(parameters, traced.parameters, strict=True)
    return traced.graph.downstream([value for (name, _, _), value in pairs if name in varied])


def _broadcasts(layouts: Layouts, varied: Sequence[str], rows: int) -> bool:
    """Say whether all that depends on the varied is elementwise, for scalars as for arrays."""

    def is_by_element(traced: TracedFunction) -> bool:
        graph, reached = traced.graph, _reached(traced, layouts.parameters, varied)
        return all(
            (is_elementwise(node) or node.name == "broadcast_in_dim")
            and all(graph.shape(value) in ((), (rows,)) for value in node.outputs)
            for node in graph.nodes
            if not reached.isdisjoint(node.inputs)
        )

    if not is_by_element(layouts.exact):
        return False
    as_arrays = tuple(
        (name, (rows,) if name in varied else shape, np.dtype(dtype))
        for name, shape, dtype in layouts.parameters
    )
    try:
        return is_by_element(layouts.tracer.trace(as_arrays, layouts.columns))
    except ModelError:
        return False


def _on_each_row(function: Callable[..., Any], rows: _Rows, /, **values: Any) -> Any:
    # In new data, one value may stand for all rows.
    ranks = dict.fromkeys(rows.parameters, 1) | dict(rows.columns)
    arrays = {k: jnp.array(values[k], ndmin=rank) for k, rank in ranks.items() if k in values}
    (count,) = jnp.broadcast_shapes(*(each.shape[:1] for each in arrays.values()))
    arrays = {k: jnp.broadcast_to(each, (count, *each.shape[1:])) for k, each in arrays.items()}

    def results_of(given: dict[str, Any]) -> list[Any]:
        result = function(**values | given)
        return list(result) if isinstance(result, tuple | list) else [result]

    def one_row(row: dict[str, Any]) -> list[Any]:
        given = {k: each if k in rows.parameters else each[None] for k, each in row.items()}
        pairs = zip(results_of(given), rows.axes, strict=True)
        return [
            None if axis is None else jnp.squeeze(jnp.array(part, ndmin=axis + 1), axis)
            for part, axis in pairs
        ]

    results = jax.vmap(one_row, out_axes=list(rows.axes))(arrays)
    if None in rows.axes:  # these do not depend on the varied, so any value will do
        others = results_of({name: arrays[name][0] for name in rows.parameters})
        results = [b if a is None else a for a, b in zip(results, others, strict=True)]
    return results
