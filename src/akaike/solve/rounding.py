"""Measure the rounding error in the log-likelihood at a point.

Rounding makes false maxima, which can lie far above the true one. A negative binomial that is
written with `gammaln` has such spikes where its size is above 1e13. They show in two ways:

1. Over tiny moves, a smooth function is a parabola. What no parabola explains is rounding error.
2. An expression such as ``1 - exp(-1e-13)`` is a step function, whose steps are too wide for a
   tiny move to cross. Changing the last digit of every operation reveals it.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.methods import jittering
from akaike.engine.records import LaneResults, Stop, Verdict
from akaike.solve.thresholds import LAST_DIGITS, MAX_ROUNDING_ERROR, NOTICEABLE_ROUNDING_ERROR

# In standard errors. Over much larger moves, the likelihood's own shape would pass for rounding.
_TINY_MOVE = 1e-6
# A standard error can be huge where the likelihood is flat. So it is taken to be at most 1 for a
# bounded slot, which is a logarithm, and at most the slot's size divided by this for another.
_UNITS_PER_SIZE = 10
# In units of a bounded slot. Moves of several times this must still be near the point.
_MAX_LAST_DIGITS_MOVE = 0.3

# The multiples of a move at which values are taken. They are uneven, since the rounding errors
# of evenly spaced numbers can be smooth.
_MULTIPLES = np.array([1.0, 1.9, 3.3, 4.1, 5.6, 6.7])
# Projects the values at those multiples onto what no parabola explains.
_BEYOND_PARABOLA = np.linalg.svd(np.vander(_MULTIPLES, 3))[0][:, 3:]
# In radians, about the golden angle. Slot i moves by the cosine of i times this, so that no two
# slots move alike, and their effects do not cancel.
_DIRECTION_ANGLE = 2.4

# In log-likelihood. Only a result that leads by more than this gets the second test, which has
# to be compiled. A smaller lead is a tie.
_LEAD_TO_TEST = 1e-6
# Nor does one whose Newton decrement is below the first, in log-likelihood, and whose pivots are
# all above the second, as shares of their slots' squared scores.
_SPENT_DECREMENT = 1e-8
_WIDE_VALLEY = 1e-3
# In log-likelihood. A value that the last digits of its operations change by more is noisy.
_MAX_LAST_DIGIT_EFFECT = 0.3
# That change is the worst of several, with the same error in every row, so it overstates the
# rounding error. It is divided by this.
_OVERSTATEMENT = 10
# A move that crosses the steps of a step function, in standard errors: so many times that change,
# but no more than leaves the likelihood a parabola.
_WIDE_MOVE_FACTOR = 100
_MAX_WIDE_MOVE = 0.1
# In standard errors. A smaller move would only repeat the first test.
_MIN_WIDE_MOVE = 10 * _TINY_MOVE


def measure_rounding(
    engine: Engine,
    tasks: np.ndarray,
    results: LaneResults,
    here: LaneResults,
    digits: np.ndarray,
    blocks: int | None,
    to_beat: np.ndarray | float,
) -> np.ndarray:
    """Set each result's ``rounding_error``, and its ``verdict`` to sound or noisy.

    ``here`` is an evaluation at the results' points, and ``digits`` their `last_digits_move`.
    Only results above ``to_beat`` get the second test. Return the values of the first, as
    tasks x sides x multiples.
    """
    largest = np.where(engine.problem.space.bounded, 1.0, np.abs(results.point) / _UNITS_PER_SIZE)
    standard_error = np.fmin(largest, 1 / np.sqrt(here.score_squares))
    move = np.maximum(_TINY_MOVE * standard_error, digits)
    nearby = _values_nearby(engine, tasks, results.point, move, blocks)
    error, noisy = _roughness(nearby)

    is_plain = _has_spent_slopes(results, here) & (error < NOTICEABLE_ROUNDING_ERROR)
    leading = np.flatnonzero((results.value > to_beat + _LEAD_TO_TEST) & ~noisy & ~is_plain)
    if len(leading):
        step_error, noisy[leading] = _error_of_steps(
            engine, tasks[leading], results.point[leading], standard_error[leading], blocks
        )
        error[leading] = np.maximum(error[leading], step_error)
    results.rounding_error[:] = error
    results.verdict[:] = np.where(noisy, Verdict.NOISY, Verdict.SOUND)
    return nearby


def _has_spent_slopes(results: LaneResults, here: LaneResults) -> np.ndarray:
    """Say which results are stationary, in no narrow valley, and so need no second test.

    Where a step function is off, its derivative is off by as much, which leaves a slope.
    """
    is_wide = (here.pivots > _WIDE_VALLEY * here.score_squares).all(-1)
    return (results.stop == Stop.STATIONARY) & is_wide & (here.decrement < _SPENT_DECREMENT)


def last_digits_move(engine: Engine, tasks: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the move of each slot that changes its parameter's last digits.

    Next to a bound that is not 0, the move is large.
    """
    problem, datasets = engine.problem, engine.tasks.dataset[tasks]
    space, low, high = problem.space, problem.low[datasets], problem.high[datasets]
    natural = space.constrain(point, low, high)
    gap_to_bound = np.minimum(
        np.where(space.lower, natural - low, np.inf), np.where(space.upper, high - natural, np.inf)
    )
    near_bound = np.nan_to_num(LAST_DIGITS * np.abs(natural) / gap_to_bound)
    return np.maximum(LAST_DIGITS * np.abs(point), np.minimum(near_bound, _MAX_LAST_DIGITS_MOVE))


def _values_nearby(
    engine: Engine, tasks: np.ndarray, point: np.ndarray, move: np.ndarray, blocks: int | None
) -> np.ndarray:
    """Return tasks x sides x multiples values. A kink or an edge may lie between the sides."""
    move = move * np.cos(np.arange(engine.size) * _DIRECTION_ANGLE)
    offsets = np.array([_MULTIPLES, -_MULTIPLES])[..., None] * move[:, None, None]
    return engine.values(tasks, point[:, None, None] + offsets, blocks)


def _roughness(nearby: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rounding error on the rougher side, and whether the values are noisy."""
    variance = np.square((nearby - nearby[..., :1]) @ _BEYOND_PARABOLA).mean(-1)
    error = np.sqrt(np.where(np.isfinite(variance), variance, 0.0).max(1))
    # Past a true edge every value is lost. Values that come back were lost to rounding.
    comes_back = (np.diff(np.isfinite(nearby).astype(int)) > 0).any((1, 2))
    return error, comes_back | (error >= MAX_ROUNDING_ERROR)


def _error_of_steps(
    engine: Engine,
    tasks: np.ndarray,
    point: np.ndarray,
    standard_error: np.ndarray,
    blocks: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the error of a value that is a step function, and whether that makes it noisy."""
    effect = engine.run(tasks, point, 0, method=jittering, blocks=blocks).rounding_error
    error, noisy = effect / _OVERSTATEMENT, effect > _MAX_LAST_DIGIT_EFFECT
    # The rows' errors can also cancel in that effect, so it serves to size a move across steps.
    width = np.minimum(_WIDE_MOVE_FACTOR * effect, _MAX_WIDE_MOVE)
    wide = np.flatnonzero((width > _MIN_WIDE_MOVE) & ~noisy)
    if len(wide):
        move = width[wide, None] * standard_error[wide]
        across_steps = _values_nearby(engine, tasks[wide], point[wide], move, blocks)
        wide_error, noisy[wide] = _roughness(across_steps)
        error[wide] = np.maximum(error[wide], wide_error)
    return error, noisy
