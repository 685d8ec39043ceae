"""What the constructors share: computed signatures, options and starting values."""

import inspect
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from akaike.declare import Declaration, positive, real, unit
from akaike.declare.arguments import REQUIRED
from akaike.declare.info import IndependentUnit
from akaike.declare.trace import unchanging
from akaike.densities import Family
from akaike.errors import ModelError, listing, suggestion

T = TypeVar("T")

DECLARE: dict[str, Callable[..., Declaration]] = {"real": real, "positive": positive, "unit": unit}
INDEPENDENT_ROWS = IndependentUnit("independent")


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


def family_scales(family: Family, names: Iterable[str]) -> dict[str, Hashable]:
    """Return `ModelInfo.scales`. A Weibull's shape is not a gamma's, but a mean is a mean."""
    return {name: (family.name, ()) for name in names if name != "mean"}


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
