"""Logic in a formula, where a Boolean column is held as 0.0 and 1.0.

As numbers, Booleans add up and keep their coefficients' names. These functions make them True and
False again wherever an expression asks for a condition.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_OPERATORS: dict[str, Callable[..., Any]] = {
    "~": operator.invert,
    "&": operator.and_,
    "|": operator.or_,
}


def condition(value: Any) -> Any:
    """Return a column of 0.0 and 1.0 as Booleans, or a list of them. The rest stays as it is."""
    if isinstance(value, list):
        return [condition(item) for item in value]
    is_categorical_boolean = _kind(value) == "b" and value.dtype != bool
    if (_kind(value) == "f" and np.isin(value, (0, 1)).all()) or is_categorical_boolean:
        return value.astype(bool)
    return value


def logical(symbol: str, *operands: Any) -> Any:
    """Apply ~, & or |. What is made from a column is a number too, so ``~a + ~b`` is a count."""
    conditions = [condition(operand) for operand in operands]
    if _kind(operands[0]) == "b" and _kind(conditions[-1]) == "f":
        conditions[-1] = conditions[-1] != 0  # as pandas reads (x > 9) & count
    if "f" in map(_kind, conditions):
        raise TypeError(
            f"{symbol} needs True and False, or 1 and 0. Compare other numbers first, as in (x > 0)"
        )
    result = _OPERATORS[symbol](*conditions)
    is_from_column = any(map(operator.is_not, conditions, operands))
    return 1.0 * result if is_from_column else result


def _kind(value: Any) -> str:
    """Return NumPy's letter for the type of an array's values, and "" for anything else."""
    return np.asarray(value).dtype.kind if getattr(value, "ndim", 0) else ""


def number(value: Any) -> Any:
    """Return conditions as 0 and 1, so that a sum counts them. NumPy's True + True is True."""
    return 1.0 * value if getattr(value, "dtype", None) == bool else value  # noqa: E721
