"""The spurious maxima of a Tweedie likelihood near a power of 1.

A draw is a sum of jumps, and near that power they are all of about one size. The density then has
*spikes* on a lattice, one for each number of jumps. Some spacing always fits the data by chance,
and rounded data fit one so well that the likelihood has no upper limit.

So a maximum with spikes is ruled out, unless the data bear them out. Where no other is left, the
fit is a boundary, at the least power that gives a smooth density. Only counts times a constant are
refused, since for them the spikes are the truth, and a mass cannot be ranked among densities.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from akaike.engine.engine import Engine
from akaike.models.shapes.holding import (
    declared_starts,
    formula_of,
    may_move,
    slots_of,
    solve_holding,
)
from akaike.problem import Problem, Solution, SolverHints, Status, reasons
from akaike.solve.finish import EXPLORING_STEPS
from akaike.solve.regular import store_if_regular

# From this power on, jumps differ by 23% or more, and only the first few spikes stand apart.
_SMOOTH_POWER = 1.05
# A spike's variance, in squared spacings. From this on, the density ripples by under 0.6%.
_SMOOTH_VARIANCE = 0.3
_SPIKED_SHARE = 0.1  # of the positive values. Spikes under fewer than this do not make a maximum
# Rayleigh's statistic of the distinct values, which is about what spikes gain in log-likelihood.
# By chance it is exponential with a mean of 1, so the best of 300 spacings beats this once in 500.
_BORNE_OUT = 12.0
_COLLAPSED_VARIANCE = 1e-6  # a spike that is narrower holds values that lie exactly on a lattice
_DIGITS = 6  # in spacings: values that agree to so many decimals are the same
# Values are counts if their own step is within this factor of the spacing that their variance
# implies, and they lie within so many steps of its multiples.
_SAME_SPACING, _ON_LATTICE = 2.0, 1e-3
_EDGE_ROUNDS = 3  # the least smooth power depends on the dispersion, which depends on it a little


class _Rows(NamedTuple):
    """For the positive, exact values: the power, and the value in spacings, or number of jumps."""

    power: np.ndarray
    jumps: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        """That of the nearest spike, in squared spacings."""
        return (self.power - 1) * np.maximum(self.jumps, 1)

    @property
    def is_spiked(self) -> np.ndarray:
        return (self.power < _SMOOTH_POWER) & (self.variance < _SMOOTH_VARIANCE)

    @property
    def is_spurious(self) -> bool:
        is_spiked = self.is_spiked
        if not is_spiked.sum() > _SPIKED_SHARE * len(is_spiked):
            return False
        distinct = np.unique(self.jumps[is_spiked].round(_DIGITS))
        variance, step = np.median(self.variance[is_spiked]), np.diff(distinct).min(initial=np.inf)
        if variance < max(step**2, _COLLAPSED_VARIANCE):  # narrower than the data's own rounding
            return True
        return bool(np.cos(2 * np.pi * distinct).sum() < np.sqrt(_BORNE_OUT * len(distinct)))

    @property
    def least_smooth_power(self) -> float:
        few_jumps = np.quantile(np.maximum(self.jumps, 1), _SPIKED_SHARE)
        return min(1 + _SMOOTH_VARIANCE / few_jumps, _SMOOTH_POWER)


@dataclass(frozen=True, eq=False)
class LatticeHints(SolverHints):
    """The hints of a Tweedie whose response and parameters have these names."""

    response: str
    dispersion: str
    power: str
    allows_formulas = True

    @np.errstate(all="ignore")
    def is_degenerate(
        self, problem: Problem, datasets: np.ndarray, entries: np.ndarray, free: np.ndarray
    ) -> Any:
        power = slots_of(problem, self.power)
        marks = free[:, power].any(1) & np.isfinite(entries).all(1)  # a user may fix any power
        if not formula_of(problem, self.power):
            marks &= entries[:, power.start] < _SMOOTH_POWER
        for lane in np.flatnonzero(marks).tolist():
            marks[lane] = self._rows(problem, datasets[lane], entries[lane]).is_spurious
        return marks

    @np.errstate(all="ignore")
    def revise(self, engine: Engine, solution: Solution) -> None:
        """Find a smooth fit for the tasks that the search has refused, for want of one."""
        tasks = np.flatnonzero(~solution.ranked & np.isfinite(solution.loglik))
        if len(tasks):
            tasks = tasks[engine.is_degenerate(tasks, solution.point[tasks])]
        if not len(tasks):
            return
        problem, slots = engine.problem, slots_of(engine.problem, self.power)
        entries = problem.space.entries_of(np.arange(engine.size)[slots])
        solution.status[tasks] = Status.UNBOUNDED
        solution.reasons.update(dict.fromkeys(tasks.tolist(), (reasons.OnLattice(entries),)))

        # Spikes on rounded data pass for an exact fit, which hides any smooth maximum.
        smooth = Solution.empty(engine.count, engine.size)
        results = engine.run(tasks, declared_starts(engine, tasks), engine.options.max_steps)
        has_maximum = store_if_regular(engine, tasks, results, smooth)
        solution.put(tasks[has_maximum], smooth.take(tasks[has_maximum]))
        tasks = tasks[~has_maximum & may_move(engine, tasks, np.eye(engine.size)[slots.start])]
        if len(tasks) and not formula_of(problem, self.power):
            self._stop_before_spikes(engine, solution, tasks, slots.start)

    def _stop_before_spikes(
        self, engine: Engine, solution: Solution, tasks: np.ndarray, slot: int
    ) -> None:
        points, hold = declared_starts(engine, tasks), np.arange(engine.size) == slot
        is_sound = np.ones(len(tasks), bool)
        for _ in range(_EDGE_ROUNDS):
            points = engine.run(tasks, points, EXPLORING_STEPS, hold=hold).point
            for row, task in enumerate(tasks.tolist()):
                dataset, entries = engine.tasks.dataset[task], _entries(engine, task, points[row])
                power = self._rows(engine.problem, dataset, entries).least_smooth_power
                points[row, slot] = np.log((power - 1) / (2 - power))
                is_sound[row] = not self._are_counts(engine.problem, dataset, entries)
        tasks, points = tasks[is_sound], points[is_sound]
        if not len(tasks):
            return
        found = solve_holding(engine, tasks, slot, points)
        for row in np.flatnonzero(found.ranked).tolist():
            found.status[row] = Status.BOUNDARY
            found.reasons[row] = (reasons.BeforeSpikes((slot,)), *found.reasons.get(row, ()))
        solution.put(tasks, found)

    def _are_counts(self, problem: Problem, dataset: int, entries: np.ndarray) -> bool:
        """Say whether the values are multiples of the spacing that these entries give them."""
        columns = problem.dataset(dataset)
        values = (columns[self.response] * columns.get("var_weights", 1))[self._counted(columns)]
        spacing = np.median(values / self._rows(problem, dataset, entries).jumps)
        gaps = np.diff(np.unique(values), prepend=0)
        step = gaps[gaps > _ON_LATTICE * spacing].min(initial=np.inf)
        is_whole = np.allclose(values / step, np.round(values / step), rtol=0, atol=_ON_LATTICE)
        return bool(is_whole and 1 / _SAME_SPACING < step / spacing < _SAME_SPACING)

    def _counted(self, columns: Any) -> np.ndarray:
        """Say which rows have a density, and not a probability."""
        y = columns[self.response]
        is_exact = (columns.get("upper", y) == y) & (columns.get("event", 1) == 1)
        return is_exact & (y > 0) & (columns.get("weights", 1) > 0)

    def _rows(self, problem: Problem, dataset: int, entries: np.ndarray) -> _Rows:
        columns = problem.dataset(dataset)
        y, counted = columns[self.response], self._counted(columns)
        dispersion, power = (entries[slots_of(problem, k)] for k in (self.dispersion, self.power))
        if formula := formula_of(problem, self.dispersion):
            dispersion = np.exp(columns[formula.design] @ dispersion)
        if formula := formula_of(problem, self.power):
            power = 1 + 1 / (1 + np.exp(-columns[formula.design] @ power))
        jumps = y ** (2 - power) / (2 - power) * columns.get("var_weights", 1) / dispersion
        return _Rows(np.broadcast_to(power, y.shape)[counted], jumps[counted])


def _entries(engine: Engine, task: int, point: np.ndarray) -> np.ndarray:
    problem, dataset = engine.problem, engine.tasks.dataset[task]
    held, bounds = engine.restrictions.take(task), (problem.low[dataset], problem.high[dataset])
    return problem.space.natural(held.expand(point), held.pinned, *bounds)
