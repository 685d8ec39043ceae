"""Compare the results of lanes: which is higher, and which are the same maximum.

A value is only as good as its rounding error, and along a tail it is short of the supremum. The
comparisons here allow for both.
"""

import numpy as np

from akaike.engine.records import LaneResults, Stop
from akaike.solve.thresholds import CONVERGED_DECREMENT, MAX_ROUNDING_ERROR, ROUNDING_MARGIN

# In uncertainties. A climb seeks out the points where rounding errs upwards, so an uncertain
# result must lead by far more than its typical error to beat a certain one.
_UNCERTAINTY_PENALTY = 20
# In log-likelihood. These break ties among results at one maximum: a regular result goes first,
# and an unfinished one last. They are too small to reorder different maxima.
_IRREGULAR_PENALTY = 1e-8
_UNFINISHED_PENALTY = 2e-7

# Two log-likelihoods are one maximum if they differ by less than the sum of these. The first, in
# log-likelihood, is far below what matters to a criterion. The second, a share of the value,
# allows for the rounding of a long sum.
_SAME_ABSOLUTE = 1e-5
_SAME_RELATIVE = 1e-10
# In uncertainties: how much further apart two uncertain results at one maximum may be.
_SAME_UNCERTAINTIES = 5


def supremum(results: LaneResults) -> np.ndarray:
    """Return the value, with what is left to gain along a tail."""
    return results.value + np.where(results.stop == Stop.TAIL, results.decrement, 0.0)


def uncertainty(results: LaneResults) -> np.ndarray:
    """Return the error of `supremum`."""
    tail_error = np.where(results.stop == Stop.TAIL, results.tail_error, 0.0)
    return np.maximum(results.rounding_error, tail_error)


def ranking_value(results: LaneResults) -> np.ndarray:
    """Return a cautious log-likelihood to rank by: -inf for a result that is no maximum at all."""
    cautious = supremum(results) - _UNCERTAINTY_PENALTY * uncertainty(results)
    cautious -= np.where(results.stop == Stop.REGULAR, 0.0, _IRREGULAR_PENALTY)
    cautious -= np.where(is_unfinished(results), _UNFINISHED_PENALTY, 0.0)
    return np.where(results.is_sound, cautious, -np.inf)


def is_unfinished(results: LaneResults) -> np.ndarray:
    """Say which sound results still have a slope that rounding does not explain."""
    stopped_short = (results.stop == Stop.STILL_CLIMBING) | (results.stop == Stop.STALLED)
    converged = results.decrement < CONVERGED_DECREMENT + ROUNDING_MARGIN * results.rounding_error
    return stopped_short & ~converged & results.is_sound


def same_value(
    first: np.ndarray, second: np.ndarray, slack: np.ndarray | float = 0.0
) -> np.ndarray:
    """Say whether two log-likelihoods are those of one maximum."""
    with np.errstate(invalid="ignore"):
        return np.abs(first - second) <= _SAME_ABSOLUTE + _SAME_RELATIVE * np.abs(second) + slack


def same_maximum(results: LaneResults, best: LaneResults) -> np.ndarray:
    """Say whether results are at the best one's maximum, as far as their errors let one tell."""
    error = uncertainty(results) + uncertainty(best)
    comparable = results.is_sound & best.is_sound & (error < MAX_ROUNDING_ERROR)
    slack = _SAME_UNCERTAINTIES * error + results.value_error + best.value_error
    return comparable & same_value(supremum(results), supremum(best), slack)
