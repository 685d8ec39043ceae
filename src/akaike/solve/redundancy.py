"""Count the directions that are flat by the model's structure, from the rank of its scores.

In ``a * b * x`` only the product matters, whatever the data. One of the two is *redundant*, and
does not count in k. A slot that is flat only at this result, such as the phase of a wave whose
amplitude is 0, still counts. A redundant direction changes no log-density at unrelated parameter
values either, so the pointwise scores lack full rank everywhere.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.solve.starts import Starts
from akaike.solve.thresholds import TINY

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
# In those tolerances. A slot that is needed by less to span a redundant one has no part in that.
_LEAST_PART = 1e3


def redundant_by_scores(
    engine: Engine, starts: Starts, tasks: np.ndarray, point: np.ndarray, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the directions in which the scores of the slots ``among`` always cancel.

    Mark one slot for each direction, and then all the slots that take part.
    """
    redundant, involved = np.zeros((2, *among.shape), bool)
    # Starts of every scale would not do. At a nearly singular covariance the scores are rounding
    # error, which has full rank.
    typical = starts.likely(tasks, _SHRUNK.stop, stage=1)
    beside = point[:, None] + _BESIDE_RESULT * (typical[:, :1] - typical[:, 1:2])
    points = np.concatenate([beside, typical[:, _TYPICAL], _SHRINKAGE * typical[:, _SHRUNK]], 1)
    for row, (task, task_points) in enumerate(zip(tasks, points, strict=True)):
        slots = np.flatnonzero(among[row])
        pointwise = engine.pointwise(np.full(len(task_points), task), task_points, scores=True)
        is_rough = engine.by_differences(task) or engine.loops
        tolerance = _ROUGH_RANK_TOLERANCE if is_rough else _RANK_TOLERANCE
        choices = [_dependent_slots(scores, tolerance) for scores in pointwise[:, 1 + slots]]
        choices_made = [choice for choice in choices if choice is not None]
        if choices_made:
            spanned, spanning = min(choices_made, key=lambda choice: len(choice[0]))
            redundant[row, slots[spanned]] = involved[row, slots[spanning]] = True
    return redundant, redundant | involved


def _dependent_slots(scores: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the rows of slots x observations scores that others span, and those others.

    Return None if no observation has finite scores.
    """
    from scipy.linalg import qr, solve_triangular

    scores = scores[:, np.isfinite(scores).all(0)]
    if not scores.size:
        return None
    # Scale slots, observations and slots again, so that neither units nor outliers set the rank.
    for axis in (1, 0, 1):
        scores = scores / np.maximum(np.abs(scores).max(axis, keepdims=True), TINY)
    triangle, order = qr(scores.T, mode="r", pivoting=True)
    pivots = np.abs(np.diag(triangle))
    rank = np.count_nonzero(pivots > tolerance * pivots[0])
    parts = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    return order[rank:], order[:rank][(np.abs(parts) > _LEAST_PART * tolerance).any(1)]
