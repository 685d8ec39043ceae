"""Invertible transforms of a response, such as log(y + 1), with their Jacobians."""

import ast
import math
from collections.abc import Callable
from typing import Any, NamedTuple

Steps = tuple[tuple[str, float], ...]
"""Operations in the order in which they apply, each with its constant."""


class _Step(NamedTuple):
    """Functions of NumPy or JAX, a value and a constant."""

    forward: Callable[[Any, Any, float], Any]
    log_slope: Callable[[Any, Any, float], Any]
    back: Callable[[Any, Any, float], Any]


def _power(xp: Any, y: Any, c: float) -> Any:
    """y^c where that is one to one, and NaN elsewhere."""
    return xp.where(y > 0, y, xp.nan) ** c


_STEPS = {
    "add": _Step(lambda xp, y, c: y + c, lambda xp, y, c: 0.0, lambda xp, z, c: z - c),
    "scale": _Step(
        lambda xp, y, c: y * c, lambda xp, y, c: math.log(abs(c)), lambda xp, z, c: z / c
    ),
    "log": _Step(
        lambda xp, y, c: xp.log(y), lambda xp, y, c: -xp.log(y), lambda xp, z, c: xp.exp(z)
    ),
    "exp": _Step(lambda xp, y, c: xp.exp(y), lambda xp, y, c: y, lambda xp, z, c: xp.log(z)),
    "power": _Step(
        _power,
        lambda xp, y, c: math.log(abs(c)) + (c - 1) * xp.log(y),
        lambda xp, z, c: xp.maximum(z, 0.0) ** (1 / c),
    ),
}
_CALLS: dict[str, Steps] = {
    "I": (),
    "log": (("log", 0.0),),
    "log2": (("log", 0.0), ("scale", 1 / math.log(2))),
    "log10": (("log", 0.0), ("scale", 1 / math.log(10))),
    "log1p": (("add", 1.0), ("log", 0.0)),
    "exp": (("exp", 0.0),),
    "sqrt": (("power", 0.5),),
    "cbrt": (("power", 1 / 3),),
}


def forward(steps: Steps, y: Any, xp: Any) -> tuple[Any, Any]:
    """Return g(y) and ln |g'(y)|."""
    jacobian = 0.0
    for name, constant in steps:
        step = _STEPS[name]
        y, jacobian = (
            step.forward(xp, 1.0 * y, constant),
            jacobian + step.log_slope(xp, y, constant),
        )
    return y, jacobian


def back(steps: Steps, z: Any, xp: Any) -> Any:
    """Return the y for which g(y) = z."""
    for name, constant in reversed(steps):
        z = _STEPS[name].back(xp, z, constant)
    return z


def peel(node: ast.expr) -> tuple[ast.expr, Steps]:
    """Split an expression into what cannot be inverted, and the steps that follow it."""
    if (found := _outermost(node)) is None:
        return node, ()
    core, earlier = peel(found[0])
    return core, earlier + found[1]


def _outermost(node: ast.expr) -> tuple[ast.expr, Steps] | None:
    match node:
        case ast.Call(function, [only], []):
            steps = _CALLS.get(ast.unparse(function).removeprefix("np."))
            return None if steps is None else (only, steps)
        case ast.UnaryOp(ast.USub(), only):
            return only, (("scale", -1.0),)
        case ast.BinOp(left, operator, right):
            before, after = _number(left), _number(right)
            inner, c = (left, after) if after else (right, before)
            match operator:
                case ast.Add() if c:
                    return inner, (("add", c),)
                case ast.Mult() if c:
                    return inner, (("scale", c),)
                case ast.Sub() if c:
                    return inner, (("add", -c),) if after else (("scale", -1.0), ("add", c))
                case ast.Div() if c:
                    return inner, (("scale", 1 / c),) if after else (("power", -1.0), ("scale", c))
                case ast.Pow() if after:
                    return inner, (("power", after),)
    return None


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(ast.USub(), only) if number := _number(only):
            return -number
        case ast.BinOp(left, ast.Div(), right) if (a := _number(left)) and (b := _number(right)):
            return a / b
    return None
