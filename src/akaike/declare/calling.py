"""Evaluate a ready-made model's function for a user who calls it, and not for a fit.

A fit passes checked float64 arrays, in shapes that suit the compiled program. A user may pass
lists, Series or the wrong number of values, so those are converted and checked here.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from akaike import runtime
from akaike.criteria import float_arrays
from akaike.declare.arguments import arguments
from akaike.declare.parameters import Declaration
from akaike.errors import ModelError, counted
from akaike.problem import Simplex


def call_ready_made(
    name: str,
    function: Callable[..., Any],
    renames: Mapping[str, str],
    positional: tuple[Any, ...],
    named: Mapping[str, Any],
) -> Any:
    """Return the log-densities. A column goes by its argument, or by its name in the data."""
    defaults = arguments(function)
    # Where two columns have swapped names, as in polynomial(1, x="y", y="x"), the data's count.
    by_column = {column: argument for argument, column in renames.items()}
    named = {by_column.get(key, key): value for key, value in named.items()}
    values = dict(inspect.signature(function).bind(*positional, **named).arguments)
    for key, declaration in defaults.items():
        if isinstance(declaration, Declaration):
            values[key] = _parameter(name, key, declaration, values.get(key))
    return in_float64(function, values)


def _parameter(model: str, name: str, declaration: Declaration, value: Any) -> Any:
    """Check a vector's length, and pad it. A scalar may be an array, with a value for each row."""
    size = declaration.shape
    if value is None and size != 0:
        raise ModelError(f"{model} needs a value for {name}.")
    if size == ():
        return value
    xp, vector = float_arrays([] if value is None else value)
    vector = xp.atleast_1d(vector)
    if vector.shape[0] != size:
        raise ModelError(f"{model} needs {counted(size, 'value')} for {name}, not {len(vector)}.")
    # JAX's values may not be known yet, and those that are can have too few digits to check.
    is_shares = isinstance(declaration.constraint, Simplex) and xp is np
    if is_shares and ((vector < 0).any() or (declaration.constraint.separate(vector) < 0).any()):
        raise ModelError(f"In {model}, {name} must be {Simplex.rule}.")
    if declaration.capacity is None:
        return vector
    return xp.pad(vector, (0, declaration.capacity - size))


def in_float64(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Compute as a family's methods do: in NumPy float64, unless JAX arrays are involved."""
    xp, *arrays = float_arrays(*values.values())

    def compute() -> Any:
        # Copies, because JAX may cache one array's conversion across both precisions.
        return function(**{key: jnp.array(each) for key, each in zip(values, arrays, strict=True)})

    if xp is np:
        with runtime.scope():
            result = compute()
            if not any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(result)):
                return jax.tree.map(np.array, result)
    return compute()
