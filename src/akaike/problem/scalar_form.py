"""What a model was before its parameters got formulas. Starts are drawn for that, and spread."""

from typing import NamedTuple

from akaike.problem.parameters import ParameterSpace
from akaike.problem.traced_function import TracedFunction

Side = float | str | None
"""A bound: a number, the column that holds it for each data set, or None for no bound."""


class VariedParameter(NamedTuple):
    """Scalar parameters, and the coefficients and design of the predictor that they follow."""

    targets: tuple[str, ...]
    coefficients: str
    design: str
    low: Side
    high: Side


class ScalarForm(NamedTuple):
    """The trace and the parameters of the function as it was written, and which of those vary."""

    density: TracedFunction
    space: ParameterSpace
    varied: tuple[VariedParameter, ...]
