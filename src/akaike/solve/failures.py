"""Fill in the solution of a search that found no maximum: its status, last point and reason."""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults
from akaike.problem import Solution, Status, reasons
from akaike.solve.divergence import impossible_sides, is_pole
from akaike.solve.multistart import Multistart
from akaike.solve.ranking import is_unfinished
from akaike.solve.thresholds import TINY

# In units of a bounded slot, so a factor of 150. One that has moved less from the first start has
# not collapsed or exploded.
_FAR_TRAVELLED = 5


def mark_failure(search: Multistart, solution: Solution, row: int) -> None:
    """Mark a row as unbounded if a rejected result is the highest, and otherwise as failed."""
    engine, task, centre = search.engine, search.tasks[row], search.centre[row]
    best, rejected = search.board.best[row], search.board.rejected[row]
    unfinished = bool(is_unfinished(best))
    if rejected.value > (best.value if unfinished else -np.inf):
        last, status = rejected, Status.UNBOUNDED
        reason = _why_unbounded(engine, task, rejected, centre)
    else:
        last, status = best, Status.FAILED
        reason = _out_of_steps(engine, task, best) if unfinished else reasons.Undefined()
    solution.status[row] = status
    solution.reasons[row] = (reason,)
    solution.loglik[row] = last.value
    solution.point[row] = last.point if np.isfinite(last.value) else centre
    solution.cov_factor[row] = np.nan
    solution.agreed[row] = 0


def _out_of_steps(engine: Engine, task: int, last: LaneResults) -> reasons.Reason:
    """Blame the slot along which the likelihood still rises most."""
    slope = np.nan_to_num(last.gradient**2 / np.maximum(last.score_squares, TINY))
    steepest = np.argmax(slope * engine.free(np.array([task]))[0], keepdims=True)
    return reasons.OutOfSteps(engine.problem.space.entries_of(steepest))


def _why_unbounded(
    engine: Engine, task: int, last: LaneResults, centre: np.ndarray
) -> reasons.Reason:
    space, tasks = engine.problem.space, np.array([task])
    on_edge = impossible_sides(engine, tasks, last.point[None], None)[0].any(-1)
    if on_edge.any() and is_pole(engine, tasks, last.point[None], None)[0]:
        return reasons.AtPole(space.entries_of(on_edge))
    # Blame the bounded slot that went furthest, or else the most sensitive one.
    free = engine.free(tasks)[0]
    travel = np.abs(last.point - centre) * (space.bounded & free)
    blame = travel if travel.max() > _FAR_TRAVELLED else last.score_squares * free
    slot = np.argmax(blame, keepdims=True)
    return reasons.Diverges(space.entries_of(slot), grows=bool((last.point > centre)[slot].item()))
