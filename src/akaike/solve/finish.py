"""Complete those of a stage's climbs that could still be the best.

A stage gives each start only a few steps, and many stop short. Finishing costs far more than
exploring, so it is kept for the leaders: slow climbs get more steps, results near the best get a
verdict, and stalled ones go to `nonsmooth`.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.nonsmooth import finish_stalled
from akaike.solve.ranking import is_unfinished, ranking_value, same_value
from akaike.solve.verdicts import examine

# Newton steps for each start. On NIST's problems the median climb takes 22. The few that take
# hundreds are continued only if they lead.
EXPLORING_STEPS = 100

# How many slow climbs of a task are continued, and what `max_steps` is divided by for them. A
# climb from the user's start deserves every step, but a random one may only be creeping to nowhere.
_SLOW_CLIMBS = 2
_RANDOM_START_DIVISOR = 8

# In log-likelihood. A result that is further behind the best is not examined: a tail has less
# than this left to gain.
_CONTENDING_WITHIN = 2

# In log-likelihood. An unfinished result must lead the finished ones by this to be worth the work.
_LEAD_TO_FINISH = 1e-7
# How many are finished in the first rounds; the last takes all that still lead. Finishing one
# raises the value to beat, which usually spares the rest.
_FINISHED_BY_ROUND = (2, 4)
# How many stalled results are finished even if they do not lead, so that enough can agree on a
# kink to end the search.
_FINISHED_AT_KINK = 6


def finish_contenders(
    engine: Engine,
    tasks: np.ndarray,
    results: LaneResults,
    incumbent: LaneResults,
    blocks: int | None,
    *,
    has_declared_start: bool,
    from_declared: int,
) -> None:
    """Finish, in place, the tasks x starts results that could beat each task's ``incumbent``.

    The first ``from_declared`` of them are climbs from the user's own starts.
    """
    lanes = np.broadcast_to(tasks[:, None], results.value.shape)
    best_regular = np.where(results.stop == Stop.REGULAR, ranking_value(results), -np.inf).max(1)
    to_beat = np.maximum(best_regular, ranking_value(incumbent))[:, None]
    not_vetoed = results.is_sound

    climbing = (results.stop == Stop.STILL_CLIMBING) & not_vetoed
    if climbing.any() and engine.options.max_steps > EXPLORING_STEPS:
        # A slow climb may still be behind, most of all the one from the user's own start.
        slow = highest(results, climbing & ~same_value(results.value, to_beat), _SLOW_CLIMBS)
        slow[:, :from_declared] |= climbing[:, :from_declared]
        limit = engine.options.max_steps // (1 if has_declared_start else _RANDOM_START_DIVISOR)
        results[slow] = engine.run(lanes[slow], results.point[slow], limit, blocks=blocks)

    contending = (results.stop != Stop.REGULAR) & (results.value > to_beat - _CONTENDING_WITHIN)
    contending &= not_vetoed
    if contending.any():
        each_to_beat = np.broadcast_to(to_beat, contending.shape)[contending]
        results[contending] = examine(
            engine, lanes[contending], results[contending], blocks, each_to_beat
        )
    _finish_leaders(engine, lanes, results, to_beat, incumbent.stop == Stop.KINK, blocks)


def _finish_leaders(
    engine: Engine,
    lanes: np.ndarray,
    results: LaneResults,
    to_beat: np.ndarray,
    has_kink: np.ndarray,
    blocks: int | None,
) -> None:
    """Finish the unfinished results that lead, a few at a time."""
    tried = np.zeros(lanes.shape, bool)
    for count in (*_FINISHED_BY_ROUND, lanes.shape[1]):
        unfinished = is_unfinished(results)
        best_finished = np.where(unfinished, -np.inf, ranking_value(results)).max(1, keepdims=True)
        waiting = unfinished & ~tried
        leading = waiting & (results.value > np.maximum(to_beat, best_finished) + _LEAD_TO_FINISH)
        # Around a kink every start stalls, and only those that are finished can agree.
        may_be_kink = (leading.any(1) | has_kink) & ~tried.any(1)
        stalled = may_be_kink[:, None] & waiting & (results.stop == Stop.STALLED)
        chosen = highest(results, leading, count) | highest(results, stalled, _FINISHED_AT_KINK)
        if not chosen.any():
            break
        results[chosen] = finish_stalled(engine, lanes[chosen], results[chosen], blocks)
        tried |= chosen


def highest(results: LaneResults, among: np.ndarray, count: int) -> np.ndarray:
    """Mark the ``count`` highest of each task's marked results."""
    order = np.argsort(np.where(among, -results.value, np.inf), 1, kind="stable")
    return among & (np.argsort(order, 1) < count)
