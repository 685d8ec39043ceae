"""What the constructors share: computed signatures, options and starting values."""

import inspect
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from akaike.declare import Declaration, positive, real, unit
from akaike.declare.arguments import REQUIRED
from akaike.declare.trace import unchanging
from akaike.errors import ModelError, listing, suggestion

T = TypeVar("T")

DECLARE: dict[str, Callable[..., Declaration]] = {"real": real, "positive": positive, "unit": unit}


def with_signature(
    body: Callable[..., Any], columns: Sequence[str], defaults: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Return ``body`` as a function of these columns, and of arguments with these defaults."""

    def function(**values: Any) -> Any:
        return body(**values)

    kind = inspect.Parameter.KEYWORD_ONLY
    every = dict.fromkeys(columns, REQUIRED) | dict(defaults or {})
    listed = [inspect.Parameter(name, kind, default=each) for name, each in every.items()]
    function.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    return function


def ready_made(
    formula: Callable[..., Any],
    options: Sequence[Hashable],
    columns: Sequence[str],
    defaults: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """Like `with_signature`, for a formula of ours after its options. It is traced once for each shape."""
    return unchanging(
        with_signature(partial(formula, *options), columns, defaults), formula, *options
    )


def unused(name: str, taken: Container[str]) -> str:
    """Add underscores to a name until it is free."""
    return unused(name + "_", taken) if name in taken else name


def choose(what: str, name: Any, known: Mapping[str, T]) -> T:
    """Look up an option by its name."""
    if not isinstance(name, str) or name not in known:
        raise ModelError(
            f"There is no {what} {name!r}. Choose from {listing(known, 20)}."
            f"{suggestion(name, known)}"
        )
    return known[name]


def column_names(**options: Any) -> dict[str, str]:
    """Return the options that name a column, without those that are None."""
    for option, name in options.items():
        if not isinstance(name, str | None):
            raise ModelError(
                f"{option}= takes the name of a column, not {type(name).__name__} values. Put "
                "them in the data, and give their name."
            )
    return {option: name for option, name in options.items() if name is not None}


def state_of(states: Sequence[T], dataset: int | None) -> T:
    """Return what was kept from one data set of a batch, for predicting from its fit."""
    if len(states) == 1:
        return states[0]
    if dataset is None:
        raise ModelError("To predict new data with this model, fit that data set on its own.")
    return states[dataset]
