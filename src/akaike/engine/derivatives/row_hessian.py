"""Quadratics from the tape, for models whose rows stand alone.

The tape differentiates by the slots, and the lane's basis is applied afterwards. That is exact
only for a basis that ties and holds slots, so no other may be used.

A *table* is the Hessian with two more rows: the gradient, and the summed squared scores. Until
it is built, its elements on and above the diagonal are kept in a dictionary.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.derivatives.tape import Scaled, multiply
from akaike.engine.derivatives.unroll import Derivatives, row_derivatives
from akaike.engine.fusion import fused, fused_sums, stack
from akaike.engine.pointwise import Pointwise, parameters_at
from akaike.problem import ParameterSpace
from akaike.tracing.evaluate import inline
from akaike.tracing.jax_compat import OLD_XLA

Elements = dict[tuple[int, int], Any]

_VALUE = (-1, -1)  # the key under which the value goes along with a table's elements
_ZERO = np.float64(0)


@inline
def tape_quadratic(pointwise: Pointwise, z: jax.Array) -> jax.Array:
    size = len(z)
    cells = row_derivatives(
        lambda *slots: pointwise.outputs(pointwise.parameters(stack(*slots))),
        _scalars(pointwise.lane.point(z), range(size)),
        pointwise.output_weights,
        pointwise.density.max_parameter_axis,
        pointwise.logarithms,
    )
    totals: Elements = {}
    for cell in cells:
        for key, element in _weighted_elements(cell, size, _summed).items():
            totals[key] = totals[key] + element.whole() if key in totals else element.whole()
    return _in_basis(totals[_VALUE], _table(totals, size), pointwise.lane["basis"])


@inline
def linear_quadratic(pointwise: Pointwise, z: jax.Array, shares_design: bool) -> jax.Array:
    """Differentiate along a linear predictor and the other slots only, then apply the design.

    The table is built with the coefficients first, and the other slots after them.
    """
    assert pointwise.density.predictor is not None
    parameter, column, _ = pointwise.density.predictor
    design = pointwise.columns[pointwise.density.columns[column]].astype(float)  # integers overflow
    coefficients, basis = pointwise.space.slots[parameter], pointwise.lane["basis"]
    # On the tape the other slots come first, then the predictor, then the table's last two rows.
    others = len(z) - design.shape[1]
    predictor, gradient, score_squares = others, others + 1, others + 2
    derivatives = _along_predictor(pointwise, z, design, parameter)
    elements = _weighted_elements(derivatives, others + 1, fused)

    def over_rows(key: tuple[int, int], product: Callable[[Any], Any]) -> jax.Array:
        element = elements.get(key, Scaled(np.zeros(len(design)), 1.0))
        return multiply(element.factor, product(element.rows))

    mixed = [over_rows((other, predictor), lambda rows: rows @ design) for other in range(others)]
    last_rows = [
        over_rows((predictor, gradient), lambda rows: rows @ design),
        over_rows((predictor, score_squares), lambda rows: rows @ design**2),
    ]
    xwx = over_rows((predictor, predictor), lambda rows: _xwx(design, rows, shares_design))
    table = jnp.concatenate([xwx, jnp.stack(mixed + last_rows)])
    without_predictor = {
        (a, b - 1 if b > predictor else b): over_rows((a, b), lambda x: x @ np.ones(len(design)))
        for a, b in elements
        if predictor not in (a, b)
    }
    if others:
        of_others = _table(without_predictor, others)
        table = jnp.concatenate([table, jnp.concatenate([jnp.stack(mixed, 1), of_others])], 1)
    reordered = jnp.concatenate([basis[coefficients], _without(basis, coefficients)])
    return _in_basis(without_predictor[_VALUE], table, reordered)


def _along_predictor(
    pointwise: Pointwise, z: jax.Array, design: jax.Array, parameter: int
) -> Derivatives:
    """Differentiate by the other slots, and by the predictor in the place of this parameter."""
    space, lane = pointwise.space, pointwise.lane
    coefficients, point = space.slots[parameter], lane.point(z)
    rest = ParameterSpace(space.parameters[:parameter] + space.parameters[parameter + 1 :])
    pinned = _without(lane["pinned"], space.entries[parameter])
    low, high = _without(lane["low"], coefficients), _without(lane["high"], coefficients)

    def outputs(*inputs: Any) -> list[jax.Array]:
        *slots, predictor = inputs
        parameters = parameters_at(rest, stack(*slots), pinned, low, high) if slots else []
        parameters.insert(parameter, predictor)
        return pointwise.outputs(parameters)

    # In this order, lanes side by side stay on the first axis, and nothing is transposed.
    vector = pointwise.parameters(point)[parameter]
    predictor = lax.dot_general(vector, design, (([0], [1]), ([], [])))
    other_slots = [*range(coefficients.start), *range(coefficients.stop, len(z))]
    (derivatives,) = row_derivatives(
        outputs,
        [*_scalars(point, other_slots), predictor],
        pointwise.output_weights,
        pointwise.density.max_parameter_axis,
        pointwise.logarithms,
    )
    return derivatives


def _xwx(design: jax.Array, weights: jax.Array, shares_design: bool) -> jax.Array:
    if not shares_design:  # XLA would fold the transpose into a product that is six times slower
        return lax.optimization_barrier(design.T * weights) @ design
    # With the products of pairs of columns, one matrix product serves all lanes under vmap.
    left, right = np.triu_indices(design.shape[1])
    pair = np.zeros((design.shape[1], design.shape[1]), int)
    pair[left, right] = pair[right, left] = np.arange(len(left))
    return (weights @ (design.T[left] * design.T[right]).T)[pair]


def _weighted_elements(
    cell: Derivatives, size: int, finish: Callable[[list[Any]], Sequence[Any]]
) -> Elements:
    """Return each row's share of a table. ``finish`` gets all distinct vectors at once."""
    elements = {_VALUE: Scaled.of(cell.value), **cell.second}
    for slot, score in cell.first.items():
        elements[slot, size], elements[slot, size + 1] = score, score * score
    distinct = {id(element.rows): Scaled(element.rows, 1.0) for element in elements.values()}
    vectors = finish([(vector * cell.weight).whole() for vector in distinct.values()])
    finished = dict(zip(distinct, vectors, strict=True))
    return {
        key: Scaled(finished[id(element.rows)], element.factor) for key, element in elements.items()
    }


def _summed(arrays: list[Any]) -> Sequence[Any]:
    """Compute and add up vectors in one loop. Newer XLA vectorises that only without the adding."""
    if not np.ndim(arrays[0]):
        return arrays
    if OLD_XLA:
        return fused_sums(arrays)
    return list(jnp.stack(fused(arrays)) @ np.ones(len(arrays[0])))


def _table(elements: Elements, size: int) -> jax.Array:
    flat = [elements.get((min(pair), max(pair)), _ZERO) for pair in np.ndindex(size + 2, size)]
    return lax.reshape(stack(*flat), (size + 2, size))


def _in_basis(value: jax.Array, table: jax.Array, basis: jax.Array) -> jax.Array:
    """Add up tied slots, and zero the held ones. As sums, these products fuse with the table."""
    table = (table[:, :, None] * basis).sum(1)
    hessian = (basis[:, :, None] * table[: len(basis), None]).sum(0)
    return jnp.concatenate([value[None], table[len(basis) :].ravel(), hessian.ravel()])


def _without(vector: jax.Array, part: slice) -> jax.Array:
    return jnp.concatenate([vector[: part.start], vector[part.stop :]])


def _scalars(vector: jax.Array, places: Sequence[int]) -> list[jax.Array]:
    return [lax.index_in_dim(vector, place, 0, False) for place in places]
