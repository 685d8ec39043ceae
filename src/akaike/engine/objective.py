"""One lane's log-likelihood and its derivatives, as the optimisers see them."""

import enum
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from akaike.engine import autodiff, row_hessian
from akaike.engine.hardware import Schedule
from akaike.engine.pointwise import Lane, Pointwise
from akaike.problem import Padding, ParameterSpace, TracedFunction

WEIGHTS = " weights "  # with a family's number, a key among the columns that no argument can have


class Mode(enum.Enum):
    """How derivatives are taken. The first two give only `Objective.local`."""

    TAPE = enum.auto()  # sparse, and in one loop over the rows
    LINEAR = enum.auto()  # the same along a linear predictor, and then X'WX
    REVERSE = enum.auto()  # under forward
    FORWARD = enum.auto()  # over forward: the faster for a few parameters, and it passes loops
    DIFFERENCES = enum.auto()


class Objective:
    """A function of the lane's own coordinates, built while the program is traced.

    ``columns`` may hold weights for the rows of each family, as resampling needs.
    """

    def __init__(
        self,
        density: TracedFunction,
        space: ParameterSpace,
        rows: Padding | None,
        mode: Mode,
        lane: Lane,
        columns: Mapping[str, jax.Array],
        plan: Schedule,
    ) -> None:
        self.schedule = plan
        self.density, self.space, self.padding, self.mode = density, space, rows, mode
        self.lane, self.columns = lane, columns
        self.weighted = [name for name in columns if name.startswith(WEIGHTS)]
        self.blocks = rows.blocks if rows else 1
        self.whole = self._piece(columns, 0) if self.blocks == 1 else None

    def value(self, z: jax.Array, shake: Any = None) -> jax.Array:
        return self._total(lambda terms: terms(self.lane.point(z), shake) @ terms.weights, ())

    def value_and_gradient(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        def piece(terms: Pointwise) -> jax.Array:
            if self.mode is not Mode.REVERSE:
                return self._with_scores(terms, z) @ terms.weights
            total = jax.value_and_grad(lambda z: terms(self.lane.point(z)) @ terms.weights)
            return jnp.append(*total(z))

        both = self._total(piece, (1 + len(z),))
        return both[0], both[1:]

    def local(self, z: jax.Array, previous: jax.Array) -> jax.Array:
        """Return the value, gradient, summed squared scores and Hessian, in one vector.

        ``previous`` is the same from a point nearby, and sets the spacing of finite differences.
        """
        ways: dict[Mode, Callable[[Pointwise], jax.Array]] = {
            Mode.TAPE: lambda terms: row_hessian.tape_local(terms, z),
            Mode.LINEAR: lambda terms: row_hessian.linear_local(terms, z, self.schedule.shares),
            Mode.REVERSE: lambda terms: autodiff.reverse_local(terms, z),
            Mode.FORWARD: lambda terms: autodiff.forward_local(terms, z),
            Mode.DIFFERENCES: lambda terms: autodiff.difference_local(terms, z, previous),
        }
        return self._total(ways[self.mode], previous.shape)

    def pointwise(self, z: jax.Array, scores: bool) -> jax.Array:
        """Return blocks x (the terms, then each of their scores) x terms."""

        def piece(terms: Pointwise) -> jax.Array:
            return self._with_scores(terms, z) if scores else terms(self.lane.point(z))[None]

        if self.whole:
            return piece(self.whole)[None]
        return lax.map(lambda block: piece(self._block(block)), np.arange(self.blocks))

    def _with_scores(self, terms: Pointwise, z: jax.Array) -> jax.Array:
        is_exact = self.mode is not Mode.DIFFERENCES
        way = autodiff.forward_scores if is_exact else autodiff.difference_scores
        values, scores = way(terms, z)
        return lax.concatenate([values[None], scores], 0)

    def _total(self, piece: Callable[[Pointwise], jax.Array], shape: tuple[int, ...]) -> Any:
        if self.whole:
            return piece(self.whole)
        count = self.lane["blocks"].astype(int)

        def add(i: jax.Array, total: jax.Array) -> jax.Array:
            return total + piece(self._block(i * self.blocks // count))

        return lax.fori_loop(0, count, add, jnp.zeros(shape))

    def _block(self, block: Any) -> Pointwise:
        assert self.padding is not None
        names = [*dict(self.padding.columns), *self.weighted]
        return self._piece({**self.columns, **{n: self.columns[n][block] for n in names}}, block)

    def _piece(self, columns: Mapping[str, jax.Array], block: Any) -> Pointwise:
        density = self.density
        linear = self.mode is Mode.LINEAR and density.predictor
        graph = linear.graph if linear else density.graph
        weights = [self._weights(i, columns, block) for i in range(len(density.shapes))]
        return Pointwise(
            density,
            graph,
            self.space,
            self.lane,
            columns,
            weights,
            bool(self.weighted),
            self.schedule.own_logs,
        )

    def _weights(self, position: int, columns: Mapping[str, jax.Array], block: Any) -> Any:
        shape, rows = self.density.shapes[position], self.padding
        along = rows and rows.axes[position]
        if not (rows and along):
            return np.full(shape, 1 / self.blocks)
        family, axis = along
        # An array can be a few entries shorter or longer than its rows, as differences are.
        row = (np.arange(shape[axis]) + rows.lengths[family] - shape[axis]) * self.blocks + block
        weights = lax.convert_element_type(row < self.lane["lengths"][family], float)
        if self.weighted:
            weights = weights * columns[f"{WEIGHTS}{family}"]
        return lax.broadcast_in_dim(weights, shape, [axis])
