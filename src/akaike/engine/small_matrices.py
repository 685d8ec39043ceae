"""LAPACK's work on small matrices, as loops of plain arithmetic that can be part of one kernel.

Each stands in for a primitive of JAX's after derivatives have been taken, so it needs none itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.tracing.graph import Graph, Node

# The most rows. Each step of these loops passes over the whole matrix, so beyond them LAPACK wins.
_SMALL = 12

StandIn = Callable[..., Sequence[jax.Array]]


def stand_in(graph: Graph, node: Node) -> StandIn | None:
    """Return a function of the node's operands that gives its results, if there is one here."""
    if node.name not in ("cholesky", "lu", "sort", "triangular_solve"):
        return None
    first, options = graph.types[node.inputs[0]], node.params
    if not 0 < first.shape[-1] <= _SMALL:
        return None
    if node.name == "sort":  # a transposed solve sorts the permutation of the rows, to undo it
        is_plain = options["num_keys"] == 1 and options["dimension"] == first.ndim - 1
        return _over_stacks(_sort, first.ndim - 1) if is_plain and first.dtype.kind == "i" else None
    if first.dtype.kind != "f" or first.shape[-1] != first.shape[-2]:
        return None
    if node.name == "triangular_solve":
        names = ("left_side", "lower", "transpose_a", "unit_diagonal")
        solve = partial(_triangular_solve, **{name: options[name] for name in names})
        return _over_stacks(solve, first.ndim - 2)
    return _over_stacks(_cholesky if node.name == "cholesky" else _lu, first.ndim - 2)


def _over_stacks(function: StandIn, axes: int) -> StandIn:
    for _ in range(axes):
        function = jax.vmap(function)
    return function


def _cholesky(matrix: jax.Array) -> list[jax.Array]:
    """Only the lower triangle is read. All is NaN unless the matrix is positive definite."""
    places = np.arange(len(matrix))

    def eliminate(j: jax.Array, state: Any) -> Any:
        rest, is_definite = state
        column = _at(rest, j, 1)
        root = jnp.sqrt(_at(column, j))
        column = jnp.where(places == j, root, jnp.where(places > j, column / root, 0))
        rest = jnp.where(places > j, rest - column[:, None] * column, rest)
        return jnp.where(places == j, column[:, None], rest), is_definite & (root > 0)

    factor, is_definite = lax.fori_loop(0, len(matrix), eliminate, (matrix, True))
    return [jnp.where(is_definite, factor, np.nan)]


def _triangular_solve(
    matrix: jax.Array,
    known: jax.Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
) -> list[jax.Array]:
    # From the right, it is the transposed system from the left.
    if transpose_a == left_side:
        matrix, lower = matrix.T, not lower
    places = np.arange(len(matrix))[:, None]

    def substitute(step: jax.Array, rest: jax.Array) -> jax.Array:
        j = step if lower else len(matrix) - 1 - step
        column, row = _at(matrix, j, 1), _at(rest, j)
        row = row if unit_diagonal else row / _at(column, j)
        rest = jnp.where(places > j if lower else places < j, rest - column[:, None] * row, rest)
        return jnp.where(places == j, row, rest)

    solution = lax.fori_loop(0, len(matrix), substitute, known if left_side else known.T)
    return [solution if left_side else solution.T]


def _lu(matrix: jax.Array) -> list[jax.Array]:
    """Return both factors in one matrix, the row that each was swapped with, and their order."""
    places = np.arange(len(matrix), dtype=np.int32)

    def eliminate(j: jax.Array, state: list[jax.Array]) -> list[jax.Array]:
        rest, swaps, order = state
        largest = lax.argmax(jnp.where(places >= j, jnp.abs(_at(rest, j, 1)), -1), 0, np.int32)

        def swapped(array: jax.Array) -> jax.Array:
            rows = np.expand_dims(places, tuple(range(1, array.ndim)))
            moved_up = jnp.where(rows == j, _at(array, largest), array)
            return jnp.where(rows == largest, _at(array, j), moved_up)

        rest = swapped(rest)
        row = _at(rest, j)
        pivot = _at(row, j)
        ratios = _at(rest, j, 1)[:, None] / jnp.where(pivot == 0, 1, pivot)
        cleared = jnp.where(places == j, ratios, rest - ratios * row)
        rest = jnp.where((places[:, None] > j) & (places >= j), cleared, rest)
        return [rest, jnp.where(places == j, largest, swaps), swapped(order)]

    return lax.fori_loop(0, len(matrix), eliminate, [matrix, places, places])


def _sort(keys: jax.Array, *others: jax.Array) -> list[jax.Array]:
    """Sort by counting the keys that come before each. Equal ones keep their order."""
    places = np.arange(len(keys))
    is_before = jnp.where(places < places[:, None], keys <= keys[:, None], keys < keys[:, None])
    order = ((is_before.sum(1) == places[:, None]) * places).sum(1)
    return [array[order] for array in (keys, *others)]


def _at(array: jax.Array, index: Any, axis: int = 0) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)
