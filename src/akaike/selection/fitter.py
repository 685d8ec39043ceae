"""Maximise any model under many subsets, each a lane of one compiled program."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from akaike.engine import Engine
from akaike.infer.fitted import Fitted
from akaike.problem import Solution, Status, Tasks
from akaike.selection.lattice import Lattice, keys, locate
from akaike.selection.term_restrictions import TermRestrictions
from akaike.selection.warm_starts import Hints
from akaike.solve import solve
from akaike.solve.restart import is_beaten, restart
from akaike.solve.warm import refit, solve_warm

_SLICE_BYTES = 1 << 24
_HELD_BYTES = 1 << 26
_LESSONS = 16  # for each slot: the subsets that go first, to improve the others' hints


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
class SubsetTable:
    """Subsets in the order of their keys, their maxima, and enough to get their solutions back.

    ``held`` pairs sorted rows with their solutions; a later pair overrides an earlier.
    """

    subsets: np.ndarray
    maxima: Maxima
    points: np.ndarray | None = None
    held: list[tuple[np.ndarray, Solution]] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> "SubsetTable":
        """Return the table of some sorted rows."""
        shared = [(np.intersect1d(rows, own, True, True), found) for own, found in self.held]
        held = [(new, found.take(old)) for (_, new, old), found in shared]
        points = None if self.points is None else self.points[rows]
        return SubsetTable(self.subsets[rows], self.maxima.take(rows), points, held)


class SubsetFitter:
    """The subsets of a fitted model.

    Args:
        full: The fit with every term.
        holding: What it means to leave out each term.
    """

    batch = 512  # the nodes that branch and bound opens at a time

    def __init__(self, full: Fitted, lattice: Lattice, holding: TermRestrictions) -> None:
        self.full, self.lattice = full, lattice
        self.restrict, self.off = holding.restrictions, holding.place
        self.slots = full.space.size
        self.concave = bool(full.engine.hints.concave)
        self.is_exact = full.engine.hints.is_linear

    def slices(self, count: int, numbers: int = 0) -> Iterator[slice]:
        """Cut rows so that memory is bounded, when each has a solution and more ``numbers``."""
        step = max(1, _SLICE_BYTES // (8 * ((self.slots + 4) ** 2 + numbers)))
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    @cached_property
    def hints(self) -> Hints | None:
        return Hints(self.full, self.off) if self.full.solution.status[0] == Status.OK else None

    def _engine(self, subsets: np.ndarray) -> Engine:
        tasks = Tasks(np.zeros(len(subsets), int), self.restrict(subsets))
        return Engine(self.full.problem, tasks, self.full.options)

    def solve(self, subsets: np.ndarray) -> Solution:
        """Maximise one slice of subsets. Those that are not ranked get their declared k."""
        engine = self._engine(subsets)
        if self.is_exact or not engine.size:
            solution = solve(engine.problem, engine.tasks, engine.options)
        else:
            solution = refit(engine, self.hints(engine.restrictions) if self.hints else None)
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

    def table(self, subsets: np.ndarray, advance: Callable[[int], None]) -> SubsetTable:
        """Maximise subsets that are in the order of their keys."""
        count = len(subsets)
        points = np.zeros((count, self.slots))
        table = SubsetTable(subsets, Maxima.empty(count), points)
        is_small = 8 * count * self.slots**2 <= _HELD_BYTES

        def fill(rows: np.ndarray) -> Solution:
            solution = self.solve(subsets[rows])
            table.maxima.put(rows, _maxima(solution))
            points[rows] = solution.point
            odd = np.flatnonzero(solution.status != Status.OK)
            table.held.append((rows, solution) if is_small else (rows[odd], solution.take(odd)))
            advance(len(rows))
            return solution

        rest, lessons = np.arange(count), _LESSONS * (self.slots + 2)
        if count > 4 * lessons and not self.is_exact and self.hints:
            first = np.sort(np.random.default_rng(0).choice(count, lessons, replace=False))
            self.hints.learn(self.restrict(subsets[first]), fill(first))
            rest = np.delete(rest, first)
        for part in self.slices(len(rest)):
            fill(rest[part])
        for _ in range(self.lattice.size):
            if not self._restart(table, points):
                break
        return table

    def _restart(self, table: SubsetTable, points: np.ndarray) -> bool:
        """Solve again from any subset that beats a wider one, and say whether that helped."""
        loglik = np.nan_to_num(table.maxima.loglik, nan=-np.inf)
        leader = _best_within(table.subsets, loglik)
        is_bounded = table.maxima.status != Status.UNBOUNDED
        beaten, helped = np.flatnonzero(is_beaten(loglik, loglik[leader]) & is_bounded), False
        for part in self.slices(len(beaten)):
            rows = beaten[part]
            engine, small = self._engine(table.subsets[rows]), leader[rows]
            start = np.where(self.restrict(table.subsets[small]).free, points[small], self.off)
            # A value on a bound is no start, but one beside it is.
            start = np.where(np.isinf(start), 10 * np.sign(start), np.nan_to_num(start))
            solution = self.solutions(table, rows)
            helped |= restart(
                engine.problem, engine.tasks, engine.options, solution, start, loglik[small]
            )
            table.maxima.put(rows, _maxima(solution))
            table.held.append((rows, solution))
            points[rows] = solution.point
        return helped

    def solutions(self, table: SubsetTable, rows: np.ndarray) -> Solution:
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
            solution.put(np.flatnonzero(lacking), solve_warm(engine, table.points[rows[lacking]]))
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
