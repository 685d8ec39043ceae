"""Maximise a likelihood with one more entry held: the points of a profile."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from akaike.engine import Engine
from akaike.infer.fitted import Fitted
from akaike.problem import (
    Ordered,
    ParameterSpace,
    Problem,
    Restrictions,
    Simplex,
    Solution,
    SolverHints,
    Tasks,
)
from akaike.solve.warm import solve_warm


@dataclass(frozen=True)
class _Sliding(Ordered):
    """Increasing numbers of which, besides the first few, any one may be pinned."""

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        free = xp.isnan(pinned)
        leading = xp.cumsum(free, -1) == 0
        base = super().combine(slots, xp.where(leading, pinned, np.nan), xp)
        marked = ~free & ~leading
        was, wanted = (xp.where(marked, v, 0.0).sum(-1, keepdims=True) for v in (base, pinned))
        # Entries between two pinned ones are stretched to fit. All others move along.
        between = leading[..., :1] & ~leading & marked.any(-1, keepdims=True)
        between &= xp.cumsum(marked, -1) == 0
        last = leading & (xp.cumsum(leading, -1) == leading.sum(-1, keepdims=True))
        top = xp.where(last, pinned, 0.0).sum(-1, keepdims=True)
        stretched = top + (base - top) * (wanted - top) / xp.where(between, was - top, 1.0)
        return xp.where(free, xp.where(between, stretched, base + wanted - was), pinned)

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        held = ~np.isnan(pinned)
        return pinned, held if held[0] else (np.arange(len(held)) == 0) & held.any()


class Pinning:
    """A single fit, solved again with entries held at other values."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.problem = fitted, _pinnable(fitted.problem)
        self.point = fitted.restricted.restrictions.expand(fitted.solution.point[0])

    def restrictions(self, entries: np.ndarray, values: np.ndarray) -> Restrictions:
        space, restricted = self.problem.space, self.fitted.restricted
        tied = restricted.leader == restricted.leader[entries, None]
        pinned = np.where(tied, values[:, None], restricted.restrictions.pinned)
        source = np.tile(restricted.restrictions.source, (len(entries), 1))
        for block, slots, own in zip(space.parameters, space.slots, space.entries, strict=True):
            for lane in np.flatnonzero(tied[:, own].any(1)).tolist():
                pinned[lane, own], held = block.constraint.pin(pinned[lane, own], block.name)
                source[lane, slots][held] = -1
        return Restrictions(source, pinned)

    def origins(self, entries: np.ndarray) -> np.ndarray:
        """Return the maximum, in the coordinates that hold once each entry is pinned."""
        space, points = self.problem.space, np.tile(self.point, (len(entries), 1))
        free = np.isnan(self.fitted.restricted.restrictions.pinned)
        for block, slots, own in zip(space.parameters, space.slots, space.entries, strict=True):
            shares = np.flatnonzero(free[own])
            if isinstance(block.constraint, Simplex) and len(shares) > 1:
                # Odds are against the last free share, so pinning that one changes them all.
                points[entries == own.start + shares[-1], slots] -= self.point[slots][shares[-2]]
        return points

    def engine(self, entries: np.ndarray, values: np.ndarray) -> Engine:
        """Return an engine with one task for each entry and value."""
        tasks = Tasks(self.fitted.datasets.repeat(len(entries)), self.restrictions(entries, values))
        return Engine(self.problem, tasks, self.fitted.options)

    def solve(self, entries: np.ndarray, values: np.ndarray) -> Solution:
        return solve_warm(self.engine(entries, values), self.origins(entries))


def _pinnable(problem: Problem) -> Problem:
    blocks = problem.space.parameters
    if not any(isinstance(block.constraint, Ordered) for block in blocks):
        return problem
    sliding = [
        replace(b, constraint=_Sliding()) if isinstance(b.constraint, Ordered) else b
        for b in blocks
    ]
    # A closed form knows only the supports that a model can declare.
    closed = type(problem.hints or SolverHints()).exact is not SolverHints.exact
    structure = None if closed else problem.hints
    return replace(problem, space=ParameterSpace(sliding), hints=structure)
