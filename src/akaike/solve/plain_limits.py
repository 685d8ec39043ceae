"""Recognise, in a few evaluations, a result that is regular but for some slots at their limits.

That is the usual irregular result of a large model: a few transitions of a hidden Markov model
never happen, or a variance is 0. A limit is *plain* if its slot heads there alone, and cannot come
back without a loss that no other slot makes up for. Profiles would show the same, in thousands of
evaluations. Any result that is not so simple is left to them.
"""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.boundary import lowest_level
from akaike.solve.curvature import information_of, is_faint, null_directions
from akaike.solve.thresholds import (
    CONVERGED_DECREMENT,
    NOTICEABLE_ROUNDING_ERROR,
    WORTHWHILE_GAIN,
)

# Newton steps for the other slots to show that they are at a regular maximum already.
_SETTLING_STEPS = 4
# In log-likelihood. A slot is drawn back until its tail predicts the first loss, which is small
# enough for the others to respond linearly. The true loss must lie between the others.
_AIMED_LOSS = 1e-3
_LEAST_LOSS, _MOST_LOSS = 1e-6, 0.1
# The share of that loss which the other slots may make up for. On a ridge they make up for all.
_MADE_UP = 0.5
# A relative difference. Slots whose scores are proportional differ only by rounding.
_ALIKE = 1e-6


def find_plain_limits(
    engine: Engine, tasks: np.ndarray, results: LaneResults, hold: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """Return 1 or -1 for slots at a plain limit, or all 0 unless they alone make a task irregular.

    ``step`` has the probe steps.
    """
    here = engine.run(tasks, results.point, 0, hold=hold)
    information, moving = information_of(here), engine.free(tasks) & ~hold
    faint = is_faint(here, information, step) & moving
    curvature = np.einsum("tii->ti", information)
    is_plain = faint.any(-1) & (here.decrement < CONVERGED_DECREMENT)
    is_plain &= results.rounding_error < NOTICEABLE_ROUNDING_ERROR
    is_plain &= ((curvature > 0) & (here.gradient != 0)).all(-1, where=faint)
    is_plain &= ~null_directions(information, moving).any((1, 2))
    if engine.problem.density.pointwise_count > 1:  # the scores of a lone sum are all alike
        is_plain &= ~_have_one_effect(here, faint)

    if len(rows := np.flatnonzero(is_plain)):
        rest = engine.run(
            tasks[rows], here.point[rows], _SETTLING_STEPS, hold=(hold | faint)[rows], damping=WARM
        )
        is_plain[rows] = rest.stop == Stop.REGULAR
    row, slot = np.nonzero(faint & is_plain[:, None])
    if len(row):
        tail = here.gradient[row, slot], curvature[row, slot]
        outward = np.sign(tail[0]) * step[row, slot]
        moves = np.stack([outward, _move_back(*tail)], 1)
        points = here.point[row, None] + moves[..., None] * np.eye(engine.size)[slot, None]
        moved = engine.run(tasks[row], points, 0, hold=(hold | faint)[row, None])
        confirmed = _stays_level(moved[:, 0], here[row]) & _loses_for_good(moved[:, 1], here[row])
        is_plain[row[~confirmed]] = False
    return np.where(faint & is_plain[:, None], np.sign(here.gradient), 0.0)


def _have_one_effect(here: LaneResults, faint: np.ndarray) -> np.ndarray:
    """Say where two faint slots may have proportional scores, as both terms of a sum at 0 have.

    One of them would be redundant, and at a limit the curvature does not show that.
    """
    pull = np.sort(np.where(faint, here.gradient**2 / here.score_squares, np.nan), -1)
    return (np.diff(pull) < _ALIKE * pull[:, 1:]).any(-1)


def _move_back(slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Return the move that costs `_AIMED_LOSS` on an exponential tail with these derivatives."""
    newton_step = slope / curvature
    return -newton_step * np.log1p(_AIMED_LOSS / (slope * newton_step))


def _stays_level(further: LaneResults, here: LaneResults) -> np.ndarray:
    is_level = further.value > lowest_level(here.value, here.rounding_error)
    return is_level & (further.value < here.value + WORTHWHILE_GAIN)


def _loses_for_good(back: LaneResults, here: LaneResults) -> np.ndarray:
    """Say where a Newton step of the other slots would not regain what a move back has lost."""
    loss = here.value - back.value
    return (loss > _LEAST_LOSS) & (loss < _MOST_LOSS) & (back.decrement / 2 < _MADE_UP * loss)
