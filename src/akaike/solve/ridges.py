"""Find all the ridges of a result at once, however they bend and wherever they end.

A *ridge* is a curve of equal maxima that the model's structure makes, as the rotation of two
factors does. Profiles of single slots misread it: a slot that goes round a circle has a highest
value, and a ridge of two probabilities ends where one of them is 1. So ridges are found first.
The Hessian proposes them, a short walk confirms that they are level, and `redundancy` that they
are no accident of this result. One slot is then held for each.
"""

from typing import NamedTuple

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults
from akaike.solve.boundary import lowest_level
from akaike.solve.curvature import information_of, is_faint, null_directions
from akaike.solve.probes import large_steps, probe_limit
from akaike.solve.redundancy import redundant_by_scores
from akaike.solve.starts import Starts
from akaike.solve.thresholds import LOSS_FROM_HOLDING, ROUNDING_MARGIN

# A slot's part in a null direction of length 1. The first is the least that may be real, and
# those slots have their scores examined. Above the second it is no error of the Hessian.
_POSSIBLE_PART = 1e-5
_CLEAR_PART = 1e-3
# As a share of a probe step, the walk along a ridge. A longer one could pass the ridge's end.
_WALK = 0.1
# In units of a bounded slot, how far from its typical value a faint one is put back. Any nearer,
# and a climb could end at the other end of a short ridge.
_INSIDE = 3.0
# As a share of a probe step. A lone sum has no scores at its very maximum, where every slot would
# pass for idle, so climbs along the ridges start this far off.
_NUDGE = 1e-9
# A slot is far out if it is so many times beyond all of its typical values.
_FAR_OUT = 100
# Slots that head for infinity together are as high at this multiple of their values.
_ALONG_RAY = 4


class Ridges(NamedTuple):
    """For tasks x slots, a point on the ridges, the slots that move along them, and those held."""

    point: np.ndarray
    along: np.ndarray
    redundant: np.ndarray


def find_ridges(
    engine: Engine, starts: Starts, tasks: np.ndarray, results: LaneResults, typical: np.ndarray
) -> Ridges:
    """Return the ridges through these results. ``typical`` has their `typical_points`."""
    here = _away_from_bounds(engine, tasks, results, typical)
    step = large_steps(engine, here.point, typical)
    null, units = _null_directions(engine, tasks, here, typical)
    part, redundant = np.linalg.norm(null, axis=-1), _slots_to_hold(null)

    is_ridge = redundant.sum(-1) > 0
    if len(rows := np.flatnonzero(is_ridge)):
        walk = _walk(null[rows] * units[rows], step[rows])
        points = here.point[rows, None] + np.stack([walk, -walk], 1)
        hold = redundant[rows, None]
        walked = engine.run(tasks[rows], points, probe_limit(engine), hold=hold, damping=WARM)
        floor = results.value - LOSS_FROM_HOLDING - ROUNDING_MARGIN * results.rounding_error
        is_ridge[rows] = is_level = walked.value.min(1) > floor[rows]
        # A slot that is at its highest on the ridge stands still here, but not further along.
        if len(rows := rows[is_level]):
            there = engine.run(tasks[rows], walked.point[is_level, 0], 0)
            null_there, _ = _null_directions(engine, tasks[rows], there, typical[rows])
            part[rows] = np.maximum(part[rows], np.linalg.norm(null_there, axis=-1))

    ridges = Ridges(here.point + _NUDGE * step, part > _CLEAR_PART, redundant)
    # The scores of a few sums lack rank anyway, so they prove nothing.
    has_scores = ridges.along.sum(-1) <= engine.problem.density.pointwise_count
    if len(rows := np.flatnonzero(is_ridge & has_scores)):
        among = part[rows] > _POSSIBLE_PART
        by_scores, involved = redundant_by_scores(
            engine, starts, tasks[rows], here.point[rows], among
        )
        is_ridge[rows] = by_scores.sum(-1) >= redundant[rows].sum(-1)
        ridges.along[rows] |= involved
    if len(rows := np.flatnonzero(is_ridge & ~has_scores)):
        along = ridges.along[rows]
        is_ridge[rows] = ~_may_be_valley(engine, tasks[rows], here[rows], typical[rows], along)
    ridges.along[~is_ridge] = ridges.redundant[~is_ridge] = False
    return ridges


def _null_directions(
    engine: Engine, tasks: np.ndarray, here: LaneResults, typical: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `null_directions` of the slots that are not faint, and a column of their units."""
    information = information_of(here)
    faint = is_faint(here, information, large_steps(engine, here.point, typical))
    among = engine.free(tasks) & ~faint
    units = np.where(among, np.abs(np.einsum("tii->ti", information)) ** -0.5, 0.0)
    return null_directions(information, among), units[..., None]


def _away_from_bounds(
    engine: Engine, tasks: np.ndarray, results: LaneResults, typical: np.ndarray
) -> LaneResults:
    """Evaluate the results, or points as high whose bounded slots are further from their bounds.

    At the end of a ridge one slot is faint, and the Hessian does not show what it cancels.
    """
    here = engine.run(tasks, results.point, 0)
    faint = is_faint(here, information_of(here), large_steps(engine, here.point, typical))
    at_bound = (
        (faint | _is_far_out(engine, here.point, typical))
        & engine.problem.space.bounded
        & engine.free(tasks)
    )
    if len(rows := np.flatnonzero(at_bound.any(-1))):
        middle = np.median(typical, 1)
        inside = np.clip(here.point, middle - _INSIDE, middle + _INSIDE)
        inside = np.where(at_bound, inside, here.point)[rows]
        again = engine.run(tasks[rows], inside, probe_limit(engine))
        same = np.abs(again.value - results.value[rows]) < LOSS_FROM_HOLDING
        here[rows[same]] = engine.run(tasks[rows[same]], again.point[same], 0)
    return here


def _slots_to_hold(null: np.ndarray) -> np.ndarray:
    """Mark one slot for each null direction: in turn, that which moves most along those left."""
    rows, held = np.arange(len(null)), np.zeros(null.shape[:2], bool)
    count = null.any(1).sum(-1)
    for done in range(count.max()):
        slot = np.linalg.norm(null, axis=-1).argmax(-1)
        held[rows, slot] |= done < count
        stopped = null[rows, slot, :, None]
        null = null - np.nan_to_num(null @ stopped * stopped.mT / (stopped.mT @ stopped))
    return held


def _walk(directions: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Return a short move that goes along all of tasks x slots x directions at once."""
    in_steps = np.nan_to_num(directions / step[..., None], posinf=0.0, neginf=0.0)
    in_steps = np.nan_to_num(in_steps / np.abs(in_steps).max(1, keepdims=True)).sum(-1)
    return _WALK * step * in_steps


def _may_be_valley(
    engine: Engine, tasks: np.ndarray, here: LaneResults, typical: np.ndarray, along: np.ndarray
) -> np.ndarray:
    """Say where a level direction may only be the far end of a valley that leads to a limit."""
    is_far_out = (_is_far_out(engine, here.point, typical) & along).any(-1)
    on_ray = engine.values(tasks, np.where(along, _ALONG_RAY, 1) * here.point, None)
    return is_far_out | (on_ray > lowest_level(here.value, here.rounding_error))


def _is_far_out(engine: Engine, point: np.ndarray, typical: np.ndarray) -> np.ndarray:
    margin = np.log(_FAR_OUT)
    return np.where(
        engine.problem.space.bounded,
        (point < typical.min(1) - margin) | (point > typical.max(1) + margin),
        np.abs(point) > _FAR_OUT * np.abs(typical).max(1),
    )
