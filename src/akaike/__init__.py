"""Fit statistical models written in JAX, and rank them by AIC, BIC and their kin."""

# ruff: noqa: F405

from importlib import import_module
from threading import RLock
from typing import TYPE_CHECKING, Any

from akaike._version import __version__ as __version__

if TYPE_CHECKING:
    from akaike import criteria, densities, information, least_squares, models
    from akaike.api.names import *  # noqa: F403

_LOADING = RLock()  # threads that enter the imports at different ends would deadlock
_MODULES = {"criteria", "densities", "information", "least_squares", "models"}
__all__ = [
    "Comparison",
    "Comparisons",
    "DataError",
    "Fit",
    "FitError",
    "FitWarning",
    "Fits",
    "Model",
    "ModelError",
    "bootstrap",
    "compare",
    "compare_many",
    "covariance",
    "criteria",
    "densities",
    "fit",
    "fit_many",
    "grouped",
    "information",
    "interval",
    "least_squares",
    "lr_test",
    "model",
    "models",
    "ordered",
    "positive",
    "real",
    "reported",
    "simplex",
    "stacked",
    "subsets",
    "unit",
    "vuong",
]


def __getattr__(name: str) -> Any:
    """Load a module, or else all that declares and fits, when it is first used."""
    if name not in __all__:
        raise AttributeError(f"module 'akaike' has no attribute {name!r}")
    with _LOADING:
        if name in _MODULES:
            return import_module(f"akaike.{name}")
        found = globals()[name] = getattr(import_module("akaike.api.names"), name)
    return found


def __dir__() -> list[str]:
    return __all__
