"""Values and derivatives of the commonest elementwise operations, which JAX is slow to trace."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from akaike.tracing import logarithm
from akaike.tracing.tape import Partials, Scaled

_ZERO, _ONE = np.float64(0), np.float64(1)
Rule = Callable[..., Partials]


def rules(own_logs: bool) -> dict[str, Rule]:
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
        "log": partial(_logarithm, "log", own_logs),
        "log1p": partial(_logarithm, "log1p", own_logs),
        "select_n": select,
    }


def add(a: Any, b: Any) -> Partials:
    return Partials(lax.add(a, b), {0: 1.0, 1: 1.0}, {})


def choose(which: Any, *cases: Any) -> Any:
    """``lax.select_n``, for scalars and vectors mixed."""
    shape = max(map(np.shape, (which, *cases)))
    cases = tuple(case if np.shape(case) == shape else lax.broadcast(case, shape) for case in cases)
    if which.dtype == bool:
        return lax.select_n(which, *cases)
    return lax.select_n(lax.convert_element_type(which, np.int32), *cases)


def select(which: Any, *cases: Any) -> Partials:
    chosen = {
        at + 1: lax.convert_element_type(lax.eq(which, np.array(at, which.dtype)), np.float64)
        for at in range(len(cases))
    }
    return Partials(choose(which, *cases), chosen, {}, chooses=True)


def unless_lost(second: Any, first: Any) -> Any:
    """Turn a second derivative that has underflowed into NaN, so that another mode takes over.

    JAX multiplies in another order, and may still get the whole right.
    """
    is_tiny = lax.ne(first, _ZERO) & lax.lt(lax.abs(first), np.float64(1e-150))
    return choose(is_tiny & lax.eq(second, _ZERO), second, np.float64(np.nan))


def larger(a: Any, b: Any) -> Partials:
    first = lax.convert_element_type(lax.ge(a, b), float)
    return Partials(lax.max(a, b), {0: first, 1: 1 - first}, {}, chooses=True)


def _quotient(a: Any, b: Any) -> Partials:
    inverse = lax.div(_ONE, b)
    value = lax.div(a, b) if np.ndim(a) == np.ndim(b) else lax.mul(a, inverse)
    falling = Scaled.of(inverse) * -1.0
    slope = falling * value
    first, second = {0: inverse, 1: slope}, {(0, 1): Scaled.of(inverse), (1, 1): slope * 2.0}
    if np.ndim(b):
        return Partials(value, first, {pair: each * falling for pair, each in second.items()})
    return Partials(value, first, second, last_factor=falling)


def _exponential(x: Any) -> Partials:
    value = lax.exp(x)
    return Partials(value, {0: value}, {(0, 0): value})


def _logarithm(name: str, own_logs: bool, x: Any) -> Partials:
    inverse = lax.div(_ONE, x if name == "log" else lax.add(x, _ONE))
    bend = Scaled.of(inverse) * inverse * -1.0
    return Partials(logarithm.apply(name, own_logs, x), {0: inverse}, {(0, 0): bend})
