"""Look around an end that is not plainly a maximum, by profiling the slots in doubt."""

from typing import NamedTuple

import numpy as np

from akaike.engine.engine import MANY_SLOTS, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.rounding import supremum
from akaike.solve.starts import Starts

_MOST_PROFILED = 16
_RUNGS = np.array([1.0, -1.0, 4.0, -4.0])
_FAR = 3
_STEPS = 40
_SINGULAR = 1e11  # a variance inflated by this much is lost to rounding


class FlatDirections(NamedTuple):
    """For tasks x slots: where the likelihood does not fall."""

    rises: np.ndarray  # it does not fall as the slot rises
    sinks: np.ndarray  # nor as it sinks
    flat: np.ndarray  # nor anywhere else that was tried


def profile(
    engine: Engine, starts: Starts, tasks: np.ndarray, ends: LaneResults, hold: np.ndarray
) -> tuple[FlatDirections, LaneResults]:
    """Move each doubtful slot both ways and far away, and maximise over the others.

    Also return the best point that was met.
    """
    moving = engine.free(tasks) & ~hold
    far = starts.draw(tasks, 8, 1)
    here = engine.run(tasks, ends.point, 0, hold=hold)
    covariance = _covariance(ends, moving)
    variance = np.einsum("tii->ti", covariance)
    inflation = variance * here.score_squares  # about 1 at an ordinary maximum
    stride = _strides(engine, ends, far, (covariance @ here.gradient[..., None])[..., 0])
    kink = (ends.stop == Stop.KINK)[:, None]
    # Where the Hessian is singular to rounding, the variance is only a lower bound.
    unknown = kink | (here.score_squares == 0) | (inflation > _SINGULAR)
    fall = np.where(unknown, 0.0, np.nan_to_num(stride**2 / (2 * variance)))
    concave = (ends.pivots > 0).all(-1, keepdims=True)
    # In a narrow valley that bends, the curvature overstates the fall along its floor.
    doubtful = moving & ((fall < np.where(concave, 0.5, 50.0)) | (inflation > 1e6))
    most = np.clip(600 // engine.size, 2, _MOST_PROFILED)
    crowded = (doubtful.sum(-1, keepdims=True) > most) | (engine.size >= MANY_SLOTS)
    # Among many, pass over those whose scores and curvature agree.
    doubtful &= ~(crowded & ~kink & (inflation > 1e-2) & (inflation < 1e3))
    # Slots beyond those that there is time to profile go by their curvature.
    rises, sinks, flat = np.tile(doubtful & (fall < 1e-4), (3, 1, 1))

    # There, a slot that shows its nature when moved alone is spared a profile.
    row, slot = np.nonzero(doubtful & crowded)
    if len(row):
        level, higher = _move_alone(engine, tasks[row], ends[row], slot, stride[row, slot])
        coupled = covariance[row, slot] ** 2 > 0.01 * variance[row, slot, None] * variance[row]
        plain = ~higher & ~level.all(-1) & (level.any(-1) | (coupled.sum(-1) <= 1))
        row, slot = row[plain], slot[plain]
        rises[row, slot], sinks[row, slot] = level[plain].T
        flat[row, slot] = doubtful[row, slot] = False

    rank = np.argsort(np.argsort(np.where(doubtful, fall, np.inf), 1, kind="stable"), 1)
    row, slot = np.nonzero(doubtful & (rank < most))
    best = LaneResults.nowhere((len(tasks),), engine.size)
    if not len(row):
        return FlatDirections(rises, sinks, flat), best
    moves = stride[row, slot, None] * _RUNGS
    moves = np.concatenate([moves, far[row, :_FAR, slot] - ends.point[row, slot, None]], 1)
    points = _guesses(engine, ends.point[row], slot, covariance[row, slot], moves)
    held = (hold[row] | (np.arange(engine.size) == slot[:, None]))[:, None, None]
    found = engine.run(tasks[row], points, min(_STEPS, engine.options.max_steps), hold=held)
    rises[row, slot], sinks[row, slot], flat[row, slot] = _read(engine, ends[row], slot, found)

    # Where terms cancel, the curvature can hide a slot that another drags along to its limit.
    cancels = (inflation > _SINGULAR).any(-1) & (ends.rounding_error > 1e-9)
    loose = rises | sinks
    moved = (
        np.abs(found.point[:, :, :2] - ends.point[row, None, None]) > stride[row, None, None] / 2
    )
    moved &= (found.value[:, :, :2] > _floor(ends)[row, None, None])[..., None]
    lead, led = np.nonzero(moved.any((1, 2)) & ~loose[row] & (loose & ~flat)[row, slot, None])
    rises[row[lead], led] = sinks[row[lead], led] = cancels[row[lead]]

    found = LaneResults(found.buffer.reshape(len(row), -1, found.buffer.shape[-1]), engine.size)
    order = np.argsort(found.value.max(1), kind="stable")
    best[row[order]] = found[order, found.value.argmax(1)[order]]
    return FlatDirections(rises, sinks, flat), best


def _read(
    engine: Engine, ends: LaneResults, slot: np.ndarray, found: LaneResults
) -> tuple[np.ndarray, ...]:
    """Say from slots x guesses x moves probes which slots may rise, may sink, or are flat."""
    values = found.value.max(1)
    level = values > _floor(ends)[:, None]
    # Four strides along a bounded slot can lead into rounding noise.
    noisy = engine.problem.space.bounded[slot] | (ends.stop == Stop.TAIL)
    near = level[:, :2] & (level[:, 2:4] | noisy[:, None])
    # A fall on both sides, however slight, makes a maximum, if the probes did reach the top.
    arrived = np.where(found.decrement < 1e-7, found.value, -np.inf).max(1) > values - 1e-7
    falls = values < (ends.value - 1e-5 - 100 * ends.rounding_error)[:, None]
    near &= ~(falls & arrived)[:, :2].all(1, keepdims=True)
    return *near.T, near.all(1) & (level | np.isinf(values))[:, len(_RUNGS) :].all(1)


def _move_alone(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, slot: np.ndarray, stride: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Say on which sides (up, down) each slot stays level, and whether it meets higher ground."""
    stride = np.maximum(stride, np.abs(ends.point[np.arange(len(slot)), slot]) / 2)
    moves = (stride[:, None] * _RUNGS)[..., None] * np.eye(engine.size)[slot, None]
    values = engine.values(tasks, ends.point[:, None] + moves, None)
    level = (values > _floor(ends)[:, None]).reshape(-1, 2, 2).all(1)
    return np.asarray(level), values.max(1) > supremum(ends) + 2e-7 + 10 * ends.rounding_error


def _covariance(ends: LaneResults, moving: np.ndarray) -> np.ndarray:
    root = np.nan_to_num(ends.cov_factor) * moving[:, :, None]
    return root @ root.mT


def _floor(ends: LaneResults) -> np.ndarray:
    """Return the value above which a probe counts as level."""
    return ends.value - 1e-3 - 10 * ends.rounding_error


def _guesses(
    engine: Engine, point: np.ndarray, slot: np.ndarray, covariance: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """Return slots x 3 x moves starts, in which the others stay, go straight, or go as powers.

    ``covariance`` is that with the moved slot. A valley that leads to infinity, such as that of a
    constant a * k, is straight in logarithms.
    """
    point, covariance, moves = point[:, None], covariance[:, None], moves[..., None]
    moved, real = np.arange(engine.size) == slot[:, None, None], ~engine.problem.space.bounded
    ridge = covariance / covariance.sum(-1, keepdims=True, where=moved)
    ridge = np.where(np.isfinite(ridge) & ~moved, ridge, moved)
    own = np.where(real, point * np.log1p(moves / point), moves)
    change = ridge * own.sum(-1, keepdims=True, where=moved)
    straight = point + moves * ridge
    bent = np.where(real, point * np.exp(change / point), point + change)
    bent = np.where(np.isfinite(bent) & ~moved, bent, straight)
    return np.stack([point + moves * moved, straight, bent], 1)


def _strides(
    engine: Engine, ends: LaneResults, far: np.ndarray, newton_step: np.ndarray
) -> np.ndarray:
    """Return a move of each slot that is large, whatever its units."""
    stride = 0.5 * np.maximum(np.abs(ends.point), np.median(np.abs(far), 1))
    stride = np.where(engine.problem.space.bounded, 1.5, stride)
    along_tail = ((ends.stop == Stop.TAIL) & (ends.rounding_error > 1e-11))[:, None] & (
        np.abs(newton_step) > 0.01 * stride
    )
    return np.where(along_tail, np.minimum(stride, 1.5 * np.abs(newton_step)), stride)


def runs_off(
    engine: Engine,
    starts: Starts,
    tasks: np.ndarray,
    ends: LaneResults,
    flat: np.ndarray,
    hold: np.ndarray,
) -> np.ndarray:
    """Say where slots that are each flat head for infinity together, as in separation.

    The likelihood then stays level further out along their ray, but not on the opposite side.
    """
    typical = np.median(np.abs(starts.draw(tasks, 8, 1)), 1)
    ray = np.where(flat, ends.point, 0.0)
    points = ends.point[:, None] + np.array([3.0, -5.0])[:, None] * ray[:, None]
    level = engine.values(tasks, points, None) > _floor(ends)[:, None]
    plainly = level[:, 0] & ~level[:, 1]
    # Terms that are not at their own limit may need the others to adapt.
    found = engine.run(tasks, points, min(_STEPS, engine.options.max_steps), hold=hold[:, None])
    weight = np.nan_to_num(ray / typical**2, posinf=0.0, neginf=0.0)
    along = (found.point * weight[:, None]).sum(-1) / (ray * weight).sum(-1, keepdims=True)
    level = found.value > _floor(ends)[:, None]
    return plainly | (level[:, 0] & (along[:, 0] > 2) & ~(level[:, 1] & (along[:, 1] < 0)))


def supremum_along(
    engine: Engine, tasks: np.ndarray, ends: LaneResults, hold: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    """Return the suprema, with what is left to gain along valleys that noise has cut short.

    ``heading`` is 1 or -1 for slots on their way to a limit. Further back there is little noise,
    and each step gains a fixed share of what is left, so Aitken's formula gives the sum.
    """
    row, slot = np.nonzero(heading * (np.abs(heading).cumsum(-1) <= 3))
    covariance = _covariance(ends, engine.free(tasks) & ~hold)[row, slot]
    steps = np.arange(1.0, 5)
    moves = np.where(
        engine.problem.space.bounded[slot, None],
        -heading[row, slot, None] * steps,
        ends.point[row, slot, None] * np.expm1(-steps),
    )
    points = _guesses(engine, ends.point[row], slot, covariance, moves)[:, -1]
    held = (hold[row] | (np.arange(engine.size) == slot[:, None]))[:, None]
    values = engine.run(tasks[row], points, min(100, engine.options.max_steps), hold=held).value
    gains = -np.diff(values)
    nearer, further = (values[:, :2] + gains[:, :2] ** 2 / np.diff(gains)).T
    error, noise = np.abs(nearer - further), ends.rounding_error[row]
    sound = (gains[:, 1:] > 1.5 * np.abs(gains[:, :-1])).all(1) & (error < 1e-6 + 3 * noise)
    sound &= further > ends.value[row] - 10 * noise
    limits = supremum(ends)
    # A tail has an estimate already, which is the better one unless the valley bends.
    sound &= (ends.stop[row] != Stop.TAIL) | (
        np.abs(further - limits[row]) > 3 * error + 10 * noise
    )
    order = np.flatnonzero(sound)[np.argsort(-error[sound])]
    limits[row[order]] = further[order]
    return limits


def redundant(
    engine: Engine, starts: Starts, tasks: np.ndarray, ends: LaneResults, loose: np.ndarray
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
