"""Functions that take their arguments by name."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from akaike import runtime
from akaike.errors import DataError, ModelError, listing, suggestion

REQUIRED = inspect.Parameter.empty

# From Python 3.14, an annotation may name what is never defined, and is evaluated when it is read.
_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _UNEVALUATED["annotation_format"] = Format.STRING


def arguments(function: Any) -> Mapping[str, Any]:
    """Return a function's argument names, with their defaults or ``REQUIRED``; else nothing."""
    if not callable(function):
        return {}
    return _remembered(function) if inspect.isfunction(function) else _read(function)


def _read(function: Callable[..., Any]) -> Mapping[str, Any]:
    found = inspect.signature(function, **_UNEVALUATED).parameters.values()
    for each in found:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise ModelError(
                f"Arguments are passed by name, so {getattr(function, '__name__', function)} "
                f"cannot take {each}. Name each column and parameter."
            )
    return {each.name: each.default for each in found}


_remembered = lru_cache(maxsize=1024)(_read)


def call(function: Any, known: Mapping[str, Any]) -> Any:
    """Call a function with the values that it names. Anything else is its own result.

    Any JAX in it runs in float64.
    """
    if not callable(function):
        return function
    wanted = arguments(function)
    for name, default in wanted.items():
        if default is REQUIRED and name not in known:
            raise DataError(
                f"There is no {name!r} among {listing(known)}.{suggestion(name, known)}"
            )
    with runtime.scope():
        result = function(**{name: known[name] for name in wanted if name in known})
    return np.asarray(result)[()] if isinstance(result, jax.Array) else result
