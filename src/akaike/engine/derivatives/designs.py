"""Products with a design on one block of rows, and their places in a table."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine.derivatives.along_predictors import Key
from akaike.tracing.predictor import Design


class Matrix:
    """A design's numbers, and the ``inputs`` that are its products with a vector."""

    def __init__(self, design: Design, data: Any, inputs: range, is_shared: bool) -> None:
        self.inputs, self.width = inputs, design.width
        self.index = jnp.clip(data[:, 0], 0, self.width - 1) if design.is_lookup else None
        if self.index is not None:
            data = self.index[:, None] == np.arange(self.width)
        self.values = data.astype(float)  # integers would overflow
        # Loops vectorise only along the rows. Without the barrier, XLA would undo the transpose.
        self.columns = lax.optimization_barrier(self.values.T)
        # X'WX takes either the products of pairs of columns, once, or each W times each column.
        # Lanes side by side share the former too.
        self._left, self._right = np.triu_indices(self.width)
        weights = len(inputs) * (len(inputs) + 1) // 2
        self._products = None
        if is_shared or len(self._left) < weights * self.width:
            self._products = self.columns[self._left] * self.columns[self._right]

    def times(self, vector: jax.Array) -> jax.Array:
        if self.index is not None:
            return vector[self.index]
        return vector @ self.columns  # in this order, lanes side by side stay on the first axis

    def summed(self, weights: jax.Array, power: int) -> jax.Array:
        """Return the weighted sums of a power of each column, for each row of the weights."""
        if len(weights) == 1:  # each form is several times as fast as the other would be
            return (self.columns**power @ weights[0])[None]
        return weights @ self.values**power

    def between(self, weights: jax.Array, other: "Matrix") -> jax.Array:
        """Return X'WZ for each row of the weights, where X is this design and Z the other."""
        if other is self and self._products is not None:
            pair = np.zeros((self.width, self.width), int)
            pair[self._left, self._right] = pair[self._right, self._left] = range(len(self._left))
            return (weights @ self._products.T)[:, pair]
        # XLA would fold the transpose into a product that is six times slower.
        weighted = lax.optimization_barrier(lax.collapse(weights[:, None] * self.columns, 0, 2))
        return weighted @ other.values


class Sums:
    """Sums over the rows, gathered into a table as `row_hessian.py` defines it."""

    def __init__(self, widths: Sequence[int], places: np.ndarray, size: int) -> None:
        """Each input has so many coefficients, which have these places in a table of this size."""
        ends = itertools.pairwise([0, *itertools.accumulate(widths)])
        # As if they were two more inputs, the gradient and the squared scores follow.
        self._places = [places[start:stop] for start, stop in ends]
        self._places += [np.array([size]), np.array([size + 1])]
        self._parts: list[Any] = [np.zeros(1)]
        self._index = np.zeros((size + 2, size + 2), int)  # into the parts, laid end to end

    def put(self, keys: list[Key], sums: jax.Array) -> None:
        """``sums`` holds a matrix for each key, by the coefficients of its two inputs."""
        numbers = sum(map(len, self._parts)) + np.arange(sums.size).reshape(len(keys), -1)
        self._parts.append(lax.reshape(sums, (sums.size,)))
        for (a, b), own in zip(keys, numbers, strict=True):
            rows, columns = self._places[a], self._places[b]
            block = own.reshape(len(rows), len(columns))  # empty for a design with no columns
            self._index[np.ix_(rows, columns)], self._index[np.ix_(columns, rows)] = block, block.T

    def packed(self) -> jax.Array:
        """Return the value, and then the table, in one vector."""
        index = np.append(self._index[-2, -2], self._index[:, :-2])
        return jnp.concatenate(self._parts)[index]


def unpacked(packed: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """Return the value and the table."""
    return packed[0], lax.reshape(packed[1:], (size + 2, size))
