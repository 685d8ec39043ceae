"""Fit statistical models written in JAX, and rank them by AIC, BIC and their kin."""

from akaike import criteria, densities, information, least_squares, models
from akaike.api.bootstrap import bootstrap
from akaike.api.calls import compare, compare_many, fit, fit_many
from akaike.api.comparison import Comparison
from akaike.api.comparisons import Comparisons
from akaike.api.fit import Fit, reported
from akaike.api.fits import Fits
from akaike.api.significance import lr_test, vuong
from akaike.api.subsets import subsets
from akaike.data import grouped, stacked
from akaike.declare import (
    Model,
    covariance,
    interval,
    model,
    ordered,
    positive,
    real,
    simplex,
    unit,
)
from akaike.errors import DataError, FitError, FitWarning, ModelError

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
