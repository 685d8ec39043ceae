"""From a problem to its solution. Nothing here knows a model by name."""

from akaike.solve.batch import solve
from akaike.solve.engine import Engine, Options

__all__ = ["Engine", "Options", "solve"]
