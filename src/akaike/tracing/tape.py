"""Gradients and Hessians of elementwise arithmetic, row by row, in one sweep backwards.

JAX carries every pair of parameters through every operation. This carries second derivatives only
between the few values that are live, which is known as edge pushing. All of it is elementwise, so
XLA makes one loop over the rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax


class Scaled:
    """``rows * factor``, or the factor alone. Kept apart, a scalar costs nothing in each row."""

    def __init__(self, rows: Any, factor: Any) -> None:
        self.rows, self.factor = rows, factor

    @staticmethod
    def of(value: Any) -> "Scaled":
        if isinstance(value, Scaled):
            return value
        return Scaled(value, 1.0) if np.ndim(value) else Scaled(None, value)

    def __mul__(self, other: Any) -> "Scaled":
        other = Scaled.of(other)
        rows = [each.rows for each in (self, other) if each.rows is not None] or [None]
        product = lax.mul(*rows) if len(rows) == 2 else rows[0]
        return Scaled(product, times(self.factor, other.factor))

    def __add__(self, other: "Scaled") -> "Scaled":
        if self.rows is other.rows:
            return Scaled(self.rows, self.factor + other.factor)
        return Scaled(self.whole() + other.whole(), 1.0)

    def whole(self) -> Any:
        return self.factor if self.rows is None else times(self.factor, self.rows)


Pairs = dict[tuple[int, int], Any]  # the upper triangle of a symmetric matrix, without its zeros


class Variable:
    """A value that depends on the inputs, and its place on the tape."""

    def __init__(self, value: Any, place: int) -> None:
        self.value, self.place = value, place


class Partials(NamedTuple):
    """An operation's value and derivatives, by the positions of its operands."""

    value: Any
    first: dict[int, Any]
    second: Pairs
    chooses: bool = False  # whether each row takes one operand, and discards the others
    last_factor: Any = 1.0  # a scalar left out of `second`, which it could make underflow


class Tape:
    """The operations that led from some inputs to other variables."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.inputs = [Variable(value, place) for place, value in enumerate(inputs)]
        self.steps: list[tuple[dict[int, int], Partials]] = []

    def record(self, operands: Sequence[Any], partials: Partials) -> Any:
        """Return the result of an operation: a variable, unless it depends on none."""
        places = {
            at: operands[at].place for at in partials.first if isinstance(operands[at], Variable)
        }
        if not places:
            return partials.value
        self.steps.append((places, partials))
        return Variable(partials.value, len(self.inputs) + len(self.steps) - 1)

    def derivatives(self, result: Any) -> tuple[dict[int, Scaled], Pairs]:
        """Return the gradient and the Hessian of a result, by the places of the inputs."""
        if not isinstance(result, Variable):
            return {}, {}
        slopes = {result.place: Scaled(None, 1.0)}
        bends: dict[int, dict[int, Scaled]] = defaultdict(dict)  # by the later place first
        optional: set[int] = set()

        def bend(a: int, b: int, amount: Scaled, is_mixed: bool) -> None:
            # A mixed derivative counts twice where both of its sides are one variable.
            _add(bends[max(a, b)], min(a, b), amount * 2.0 if is_mixed and a == b else amount)

        for place in range(result.place, len(self.inputs) - 1, -1):
            if place not in slopes:
                continue
            places, (_, first, second, chooses, last_factor) = self.steps[place - len(self.inputs)]
            slope, row = slopes.pop(place), bends.pop(place, {})
            first = {at: first[at] for at in places}
            second = {pair: each for pair, each in second.items() if places.keys() >= set(pair)}
            if place in optional and not chooses:
                first, second = _tamed(first, slope), _tamed(second, slope)
            if chooses or place in optional:
                optional.update(places.values())
            own = row.pop(place, None)
            for at, earlier in places.items():
                _add(slopes, earlier, slope * first[at])
                for other, amount in row.items():
                    bend(earlier, other, amount * first[at], True)
            for a, b in combinations_with_replacement(places, 2):
                if (a, b) in second:
                    bend(places[a], places[b], slope * second[a, b] * last_factor, a != b)
                if own is not None and (a == b or not chooses):
                    bend(places[a], places[b], own * first[a] * first[b], a != b)
        return slopes, {(a, b): each for b, row in bends.items() for a, each in row.items()}


def times(a: Any, b: Any) -> Any:
    """Multiply. A Python float is known while tracing, and a factor of 1 costs nothing."""
    if type(b) is float:
        a, b = b, a
    if type(a) is not float:
        return lax.mul(a, b)
    if type(b) is float:
        return a * b
    return b if a == 1 else lax.mul(np.float64(a), b)


def _add(totals: dict[int, Scaled], key: int, amount: Scaled) -> None:
    totals[key] = totals[key] + amount if key in totals else amount


def _tamed(derivatives: dict[Any, Any], slope: Scaled) -> dict[Any, Scaled]:
    """Zero the derivatives in rows that a ``where`` discards, since they may be NaN there."""

    def tame(each: Scaled) -> Scaled:
        if each.rows is None:
            return each
        counts = lax.is_finite(each.rows) | (slope.whole() != 0)
        return Scaled(jnp.where(counts, each.rows, 0.0), each.factor)

    return {key: tame(Scaled.of(each)) for key, each in derivatives.items()}
