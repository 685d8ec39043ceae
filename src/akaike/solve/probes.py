"""Look around an end that is not plainly a maximum, by profiling the slots in doubt."""

from typing import NamedTuple

import numpy as np

from akaike.solve.engine import Engine
from akaike.solve.lanes import Ends, Stop
from akaike.solve.starts import Starts

_MOST_PROFILED = 16
_RUNGS = np.array([1.0, -1.0, 4.0, -4.0])
_FAR = 3
_STEPS = 40


class Profile(NamedTuple):
    """For tasks x slots: where the likelihood does not fall. And the best point that was met."""

    rises: np.ndarray  # it does not fall as the slot rises
    sinks: np.ndarray  # nor as it sinks
    flat: np.ndarray  # nor anywhere else that was tried
    best: Ends


def profile(
    engine: Engine, starts: Starts, tasks: np.ndarray, ends: Ends, hold: np.ndarray
) -> Profile:
    """Move each doubtful slot both ways and far away, and maximise over the others."""
    moving = engine.free(tasks) & ~hold
    far = starts.draw(tasks, 8, 1)
    here = engine.run(tasks, ends.point, 0, hold=hold)
    with np.errstate(all="ignore"):
        root = np.nan_to_num(ends.root) * moving[:, :, None]
        covariance = root @ root.mT
        variance = np.einsum("tii->ti", covariance)
        stride = _strides(engine, ends, far, (covariance @ here.gradient[..., None])[..., 0])
        expected = np.nan_to_num(stride**2 / (2 * variance))
    smooth = (ends.stop != Stop.KINK) & (ends.pivots > 0).all(-1)
    # Where the Hessian is singular to rounding, the variance is only a lower bound.
    unknown = (here.scale == 0) | (variance * here.scale > 1e11)
    expected = np.where(unknown | (ends.stop == Stop.KINK)[:, None], 0.0, expected)
    doubtful = moving & (expected < np.where(smooth, 0.5, 50.0)[:, None])
    rank = np.argsort(np.argsort(np.where(doubtful, expected, np.inf), 1, kind="stable"), 1)
    row, slot = np.nonzero(doubtful & (rank < np.clip(600 // engine.size, 2, _MOST_PROFILED)))
    # Slots beyond those that there is time to profile go by their curvature.
    rises, sinks, flat = np.tile(doubtful & (expected < 1e-4), (3, 1, 1))
    best = Ends.nowhere((len(tasks),), engine.size)
    if not len(row):
        return Profile(rises, sinks, flat, best)

    axis = np.eye(engine.size)[slot]
    with np.errstate(all="ignore"):
        ridge = covariance[row, slot] / variance[row, slot, None]
    ridge = np.where(np.isfinite(ridge) & (axis == 0), ridge, axis)
    moves = stride[row, slot, None] * _RUNGS
    moves = np.concatenate([moves, far[row, :_FAR, slot] - ends.point[row, slot, None]], 1)
    points = (
        ends.point[row, None, None]
        + moves[:, None, :, None] * np.stack([axis, ridge], 1)[:, :, None]
    )
    held = (hold[row] | (axis == 1))[:, None, None]
    found = engine.run(tasks[row], points, min(_STEPS, engine.options.max_steps), hold=held)

    floor = ends.value[row] - 1e-3 - 10 * ends.noise[row]
    level = found.value.max(1) > floor[:, None]
    # Four strides along a bounded slot can lead into rounding noise.
    near = level[:, :2] & (
        level[:, 2:4]
        | (engine.problem.space.bounded[slot] | (ends.stop[row] == Stop.TAIL))[:, None]
    )
    # A fall on both sides, however slight, makes a maximum, if the probes did reach the top.
    first = found[:, :, :2]
    arrived = np.where(first.decrement < 1e-7, first.value, -np.inf).max(1)
    falls = first.value.max(1) < (ends.value[row] - 1e-5 - 100 * ends.noise[row])[:, None]
    near &= ~(falls & (arrived > first.value.max(1) - 1e-7)).all(1, keepdims=True)
    rises[row, slot], sinks[row, slot] = near.T
    flat[row, slot] = near.all(1) & (level | np.isinf(found.value.max(1)))[:, 4:].all(1)
    values = found.value.reshape(len(row), -1)
    order = np.argsort(values.max(1), kind="stable")
    best.rows[row[order]] = found.rows.reshape(*values.shape, -1)[order, values.argmax(1)[order]]
    return Profile(rises, sinks, flat, best)


def _strides(engine: Engine, ends: Ends, far: np.ndarray, newton_step: np.ndarray) -> np.ndarray:
    """Return a move of each slot that is large, whatever its units."""
    stride = 0.5 * np.maximum(np.abs(ends.point), np.median(np.abs(far), 1))
    stride = np.where(engine.problem.space.bounded, 1.5, stride)
    along_tail = ((ends.stop == Stop.TAIL) & (ends.noise > 1e-11))[:, None] & (
        np.abs(newton_step) > 0.01 * stride
    )
    return np.where(along_tail, np.minimum(stride, 1.5 * np.abs(newton_step)), stride)


def redundant(
    engine: Engine, starts: Starts, tasks: np.ndarray, ends: Ends, loose: np.ndarray
) -> np.ndarray:
    """Choose loose slots to hold, one for each direction that is flat by structure.

    Such a direction changes no term at unrelated parameter values either, so the scores of the
    terms lack full rank everywhere.
    """
    from scipy.linalg import qr

    far = starts.draw(tasks, 8, 1)
    wobble = 0.05 * (far[:, :1] - far[:, 1:2])
    points = np.concatenate([ends.point[:, None] + wobble, far[:, :4], 0.1 * far[:, 4:6]], 1)
    chosen = np.zeros(loose.shape, bool)
    for row, task in enumerate(tasks):
        slots = np.flatnonzero(loose[row])
        scores = engine.pointwise(np.full(points.shape[1], task), points[row], scores=True)
        precision = 1e-7 if engine.by_differences(task) or engine.loops else 1e-11
        best = None
        for matrix in scores[:, 1 + slots]:
            matrix = matrix[:, np.isfinite(matrix).all(0)]
            for axis in (1, 0, 1):
                matrix = matrix / np.maximum(
                    np.abs(matrix).max(axis, keepdims=True, initial=0), 1e-300
                )
            if matrix.size:
                triangle, order = qr(matrix.T, mode="r", pivoting=True)
                pivots = np.abs(np.diag(triangle))
                spare = order[np.count_nonzero(pivots > precision * pivots[0]) :]
                best = spare if best is None or len(spare) < len(best) else best
        if best is not None:
            chosen[row, slots[best]] = True
    return chosen
