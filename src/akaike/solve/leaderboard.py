"""What a search has found so far: its best results, and how often the starts agreed on them."""

from typing import NamedTuple

import numpy as np

from akaike.engine.records import LaneResults, Stop
from akaike.solve.ranking import is_unfinished, ranking_value, same_maximum, same_value
from akaike.solve.thresholds import ROUGHLY_SAME

# The distinct results kept for each task. The lower ones are perturbed too, and on long data they
# may overtake the best once all rows count.
KEPT = 4

# A maximum is another one than the best if it is lower by this much log-likelihood, and this share
# of it. Both are ten times the tolerances of `same_value`, so that no near miss counts as one.
_OTHER_ABSOLUTE = 1e-4
_OTHER_RELATIVE = 1e-9
# In log-likelihood. Climbs to one limit end about this far apart, since each stops somewhere else.
_CREEP = 1e-3


class Rivals(NamedTuple):
    """For each task, the highest values other than that of its best result, or -inf."""

    maximum: np.ndarray
    result: np.ndarray  # any that is finished, so also a limit or a plateau


class Leaderboard:
    """The records of a search, with a row for each of its tasks.

    Attributes:
        top: Tasks x the few best distinct results, in the order of `ranking_value`.
        regular: The highest regular maximum, unless all the first starts agreed.
        rejected: The highest result that is not sound.
        second_best: The value of the highest maximum other than the best.
        tried, defined, agreed: The independent starts so far, those of them that had a finite
            value, and those that reached the best result. A start that was made from an earlier
            result is no evidence for it, and does not count.
        is_covered: Whether a scan has tried all that could be higher than the best result.
        is_blank: Whether nothing has been recorded yet.
        found_in, stage: The stage that found the best result, and the last that ran.
    """

    def __init__(self, count: int, slots: int) -> None:
        self.top = LaneResults.nowhere((count, KEPT), slots)
        self.regular = LaneResults.nowhere((count,), slots)
        self.rejected = LaneResults.nowhere((count,), slots)
        self.second_best = np.full(count, -np.inf)
        self.tried, self.defined, self.agreed, self.found_in, self.stage = np.zeros((5, count), int)
        self.is_blank, self.is_covered = np.ones(count, bool), np.zeros(count, bool)

    @property
    def best(self) -> LaneResults:
        """A writable view of each task's best result."""
        return self.top[:, 0]

    def rivals(self) -> Rivals:
        top = self.top
        is_other = ~same_maximum(top, top[:, :1]) & ~is_unfinished(top)
        return Rivals(
            self.second_best, np.where(is_other, ranking_value(top), -np.inf)[:, 1:].max(1)
        )

    def record(self, rows: np.ndarray, results: LaneResults, independent: int) -> None:
        """Enter rows x starts results, of which the first ``independent`` count as evidence."""
        incumbent = self.top[rows, 0]
        pool = self.top[rows].beside(results)
        self.top[rows] = _distinct_best(pool)
        best = self.top[rows, 0]

        _keep_highest(self.rejected, rows, results, np.isinf(ranking_value(results)))

        # A new best result starts its count of agreement from 0.
        unchanged = same_maximum(incumbent, best) | _has_only_crept(incumbent, best)
        # Nor is it news that every climb is still rejected, as when the data are fitted exactly.
        unchanged |= np.isinf(ranking_value(best)) & np.isfinite(self.rejected.value[rows])
        agrees = same_maximum(results, self.top[rows, :1])
        self.found_in[rows] = np.where(unchanged, self.found_in[rows], self.stage[rows])
        self.agreed[rows[~unchanged]], self.is_covered[rows[~unchanged]] = 0, False
        self._count(rows, results.value[:, :independent], agrees[:, :independent])

        self.second_best[rows] = np.maximum(self.second_best[rows], _highest_other(pool, best))
        # A result with a measured error became regular only after it had stalled.
        is_regular = (pool.stop == Stop.REGULAR) & pool.is_sound & (pool.rounding_error == 0)
        _keep_highest(self.regular, rows, pool, is_regular)

    def record_unanimous(self, rows: np.ndarray, results: LaneResults, independent: int) -> None:
        """Do `record`'s work sooner, for first results that are all one regular maximum."""
        self.top[rows, 0] = results[np.arange(len(rows)), results.decrement.argmin(1)]
        self.tried[rows] = self.defined[rows] = self.agreed[rows] = independent
        self.is_blank[rows] = False

    def record_rough(
        self, rows: np.ndarray, values: np.ndarray, arrived: np.ndarray, independent: int
    ) -> None:
        """Count the rows x starts values of a race, whose leaders have been recorded already."""
        behind = self.top.value[rows, :1] - values
        self._count(rows, values[:, :independent], np.abs(behind[:, :independent]) < ROUGHLY_SAME)
        others = np.where(arrived & (behind > ROUGHLY_SAME), values, -np.inf)
        self.second_best[rows] = np.maximum(self.second_best[rows], others.max(1))

    def count_scans(self, rows: np.ndarray, scanned: LaneResults, covers: np.ndarray) -> None:
        """Count each row's scan as one independent start. ``covers`` says which missed nothing."""
        agrees = same_maximum(scanned, self.best[rows]) | _has_only_crept(scanned, self.best[rows])
        self._count(rows, scanned.value[:, None], agrees[:, None])
        self.is_covered[rows] = covers & agrees

    def take_counts(self, other: "Leaderboard") -> None:
        """Take over the evidence of a search of the same tasks on a sample of their rows."""
        self.tried, self.defined, self.agreed = other.tried, other.defined, other.agreed
        self.stage = other.stage

    def _count(self, rows: np.ndarray, values: np.ndarray, agrees: np.ndarray) -> None:
        self.tried[rows] += values.shape[1]
        self.defined[rows] += np.isfinite(values).sum(1)
        self.agreed[rows] += agrees.sum(1)
        self.is_blank[rows] = False


def _has_only_crept(incumbent: LaneResults, best: LaneResults) -> np.ndarray:
    """Say where the best result has merely moved on along a tail or a ridge, which is no news."""
    with np.errstate(invalid="ignore"):
        is_near = np.abs(best.value - incumbent.value) < _CREEP
    return is_near & incumbent.is_sound & (incumbent.stop != Stop.REGULAR)


def _highest_other(pool: LaneResults, best: LaneResults) -> np.ndarray:
    """Return the value of each task's highest maximum that is clearly below its best."""
    best_value = ranking_value(best)[:, None]
    is_maximum = (pool.stop == Stop.REGULAR) | (pool.stop == Stop.KINK)
    is_lower = pool.value < best_value - _OTHER_ABSOLUTE - _OTHER_RELATIVE * np.abs(best_value)
    return np.where(is_maximum & is_lower, pool.value, -np.inf).max(1)


def _keep_highest(
    record: LaneResults, rows: np.ndarray, results: LaneResults, eligible: np.ndarray
) -> None:
    values = np.where(eligible, results.value, -np.inf)
    higher = values.max(1) > record.value[rows]
    record[rows[higher]] = results[higher, values.argmax(1)[higher]]


def _distinct_best(pool: LaneResults) -> LaneResults:
    """Return the few best results of each task, with repeats of one maximum last."""
    values = ranking_value(pool)
    rows = np.arange(len(values))[:, None]
    order = np.argsort(-values, 1, kind="stable")
    ranked = values[rows, order]
    is_repeat = np.zeros(ranked.shape, bool)
    is_repeat[:, 1:] = same_value(ranked[:, 1:], ranked[:, :-1]) | np.isinf(ranked[:, 1:])
    distinct_first = np.argsort(is_repeat, 1, kind="stable")[:, :KEPT]
    return pool[rows, order[rows, distinct_first]]
