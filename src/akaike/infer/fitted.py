"""Maxima together with the problem that they solve, and the estimates that they give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from akaike.declare import Bound, Group, Restricted
from akaike.problem import Problem, Solution, Space, Tasks
from akaike.solve import Engine, Options

_COMPLEX_STEP = 1e-30


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model under one restriction, solved on some data sets of a group.

    ``datasets`` numbers those data sets within the group, one for each row of ``solution``.
    """

    bound: Bound
    group: Group
    restricted: Restricted
    datasets: np.ndarray
    solution: Solution
    options: Options

    @property
    def problem(self) -> Problem:
        return self.group.problem

    @property
    def space(self) -> Space:
        return self.group.problem.space

    def take(self, rows: Any) -> "Fitted":
        solved = self.datasets[rows], self.solution.take(rows)
        return Fitted(self.bound, self.group, self.restricted, *solved, self.options)

    @cached_property
    def engine(self) -> Engine:
        """An engine whose tasks are the rows."""
        return Engine(self.problem, Tasks(self.datasets, self.restricted.row), self.options)

    def natural(self, points: np.ndarray) -> np.ndarray:
        """Map rows x ... x slots points to all entries."""
        row = self.restricted.row
        axes = tuple(range(1, points.ndim - 1))
        low, high = (
            np.expand_dims(b[self.datasets], axes) for b in (self.problem.low, self.problem.high)
        )
        return self.space.natural(row.expand(points), row.pinned, low, high)

    @cached_property
    def entries(self) -> np.ndarray:
        """Rows x entries: the estimates on the natural scale."""
        return self.natural(self.solution.point)

    @cached_property
    def jacobian(self) -> np.ndarray:
        """Rows x entries x slots. A complex step gives it exactly, and compiles nothing."""
        steps = 1j * _COMPLEX_STEP * np.eye(self.space.size)
        return self.natural(self.solution.point[:, None] + steps).imag.mT / _COMPLEX_STEP

    @cached_property
    def undetermined(self) -> np.ndarray:
        """Rows x entries: those that have no standard error."""
        space, row = self.space, self.restricted.row
        loose = row.expand(self.solution.loose) > 0
        marks = np.zeros((len(loose), space.entry_count), bool)
        for own, entries in zip(space.slots, space.entries, strict=True):
            marks[:, entries] = loose[:, own].all(-1, keepdims=True, where=row.source[own] >= 0)
        marks[:, space.owners] = loose
        return marks & np.isnan(row.pinned) | ~self.solution.ranked[:, None]

    @cached_property
    def root(self) -> np.ndarray:
        """Rows x entries x slots: a square root of the covariance of the entries."""
        with np.errstate(all="ignore"):
            return np.where(
                self.undetermined[..., None], np.nan, self.jacobian @ self.solution.root
            )

    @cached_property
    def se(self) -> np.ndarray:
        return np.sqrt(np.square(self.root).sum(-1))

    def by_name(self, entries: np.ndarray, free_only: bool = True) -> dict[str, np.ndarray]:
        """Split an array whose last axis runs over entries into named parameters."""
        names = self.restricted.names
        return {
            name: entries[..., names[name]]
            for name in (self.restricted.free if free_only else names)
        }

    def columns(self, row: int) -> dict[str, np.ndarray]:
        """Return the arrays of a row's data set, by the arguments that read them."""
        return dict(self.problem.dataset(self.datasets[row]))

    def pointwise(self, row: int, scores: bool = False) -> np.ndarray:
        """Return a row's terms, without the scalars; with ``scores``, those as further rows."""
        found = self.engine.pointwise(np.array([row]), self.solution.point[[row]], scores)[0]
        places = [each.ravel() for each in self.engine.real_terms(row) if each.ndim]
        found = found[:, np.concatenate([np.zeros(0, int), *places])]
        return found if scores else found[0]
