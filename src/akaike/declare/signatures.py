"""Functions whose arguments are computed, as those of ready-made models and formulas are."""

import inspect
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from akaike.declare.arguments import REQUIRED
from akaike.declare.trace import is_unchanging, remember, unchanging


def with_signature(
    body: Callable[..., Any], columns: Sequence[str], defaults: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Return ``body`` as a function of these columns, and of arguments with these defaults.

    ``body`` gets all arguments by name, however they were given.
    """
    every = dict.fromkeys(columns, REQUIRED) | dict(defaults or {})
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    listed = [inspect.Parameter(name, kind, default=each) for name, each in every.items()]
    signature = inspect.Signature(sorted(listed, key=lambda each: each.default is not REQUIRED))

    def function(*values: Any, **named: Any) -> Any:
        return body(**(signature.bind(*values, **named).arguments if values else named))

    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def ready_made(
    formula: Callable[..., Any],
    options: Sequence[Hashable],
    columns: Sequence[str],
    defaults: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """Like `with_signature`, for a function of ours after its options. Its traces are kept."""
    return unchanging(
        with_signature(partial(formula, *options), columns, defaults), formula, *options
    )


def derived_function(
    body: Callable[..., Any],
    function: Callable[..., Any],
    option: Hashable,
    columns: Sequence[str],
    defaults: Mapping[str, Any],
    key: Hashable = None,
) -> Callable[..., Any]:
    """Like `with_signature`, for ``body(function, option, ...)``, which calls another function.

    For a user's function, the same one is returned each time, since what tracing has learnt goes
    with it. The ``key`` must tell apart any ``defaults`` that the rest does not.
    """
    make = partial(with_signature, partial(body, function, option), columns, defaults)
    if is_unchanging(function):
        return unchanging(make(), body, vars(function)["recipe"][1], option)
    return remember((body, id(function), option, key), make)  # it keeps that id in use


def unused(name: str, taken: Container[str]) -> str:
    """Add underscores to a name until it is free."""
    return unused(name + "_", taken) if name in taken else name
