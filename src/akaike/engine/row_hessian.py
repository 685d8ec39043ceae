"""Locals from a tape, for models whose rows stand alone. The frame may only tie and hold.

A *table* is the Hessian with two more rows: the gradient, and the summed squared scores.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.hardware import OLD_XLA
from akaike.engine.pointwise import Pointwise, shaped, stack, sums, together
from akaike.problem import ParameterSpace
from akaike.tracing.evaluate import inline
from akaike.tracing.tape import Scaled, times
from akaike.tracing.unroll import Derivatives, row_derivatives

_ZERO = np.float64(0)
_VALUE = (-1, -1)

Cells = dict[tuple[int, int], Any]  # those on and above a table's diagonal, and the value


@inline
def tape_local(terms: Pointwise, z: jax.Array) -> jax.Array:
    found = row_derivatives(
        lambda *slots: terms.arrays(terms.parameters(stack(*slots))),
        _scalars(terms.lane.point(z), range(len(z))),
        terms.each_weight,
        terms.density.max_parameter_axis,
        terms.own_logs,
    )
    totals: Cells = {}
    for rows in found:
        for key, cell in _weighted(rows, len(z), _summed).items():
            totals[key] = totals[key] + cell.whole() if key in totals else cell.whole()
    return _in_basis(*_table(totals, len(z)), terms.lane["basis"])


@inline
def linear_local(terms: Pointwise, z: jax.Array, shares_design: bool) -> jax.Array:
    """Differentiate along a linear predictor and the other slots only, then apply the design."""
    assert terms.density.predictor is not None
    block, column, _ = terms.density.predictor
    design = terms.columns[terms.density.columns[column]].astype(float)  # integers overflow
    own, basis = terms.space.slots[block], terms.lane["basis"]
    last = len(z) - design.shape[1]  # the predictor's place, after the other slots
    cells = _weighted(_along_predictor(terms, z, design, block), last + 1, together)

    def by_rows(key: tuple[int, int], product: Callable[[Any], Any]) -> jax.Array:
        cell = cells.get(key, Scaled(np.zeros(len(design)), 1.0))
        return times(cell.factor, product(cell.rows))

    keys = [*((other, last) for other in range(last)), (last, last + 1)]
    lines = [by_rows(key, lambda rows: rows @ design) for key in keys]
    lines.append(by_rows((last, last + 2), lambda rows: rows @ design**2))
    inner = by_rows((last, last), lambda rows: _cross_products(design, rows, shares_design))
    table = jnp.concatenate([inner, jnp.stack(lines)])
    totals = {
        (a, b - (b > last)): by_rows((a, b), lambda rows: rows @ np.ones(len(design)))
        for a, b in cells
        if last not in (a, b)
    }
    value, outer = _table(totals, last)
    if last:
        table = jnp.concatenate([table, jnp.concatenate([jnp.stack(lines[:last], 1), outer])], 1)
    return _in_basis(value, table, jnp.concatenate([basis[own], _without(basis, own)]))


def _along_predictor(terms: Pointwise, z: jax.Array, design: jax.Array, block: int) -> Derivatives:
    space, lane = terms.space, terms.lane
    own, point = space.slots[block], lane.point(z)
    rest = ParameterSpace(space.parameters[:block] + space.parameters[block + 1 :])
    pinned = _without(lane["pinned"], space.entries[block])
    low, high = (_without(lane[side], own) for side in ("low", "high"))

    def function(*inputs: Any) -> list[jax.Array]:
        *slots, predictor = inputs
        parameters = shaped(rest, stack(*slots), pinned, low, high) if slots else []
        parameters.insert(block, predictor)
        return terms.arrays(parameters)

    # In this order, lanes side by side stay on the first axis, and nothing is transposed.
    predictor = lax.dot_general(terms.parameters(point)[block], design, (([0], [1]), ([], [])))
    inputs = [*_scalars(point, [*range(own.start), *range(own.stop, len(z))]), predictor]
    few = terms.density.max_parameter_axis
    return row_derivatives(function, inputs, terms.each_weight, few, terms.own_logs)[0]


def _cross_products(design: jax.Array, weights: jax.Array, shares_design: bool) -> jax.Array:
    if not shares_design:  # XLA would fold the transpose into a product that is six times slower
        return lax.optimization_barrier(design.T * weights) @ design
    # Under vmap, one product then serves all lanes.
    left, right = np.triu_indices(design.shape[1])
    place = np.zeros((design.shape[1],) * 2, int)
    place[left, right] = place[right, left] = np.arange(len(left))
    return (weights @ (design.T[left] * design.T[right]).T)[place]


def _weighted(rows: Derivatives, size: int, finish: Callable[[list[Any]], Sequence[Any]]) -> Cells:
    """Return each row's share of a table's cells. ``finish`` gets all distinct vectors at once."""
    cells = {_VALUE: Scaled.of(rows.value), **rows.second}
    for slot, score in rows.first.items():
        cells[slot, size], cells[slot, size + 1] = score, score * score
    distinct = {id(cell.rows): Scaled(cell.rows, 1.0) for cell in cells.values()}
    vectors = finish([(each * rows.weight).whole() for each in distinct.values()])
    finished = dict(zip(distinct, vectors, strict=True))
    return {key: Scaled(finished[id(cell.rows)], cell.factor) for key, cell in cells.items()}


def _summed(arrays: list[Any]) -> Sequence[Any]:
    """Compute and add up vectors in one loop. Newer XLA vectorises that only without the adding."""
    if not np.ndim(arrays[0]):
        return arrays
    if OLD_XLA:
        return sums(arrays)
    return list(jnp.stack(together(arrays)) @ np.ones(len(arrays[0])))


def _table(cells: Cells, size: int) -> tuple[jax.Array, Any]:
    if not size:
        return cells[_VALUE], None
    flat = [cells.get((min(at), max(at)), _ZERO) for at in np.ndindex(size + 2, size)]
    return cells[_VALUE], lax.reshape(stack(*flat), (size + 2, size))


def _in_basis(value: jax.Array, table: jax.Array, basis: jax.Array) -> jax.Array:
    """Add up tied slots, and zero the held ones. As sums, these products fuse with the table."""
    table = (table[:, :, None] * basis).sum(1)
    hessian = (basis[:, :, None] * table[: len(basis), None]).sum(0)
    return jnp.concatenate([value[None], table[len(basis) :].ravel(), hessian.ravel()])


def _without(vector: jax.Array, part: slice) -> jax.Array:
    return jnp.concatenate([vector[: part.start], vector[part.stop :]])


def _scalars(vector: jax.Array, places: Sequence[int]) -> list[jax.Array]:
    return [lax.index_in_dim(vector, place, 0, False) for place in places]
