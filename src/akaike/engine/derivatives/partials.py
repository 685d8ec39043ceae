"""Values and derivatives of the commonest elementwise operations, which JAX is slow to trace."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from akaike.engine.derivatives.tape import Partials, Scaled
from akaike.tracing.logarithm import Logarithms

_ZERO, _ONE = np.float64(0), np.float64(1)
# The square of a slope below this is near the smallest float, and so a curvature may underflow.
_TINY_SLOPE = np.float64(1e-150)

Rule = Callable[..., Partials]


def rules(logarithms: Logarithms) -> dict[str, Rule]:
    """Return the rules by operation."""
    return {
        "add": add,
        "sub": lambda a, b: Partials(lax.sub(a, b), {0: 1.0, 1: -1.0}, {}),
        "neg": lambda a: Partials(lax.neg(a), {0: -1.0}, {}),
        "mul": lambda a, b: Partials(lax.mul(a, b), {0: b, 1: a}, {(0, 1): 1.0}),
        "square": lambda a: Partials(lax.square(a), {0: Scaled.of(a) * 2.0}, {(0, 0): 2.0}),
        "abs": lambda a: Partials(lax.abs(a), {0: choose(lax.ge(a, _ZERO), -_ONE, _ONE)}, {}),
        "div": _quotient,
        "exp": _exponential,
        "log": partial(_logarithm, "log", logarithms),
        "log1p": partial(_logarithm, "log1p", logarithms),
        "select_n": select,
    }


def add(a: Any, b: Any) -> Partials:
    return Partials(lax.add(a, b), {0: 1.0, 1: 1.0}, {})


def broadcast(*cells: Any, like: Any = 0) -> tuple[Any, ...]:
    """Make vectors of all scalars, if any of the cells or ``like`` is a vector."""
    shape = max(map(np.shape, (like, *cells)))
    return tuple(cell if np.shape(cell) == shape else lax.broadcast(cell, shape) for cell in cells)


def choose(which: Any, *cases: Any) -> Any:
    """``lax.select_n``, for scalars and vectors mixed."""
    cases = broadcast(*cases, like=which)
    if which.dtype == bool:
        return lax.select_n(which, *cases)
    return lax.select_n(lax.convert_element_type(which, np.int32), *cases)


def select(which: Any, *cases: Any) -> Partials:
    chosen = {
        1 + i: lax.convert_element_type(lax.eq(which, np.array(i, which.dtype)), np.float64)
        for i in range(len(cases))
    }
    return Partials(choose(which, *cases), chosen, {}, chooses=True)


def unless_lost(second: Any, first: Any) -> Any:
    """Turn a second derivative that has underflowed into NaN, so that another mode takes over.

    JAX multiplies in another order, and may still get the whole right.
    """
    is_tiny = lax.ne(first, _ZERO) & lax.lt(lax.abs(first), _TINY_SLOPE)
    return choose(is_tiny & lax.eq(second, _ZERO), second, np.float64(np.nan))


def larger(a: Any, b: Any) -> Partials:
    takes_a = lax.convert_element_type(lax.ge(a, b), float)
    return Partials(lax.max(a, b), {0: takes_a, 1: 1 - takes_a}, {}, chooses=True)


def _quotient(a: Any, b: Any) -> Partials:
    """Each second derivative has the factor -1 / b, which is kept apart if it is a scalar."""
    inverse = lax.div(_ONE, b)
    value = lax.div(a, b) if np.ndim(a) == np.ndim(b) else lax.mul(a, inverse)
    falling = Scaled.of(inverse) * -1.0
    slope = falling * value
    first, second = {0: inverse, 1: slope}, {(0, 1): Scaled.of(inverse), (1, 1): slope * 2.0}
    if np.ndim(b):
        return Partials(value, first, {pair: entry * falling for pair, entry in second.items()})
    return Partials(value, first, second, last_factor=falling)


def _exponential(x: Any) -> Partials:
    value = lax.exp(x)
    return Partials(value, {0: value}, {(0, 0): value})


def _logarithm(name: str, logarithms: Logarithms, x: Any) -> Partials:
    inverse = lax.div(_ONE, x if name == "log" else lax.add(x, _ONE))
    curvature = Scaled.of(inverse) * inverse * -1.0
    return Partials(logarithms.apply(name, x), {0: inverse}, {(0, 0): curvature})
