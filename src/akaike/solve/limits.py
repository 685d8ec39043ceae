"""Sort the flat slots of a result into those that are redundant and those that head for a limit.

In ``a * b * x`` only the product matters, whatever the data. One of the two is *redundant*, and
does not count in k. A slot that is flat only at this result, such as the phase of a wave whose
amplitude is 0, still counts. The rule for a limit is in `boundary`; this file applies it where
several slots are flat at once.
"""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.boundary import FlatDirections, heads_for_limit, lowest_level
from akaike.solve.flatness import find_flat_directions
from akaike.solve.probes import probe_limit, typical_points
from akaike.solve.ranking import ranking_value
from akaike.solve.starts import Starts
from akaike.solve.thresholds import HELD_STEPS, TINY
from akaike.solve.verdicts import examine

# In log-likelihood. Holding redundant slots costs nothing, so a climb that loses more went astray.
_LOSS_FROM_HOLDING = 1e-6


def find_limits(
    engine: Engine, starts: Starts, tasks: np.ndarray, results: LaneResults, flat: FlatDirections
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots that head for a limit, and those that are redundant.

    Results with redundant slots are replaced, in place, by the maxima with those held.
    """
    at_limit = heads_for_limit(flat)
    redundant = _find_redundant(engine, starts, tasks, results, flat)

    # Without its redundant slots, the model may have a regular maximum.
    if len(rows := np.flatnonzero(redundant.any(-1))):
        hold = redundant[rows]
        held = engine.run(tasks[rows], results.point[rows], HELD_STEPS, hold=hold, damping=WARM)
        held = examine(engine, tasks[rows], held)
        as_high = ranking_value(held) > ranking_value(results[rows]) - _LOSS_FROM_HOLDING
        rows, held = rows[as_high], held[as_high]
        results[rows] = held
        at_limit[rows] = False
        if len(rows := rows[held.stop != Stop.REGULAR]):
            still_flat, _ = find_flat_directions(
                engine, starts, tasks[rows], results[rows], redundant[rows]
            )
            at_limit[rows] = heads_for_limit(still_flat)

    unexplained = ~at_limit.any(-1) & (results.stop != Stop.REGULAR)
    jointly = flat.either_way & ~redundant & unexplained[:, None]
    if len(rows := np.flatnonzero(jointly.sum(-1) > 1)):
        together = _head_for_infinity_together(
            engine, starts, tasks[rows], results[rows], jointly[rows], redundant[rows]
        )
        at_limit[rows[together]] = jointly[rows[together]]
    return at_limit, redundant


# The flat slots move by these multiples of their values: out to 4 times as far, and to as far on
# the opposite side of 0.
_RAY_MOVES = np.array([3.0, -5.0])
# In multiples of their values. If the slots come back below this as they adapt, then nothing
# shows that the likelihood is level further out.
_STAYS_OUT = 2


def _head_for_infinity_together(
    engine: Engine,
    starts: Starts,
    tasks: np.ndarray,
    results: LaneResults,
    is_flat: np.ndarray,
    hold: np.ndarray,
) -> np.ndarray:
    """Say where slots that are each flat head for infinity together, as in separation.

    The likelihood then stays level further out along their ray, but not on the opposite side.
    """
    typical_size = np.median(np.abs(typical_points(starts, tasks)), 1)
    ray = np.where(is_flat, results.point, 0.0)
    points = results.point[:, None] + _RAY_MOVES[:, None] * ray[:, None]
    floor = lowest_level(results.value, results.rounding_error)[:, None]
    level_out, level_opposite = (engine.values(tasks, points, None) > floor).T

    # Observations that are not at their own limit may need the slots to adapt.
    adapted = engine.run(tasks, points, probe_limit(engine), hold=hold[:, None])
    weight = np.nan_to_num(ray / typical_size**2, posinf=0.0, neginf=0.0)
    along_ray = (adapted.point * weight[:, None]).sum(-1) / (ray * weight).sum(-1, keepdims=True)
    level = adapted.value > floor
    adapts_out = level[:, 0] & (along_ray[:, 0] > _STAYS_OUT)
    adapts_opposite = level[:, 1] & (along_ray[:, 1] < 0)
    return (level_out & ~level_opposite) | (adapts_out & ~adapts_opposite)


# The scores are taken at several points, since at any one they may lack rank by accident: beside
# the result, by this share of the gap between two typical points; at some typical points; and at
# others shrunk towards 0, in case the likelihood saturates at the typical ones.
_BESIDE_RESULT = 0.05
_TYPICAL = slice(0, 4)
_SHRUNK = slice(4, 6)
_SHRINKAGE = 0.1
# As a share of the largest pivot of the scores, the pivots that count as 0. Scores by finite
# differences, or through a loop that stops at a tolerance, have fewer digits.
_RANK_TOLERANCE = 1e-11
_ROUGH_RANK_TOLERANCE = 1e-7


def _find_redundant(
    engine: Engine, starts: Starts, tasks: np.ndarray, results: LaneResults, flat: FlatDirections
) -> np.ndarray:
    """Choose flat slots to hold, one for each direction that is flat by structure.

    Such a direction changes no log-density at unrelated parameter values either, so the pointwise
    scores lack full rank everywhere.
    """
    is_flat, has_flat_everywhere = flat.either_way, flat.everywhere.any(-1)
    redundant = np.zeros(is_flat.shape, bool)
    rows = np.flatnonzero((is_flat.sum(-1) > 1) | has_flat_everywhere)
    if not len(rows):
        return redundant
    typical = typical_points(starts, tasks[rows])
    beside = results.point[rows, None] + _BESIDE_RESULT * (typical[:, :1] - typical[:, 1:2])
    points = np.concatenate([beside, typical[:, _TYPICAL], _SHRINKAGE * typical[:, _SHRUNK]], 1)
    for row, task_points in zip(rows, points, strict=True):
        task, slots = tasks[row], np.flatnonzero(is_flat[row])
        pointwise = engine.pointwise(np.full(len(task_points), task), task_points, scores=True)
        is_rough = engine.by_differences(task) or engine.loops
        tolerance = _ROUGH_RANK_TOLERANCE if is_rough else _RANK_TOLERANCE
        choices = [_dependent_slots(scores, tolerance) for scores in pointwise[:, 1 + slots]]
        choices_made = [choice for choice in choices if choice is not None]
        if choices_made:
            redundant[row, slots[min(choices_made, key=len)]] = True
    # The scores of a lone log-density lack rank anyway, which proves nothing at a limit.
    if engine.problem.density.pointwise_count < 2:
        redundant[~has_flat_everywhere] = False
    return redundant


def _dependent_slots(scores: np.ndarray, tolerance: float) -> np.ndarray | None:
    """Return the rows of slots x observations scores that the other rows span.

    Return None if no observation has finite scores.
    """
    from scipy.linalg import qr

    scores = scores[:, np.isfinite(scores).all(0)]
    if not scores.size:
        return None
    # Scale slots, observations and slots again, so that neither units nor outliers set the rank.
    for axis in (1, 0, 1):
        scores = scores / np.maximum(np.abs(scores).max(axis, keepdims=True), TINY)
    triangle, order = qr(scores.T, mode="r", pivoting=True)
    pivots = np.abs(np.diag(triangle))
    return order[np.count_nonzero(pivots > tolerance * pivots[0]) :]
