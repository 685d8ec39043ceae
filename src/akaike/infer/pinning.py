"""Maximise a likelihood with one more entry held: the points of a profile."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from akaike.engine import Engine
from akaike.infer.fitted import Fitted
from akaike.problem import (
    BoundedOrdered,
    Ordered,
    ParameterSpace,
    Part,
    Problem,
    Restrictions,
    Simplex,
    Solution,
    SolverHints,
    Tasks,
)
from akaike.solve.nearby import solve_nearby


@dataclass(frozen=True)
class _Sliding(Ordered):
    """Increasing numbers of which, besides the first few, any one may be pinned."""

    def combine(self, slots: Any, pinned: Any, xp: Any) -> Any:
        is_free = xp.isnan(pinned)
        is_leading = xp.cumsum(is_free, -1) == 0
        is_later_pin = ~is_free & ~is_leading
        leading_count = is_leading.sum(-1, keepdims=True)
        is_last_leading = is_leading & (xp.cumsum(is_leading, -1) == leading_count)

        def pick(values: Any, where: Any) -> Any:
            return xp.where(where, values, 0.0).sum(-1, keepdims=True)

        unmoved = super().combine(slots, xp.where(is_leading, pinned, np.nan), xp)
        source, target = pick(unmoved, is_later_pin), pick(pinned, is_later_pin)
        # Entries between two pinned ones are stretched to fit. All others move along.
        is_between = is_leading[..., :1] & ~is_leading & is_later_pin.any(-1, keepdims=True)
        is_between &= xp.cumsum(is_later_pin, -1) == 0
        floor = pick(pinned, is_last_leading)
        span = xp.where(is_between, source - floor, 1.0)
        stretched = floor + (unmoved - floor) * (target - floor) / span
        return xp.where(is_free, xp.where(is_between, stretched, unmoved + target - source), pinned)

    def pin(self, pinned: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        is_pinned = ~np.isnan(pinned)
        if is_pinned[0]:
            return pinned, is_pinned
        # A later entry sets where the whole vector lies, which is otherwise the first slot's job.
        return pinned, (np.arange(len(pinned)) == 0) & is_pinned.any()


class Pinning:
    """A single fit, solved again with entries held at other values."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.problem = fitted, _pinnable(fitted.problem)
        self.base = fitted.restrictions_of(0)
        self.point = self.base.expand(fitted.solution.point[0])

    def restrictions(self, entries: np.ndarray, values: np.ndarray) -> Restrictions:
        """Return the fit's restriction once for each entry, with it and its ties at its value."""
        space, leader = self.problem.space, self.fitted.restricted.leader
        is_tied = leader == leader[entries, None]
        pinned = np.where(is_tied, values[:, None], self.base.pinned)
        source = np.tile(self.base.source, (len(entries), 1))
        for name, constraint, _, slots, where in space.parts:
            for task in np.flatnonzero(is_tied[:, where].any(1)).tolist():
                pinned[task, where], is_held = constraint.pin(pinned[task, where], name)
                source[task, slots][is_held] = -1
        return Restrictions(source, pinned)

    def origins(self, entries: np.ndarray) -> np.ndarray:
        """Return the maximum, in the coordinates that hold once each entry is pinned."""
        space, points = self.problem.space, np.tile(self.point, (len(entries), 1))
        for part in space.parts:
            slots, where = part.slots, part.entries
            free = np.flatnonzero(np.isnan(self.base.pinned[where]))
            if isinstance(part.constraint, Simplex) and len(free) > 1:
                # Odds are against the last free share, so pinning that one changes them all.
                points[entries == where.start + free[-1], slots] -= self.point[slots][free[-2]]
            elif isinstance(part.constraint, BoundedOrdered):
                points[:, slots] = self._steps(part, entries)
        return points

    def _steps(self, part: Part, entries: np.ndarray) -> np.ndarray:
        """Return the slots of bounded increasing numbers, whose steps lead to the next pinned."""
        space, dataset = self.problem.space, self.fitted.datasets[0]
        bounds = self.problem.low[dataset], self.problem.high[dataset]
        estimates = np.tile(self.fitted.entries[0], (len(entries), 1))
        pinned = np.where(
            np.arange(space.entry_count) == entries[:, None], estimates, self.base.pinned
        )
        natural = np.tile(space.constrain(self.point, *bounds), (len(entries), 1))
        constraint: Any = part.between(*bounds)
        natural[:, part.slots] = constraint.separate(
            estimates[:, part.entries], pinned[:, part.entries]
        )
        points = space.unconstrain(natural, *bounds)
        return np.where(np.isfinite(points), points, self.point)[:, part.slots]

    def engine(self, entries: np.ndarray, values: np.ndarray) -> Engine:
        """Return an engine with one task for each entry and value."""
        copies = self.fitted.take(np.zeros(len(entries), int))
        tasks = Tasks(copies.datasets, self.restrictions(entries, values), copies.weights)
        return Engine(self.problem, tasks, self.fitted.options)

    def solve(
        self, entries: np.ndarray, values: np.ndarray, like: Fitted, to_reach: float
    ) -> Solution:
        """Return the maxima near this fit's estimates, or near those of a model ``like`` it.

        Those that are below ``to_reach`` count as failed.
        """
        origins = self.origins(entries)
        borrowed = self._borrowed_point(like)
        points = np.stack([origins, np.where(np.isfinite(borrowed), borrowed, origins)], 1)
        return solve_nearby(self.engine(entries, values), points, to_reach)

    def _borrowed_point(self, other: Fitted) -> np.ndarray:
        """Return the slots that give entries the values of their namesakes, and NaN elsewhere."""
        space, dataset = self.problem.space, self.fitted.datasets[0]
        estimates = dict(zip(other.space.labels, other.entries[0].tolist(), strict=True))
        natural = np.array([estimates.get(space.labels[entry], np.nan) for entry in space.owners])
        point = space.unconstrain(natural, self.problem.low[dataset], self.problem.high[dataset])
        return np.where(space.entrywise, point, np.nan)


def _pinnable(problem: Problem) -> Problem:
    """Return the problem in a form that lets any entry of an ordered parameter be pinned."""
    parameters = problem.space.parameters
    if not any(type(each.constraint) is Ordered for each in parameters):
        return problem
    sliding = [
        replace(each, constraint=_Sliding()) if type(each.constraint) is Ordered else each
        for each in parameters
    ]
    # A closed form knows only the constraints that a model can declare.
    has_closed_form = type(problem.hints or SolverHints()).exact is not SolverHints.exact
    hints = None if has_closed_form else problem.hints
    return replace(problem, space=ParameterSpace(sliding), hints=hints)
