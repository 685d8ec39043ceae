"""What is compiled: the loop that climbs a likelihood, its derivatives, and their schedule."""

from akaike.engine.engine import Engine, Options

__all__ = ["Engine", "Options"]
