"""Finish a result that has steps, jumps, or knots on rows, which the general remedies do badly.

Newton's method can zigzag across a knot's kink for all its steps. And where rows are close, the
tiny moves that measure rounding error carry a step across some, so the jumps pass for noise.
Neither is needed if the maximum is regular once those slots are held.
"""

import numpy as np

from akaike.engine.engine import WARM
from akaike.engine.records import LaneResults, Stop
from akaike.solve.scans.dials import Dial
from akaike.solve.scans.trials import Trials
from akaike.solve.thresholds import HELD_STEPS, WORTHWHILE_GAIN
from akaike.tracing.sites import Role

# In standard errors. A climb must take a step or two to show that the curvature has settled.
_STEP_BACK = 0.01


def settled(trials: Trials, point: np.ndarray) -> LaneResults | None:
    """Return the one finished result near a point, or None if it is not of this kind."""
    breaks = [dial for dial in trials.dials if dial.role is Role.BREAK]
    if not (breaks or trials.jumping) or not np.isfinite(point).all():
        return None
    steps = [dial for dial in breaks if trials.is_step(dial, point)]
    kinks: list[Dial] = []
    best = _climb_held(trials, point[None], steps)
    # Those nearest to a row first, since the others cannot arrive until these are held.
    knots = [dial for dial in breaks if dial not in steps]
    for dial in sorted(knots, key=lambda dial: abs(_way_to_row(dial, best.point[0]))):
        if best.stop[0] == Stop.REGULAR:
            break
        here = best.point[0]
        on_row = dial.turned(here, np.array([dial.reading(here) + _way_to_row(dial, here)]))
        held = _climb_held(trials, on_row, [*steps, *kinks, dial])
        if held.value[0] > best.value[0] - WORTHWHILE_GAIN:
            best, kinks = held, [*kinks, dial]
    if best.stop[0] != Stop.REGULAR or not (steps or kinks or trials.jumping):
        return None

    free = trials.climb(best.point, trials.held(), HELD_STEPS, WARM)
    if free.value[0] > best.value[0] + WORTHWHILE_GAIN:
        return None
    none_held = np.zeros(len(point), bool)
    result = trials.climb(best.point, none_held, 0)
    # A sawtooth has a slope between its jumps. Mostly it leads to the rim of a piece.
    is_sloped = result.score_squares[0, trials.held()].any()
    if is_sloped:
        inside = trials.climb(best.point, none_held, HELD_STEPS, WARM)
        if inside.stop[0] == Stop.REGULAR:
            return inside
    result.stop[:] = Stop.KINK if kinks or is_sloped else Stop.STATIONARY
    return result


def _climb_held(trials: Trials, point: np.ndarray, dials: list[Dial]) -> LaneResults:
    hold = trials.held(*dials)
    result = trials.climb(point, hold, HELD_STEPS, WARM)
    if result.stop[0] != Stop.STATIONARY:
        return result
    back = np.nan_to_num(_STEP_BACK / np.sqrt(result.score_squares), posinf=0.0)
    again = trials.climb(result.point + np.where(hold, 0.0, back), hold, HELD_STEPS, WARM)
    return again if again.value[0] > result.value[0] - WORTHWHILE_GAIN else result


def _way_to_row(dial: Dial, point: np.ndarray) -> float:
    ways = np.nan_to_num(dial.positions - dial.reading(point), nan=np.inf)
    return float(ways[np.abs(ways).argmin()])
