"""Solve a large batch with a full search of only a few of its tasks, the *pilots*.

1. The pilots are drawn at random and searched in full.
2. If none has a second maximum near its best, and one cheap climb leads each to its maximum, then
   every other task gets only that climb. It starts at the most central of the pilots' maxima, or,
   in a very large batch, at a point that `learnt_starts` predicts.
3. Tasks whose climb ends at no regular maximum are searched in full.
4. So are those that look least like the rest, for as long as that finds higher maxima.
"""

from dataclasses import dataclass, replace

import numpy as np

from akaike import shortcuts
from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.problem import Status
from akaike.shortcuts import Shortcut
from akaike.solve.full_search import SLICE_WORK, FullSearch, lane_bytes
from akaike.solve.learnt_starts import StartsFromScores
from akaike.solve.multistart import MAX_STAGES
from akaike.solve.ranking import same_value
from akaike.solve.regular import store_if_regular
from akaike.solve.starts import Starts
from akaike.solve.stopping import FIRST_WIDE_STAGE
from akaike.solve.thresholds import TINY, WARM_STEPS

# Each pilot costs as much as dozens of cheap climbs. Twelve notice trouble that is common, but
# miss 70% of the time what only 3% of the tasks have.
_PILOTS = 12
# In log-likelihood. A second maximum this close may be the first in another data set.
_CLOSE_SECOND = 10.0
# The share of pilots that a cheap climb must bring to a regular maximum. Every other task pays for
# both the climb and a search.
_MIN_SUCCESS = 0.7

# The memory for the results of one slice of cheap climbs.
_SLICE_BYTES = 1 << 24
# Trips of a while loop in the model. A climb that needs more has strayed, and is left to a search.
_LOOP_TRIPS = 10_000
# In log-likelihood. Two climbs that end closer than this tie, and the one from the task's own
# start then wins if it is regular.
_TIE = 1e-6

# The first tasks are the training fits for learnt starts. The regression has 105 features at the
# most slots, so it needs some hundreds of fits, and with more slots it would need too many.
_TRAINING_FITS = 400
_MAX_LEARNT_SLOTS = 6
# Learning pays only if it serves many more tasks than it trains on.
_MIN_TASKS_TO_LEARN = 5 * _TRAINING_FITS
# If fewer training fits are regular, they are too few to learn from.
_MIN_REGULAR_FITS = _TRAINING_FITS / 2
# In mean steps of a climb. Shorter climbs leave nothing to save, and a saving must more than pay
# for the one evaluation that a prediction costs.
_MIN_STEPS_TO_LEARN = 6
_MIN_STEPS_SAVED = 1.5

# How many of the oddest tasks are searched first, and by what factor the number grows each time
# that this finds a higher maximum. Few are wasted if all is well, and few rounds are needed if not.
_FIRST_RECHECKED = 6
_RECHECK_GROWTH = 3
# About so many tasks give the medians that oddness is measured from. More would add only time.
_MEDIAN_SAMPLE = 500


@dataclass(frozen=True)
class _CheapClimb:
    """A way to solve a task without a search: one climb from its warm start.

    Attributes:
        with_own_start: Whether a second climb starts from a guess that the task's data give.
        learnt: Predicts a better start from an evaluation at the warm one.
    """

    search: FullSearch
    with_own_start: bool
    learnt: StartsFromScores | None = None

    def __call__(self, tasks: np.ndarray) -> LaneResults:
        engine = self.search.engine
        limit = min(WARM_STEPS, engine.options.max_steps)
        starts = self.search.warm_starts_of(tasks)
        if self.learnt is not None:
            starts = self.learnt(engine.run(tasks, starts, 0))
        results = engine.run(tasks, starts, limit, damping=WARM, max_loop_trips=_LOOP_TRIPS)
        if self.with_own_start:
            centres = Starts(engine, tasks).draw(tasks, 1, 0)[:, 0]
            second = engine.run(tasks, centres, limit, max_loop_trips=_LOOP_TRIPS)
            least_lead = np.where(second.stop == Stop.REGULAR, -_TIE, _TIE)
            better = second.value > results.value + least_lead
            results[better] = second[better]
        return results


def solve_with_pilots(search: FullSearch, tasks: np.ndarray) -> None:
    """Fill in the solution of these tasks."""
    engine, solution = search.engine, search.solution
    chosen = np.random.default_rng(engine.options.seed).choice(len(tasks), _PILOTS, replace=False)
    pilots, rest = tasks[np.sort(chosen)], np.delete(tasks, chosen)
    search.run(pilots)
    engine.fallbacks[rest] = np.median(engine.fallbacks[pilots])

    ok_pilots = pilots[solution.status[pilots] == Status.OK]
    has_common_start = search.warm_starts is None and len(ok_pilots) > 0
    if has_common_start:
        search.warm_starts = _medoid(np.nan_to_num(solution.point[ok_pilots]))
    has_close_second = search.second_best[pilots] > solution.loglik[pilots] - _CLOSE_SECOND
    is_rugged = (has_close_second & solution.ranked[pilots]).any()
    climb = None if is_rugged or not len(ok_pilots) else _cheapest_safe_climb(search, ok_pilots)
    if climb is None:
        search.run(rest)
        return

    shortcuts.note(Shortcut.PILOTS)
    done = _climb_in_slices(climb, rest, ok_pilots, has_common_start)
    # Where stage 0 always sufficed, an odd task gets one more stage, and no wide one.
    stages = MAX_STAGES if search.last_stage[ok_pilots].any() else FIRST_WIDE_STAGE
    search.run(rest[~done], stages)
    if not engine.hints.concave and done.any():
        _recheck_outliers(search, rest[done], stages)


def _medoid(points: np.ndarray) -> np.ndarray:
    """Return the most central point. An average would blur maxima whose labels are swapped."""
    distance = np.abs(points - np.median(points, 0))
    return points[np.argmin((distance / (distance.mean(0) + TINY)).sum(1))]


def _cheapest_safe_climb(search: FullSearch, pilots: np.ndarray) -> _CheapClimb | None:
    for with_own_start in (False, True):
        climb = _CheapClimb(search, with_own_start)
        if _is_safe(climb(pilots), search.solution.loglik[pilots]):
            return climb
    return None


def _is_safe(results: LaneResults, maxima: np.ndarray) -> bool:
    """A climb that ends badly is noticed and searched. Only a wrong maximum does harm."""
    regular = results.stop == Stop.REGULAR
    return bool(regular.mean() > _MIN_SUCCESS and same_value(results.value, maxima)[regular].all())


def _climb_in_slices(
    climb: _CheapClimb, tasks: np.ndarray, pilots: np.ndarray, has_common_start: bool
) -> np.ndarray:
    """Give each task the cheap climb. Return which of them reached a regular maximum."""
    search, engine = climb.search, climb.search.engine
    fit_in_time = int(SLICE_WORK / (engine.work * engine.blocks))
    size = max(min(_SLICE_BYTES // lane_bytes(engine), fit_in_time), 1)
    cuts = np.arange(size, len(tasks), size)
    learns = (
        has_common_start
        and not climb.with_own_start
        and engine.size <= _MAX_LEARNT_SLOTS
        and len(tasks) > _MIN_TASKS_TO_LEARN
        and shortcuts.allows(Shortcut.LEARNT_STARTS)
    )
    if learns:
        cuts = np.union1d(cuts, [_TRAINING_FITS])
    done = []
    for number, part in enumerate(np.split(tasks, cuts)):
        results = climb(part)
        if learns and number == 0:
            climb = _with_learnt_starts(climb, part, results, pilots)
        done.append(store_if_regular(engine, part, results, search.solution))
        search.advance(int(done[-1].sum()))
    return np.concatenate(done)


def _with_learnt_starts(
    climb: _CheapClimb, tasks: np.ndarray, results: LaneResults, pilots: np.ndarray
) -> _CheapClimb:
    """Learn starts from these results, and use them if they bring the pilots home sooner."""
    search, regular = climb.search, results.stop == Stop.REGULAR
    if regular.sum() < _MIN_REGULAR_FITS or results.steps[regular].mean() < _MIN_STEPS_TO_LEARN:
        return climb
    evaluations = search.engine.run(tasks[regular], search.warm_starts_of(tasks[regular]), 0)
    learnt_climb = replace(climb, learnt=StartsFromScores(evaluations, results.point[regular]))
    before, after = climb(pilots), learnt_climb(pilots)
    saves_steps = after.steps.mean() + _MIN_STEPS_SAVED <= before.steps.mean()
    if not (saves_steps and _is_safe(after, search.solution.loglik[pilots])):
        return climb
    shortcuts.note(Shortcut.LEARNT_STARTS)
    return learnt_climb


def _recheck_outliers(search: FullSearch, tasks: np.ndarray, stages: int) -> None:
    """Search the tasks that look least like the rest, and more for as long as that pays."""
    solution = search.solution
    oddness = _oddness(search.engine, tasks, solution.loglik[tasks], solution.point[tasks])
    queue, count = tasks[np.argsort(-oddness)], _FIRST_RECHECKED
    while len(queue):
        part, queue = queue[:count], queue[count:]
        before = solution.loglik[part]
        search.run(part, stages, counted=False)
        if same_value(before, solution.loglik[part]).all():
            break
        stages, count = MAX_STAGES, _RECHECK_GROWTH * count


def _oddness(
    engine: Engine, tasks: np.ndarray, loglik: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Return how far each fit is from the others at most, in median absolute deviations."""
    n = np.nan_to_num(engine.problem.n[engine.tasks.dataset[tasks]], nan=1.0)
    features = np.column_stack([loglik / n, np.nan_to_num(points)])
    sample = slice(None, None, len(tasks) // _MEDIAN_SAMPLE + 1)
    distance = np.abs(features - np.median(features[sample], 0))
    return np.nan_to_num(distance / np.median(distance[sample], 0), posinf=0.0).max(1)
