"""Series, with a value for each row, in which a missing wave or peak shows.

A model need not have residuals. The score of a level or a trend is one, and that of a scale is its
square. The columns themselves serve where the rows have no log-densities of their own.
"""

import numpy as np

from akaike.engine.records import LaneResults
from akaike.solve.scans.dials import Dial
from akaike.solve.scans.trials import Trials
from akaike.solve.thresholds import TINY

# The most slots whose scores are taken, and the most columns of a matrix. Each costs a transform.
_MOST_SERIES = 6
# In standard errors, the move that gives a score as a difference, with no further program.
_NUDGE = 1e-3
# A series may be shorter or longer than the site by this share, as lags and differences make it.
_MISMATCH = 0.25
# In standard deviations. One wild row has power at every frequency, so it is cut back to this.
_WILDEST = 6
# A series with less than this share of its size left is the time itself, or a constant.
_NOTHING_LEFT = 1e-8


def row_values(trials: Trials, points: np.ndarray, count: int) -> np.ndarray | None:
    """Return points x ``count`` rows: the weighted log-densities, if the rows have their own."""
    engine = trials.engine
    for places in engine.unpadded(trials.task):
        if places.ndim and _lines_up(max(places.shape), count):
            places = np.moveaxis(places, int(np.argmax(places.shape)), 0)
            values = engine.pointwise(np.full(len(points), trials.task), points)[:, 0]
            by_row = values[:, places.reshape(len(places), -1)].sum(-1)
            return _aligned(by_row, count) * _weights(trials, count)
    return None


def scores(trials: Trials, dial: Dial, best: LaneResults) -> np.ndarray:
    """Return series x rows: the scores of the slots that belong to no wave or peak."""
    slots = np.flatnonzero(trials.unattached & (best.score_squares > 0))[:_MOST_SERIES]
    moves = np.eye(len(best.point))[slots] * _NUDGE / np.sqrt(best.score_squares[slots, None])
    points = np.concatenate([best.point[None], best.point + moves])
    values = row_values(trials, points, len(dial.positions))
    return np.zeros((0, len(dial.positions))) if values is None else values[1:] - values[0]


def columns(trials: Trials, dial: Dial) -> np.ndarray:
    """Return series x rows: the columns that have the dial's rows."""
    problem, count = trials.engine.problem, len(dial.positions)
    data = problem.dataset(trials.engine.tasks.dataset[trials.task])
    series = [np.zeros((0, count))]
    for column in (np.asarray(data[name], float) for name in problem.density.columns):
        if column.ndim and _lines_up(len(column), count):
            series.append(_aligned(column.reshape(len(column), -1).T[:_MOST_SERIES], count))
    return np.concatenate(series)


def standardised(series: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Take the ``known`` series out of these, and scale what is left to a variance of 1."""
    series = np.nan_to_num(series, posinf=0, neginf=0)
    known = known / np.abs(known).max(1, keepdims=True, initial=TINY)
    left = series - np.linalg.lstsq(known.T, series.T)[0].T @ known
    sd = left.std(1, keepdims=True)
    varies = sd[:, 0] > _NOTHING_LEFT * np.abs(series).max(1)
    left = np.clip(left[varies] / sd[varies], -_WILDEST, _WILDEST)
    return (left - left.mean(1, keepdims=True)) / left.std(1, keepdims=True)


def highest_peaks(heights: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the highest local maxima, the highest first."""
    padded = np.r_[-np.inf, heights, -np.inf]
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    return peaks[np.argsort(-heights[peaks], kind="stable")[:count]]


def _lines_up(length: int, count: int) -> bool:
    return abs(length - count) <= _MISMATCH * count


def _aligned(series: np.ndarray, count: int) -> np.ndarray:
    """Line series up at their ends, since it is the first rows that lags use up."""
    return np.pad(series[:, -count:], ((0, 0), (max(count - series.shape[1], 0), 0)), "edge")


def _weights(trials: Trials, count: int) -> np.ndarray | float:
    weights = trials.engine.tasks.weights
    if weights is None or trials.engine.problem.lengths.shape[1] > 1:
        return 1.0
    return _aligned(weights(np.array([trials.task])), count)
