"""The supremum of a generalized gamma's likelihood as q goes to plus or minus infinity.

With sigma |q| held, the family tends to a power law with an upper end as q grows, and to a Pareto
as it falls. The likelihood nearly always rises towards both limits, beyond a dip that hides them
from a climb, and in a valley so narrow that it passes for a pole.

So each limit is approached by a *ladder*: q is held at 2, 4, 8 and so on, and the other parameters
climb from where the rungs before point. This is a barrier method whose barrier is the model itself,
so it holds under any censoring, formula or restriction. A ladder is left as soon as its limit is
sure to be too low, which is mostly after two or three rungs.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.models.shapes.revising import (
    CLEAR_GAIN,
    SEARCH_ERROR,
    declared_starts,
    formula_of,
    keep_better,
    may_move,
    scaling_moves,
    slots_of,
    solve_again,
    to_beat,
)
from akaike.problem import Solution, SolverHints, Status, reasons
from akaike.solve.finish import EXPLORING_STEPS
from akaike.solve.long_data import is_long, sample_blocks
from akaike.solve.regular import regular_solution

# The last is within about 3e-8 a row of the limit. One more would be beyond the tails' quadrature.
_RUNGS = 2.0 ** np.arange(1, 15)
# The distance to the limit falls as 1 / q^2, so what is left is this share of the last step.
_REMAINDER = 1 / 3
# Shares of the last move with which a rung may start. The end of the support moves by a little over
# a quarter of it. A start that goes too far loses little, and one that falls short loses all.
_ONWARD = np.array([0.28, 0.33, 0.5, 1.0])
# The first rung starts with so many times the width, which leaves no value far in its short tail.
_WIDENING = 3.0
_ON_ITS_WAY = 1000.0  # beyond this |q|, a search was on its way there, whatever its status
# What the end of the support decides has a variance that falls to a quarter with each rung.
_SHRINKING_VARIANCE = 0.5

_LIMITS = {1: "a power law with an upper end", -1: "a Pareto distribution"}


def _most_left(q: float) -> float:
    """Return the most by which a row's log-likelihood at the limit exceeds that at this q."""
    shape = q**-2
    return shape * (1 - math.log(shape)) + math.lgamma(1 + shape)


class _Ladders(NamedTuple):
    """For each ladder: its task, its first point, and the move that multiplies sigma by e."""

    tasks: np.ndarray
    starts: np.ndarray
    wider: np.ndarray

    def take(self, rows: np.ndarray) -> "_Ladders":
        return _Ladders(*(each[rows] for each in self))


@dataclass(frozen=True, eq=False)
class PowerLawHints(SolverHints):
    """The hints of a generalized gamma whose parameters have these names."""

    sigma: str
    q: str
    allows_formulas = True

    @np.errstate(all="ignore")
    def revise(self, engine: Engine, solution: Solution) -> None:
        if formula_of(engine.problem, self.q):
            return
        q = slots_of(engine.problem, self.q).start
        ladders = self._ladders(engine, solution, q)
        if is_long(engine):
            ladders = ladders.take(_may_win_on_a_sample(engine, solution, ladders, q))
        least = to_beat(solution, _least_gain(solution, q))[ladders.tasks]
        rungs = _climb(engine, ladders, q, least, engine.blocks)
        values = rungs.value
        last_step = values[:, -1] - values[:, -2]
        rows = engine.problem.n[engine.tasks.dataset[ladders.tasks]]
        has_settled = np.abs(last_step) < rows * _most_left(_RUNGS[-2])
        limits = np.where(has_settled, values[:, -1] + _REMAINDER * last_step, -np.inf)

        highest = _best_of_each(ladders.tasks, limits)
        if len(won := highest[limits[highest] > least[highest]]):
            self._store(engine, solution, ladders.take(won), rungs[won], limits[won])
        _climb_from_higher_rungs(engine, solution, ladders.tasks, rungs)

    def _ladders(self, engine: Engine, solution: Solution, q: int) -> _Ladders:
        """Return one in each direction, for the tasks whose restrictions leave the way open."""
        tasks = np.arange(engine.count)
        wider = scaling_moves(engine, tasks, self.sigma)
        is_open = may_move(engine, tasks, wider) & may_move(engine, tasks, np.eye(engine.size)[q])
        tasks = tasks[is_open & ~np.isnan(solution.loglik)]
        starts, wider = solution.point[tasks], wider[tasks]
        if (is_lost := ~solution.ranked[tasks]).any():
            starts[is_lost] = declared_starts(engine, tasks[is_lost])
        starts += wider * np.log(_WIDENING * np.hypot(1, starts[:, q, None]))
        both = _Ladders(tasks, starts, wider).take(np.arange(len(tasks)).repeat(2))
        both.starts[:, q] = np.resize([_RUNGS[0], -_RUNGS[0]], len(both.tasks))
        return both

    def _store(
        self,
        engine: Engine,
        solution: Solution,
        ladders: _Ladders,
        rungs: LaneResults,
        limits: np.ndarray,
    ) -> None:
        """Put these limits in the place of what the search found."""
        tasks, q = ladders.tasks, slots_of(engine.problem, self.q).start
        found = regular_solution(engine, tasks, rungs[:, -1])
        found.starts, found.agreed = solution.starts[tasks] + 1, np.ones(len(tasks), int)
        # Whatever else is amiss, such as separation or an exact fit, shows at any q.
        if len(odd := np.flatnonzero(rungs.stop[:, 0] != Stop.REGULAR)):
            first = rungs[odd, 0]
            held = solve_again(engine, tasks[odd], first.point, held=q)
            found.k[odd], found.no_se[odd] = held.k, held.no_se
            found.reasons.update({int(odd[row]): why for row, why in held.reasons.items()})
            collapses = ~held.ranked | (first.value > held.loglik + SEARCH_ERROR)
            found.status[odd[collapses]] = Status.FAILED
        is_sound, narrows = found.ranked, ~np.isclose(ladders.wider, 0)
        before, variance = np.square(rungs[:, -2:].cov_factor).sum(-1).swapaxes(0, 1)
        found.no_se |= (narrows | ~(variance > _SHRINKING_VARIANCE * before)) & engine.free(tasks)
        found.no_se[:, q] = True
        found.cov_factor = np.where(found.no_se[..., None], 0.0, np.nan_to_num(found.cov_factor))
        found.loglik, found.status[:] = limits, Status.BOUNDARY
        is_varied = formula_of(engine.problem, self.sigma) is not None
        for row, sign in enumerate(np.sign(found.point[:, q]).astype(int).tolist()):
            ends = -np.inf * ladders.wider[row, narrows[row]] if is_varied else np.zeros(1)
            reason = reasons.AtLimit(
                (*np.flatnonzero(narrows[row]).tolist(), q),
                limits=(*ends.tolist(), sign * np.inf),
                model=_LIMITS[sign],
            )
            found.reasons[row] = (reason, *found.reasons.get(row, ()))
        solution.put(tasks[is_sound], found.take(np.flatnonzero(is_sound)))


def _least_gain(solution: Solution, q: int) -> np.ndarray:
    """Return what a limit must gain over each task's fit, which is less than 0 on the way to it."""
    was_on_its_way = np.abs(solution.point[:, q]) > _ON_ITS_WAY
    was_on_its_way |= solution.no_se[:, q] & (solution.status == Status.BOUNDARY)
    return np.where(was_on_its_way, -SEARCH_ERROR, CLEAR_GAIN)


def _may_win_on_a_sample(
    engine: Engine, solution: Solution, ladders: _Ladders, q: int
) -> np.ndarray:
    """Say which ladders are worth all the rows of long data. Fewer rows only favour a limit."""
    may_win = solution.status[ladders.tasks] != Status.OK
    tried, blocks = ladders.take(~may_win), sample_blocks(engine)
    least = engine.values(tried.tasks, solution.point[tried.tasks], blocks)
    may_win[~may_win] = np.isfinite(_climb(engine, tried, q, least, blocks).value[:, -1])
    return may_win


def _climb(
    engine: Engine, ladders: _Ladders, q: int, least: np.ndarray, blocks: int
) -> LaneResults:
    """Return ladders x rungs results. A ladder ends, with -inf, if it cannot reach ``least``."""
    tasks, starts, wider = ladders
    rungs = LaneResults.nowhere((len(tasks), len(_RUNGS)), engine.size)
    rows = engine.problem.n[engine.tasks.dataset[tasks]] * (blocks / engine.blocks)
    going, hold = np.arange(len(tasks)), np.arange(engine.size) == q
    limit = min(EXPLORING_STEPS, engine.options.max_steps)
    for rung, height in enumerate(_RUNGS.tolist()):
        if not len(going):
            break
        if rung:
            choices = _next_starts(rungs.point[going, :rung], wider[going], q)
            best = 0
            if choices.shape[1] > 1:
                best = engine.values(tasks[going], choices, blocks).argmax(1)
            starts = choices[np.arange(len(going)), best]
        results = engine.run(tasks[going], starts, limit, hold=hold, damping=WARM, blocks=blocks)
        rungs[going, rung] = results
        most = results.value + results.decrement + rows[going] * _most_left(height)
        going = going[np.isfinite(results.value) & ~(most < least[going])]
    return rungs


def _next_starts(points: np.ndarray, wider: np.ndarray, q: int) -> np.ndarray:
    """Return ladders x choices x slots starts for a rung, from the points of those below it."""
    last, doubled = points[:, -1:], math.log(2) * wider[:, None]
    choices = last + doubled  # every row keeps its q w, so this one is always safe
    if points.shape[1] > 1:
        move = last - points[:, -2:-1] + doubled  # that at a constant sigma |q|
        choices = np.concatenate([choices, last - doubled + _ONWARD[:, None] * move], 1)
    choices[..., q] = 2 * last[..., q]
    return choices


def _climb_from_higher_rungs(
    engine: Engine, solution: Solution, tasks: np.ndarray, rungs: LaneResults
) -> None:
    """Climb to any maximum at a large q that a ladder has passed, and the search had missed."""
    highest = rungs[np.arange(len(tasks)), rungs.value.argmax(1)]
    best = _best_of_each(tasks, highest.value)
    tasks, highest = tasks[best], highest[best]
    is_higher = solution.ranked[tasks] & (highest.value > solution.loglik[tasks] + CLEAR_GAIN)
    if is_higher.any():
        found = solve_again(engine, tasks[is_higher], highest.point[is_higher])
        keep_better(solution, tasks[is_higher], found, CLEAR_GAIN)


def _best_of_each(tasks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the number of each task's ladder with the highest value."""
    order = np.argsort(-values, kind="stable")
    return order[np.unique(tasks[order], return_index=True)[1]]
