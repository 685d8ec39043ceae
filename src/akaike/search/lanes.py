"""Maximise any model under many subsets, each a lane of one compiled program."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from akaike.infer.fitted import Fitted
from akaike.infer.nesting import _disown
from akaike.infer.refit import follow, refit
from akaike.problem import Restrictions, Solution, Status, Tasks
from akaike.search.holding import Holding
from akaike.search.lattice import Lattice, keys, locate
from akaike.solve import Engine, solve

_SLICE_BYTES = 1 << 24
_HELD_BYTES = 1 << 26


class Maxima(NamedTuple):
    """What ranking needs. ``loglik`` is NaN for a subset that is not ranked."""

    loglik: np.ndarray
    k: np.ndarray
    status: np.ndarray

    @staticmethod
    def empty(count: int) -> "Maxima":
        failed = np.full(count, Status.FAILED, np.int8)
        return Maxima(np.full(count, np.nan), np.zeros(count, np.int64), failed)

    def take(self, rows: np.ndarray) -> "Maxima":
        return Maxima(*(each[rows] for each in self))

    def put(self, rows: np.ndarray | slice, other: "Maxima") -> None:
        for own, given in zip(self, other, strict=True):
            own[rows] = given


@dataclass(eq=False)
class Table:
    """Subsets in the order of their keys, their maxima, and enough to get their solutions back.

    ``held`` pairs sorted rows with their solutions; a later pair overrides an earlier.
    """

    subsets: np.ndarray
    maxima: Maxima
    points: np.ndarray | None = None
    held: list[tuple[np.ndarray, Solution]] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> "Table":
        """Return the table of some sorted rows."""
        shared = [(np.intersect1d(rows, own, True, True), found) for own, found in self.held]
        held = [(new, found.take(old)) for (_, new, old), found in shared]
        points = None if self.points is None else self.points[rows]
        return Table(self.subsets[rows], self.maxima.take(rows), points, held)


class Lanes:
    """The subsets of a fitted model.

    Args:
        full: The fit with every term.
        holding: What it means to leave out each term.
    """

    batch = 512  # the nodes that branch and bound opens at a time

    def __init__(self, full: Fitted, lattice: Lattice, holding: Holding) -> None:
        self.full, self.lattice = full, lattice
        self.restrict, self.off = holding.restrictions, holding.place
        self.slots = full.space.size
        self.concave = bool(full.engine.structure.concave)

    def slices(self, count: int, numbers: int = 0) -> Iterator[slice]:
        """Cut rows so that memory is bounded, when each has a solution and more ``numbers``."""
        step = max(1, _SLICE_BYTES // (8 * ((self.slots + 4) ** 2 + numbers)))
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    @cached_property
    def _information(self) -> np.ndarray | None:
        solution, free = self.full.solution, self.full.restricted.row.free
        if solution.status[0] != Status.OK:
            return None
        root = solution.root[0] * free[:, None]
        scale = np.where(free, np.linalg.norm(root, axis=1), 1.0)
        inverse = np.linalg.pinv(root / scale[:, None]) / scale
        return inverse.T @ inverse

    def _hints(self, restrictions: Restrictions) -> np.ndarray | None:
        """Maximise, under each restriction, the quadratic that approximates the full model."""
        information, free = self._information, restrictions.free
        if information is None:
            return None
        centre = np.nan_to_num(self.full.solution.point[0])
        pull = (~free * np.nan_to_num(centre - self.off, posinf=0.0, neginf=0.0)) @ information
        own = information * (free[:, :, None] & free[:, None, :])
        diagonal = np.arange(self.slots)
        own[:, diagonal, diagonal] = np.where(free, (1 + 1e-10) * information.diagonal(), 1.0)
        try:
            shift = np.linalg.solve(own, (pull * free)[..., None])[..., 0]
        except np.linalg.LinAlgError:
            return None
        # On a logarithmic scale the quadratic holds only nearby.
        return centre + np.where(self.full.space.bounded, shift.clip(-2, 2), shift)

    def _engine(self, subsets: np.ndarray) -> Engine:
        tasks = Tasks(np.zeros(len(subsets), int), self.restrict(subsets))
        return Engine(self.full.problem, tasks, self.full.options)

    def solve(self, subsets: np.ndarray) -> Solution:
        """Maximise one slice of subsets. Those that are not ranked get their declared k."""
        engine = self._engine(subsets)
        if getattr(engine.structure, "is_linear", False) or not engine.size:
            solution = solve(engine.problem, engine.tasks, engine.options)
        else:
            solution = refit(engine, self._hints(engine.restrictions))
        solution.k = np.where(solution.ranked, solution.k, engine.restrictions.free.sum(1))
        return solution

    def maxima(self, subsets: np.ndarray) -> Maxima:
        maxima = Maxima.empty(len(subsets))
        for part in self.slices(len(subsets)):
            maxima.put(part, _maxima(self.solve(subsets[part])))
        return maxima

    def without(self, subsets: np.ndarray, nodes: np.ndarray, terms: np.ndarray) -> Maxima:
        """Maximise each ``subsets[node]`` without a term, to within the search's slack."""
        return self.maxima(subsets[nodes] & ~self.lattice.leaving[terms])

    def table(self, subsets: np.ndarray, advance: Callable[[int], None]) -> Table:
        """Maximise subsets that are in the order of their keys."""
        count = len(subsets)
        points = np.zeros((count, self.slots))
        table = Table(subsets, Maxima.empty(count), points)
        is_small = 8 * count * self.slots**2 <= _HELD_BYTES
        for part in self.slices(count):
            solution = self.solve(subsets[part])
            table.maxima.put(part, _maxima(solution))
            points[part] = solution.point
            rows = np.flatnonzero(is_small | (solution.status != Status.OK))
            table.held.append((part.start + rows, solution if is_small else solution.take(rows)))
            advance(len(solution.k))
        for _ in range(self.lattice.size):
            if not self._restart(table, points):
                break
        return table

    def _restart(self, table: Table, points: np.ndarray) -> bool:
        """Solve again from any subset that beats a wider one, and say whether that helped."""
        loglik = np.nan_to_num(table.maxima.loglik, nan=-np.inf)
        leader = _best_within(table.subsets, loglik)
        is_beaten = loglik[leader] > loglik + 1e-7
        beaten, helped = (
            np.flatnonzero(is_beaten & (table.maxima.status != Status.UNBOUNDED)),
            False,
        )
        for part in self.slices(len(beaten)):
            rows = beaten[part]
            engine, small = self._engine(table.subsets[rows]), leader[rows]
            start = np.where(self.restrict(table.subsets[small]).free, points[small], self.off)
            # A value on a bound is no start, but one beside it is.
            start = np.where(np.isinf(start), 10 * np.sign(start), np.nan_to_num(start))
            again = solve(engine.problem, engine.tasks, engine.options, start)
            solution = self.solutions(table, rows)
            better = np.flatnonzero(again.ranked & (again.loglik > loglik[rows] + 1e-7))
            solution.put(better, again.take(better))
            below = np.flatnonzero(loglik[small] > solution.loglik + 1e-3)
            _disown(replace(self.full, solution=solution), below)
            table.maxima.put(rows, _maxima(solution))
            table.held.append((rows, solution))
            points[rows], helped = solution.point, helped or len(better) > 0
        return helped

    def solutions(self, table: Table, rows: np.ndarray) -> Solution:
        """Return the solutions for a slice of a table's rows."""
        if table.points is None:
            return self.solve(table.subsets[rows])
        solution, lacking = Solution.empty(len(rows), self.slots), np.ones(len(rows), bool)
        for held, found in table.held:
            if len(held):
                places = np.minimum(np.searchsorted(held, rows), len(held) - 1)
                here = np.flatnonzero(held[places] == rows)
                solution.put(here, found.take(places[here]))
                lacking[here] = False
        if lacking.any():
            engine = self._engine(table.subsets[rows[lacking]])
            solution.put(np.flatnonzero(lacking), follow(engine, table.points[rows[lacking]]))
        return solution


def _maxima(solution: Solution) -> Maxima:
    return Maxima(np.where(solution.ranked, solution.loglik, np.nan), solution.k, solution.status)


def _best_within(subsets: np.ndarray, loglik: np.ndarray) -> np.ndarray:
    """Return, for each subset, the row of the highest likelihood among it and those within it."""
    ordered, leader = keys(subsets), np.arange(len(subsets))
    for term in range(subsets.shape[1]):
        wide = np.flatnonzero(subsets[:, term])
        narrowed = subsets[wide]
        narrowed[:, term] = False
        narrow = locate(ordered, narrowed)
        wins = (narrow >= 0) & (loglik[leader[narrow]] > loglik[leader[wide]])
        leader[wide[wins]] = leader[narrow[wins]]
    return leader
