"""The policy that drives the engine: where to start, when to stop, and what the result is."""

from akaike.solve.batch import solve

__all__ = ["solve"]
