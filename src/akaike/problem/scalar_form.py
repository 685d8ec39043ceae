"""What a model was before its parameters got formulas. Starts are drawn for that, and spread."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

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
    """The trace and the parameters of the function as it was written, and which of those vary.

    Attributes:
        on_parts: Takes a data set's place in its batch, and some sets of its rows. Returns the
            problems that the function poses on those, each after the numbers of its sets.
        members: The place in the batch of each data set of the problem that holds this record.
    """

    density: TracedFunction
    space: ParameterSpace
    varied: tuple[VariedParameter, ...]
    on_parts: Callable[[int, list[np.ndarray]], list[tuple[np.ndarray, Any]]]
    members: np.ndarray = np.zeros(0, int)
