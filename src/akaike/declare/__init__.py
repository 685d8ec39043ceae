"""Parameter declarations, models and restrictions. A model bound to data is a problem."""

from akaike.declare.bind import BoundModel, bind
from akaike.declare.buckets import Bucket
from akaike.declare.decorator import model
from akaike.declare.model import Model
from akaike.declare.parameters import (
    Declaration,
    covariance,
    interval,
    ordered,
    positive,
    real,
    simplex,
    unit,
)
from akaike.declare.restrict import Restricted, restrict

__all__ = [
    "BoundModel",
    "Bucket",
    "Declaration",
    "Model",
    "Restricted",
    "bind",
    "covariance",
    "interval",
    "model",
    "ordered",
    "positive",
    "real",
    "restrict",
    "simplex",
    "unit",
]
