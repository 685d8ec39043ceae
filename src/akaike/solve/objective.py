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

Terms = Callable[[jax.Array], jax.Array]
WEIGHTS = " weights "  # with a family's number, a key among the columns that no argument can have


class Mode(enum.Enum):
    """How derivatives are taken."""

    FORWARD = enum.auto()  # over forward: the fastest for a few parameters, and it passes loops
    REVERSE = enum.auto()  # under forward
    DIFFERENCES = enum.auto()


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
    ) -> None:
        self.density, self.space, self.rows, self.mode = density, space, rows, mode
        self.lane, self.columns = lane, columns
        self.weighted = [name for name in columns if name.startswith(WEIGHTS)]
        self.blocks = rows.blocks if rows else 1
        self.whole = self._piece(columns, 0) if self.blocks == 1 else None

    def value(self, z: jax.Array) -> jax.Array:
        return self._total(lambda terms, weights: terms(self._point(z)) @ weights, ())

    def value_and_gradient(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        def piece(terms: Terms, weights: jax.Array) -> jax.Array:
            if self.mode is Mode.REVERSE:
                value, gradient = jax.value_and_grad(lambda z: terms(self._point(z)) @ weights)(z)
                return jnp.append(value, gradient)
            if self.mode is Mode.FORWARD:
                values, scores = self._scores(terms, self._point(z))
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

        def piece(terms: Terms, weights: jax.Array) -> jax.Array:
            if self.mode is Mode.REVERSE:
                return self._forward_over_reverse(terms, weights, z)
            if self.mode is Mode.FORWARD:
                (values, scores), (_, second) = jax.vmap(
                    lambda along: jax.jvp(
                        lambda point: self._scores(terms, point), (self._point(z),), (along,)
                    ),
                    in_axes=1,
                    out_axes=(None, 0),
                )(self.lane["frame"])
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
                values, slopes = self._scores(terms, self._point(z))
            return lax.concatenate([values[None], slopes], 0)

        return piece(0)[None] if self.whole else lax.map(piece, np.arange(self.blocks))

    def _point(self, z: jax.Array) -> jax.Array:
        return lax.add(self.lane["offset"], times(self.lane["frame"], z))

    def _scores(self, terms: Terms, point: jax.Array) -> tuple[jax.Array, jax.Array]:
        slope = jax.vmap(lambda along: jax.jvp(terms, (point,), (along,)), 1, (None, 0))
        return slope(self.lane["frame"])

    def _forward_over_reverse(self, terms: Terms, weights: jax.Array, z: jax.Array) -> jax.Array:
        def first(point: jax.Array) -> tuple[jax.Array, jax.Array]:
            values, pull = jax.vjp(terms, point)
            return values, pull(weights)[0]

        frame = self.lane["frame"]
        second = jax.vmap(lambda along: jax.jvp(first, (self._point(z),), (along,)), 1, (None, 0))
        (values, gradient), (scores, hessian) = second(frame)
        parts = [values @ weights, gradient @ frame, (scores * scores) @ weights, hessian @ frame]
        return jnp.concatenate([part.ravel() for part in parts])

    def _differences(
        self, terms: Terms, z: jax.Array, spacing: jax.Array, cross: bool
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

    def _total(self, piece: Callable[[Terms, jax.Array], jax.Array], shape: tuple[int, ...]) -> Any:
        if self.whole:
            return piece(*self.whole)
        count = self.lane["blocks"].astype(int)

        def add(i: jax.Array, total: jax.Array) -> jax.Array:
            return total + piece(*self._block(i * self.blocks // count))

        return lax.fori_loop(0, count, add, jnp.zeros(shape))

    def _block(self, block: Any) -> tuple[Terms, jax.Array]:
        if self.whole or self.rows is None:
            return self.whole  # type: ignore[return-value]
        cut = {
            name: self.columns[name][block] for name in [*dict(self.rows.columns), *self.weighted]
        }
        return self._piece({**self.columns, **cut}, block)

    def _piece(self, columns: Mapping[str, jax.Array], block: Any) -> tuple[Terms, jax.Array]:
        """Return all terms as a flat function of the point, and their weights."""
        lane, space, density = self.lane, self.space, self.density
        patience = lane["patience"] if "while" in density.operations else np.inf
        function = stage(density.graph, [columns[name] for name in density.columns], patience)
        each = [self._weights(i, columns, block) for i in range(len(density.shapes))]
        weights = _flat(each)

        def terms(point: jax.Array) -> jax.Array:
            flat = inline(space.parameters)(point, lane["pinned"], lane["low"], lane["high"], jnp)
            blocks = zip(flat, space.blocks, strict=True)
            values = _flat(function([lax.reshape(v, block.shape) for v, block in blocks]))
            # A row that is left out may be impossible.
            return jnp.where(weights > 0, values, 0.0) if self.weighted else values

        return terms, weights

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


def times(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """Multiply a matrix by a vector. As a sum, it fuses with its neighbours."""
    return lax.reduce_sum(lax.mul(matrix, lax.expand_dims(vector, [0])), [1])


def _flat(arrays: list[Any]) -> jax.Array:
    return lax.concatenate([lax.reshape(a, (math.prod(a.shape),)) for a in arrays], 0)


def _spacing(z: jax.Array, previous: jax.Array | None = None) -> jax.Array:
    """Return a hundredth of a standard error where the curvature is known, and a guess where not."""
    guess = jnp.where(z == 0, 1e-6, 1e-5 * jnp.abs(z))
    if previous is None:
        return guess
    size = len(z)
    curvature = jnp.abs(jnp.diag(previous[1 + 2 * size :].reshape(size, size)))
    # Far from the maximum the value is huge, and so is its rounding.
    wanted = 0.01 * jnp.sqrt((1 + 1e-6 * jnp.abs(previous[0])) / curvature)
    return jnp.where(curvature > 0, jnp.maximum(wanted, 1e-15 * jnp.abs(z)), guess)
