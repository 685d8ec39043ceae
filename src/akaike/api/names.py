"""The public functions and classes, which the package loads together."""

# ruff: noqa: F401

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
