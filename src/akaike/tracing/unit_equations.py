"""Equations between units, and their solution. `units` reads them from a model."""

from typing import Any

import numpy as np

Unit = dict[Any, float]  # exponents, keyed by (parameter, entry or None) or by a source's number

_ZERO_EXPONENT = 1e-9  # exponents are simple fractions, so a smaller one is rounding error


class Equations:
    """Units that must each be pure. They can disagree, and then the earlier ones win."""

    def __init__(self) -> None:
        self._certain: list[Unit] = []
        self._suspected: list[Unit] = []

    def equate(self, first: Unit | None, second: Unit | None) -> None:
        self._certain += _with_unknowns(product(first, second, -1))

    def suspect(self, first: Unit | None, second: Unit | None) -> None:
        """Add an equation that settles only what no other does."""
        self._suspected += _with_unknowns(product(first, second, -1))

    def sources(self) -> set[int]:
        return {key for unit in self._certain for key in unit if not isinstance(key, tuple)}

    def solve(
        self, sources: list[int], shuffle: float, random: np.random.Generator
    ) -> dict[Any, np.ndarray]:
        """Return the powers of these sources in each unknown that the equations settle.

        ``shuffle`` is the number of places by which an equation typically moves in their order.
        """
        equations = list({tuple(unit.items()): unit for unit in self._certain}.values())
        order = np.argsort(np.arange(len(equations)) + shuffle * random.normal(size=len(equations)))
        for unit in self._suspected:
            if all(isinstance(key, tuple) or key in sources for key in unit):
                order = np.append(order, len(equations))
                equations.append(unit)
        keys = dict.fromkeys(key for equation in equations for key in equation)
        unknowns = [key for key in keys if isinstance(key, tuple)]
        matrix = np.array(
            [[unit.get(key, 0.0) for key in unknowns + sources] for unit in equations]
        )
        return {unknowns[i]: row for i, row in _eliminate(matrix[order], len(unknowns)).items()}


def _with_unknowns(unit: Unit | None) -> list[Unit]:
    return [unit] if unit and any(isinstance(key, tuple) for key in unit) else []


def product(first: Unit | None, second: Unit | None, power: float) -> Unit | None:
    if first is None or second is None:
        return None
    total = dict(first)
    for key, exponent in second.items():
        total[key] = total.get(key, 0.0) + power * exponent
    return {key: exponent for key, exponent in total.items() if exponent}


def _eliminate(matrix: np.ndarray, unknowns: int) -> dict[int, np.ndarray]:
    """Solve equations in order, skipping those that add nothing. Free unknowns count as pure."""
    pivots: dict[int, np.ndarray] = {}
    for row in matrix:
        for column, pivot in pivots.items():
            row = row - row[column] * pivot
        candidates = np.flatnonzero(np.abs(row[:unknowns]) > _ZERO_EXPONENT)
        if candidates.size:
            column = int(candidates[0])
            row = row / row[column]
            pivots = {other: pivot - pivot[column] * row for other, pivot in pivots.items()}
            pivots[column] = row
    return {column: -row[unknowns:] for column, row in pivots.items()}
