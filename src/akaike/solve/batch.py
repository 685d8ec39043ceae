"""Solve any number of tasks. A few are searched in full, and show what the rest need."""

from collections.abc import Callable

import numpy as np

from akaike.engine.engine import WARM, Engine, Options
from akaike.engine.records import LaneResults, Stop
from akaike.problem import Problem, Solution, Status, Tasks, reasons
from akaike.solve.forecast import LESSONS, MOST_SLOTS, Forecast
from akaike.solve.multistart import STAGES, Multistart
from akaike.solve.rounding import same
from akaike.solve.starts import Starts
from akaike.solve.status import judge, regular_solution

_PILOTS = 12
_SMALL_BATCH = 32
_NEAR = 10.0  # a second maximum this close may be the first in another data set
_SEARCH_BYTES = 1 << 26
_SLICE_BYTES = 1 << 24
_SLICE_WORK = 2e8  # tasks x work, which comes to a few seconds at most
_QUICK_STEPS = 40

Advance = Callable[[int], None]


def solve(
    problem: Problem,
    tasks: Tasks,
    options: Options,
    warm_starts: np.ndarray | None = None,
    advance: Advance = lambda count: None,
) -> Solution:
    """Maximise every task. ``warm_starts`` are tasks x slots points that are probably near the maxima."""
    engine = Engine(problem, tasks, options)
    engine.heartbeat = lambda: advance(0)
    batch = _Batch(engine, warm_starts, advance)
    everything = np.arange(engine.count)
    if options.optimizer is None and (exact := problem.closed_form(tasks)):
        batch.solution = exact
        everything = everything[exact.status == Status.FAILED]
        advance(engine.count - len(everything))
    with np.errstate(all="ignore"):
        if engine.size == 0:
            return _without_parameters(engine)
        if len(everything) <= _SMALL_BATCH or options.starts or options.optimizer is not None:
            batch.search(everything)
        else:
            batch.learn_then_solve(everything)
    engine.hints.relabel(problem, tasks, batch.solution)
    return batch.solution


class _Batch:
    def __init__(self, engine: Engine, warm_starts: np.ndarray | None, advance: Advance) -> None:
        self.engine, self.warm_starts, self.advance = engine, warm_starts, advance
        self.solution = Solution.empty(engine.count, engine.size)
        self.pooled: np.ndarray | None = None
        self.forecast: Forecast | None = None
        self.lane_bytes = 8 * (engine.size + 4) ** 2

    def search(self, tasks: np.ndarray, stages: int = STAGES, counted: bool = True) -> np.ndarray:
        """Search tasks in full, also from where they are. Return their rivals and last stages."""
        engine, found = self.engine, [np.zeros((2, 0))]
        # A slice of searches fits in memory, and is soon over, so that progress shows.
        most = min(_SEARCH_BYTES // (400 * self.lane_bytes), 256, _SLICE_WORK / 50 / engine.work)
        for first in range(0, len(tasks), most := max(int(most), 1)):
            part = tasks[first : first + most]
            warm_starts = [each for each in [self.warm(part)] if each is not None]
            if np.isfinite(self.solution.loglik[part]).any():
                warm_starts.append(self.solution.point[part])
            search = Multistart(engine, part).run(
                np.stack(warm_starts, 1) if warm_starts else None, stages
            )
            self.solution.put(part, judge(search))
            self.advance(len(part) * counted)
            found.append(np.array([search.rival, search.stage]))
        return np.concatenate(found, 1)

    def warm(self, tasks: np.ndarray) -> np.ndarray | None:
        if self.warm_starts is not None:
            return np.broadcast_to(self.warm_starts, self.solution.point.shape)[tasks]
        return None if self.pooled is None else np.tile(self.pooled, (len(tasks), 1))

    def learn_then_solve(self, tasks: np.ndarray) -> None:
        engine, solution = self.engine, self.solution
        random = np.random.default_rng(engine.options.seed)
        chosen = np.sort(random.choice(len(tasks), _PILOTS, replace=False))
        pilots, rest = tasks[chosen], np.delete(tasks, chosen)
        rival, last_stage = self.search(pilots)
        engine.fallbacks[rest] = np.median(engine.fallbacks[pilots])
        is_plain = solution.status[pilots] == Status.OK
        plain = pilots[is_plain]
        if len(plain):
            self.pooled = _medoid(np.nan_to_num(solution.point[plain]))
        rugged = (rival > solution.loglik[pilots] - _NEAR)[solution.ranked[pilots]].any()
        own_too = None if rugged or not len(plain) else self.cheapest_starts(plain)
        if own_too is None:
            self.search(rest)
            return
        done = self.sweep(rest, own_too, plain)
        # Where the first stage always sufficed, an odd task gets one more, and no long search.
        stages = STAGES if last_stage[is_plain].any() else 2
        self.search(rest[~done], stages)
        if not engine.hints.concave:
            self.audit(rest[done], stages)

    def sweep(self, tasks: np.ndarray, own_too: bool, pilots: np.ndarray) -> np.ndarray:
        """Solve tasks from the cheap starts. Return which of them reached a regular maximum."""
        engine = self.engine
        done: list[np.ndarray] = []
        most = min(
            _SLICE_BYTES // self.lane_bytes, int(_SLICE_WORK / (engine.work * engine.blocks))
        )
        edges = np.arange(0, len(tasks), max(most, 1))[1:]
        learns = self.warm_starts is None and not own_too and engine.size <= MOST_SLOTS
        learns &= len(tasks) > 5 * LESSONS
        for part in np.split(tasks, np.union1d(edges, [LESSONS]) if learns else edges):
            ends = self.quick(part, own_too)
            if learns and not done:
                self.learn(part, ends, pilots)
            done.append((ends.stop == Stop.REGULAR) & ~engine.is_degenerate(part, ends.point))
            self.solution.put(part, regular_solution(engine, part, ends))
            self.advance(int(done[-1].sum()))
        return np.concatenate(done)

    def learn(self, tasks: np.ndarray, ends: LaneResults, pilots: np.ndarray) -> None:
        """Forecast starts from now on, if that takes the pilots to their maxima in fewer steps."""
        regular = ends.stop == Stop.REGULAR
        if regular.sum() < LESSONS / 2 or ends.steps[regular].mean() < 6:
            return
        seen = self.engine.run(tasks[regular], self.warm(tasks[regular]), 0)  # type: ignore[arg-type]
        plainly = self.quick(pilots, False)
        self.forecast = Forecast(seen, ends.point[regular])
        tried = self.quick(pilots, False)
        if not self.is_safe(pilots, tried) or tried.steps.mean() + 1.5 > plainly.steps.mean():
            self.forecast = None

    def is_safe(self, pilots: np.ndarray, ends: LaneResults) -> bool:
        """A start that ends badly is noticed and searched. Only a wrong maximum does harm."""
        regular = ends.stop == Stop.REGULAR
        right = same(ends.value, self.solution.loglik[pilots])
        return bool(regular.mean() > 0.7 and right[regular].all())

    def cheapest_starts(self, pilots: np.ndarray) -> bool | None:
        """Say whether tasks need a start of their own beside the warm one; None if both fail."""
        for own_too in (False, True):
            if self.is_safe(pilots, self.quick(pilots, own_too)):
                return own_too
        return None

    def quick(self, tasks: np.ndarray, own_too: bool) -> LaneResults:
        engine = self.engine
        limit = min(_QUICK_STEPS, engine.options.max_steps)
        starts = self.warm(tasks)
        assert starts is not None
        if self.forecast is not None:
            starts = self.forecast(engine.run(tasks, starts, 0))
        ends = engine.run(tasks, starts, limit, damping=WARM, max_loop_trips=10_000)
        if own_too:
            centres = Starts(engine, tasks).draw(tasks, 1, 0)[:, 0]
            own = engine.run(tasks, centres, limit, max_loop_trips=10_000)
            better = own.value > ends.value + np.where(own.stop == Stop.REGULAR, -1e-6, 1e-6)
            ends[better] = own[better]
        return ends

    def audit(self, tasks: np.ndarray, stages: int) -> None:
        """Search the tasks that look least like the rest, and more for as long as that pays."""
        if not len(tasks):
            return
        engine, solution = self.engine, self.solution
        n = np.nan_to_num(engine.problem.n[engine.tasks.dataset[tasks]], nan=1.0)
        sample = slice(None, None, len(tasks) // 500 + 1)
        traits = np.column_stack([solution.loglik[tasks] / n, np.nan_to_num(solution.point[tasks])])
        distance = np.abs(traits - np.median(traits[sample], 0))
        oddness = np.nan_to_num(distance / np.median(distance[sample], 0), posinf=0.0).max(1)
        queue, count = tasks[np.argsort(-oddness)], 6
        while len(queue):
            part, queue = queue[:count], queue[count:]
            before = solution.loglik[part]
            self.search(part, stages, counted=False)
            if same(before, solution.loglik[part]).all():
                break
            stages, count = STAGES, 3 * count


def _medoid(points: np.ndarray) -> np.ndarray:
    """Return the most central point. An average would blur maxima whose labels are swapped."""
    distance = np.abs(points - np.median(points, 0))
    return points[np.argmin((distance / (distance.mean(0) + 1e-300)).sum(1))]


def _without_parameters(engine: Engine) -> Solution:
    solution = Solution.empty(engine.count, 0)
    tasks = np.arange(engine.count)
    terms = engine.pointwise(tasks, solution.point)[:, 0]
    solution.loglik[:] = [
        sum(terms[task, at].sum() for at in engine.unpadded(task)) for task in tasks.tolist()
    ]
    solution.status[np.isfinite(solution.loglik)] = Status.OK
    failed = np.flatnonzero(~solution.ranked).tolist()
    solution.reasons = dict.fromkeys(failed, (reasons.Undefined(),))
    return solution
