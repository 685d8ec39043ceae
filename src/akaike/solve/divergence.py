"""Recognise points near which the likelihood has no upper limit.

In a *collapse* a scale shrinks to 0 around observations that are fitted exactly, as when one
component of a mixture settles on one value. At a *pole* an end of the support meets an
observation, and the density there is infinite, as for a shifted Weibull with a shape below 1.
A climb towards either goes on until floating point gives out, so the signs are those of that.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults, Stop, Verdict
from akaike.solve.ranking import ranking_value
from akaike.solve.thresholds import LAST_DIGITS, POLE_STEPS

_SIDES = np.array([[1.0], [-1.0]])  # up, then down


def is_steep(here: LaneResults, share: float) -> np.ndarray:
    """Say which slots change the log-densities by 1 when they move by this share of their size."""
    return here.score_squares * (share * here.point) ** 2 > 1


# The squared sum of the scores, as a share of the sum of their squares. It is 0 at a maximum, and
# 1 if one observation has all of the score.
_ONE_SIDED_PULL = 0.5


def is_pulled(here: LaneResults) -> np.ndarray:
    """Say where a few observations all pull a slot one way, as they do next to a pole."""
    return here.gradient**2 > _ONE_SIDED_PULL * here.score_squares


# Shares of a slot's size, for `is_steep`. The first is so near the last digits that a pull there
# is a pole. The second can also be an edge, or precise data far from 0, so it calls for a test.
_STEEP_AT_POLE = 1e-12
STEEP_NEAR_POLE = 1e-8


def mark_unbounded(
    engine: Engine,
    tasks: np.ndarray,
    results: LaneResults,
    here: LaneResults,
    digits: np.ndarray,
    blocks: int | None,
) -> None:
    """Set the verdict of the results that have diverged or reached a pole.

    Their rounding must have been measured. ``here`` is an evaluation at their points, and
    ``digits`` their `last_digits_move`.
    """
    diverged = _is_collapsing(engine, results, here, digits)
    pole = (is_steep(here, _STEEP_AT_POLE) & is_pulled(here)).any(-1)
    pole &= results.stop != Stop.STILL_CLIMBING
    may_be_pole = is_steep(here, STEEP_NEAR_POLE).any(-1) | (here.stop == Stop.UNDEFINED)
    suspect = np.flatnonzero(may_be_pole & ~diverged & ~pole & np.isfinite(results.value))
    if len(suspect):
        pole[suspect] = is_pole(engine, tasks[suspect], results.point[suspect], blocks)
    diverged |= _climbs_to_overflow(engine, tasks, results, blocks)
    results.verdict[pole] = Verdict.POLE
    results.verdict[diverged] = Verdict.DIVERGED


# In squared log-likelihood. If a slot's last digits change the log-densities by this much, then
# a scale is as small as the spacing of floating-point numbers.
_LAST_DIGITS_MATTER = 0.1
# A logarithm this large, a factor of 1e43, is beyond the usual units of data.
_HUGE_LOGARITHM = 100
# In log-likelihood: the slope along such a logarithm, times the logarithm. A collapse onto one
# observation has a slope of 1, and so gives 100 or more, while a limit gives nearly 0.
_STEADY_GAIN = 10
# Squared scores this large mean a standard error of 1e-60, which no usual units of data give.
_HUGE_SCORE_SQUARES = 1e120
# In units of a bounded slot. If its parameter's last digits are worth this much, then the
# parameter equals its bound to about 13 digits.
_ON_BOUND_MOVE = 0.01
# In log-likelihood per unit of a bounded slot. Towards a finite limit the slope vanishes, and in
# a collapse it stays at about the number of observations that are fitted exactly.
_ON_BOUND_SLOPE = 0.1
# In log-likelihood. A result with a smaller Newton decrement is stationary, however extreme.
_RISING_DECREMENT = 1e-6


def _is_collapsing(
    engine: Engine, results: LaneResults, here: LaneResults, digits: np.ndarray
) -> np.ndarray:
    """Say which results still rise, though some slot is at the end of floating point."""
    space, units, point = engine.problem.space, engine.problem.density.units, results.point
    last_digits_matter = here.score_squares * (LAST_DIGITS * point) ** 2 > _LAST_DIGITS_MATTER
    in_last_digits = last_digits_matter & (results.verdict == Verdict.NOISY)[:, None]

    # A collapse can also be smooth all the way. A slot without units may be the user's logarithm.
    has_no_units = (units.known[0] & ~units.powers[0].any(-1))[space.owners]
    # But one that is merely large also has a slope on the wall of a valley, with no pull one way.
    is_logarithm = space.bounded | (has_no_units & is_pulled(here))
    is_huge_logarithm = is_logarithm & (np.abs(point) > _HUGE_LOGARITHM)
    smooth = is_huge_logarithm & (here.gradient * point > _STEADY_GAIN)
    smooth |= here.score_squares > _HUGE_SCORE_SQUARES

    on_bound = space.bounded & (digits > _ON_BOUND_MOVE)
    pressing_on_bound = on_bound & (np.abs(here.gradient) > _ON_BOUND_SLOPE)

    has_sign = (in_last_digits | smooth | pressing_on_bound).any(-1)
    return has_sign & (results.decrement > _RISING_DECREMENT)


# A bounded slot is a logarithm, and the square of e^355 overflows. From here on the derivatives
# may be lost.
_NEAR_OVERFLOW = 300
# Such a slot is drawn back to this share of itself, which is by 30 or more.
_DRAWN_BACK = 0.9
# In log-likelihood. So far out, a finite limit loses nothing by that, and a collapse about 30.
_OVERFLOW_LOSS = 1


def _climbs_to_overflow(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None
) -> np.ndarray:
    """Say where the value shows a climb next to overflow, even if the slope is lost."""
    extreme = engine.problem.space.bounded & (np.abs(results.point) > _NEAR_OVERFLOW)
    climbs = np.zeros(len(tasks), bool)
    if len(rows := np.flatnonzero(extreme.any(-1))):
        drawn_back = results.point[rows] * np.where(extreme[rows], _DRAWN_BACK, 1)
        values = engine.values(tasks[rows], drawn_back, blocks)
        climbs[rows] = values < results.value[rows] - _OVERFLOW_LOSS
    return climbs


# Steps back from a pole, as shares of a slot's size. They are well above the last digits, and so
# small that a smooth part of the likelihood hardly changes.
_STEPS_FROM_POLE = [1e-9, 1e-8, 1e-7]
# In log-likelihood. At a pole like x^-a a tenfold step costs 2.3 a, so this finds a above 0.0005.
_MIN_POLE_COST = 1e-3
# As a share of the first cost. On a smooth slope, the second step costs ten times the first.
_EQUAL_COSTS = 0.2


def is_pole(engine: Engine, tasks: np.ndarray, point: np.ndarray, blocks: int | None) -> np.ndarray:
    """Say where each tenfold step back costs the same, as only at a pole, however weak."""
    steps = (_SIDES * _STEPS_FROM_POLE)[..., None]
    points = point[:, None, None, None] + _moves_by_size(engine, point)[:, :, None, None] * steps
    costs = -np.diff(engine.values(tasks, points, blocks))  # tasks x slots x sides x 2
    first, second = costs[..., 0], costs[..., 1]
    return ((first > _MIN_POLE_COST) & (np.abs(second - first) < _EQUAL_COSTS * first)).any((1, 2))


# The most slots on an edge to try for each result, since each costs two climbs for every slot.
_MAX_EDGE_SLOTS = 3
# As shares of a slot's size: how far the slot on the edge steps back, and how far another then
# moves. The first is the larger, so that the data stay possible.
_STEP_FROM_EDGE = 0.1
_STEP_ALONG_EDGE = 0.01


def borders_a_pole(
    engine: Engine, tasks: np.ndarray, results: LaneResults, blocks: int | None
) -> np.ndarray:
    """Say where an edge turns into a pole close by, as a GEV's does at a shape of -1."""
    sizes = _moves_by_size(engine, results.point)
    impossible = impossible_sides(engine, tasks, results.point, blocks)
    among_first = impossible.sum(-1).cumsum(-1) <= _MAX_EDGE_SLOTS
    row, slot, side = np.nonzero(impossible & among_first[..., None])
    borders = np.zeros(len(tasks), bool)
    if not len(row):
        return borders
    # The slot steps back, another moves a little, and the first returns to the edge alone.
    inside = results.point[row] - _STEP_FROM_EDGE * _SIDES[side] * sizes[row, slot]
    starts = inside[:, None] + _STEP_ALONG_EDGE * np.concatenate([sizes[row], -sizes[row]], 1)
    hold = (np.arange(engine.size) != slot[:, None])[:, None]
    returned = engine.run(tasks[row], starts, POLE_STEPS, hold=hold, blocks=blocks)
    highest = returned[np.arange(len(row)), returned.value.argmax(1)]
    higher = highest.value > results.value[row]
    if higher.any():
        poles = is_pole(engine, tasks[row[higher]], highest.point[higher], blocks)
        borders[row[higher][poles]] = True
    return borders


# As a share of a slot's size. It must cross the gap that a stalled climb leaves before an edge.
_STEP_OVER_EDGE = 1e-7


def impossible_sides(
    engine: Engine, tasks: np.ndarray, point: np.ndarray, blocks: int | None
) -> np.ndarray:
    """Say, for tasks x slots x (up, down), on which one side the data become impossible."""
    moves = _STEP_OVER_EDGE * _SIDES * _moves_by_size(engine, point)[:, :, None]
    impossible = np.isinf(engine.values(tasks, point[:, None, None] + moves, blocks))
    return impossible & ~impossible[..., ::-1]


def _moves_by_size(engine: Engine, point: np.ndarray) -> np.ndarray:
    """Return, for each slot, a move of that slot alone by its size: at least 1, if bounded."""
    return np.maximum(np.abs(point), engine.problem.space.bounded)[..., None] * np.eye(engine.size)


# In log-likelihood. A result with a smaller Newton decrement is near a maximum of its own.
_SLOPED_DECREMENT = 1e-3
# A share of a slot's size, for `is_steep`: a peak so narrow that five digits of a slot matter.
_STEEP_NEAR_COLLAPSE = 1e-5


def is_near_collapse(
    engine: Engine, tasks: np.ndarray, best: LaneResults, rejected: LaneResults
) -> np.ndarray:
    """Say where the best sound result is only a stall on the way to a collapse.

    That is so if a rejected result lies higher, and the best one still slopes, on a very narrow
    peak.
    """
    sloped = ~(best.decrement < _SLOPED_DECREMENT) | (best.stop == Stop.KINK)
    is_near = (rejected.value > best.value) & sloped
    suspect = np.flatnonzero(is_near)
    here = engine.run(tasks[suspect], best.point[suspect], 0)
    # Rows that are fitted exactly have no score, but their curvature shows how narrow the peak is.
    here.score_squares[:] = np.fmax(here.score_squares, np.abs(here.pivots))
    is_near[suspect] = is_steep(here, _STEEP_NEAR_COLLAPSE).any(-1)
    return is_near


# In log-density. An exact fit raises the mean by the first, and each one that changes by the
# second. If all of them change, one must also be above the third, a density of 150. Much smaller
# values would let the collapse of one component pass for an exact fit.
_EXACT_MEAN_GAIN = 3
_EXACT_EACH_GAIN = 1
_EXACT_LOG_DENSITY = 5


def fits_exactly(
    engine: Engine, tasks: np.ndarray, best: LaneResults, rejected: LaneResults
) -> np.ndarray:
    """Say where the rejected result raises every log-density that it changes.

    The collapse of one component leaves a finite maximum that is worth having. But where the
    model fits all the data exactly, the collapse is the fit.
    """
    count = max(engine.problem.density.pointwise_count, 1)
    with np.errstate(invalid="ignore"):
        far_higher = rejected.value > best.value + _EXACT_MEAN_GAIN * count
        exact = np.isfinite(ranking_value(best)) & far_higher & rejected.is_unbounded
    if len(rows := np.flatnonzero(exact)):
        collapsed = engine.pointwise(tasks[rows], rejected.point[rows])
        finite = engine.pointwise(tasks[rows], best.point[rows])
        unchanged = collapsed == finite
        all_rise = ((collapsed > finite + _EXACT_EACH_GAIN) | unchanged).all((1, 2))
        exact[rows] = all_rise & ((collapsed > _EXACT_LOG_DENSITY) | unchanged).any((1, 2))
    return exact
