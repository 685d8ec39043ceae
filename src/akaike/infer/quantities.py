"""What a user's function of the parameters is given, where that is not an estimate as it stands.

A parameter that follows a formula has a value in each row, on its own scale, with any random
effects at 0. An argument called ``params`` gets the dict of all parameters, coefficients included.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from akaike.declare.arguments import REQUIRED, arguments
from akaike.declare.predictors import Substitution
from akaike.declare.signatures import derived_function
from akaike.errors import ModelError, listing, suggestion
from akaike.infer.fitted import Fitted
from akaike.infer.parameter_function import EVERY_ENTRY, parameters_of

_DICT = "params"


class _Supply(NamedTuple):
    """How to make some arguments of a function.

    Attributes:
        varied: Those that follow formulas.
        places: If it takes the dict: each name in that, with its shape and its entries.
        zeros: What the dict has besides, for an average over models: names and shapes.
    """

    varied: tuple[tuple[str, Substitution], ...]
    places: tuple[tuple[str, tuple[int, ...], tuple[int, ...]], ...] | None
    zeros: tuple[tuple[str, tuple[int, ...]], ...]


class _Parameters(dict):
    def __missing__(self, name: str) -> Any:
        raise ModelError(
            f"There is no parameter {name!r} among {listing(self)}.{suggestion(name, self)}"
        )


def varied_parameters(fitted: Fitted) -> dict[str, Substitution]:
    """Return the formula behind each name that has one. A tie's name counts too."""
    form = fitted.bound.model.scalar_form
    found: dict[str, Substitution] = {}
    names = {each.coefficients: each.quantity for each in fitted.info.predictors}
    for targets, coefficients, design, low, high in form.varied if form else ():
        named = {*targets, str(names[coefficients])} - fitted.restricted.names.keys()
        found |= dict.fromkeys(named, Substitution(targets, coefficients, design, None, low, high))
    return found


def takes_dict(function: Any, fitted: Fitted) -> bool:
    """A parameter that is itself called ``params`` keeps that name."""
    return _DICT in arguments(function) and _DICT not in parameters_of(fitted)


def of_estimates(
    function: Callable[..., Any], fitted: Fitted, zeros: Mapping[str, np.ndarray] | None = None
) -> Callable[..., Any]:
    """Return the function in a form that takes only estimated entries, and columns."""
    wanted, places = dict(arguments(function)), None
    varied = {k: each for k, each in sorted(varied_parameters(fitted).items()) if k in wanted}
    needed = [name for each in varied.values() for name in (each.coefficients, *each.columns)]
    if takes_dict(function, fitted):
        names = fitted.restricted.names.items()
        places = tuple((name, at.shape, tuple(at.ravel().tolist())) for name, at in names)
        needed.append(EVERY_ENTRY)
        del wanted[_DICT]
    if not needed:
        return function
    others = {name: default for name, default in wanted.items() if name not in varied}
    supply = _Supply(tuple(varied.items()), places, _shapes((zeros or {}).items()))
    supplied = derived_function(
        _called, function, supply, (), others | dict.fromkeys(needed, REQUIRED)
    )
    supplied.__name__ = getattr(function, "__name__", "the function")
    return supplied


def _shapes(arrays: Iterable[tuple[str, np.ndarray]]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    return tuple((name, array.shape) for name, array in arrays)


def _called(function: Callable[..., Any], supply: _Supply, /, **values: Any) -> Any:
    values |= {name: substitution.value(values) for name, substitution in supply.varied}
    if supply.places is not None:
        values[_DICT] = _Parameters({name: np.zeros(shape) for name, shape in supply.zeros})
        for name, shape, entries in supply.places:
            values[_DICT][name] = values[EVERY_ENTRY][np.array(entries, int).reshape(shape)]
    return function(**{name: values[name] for name in arguments(function) if name in values})
