"""Help the probes along a valley that is straight in the parameters, and bent only by their slots.

In ``a + b * log(t - t0)`` with a distant ``t0``, ``a`` must cancel a multiple of ``b`` to many
digits. If ``b`` is positive, its slot is a logarithm, and Newton's method creeps around the bend
that this makes. With ``b`` held there is no bend, and the best ``b`` is the top of a parabola.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults
from akaike.solve.boundary import DISTANT, lowest_level
from akaike.solve.probes import probe_limit
from akaike.solve.thresholds import CONVERGED_DECREMENT

# As shares of the parameter's distance from its bound, the spacing of one parabola after another.
_SPACINGS = (0.5, 0.02)
# The most by which a parabola multiplies or divides that distance. No probe moves further.
_MOST_FACTOR = 500
# Newton steps and first damping for the slots that follow, which are linear and may be collinear.
_FOLLOWING_STEPS, _UNDAMPED = 10, 1e-9
# The most bounded slots of a valley that are tried. Each costs about as much as the probe.
_MOST_BENDS = 2


def retry_around_bends(
    engine: Engine,
    tasks: np.ndarray,
    probed: LaneResults,
    probes: LaneResults,
    points: np.ndarray,
    held: np.ndarray,
    in_valley: np.ndarray,
) -> None:
    """Try again, in place, the local probes that fell before the other slots had arrived.

    ``probes``, their starts ``points``, and ``held`` are moved slots x guesses x moves (x slots),
    and ``in_valley`` is moved slots x slots.
    """
    bounded, hold, local = (
        engine.problem.space.bounded,
        held[:, 0, 0],
        probes[:, :, : DISTANT.start],
    )
    fell = local.value.max(1) < probed.value[:, None]
    has_arrived = (local.decrement < CONVERGED_DECREMENT) & (
        local.value == local.value.max(1)[:, None]
    )
    is_level = local.value.max(1) > lowest_level(probed.value, probed.rounding_error)[:, None]
    wanted = fell & ~(has_arrived.any(1) & is_level) & np.isfinite(local.value).any(1)
    following = in_valley & ~hold
    bends = following & bounded & (following.sum(-1, keepdims=True) > 1)
    for turn in range(_MOST_BENDS):
        bend = bends & (bends.cumsum(-1) == turn + 1)
        moved, move = np.nonzero(wanted & bend.any(-1, keepdims=True))
        if not len(moved):
            return
        # A scale would grow to cover the misfit of each trial, and so spoil the parabola.
        stays = (hold | bend | (bounded & ~in_valley))[moved]
        point = points[moved, 0, move]
        for spacing in _SPACINGS:
            point = _top_of_parabola(engine, tasks[moved], point, bend[moved], stays, spacing)
        again = _follow(engine, tasks[moved], point, stays)
        again = engine.run(
            tasks[moved], again.point, probe_limit(engine), hold=hold[moved], damping=_UNDAMPED
        )
        higher = again.value > probes.value[moved, 0, move]
        probes[moved[higher], 0, move[higher]] = again[higher]


def _top_of_parabola(
    engine: Engine,
    tasks: np.ndarray,
    point: np.ndarray,
    bend: np.ndarray,
    stays: np.ndarray,
    spacing: float,
) -> np.ndarray:
    """Move the slot ``bend`` to where three climbs around it put the highest value."""
    moves = np.log1p(spacing * np.array([-1.0, 0, 1]))[:, None] * bend[:, None]
    trials = _follow(engine, tasks, point[:, None] + moves, stays[:, None])
    below, middle, above = trials.value.T
    curvature = 2 * middle - below - above
    factor = np.where(curvature > 0, 1 + spacing * (above - below) / (2 * curvature), 1.0)
    factor = np.clip(np.nan_to_num(factor, nan=1.0), 1 / _MOST_FACTOR, _MOST_FACTOR)
    return trials.point[:, 1] + np.log(factor)[:, None] * bend


def _follow(
    engine: Engine, tasks: np.ndarray, points: np.ndarray, stays: np.ndarray
) -> LaneResults:
    return engine.run(tasks, points, _FOLLOWING_STEPS, hold=stays, damping=_UNDAMPED)
