"""Invertible transforms of a response, such as log(y + 1), with their Jacobians.

`peel` reads log(y + 1) as the column y, and the steps "add 1" and "log". With the Jacobian of those
steps, the likelihood is one of y itself, and so can be compared with that of a model for y.
"""

import ast
import math
from collections.abc import Callable
from typing import Any, NamedTuple

Steps = tuple[tuple[str, float], ...]
"""Operations in the order in which they apply, each with its constant."""


class _Step(NamedTuple):
    """An operation, the logarithm of its absolute slope, and its inverse.

    Each takes ``xp``, which is NumPy or ``jax.numpy``, then a value, and the step's constant.
    """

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
        transformed = step.forward(xp, 1.0 * y, constant)
        jacobian = jacobian + step.log_slope(xp, y, constant)
        y = transformed
    return y, jacobian


def back(steps: Steps, z: Any, xp: Any) -> Any:
    """Return the y for which g(y) = z."""
    for name, constant in reversed(steps):
        z = _STEPS[name].back(xp, z, constant)
    return z


def is_increasing(steps: Steps) -> bool:
    reversals = sum(name in ("scale", "power") and constant < 0 for name, constant in steps)
    return reversals % 2 == 0


def peel(node: ast.expr) -> tuple[ast.expr, Steps]:
    """Split an expression into what cannot be inverted, and the steps that follow it."""
    if (outermost := _outermost(node)) is None:
        return node, ()
    operand, last_steps = outermost
    core, earlier_steps = peel(operand)
    return core, earlier_steps + last_steps


def _outermost(node: ast.expr) -> tuple[ast.expr, Steps] | None:
    """Return the operand and the steps of the last operation, or None if it has no inverse."""
    match node:
        case ast.Call(function, [only], []):
            steps = _CALLS.get(ast.unparse(function).removeprefix("np."))
            return None if steps is None else (only, steps)
        case ast.UnaryOp(ast.USub(), only):
            return only, (("scale", -1.0),)
        case ast.BinOp(left, operator, right):
            if constant := _number(right):
                operand, steps = left, _constant_on_right(operator, constant)
            elif constant := _number(left):
                operand, steps = right, _constant_on_left(operator, constant)
            else:
                return None
            return None if steps is None else (operand, steps)
    return None


def _constant_on_right(operator: ast.operator, c: float) -> Steps | None:
    """Return the steps of y + c, y - c, y * c, y / c or y ** c."""
    match operator:
        case ast.Add():
            return (("add", c),)
        case ast.Sub():
            return (("add", -c),)
        case ast.Mult():
            return (("scale", c),)
        case ast.Div():
            return (("scale", 1 / c),)
        case ast.Pow():
            return (("power", c),)
    return None


def _constant_on_left(operator: ast.operator, c: float) -> Steps | None:
    """Return the steps of c + y, c - y, c * y or c / y."""
    match operator:
        case ast.Add() | ast.Mult():
            return _constant_on_right(operator, c)
        case ast.Sub():
            return ("scale", -1.0), ("add", c)
        case ast.Div():
            return ("power", -1.0), ("scale", c)
    return None


def _number(node: ast.expr) -> float | None:
    """Return the value of a constant such as 2, -1 or 1/3, and None for anything else."""
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(ast.USub(), only) if number := _number(only):
            return -number
        case ast.BinOp(left, ast.Div(), right) if (a := _number(left)) and (b := _number(right)):
            return a / b
    return None
