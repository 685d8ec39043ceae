"""One lane's log-likelihood and its derivatives, as the optimisers see them."""

import enum
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.problem import Density, Rows, Space
from akaike.solve.lanes import Packing
from akaike.tracing.evaluate import inline, stage

WEIGHTS = " weights "  # with a family's number, a key among the columns that no argument can have


class Mode(enum.Enum):
    """How derivatives are taken."""

    FORWARD = enum.auto()  # over forward: the fastest for a few parameters, and it passes loops
    REVERSE = enum.auto()  # under forward
    DIFFERENCES = enum.auto()
    LINEAR = enum.auto()  # forward along a linear predictor, and then X'WX


class Lane:
    """A packed row. Each use reads its field afresh, so that the read fuses with that use."""

    def __init__(self, packing: Packing, row: jax.Array) -> None:
        self.packing, self.row = packing, row

    def __getitem__(self, name: str) -> jax.Array:
        place = self.packing.places[name]
        return lax.reshape(
            lax.slice(self.row, [place.start], [place.stop]), self.packing.shapes[name]
        )


class Objective:
    """A function of the lane's own coordinates, built while the program is traced.

    ``columns`` may hold weights for the rows of each family, as resampling needs.
    """

    def __init__(
        self,
        density: Density,
        space: Space,
        rows: Rows | None,
        mode: Mode,
        lane: Lane,
        columns: Mapping[str, jax.Array],
        shares_design: bool,
    ) -> None:
        self.shares_design = shares_design
        self.density, self.space, self.rows, self.mode = density, space, rows, mode
        self.lane, self.columns = lane, columns
        self.weighted = [name for name in columns if name.startswith(WEIGHTS)]
        self.blocks = rows.blocks if rows else 1
        self.whole = self._piece(columns, 0) if self.blocks == 1 else None

    def value(self, z: jax.Array, shake: Any = None) -> jax.Array:
        return self._total(lambda terms, weights: terms(self._point(z), shake) @ weights, ())

    def value_and_gradient(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        def piece(terms: "_Terms", weights: jax.Array) -> jax.Array:
            if self.mode is Mode.REVERSE:
                value, gradient = jax.value_and_grad(lambda z: terms(self._point(z)) @ weights)(z)
                return jnp.append(value, gradient)
            if self.mode is Mode.FORWARD:
                values, scores = _one_order(terms, self._point(z), self.lane["frame"])
            else:
                values, scores, _ = self._differences(terms, z, _spacing(z), cross=False)
            return lax.concatenate([values[None], scores], 0) @ weights

        both = self._total(piece, (1 + len(z),))
        return both[0], both[1:]

    def local(self, z: jax.Array, previous: jax.Array) -> jax.Array:
        """Return the value, gradient, summed squared scores and Hessian, in one vector.

        ``previous`` is the same from a point nearby, and sets the spacing of finite differences.
        """
        size = len(z)

        def piece(terms: "_Terms", weights: jax.Array) -> jax.Array:
            if self.mode is Mode.LINEAR:
                return self._through_predictor(terms, weights, z)
            if self.mode is Mode.REVERSE:
                return self._forward_over_reverse(terms, weights, z)
            if self.mode is Mode.FORWARD:
                values, scores, second = _two_orders(terms, self._point(z), self.lane["frame"])
            else:
                spacing = jnp.minimum(_spacing(z, previous), self.lane["reach"] / 100)
                values, scores, second = self._differences(terms, z, spacing, cross=True)
            parts = [lax.expand_dims(values, [0]), scores, lax.mul(scores, scores)]
            parts.append(lax.collapse(second, 0, 2))
            # XLA compiles and runs a product with the weights faster than a sum.
            return lax.concatenate([lax.dot(part, weights) for part in parts], 0)

        return self._total(piece, (1 + 2 * size + size * size,))

    def pointwise(self, z: jax.Array, scores: bool) -> jax.Array:
        """Return blocks x (the terms, then each of their scores) x terms."""

        def piece(block: Any) -> jax.Array:
            terms, _ = self._block(block)
            if not scores:
                return terms(self._point(z))[None]
            if self.mode is Mode.DIFFERENCES:
                values, slopes, _ = self._differences(terms, z, _spacing(z), cross=False)
            else:
                values, slopes = _one_order(terms, self._point(z), self.lane["frame"])
            return lax.concatenate([values[None], slopes], 0)

        return piece(0)[None] if self.whole else lax.map(piece, np.arange(self.blocks))

    def _point(self, z: jax.Array) -> jax.Array:
        return lax.add(self.lane["offset"], times(self.lane["frame"], z))

    def _through_predictor(self, terms: "_Terms", weights: jax.Array, z: jax.Array) -> jax.Array:
        """Differentiate along the predictor and the other slots only, then apply the design."""
        assert self.density.predictor is not None
        block, column, _ = self.density.predictor
        design = terms.columns[self.density.columns[column]]
        own, point, frame = self.space.slots[block], self._point(z), self.lane["frame"]
        others = np.delete(np.arange(len(z)), own)
        lift = np.eye(len(z))[:, others]
        # In this order, lanes side by side stay on the first axis, and nothing is transposed.
        predictor = lax.dot_general(terms.parameters(point)[block], design, (([0], [1]), ([], [])))

        def moved(by: jax.Array) -> jax.Array:
            parameters = terms.parameters(point + lift @ by[1:] if len(others) else point)
            parameters[block] = predictor + by[0]
            return terms.of(parameters)

        values, scores, second = _two_orders(
            moved, np.zeros(1 + len(others)), np.eye(1 + len(others))
        )
        if self.shares_design:  # under vmap, one product then serves all lanes
            left, right = np.triu_indices(design.shape[1])
            place = np.zeros((design.shape[1],) * 2, int)
            place[left, right] = place[right, left] = np.arange(len(left))
            inner = ((second[0, 0] * weights) @ (design.T[left] * design.T[right]).T)[place]
        else:
            inner = (design.T * (second[0, 0] * weights)) @ design
        across = (second[0, 1:] * weights) @ design
        hessian = jnp.block([[inner, across.T], [across, second[1:, 1:] @ weights]])
        gradient = jnp.append((scores[0] * weights) @ design, scores[1:] @ weights)
        scale = jnp.append((scores[0] ** 2 * weights) @ design**2, scores[1:] ** 2 @ weights)
        frame = jnp.concatenate([frame[own], frame[others]])
        parts = [values @ weights, gradient @ frame, scale @ frame**2, frame.T @ hessian @ frame]
        return jnp.concatenate([part.ravel() for part in parts])

    def _forward_over_reverse(self, terms: "_Terms", weights: jax.Array, z: jax.Array) -> jax.Array:
        def first(point: jax.Array) -> tuple[jax.Array, jax.Array]:
            values, pull = jax.vjp(terms, point)
            return values, pull(weights)[0]

        frame = self.lane["frame"]
        second = jax.vmap(lambda along: jax.jvp(first, (self._point(z),), (along,)), 1, (None, 0))
        (values, gradient), (scores, hessian) = second(frame)
        parts = [values @ weights, gradient @ frame, (scores * scores) @ weights, hessian @ frame]
        return jnp.concatenate([part.ravel() for part in parts])

    def _differences(
        self, terms: "_Terms", z: jax.Array, spacing: jax.Array, cross: bool
    ) -> tuple[jax.Array, jax.Array, Any]:
        size = len(z)
        axes = np.eye(size)
        upper = np.triu_indices(size, 1)
        moves = np.concatenate([axes, axes[upper[0]] + axes[upper[1]]]) if cross else axes
        spacing = (z + spacing) - z  # the step that floating point really takes
        offsets = np.concatenate([np.zeros((1, size)), moves, -moves]) * spacing
        found = lax.map(lambda offset: terms(self._point(z + offset)), offsets)
        centre, ahead, behind = found[0], found[1 : 1 + len(moves)], found[1 + len(moves) :]
        scores = (ahead[:size] - behind[:size]) / (2 * spacing[:, None])
        if not cross:
            return centre, scores, None
        bend = (ahead - centre) + (behind - centre)
        pair = np.diag(np.arange(size))
        pair[upper] = pair.T[upper] = size + np.arange(len(upper[0]))
        mixed = (bend[pair] - bend[:size, None] - bend[None, :size]) / 2
        second = jnp.where(axes[..., None] == 1, bend[pair], mixed)
        return centre, scores, second / jnp.outer(spacing, spacing)[..., None]

    def _total(
        self, piece: Callable[["_Terms", jax.Array], jax.Array], shape: tuple[int, ...]
    ) -> Any:
        if self.whole:
            return piece(*self.whole)
        count = self.lane["blocks"].astype(int)

        def add(i: jax.Array, total: jax.Array) -> jax.Array:
            return total + piece(*self._block(i * self.blocks // count))

        return lax.fori_loop(0, count, add, jnp.zeros(shape))

    def _block(self, block: Any) -> tuple["_Terms", jax.Array]:
        if self.whole or self.rows is None:
            return self.whole  # type: ignore[return-value]
        cut = {
            name: self.columns[name][block] for name in [*dict(self.rows.columns), *self.weighted]
        }
        return self._piece({**self.columns, **cut}, block)

    def _piece(self, columns: Mapping[str, jax.Array], block: Any) -> tuple["_Terms", jax.Array]:
        """Return all terms as a flat function of the point, and their weights."""
        each = [self._weights(i, columns, block) for i in range(len(self.density.shapes))]
        weights = _flat(each)
        return _Terms(self, columns, weights), weights

    def _weights(self, position: int, columns: Mapping[str, jax.Array], block: Any) -> Any:
        shape, rows = self.density.shapes[position], self.rows
        along = rows and rows.terms[position]
        if not (rows and along):
            return np.full(shape, 1 / self.blocks)
        family, axis = along
        # An array can be a few entries shorter or longer than its rows, as differences are.
        row = (np.arange(shape[axis]) + rows.lengths[family] - shape[axis]) * self.blocks + block
        weights = lax.convert_element_type(row < self.lane["lengths"][family], float)
        if self.weighted:
            weights = weights * columns[f"{WEIGHTS}{family}"]
        return lax.broadcast_in_dim(weights, shape, [axis])


class _Terms:
    """All terms on one piece of the data, as a flat function of the point."""

    def __init__(
        self, objective: Objective, columns: Mapping[str, jax.Array], weights: jax.Array
    ) -> None:
        self.objective, self.columns, self.weights = objective, columns, weights
        density = objective.density
        linear = objective.mode is Mode.LINEAR and density.predictor
        patience = objective.lane["patience"] if "while" in density.operations else np.inf
        arrays = [columns[name] for name in density.columns]
        self.function = stage(linear.graph if linear else density.graph, arrays, patience)

    def __call__(self, point: jax.Array, shake: Any = None) -> jax.Array:
        return self.of(self.parameters(point), shake)

    def parameters(self, point: jax.Array) -> list[jax.Array]:
        lane, space = self.objective.lane, self.objective.space
        flat = inline(space.parameters)(point, lane["pinned"], lane["low"], lane["high"], jnp)
        return [lax.reshape(each, b.shape) for each, b in zip(flat, space.blocks, strict=True)]

    def of(self, parameters: list[jax.Array], shake: Any = None) -> jax.Array:
        values = _flat(self.function(parameters, shake))
        # A row that is left out may be impossible.
        return jnp.where(self.weights > 0, values, 0.0) if self.objective.weighted else values


def _one_order(terms: Callable[..., Any], point: Any, frame: Any) -> tuple[jax.Array, jax.Array]:
    """Return the terms, and their slopes along the columns of the frame."""
    return jax.vmap(lambda along: jax.jvp(terms, (point,), (along,)), 1, (None, 0))(frame)


def _two_orders(terms: Callable[..., Any], point: Any, frame: Any) -> tuple[jax.Array, ...]:
    first, (_, second) = _one_order(lambda point: _one_order(terms, point, frame), point, frame)
    return *first, second


def times(matrix: jax.Array, vector: Any) -> jax.Array:
    """Multiply a matrix by a vector. As a sum, it fuses with its neighbours."""
    return lax.reduce_sum(lax.mul(matrix, lax.expand_dims(vector, [0])), [1])


def _flat(arrays: list[Any]) -> jax.Array:
    return lax.concatenate([lax.reshape(a, (math.prod(a.shape),)) for a in arrays], 0)


def _spacing(z: jax.Array, previous: jax.Array | None = None) -> jax.Array:
    """Return a hundredth of a standard error if the curvature is known, or else a guess."""
    guess = jnp.where(z == 0, 1e-6, 1e-5 * jnp.abs(z))
    if previous is None:
        return guess
    size = len(z)
    curvature = jnp.abs(jnp.diag(previous[1 + 2 * size :].reshape(size, size)))
    # Far from the maximum the value is huge, and so is its rounding.
    wanted = 0.01 * jnp.sqrt((1 + 1e-6 * jnp.abs(previous[0])) / curvature)
    return jnp.where(curvature > 0, jnp.maximum(wanted, 1e-15 * jnp.abs(z)), guess)
