"""Decide whether a result that is no regular maximum may count as a maximum at all.

`examine` gives each result a `Verdict`: noisy by `rounding`, diverged or a pole by `divergence`,
and otherwise sound. `apply_vetoes` adds the model's own objections. Only sound results are ranked.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults, Stop, Verdict
from akaike.solve.divergence import STEEP_NEAR_POLE, borders_a_pole, is_steep, mark_unbounded
from akaike.solve.extrapolation import refine_tails
from akaike.solve.ranking import is_unfinished, ranking_value
from akaike.solve.rounding import last_digits_move, measure_rounding
from akaike.solve.thresholds import WIDE_ROUNDING_MARGIN

# Both in log-likelihood. A rounding error above the first can stop a climb. If the Newton
# decrement is then above the second, the maximum is too far off for the value to stand for it.
_OBSTRUCTING_ERROR = 1e-3
_STEEP_DECREMENT = 1
# In log-likelihood. A tail with a smaller error is as good as exact, whatever the rounding.
_EXACT_TAIL_ERROR = 1e-12


def examine(
    engine: Engine,
    tasks: np.ndarray,
    results: LaneResults,
    blocks: int | None = None,
    to_beat: np.ndarray | float = -np.inf,
) -> LaneResults:
    """Measure each result's rounding error and give it a verdict, in place. Return the results.

    The costlier tests are kept for results above ``to_beat``, since no other can win.
    """
    here = engine.run(tasks, results.point, 0, blocks=blocks)
    digits = last_digits_move(engine, tasks, results.point)
    nearby = measure_rounding(engine, tasks, results, here, digits, blocks, to_beat)
    mark_unbounded(engine, tasks, results, here, digits, blocks)

    is_inside = np.isfinite(nearby).all((1, 2))
    on_edge = ~is_inside | is_steep(here, STEEP_NEAR_POLE).any(-1)
    leading = np.flatnonzero(on_edge & ~is_unfinished(results) & (ranking_value(results) > to_beat))
    if len(leading):
        borders = borders_a_pole(engine, tasks[leading], results[leading], blocks)
        results.verdict[leading[borders]] = Verdict.POLE

    results.verdict[_is_stopped_by_rounding(results)] = Verdict.NOISY
    results.stop[_is_false_tail(results)] = Stop.STILL_CLIMBING

    tails = (results.stop == Stop.TAIL) & is_inside
    results.value[tails] = nearby[tails].mean((1, 2))  # an average has less rounding error
    refine_tails(engine, tasks, results, here, tails, blocks)
    return results


def apply_vetoes(engine: Engine, tasks: np.ndarray, results: LaneResults) -> None:
    """Mark the tasks x starts results that the model itself rules out."""
    lanes = np.repeat(tasks, results.value.shape[1])
    vetoed = engine.is_degenerate(lanes, results.point.reshape(len(lanes), -1))
    results.verdict[vetoed.reshape(results.value.shape)] = Verdict.VETOED


def _is_stopped_by_rounding(results: LaneResults) -> np.ndarray:
    """Say which sound results lie on a steep slope that leads on upwards, out of reach."""
    error = results.rounding_error
    steep = results.decrement > _STEEP_DECREMENT + WIDE_ROUNDING_MARGIN * error
    stopped = (results.stop != Stop.STILL_CLIMBING) & (results.stop != Stop.TAIL)
    return results.is_sound & (error > _OBSTRUCTING_ERROR) & steep & stopped


def _is_false_tail(results: LaneResults) -> np.ndarray:
    """Say which sound tails have an error that rounding does not explain.

    A climb may only be cut short, and its limit taken on trust, where rounding bars the way.
    """
    explained = _EXACT_TAIL_ERROR + WIDE_ROUNDING_MARGIN * results.rounding_error
    return results.is_sound & (results.stop == Stop.TAIL) & (results.tail_error > explained)
