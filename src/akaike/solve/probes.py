"""Where to put a probe: a climb with one slot held away from a result, while the others adapt.

Nothing here depends on the units of a slot. `flatness` and `extrapolation` run the probes. One
that falls only because the others could not follow is tried again.
"""

import numpy as np

from akaike.engine.engine import WARM, Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.boundary import DISTANT, NEAR, lowest_level
from akaike.solve.starts import Starts

# Newton steps for the other slots to adapt. They start near their best, and probes are many.
_PROBE_STEPS = 40

# Random starts that show what values a slot can take: enough for a median of its size.
_TYPICAL_POINTS = 8

# A probe step must be large, so that an ordinary parameter falls clearly, and yet not so large
# that the others cannot follow. For a bounded slot, which is a logarithm, it is a factor of 4.5.
_BOUNDED_STEP = 1.5
# For another slot, it is this share of its size, or of its typical size if that is larger.
_STEP_SHARE = 0.5

# In log-likelihood. With more rounding error than this, a long step along a tail may end in a
# region that rounding has spoilt.
_TAIL_ROUNDING_ERROR = 1e-11
# As a share of its probe step. A slot whose Newton step is larger moves with the tail.
_MOVES_WITH_TAIL = 0.01
# In Newton steps, the probe step of such a slot at most. Each divides the gain left by e.
_TAIL_STEP = 1.5


def probe_limit(engine: Engine) -> int:
    """Return the most steps of a probe."""
    return min(_PROBE_STEPS, engine.options.max_steps)


def typical_points(starts: Starts, tasks: np.ndarray) -> np.ndarray:
    """Return tasks x points x slots values on the scale of the data, unrelated to any result."""
    return starts.draw(tasks, _TYPICAL_POINTS, stage=1)


def covariance_of(results: LaneResults, moving: np.ndarray) -> np.ndarray:
    """Return the covariance of the moving slots, with 0 for the others and in place of NaN."""
    factor = np.nan_to_num(results.cov_factor) * moving[:, :, None]
    return factor @ factor.mT


def large_steps(engine: Engine, point: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return a move of each slot that is large, whatever its units."""
    size = np.maximum(np.abs(point), np.median(np.abs(typical), 1))
    return np.where(engine.problem.space.bounded, _BOUNDED_STEP, _STEP_SHARE * size)


def probe_steps(
    engine: Engine, results: LaneResults, typical: np.ndarray, newton_step: np.ndarray
) -> np.ndarray:
    """Return `large_steps`, shortened along a tail that rounding would spoil further on."""
    step = large_steps(engine, results.point, typical)
    is_rough_tail = (results.stop == Stop.TAIL) & (results.rounding_error > _TAIL_ROUNDING_ERROR)
    along_tail = is_rough_tail[:, None] & (np.abs(newton_step) > _MOVES_WITH_TAIL * step)
    return np.where(along_tail, np.minimum(step, _TAIL_STEP * np.abs(newton_step)), step)


def probe_starts(
    engine: Engine,
    tasks: np.ndarray,
    point: np.ndarray,
    slot: np.ndarray,
    covariance: np.ndarray,
    moves: np.ndarray,
) -> np.ndarray:
    """Return, for each ``slot`` and its ``moves``, two guesses of where the other slots go.

    They stay, or they follow by whichever of several laws gives the highest likelihood.
    ``covariance`` is that of every slot with the moved one. The shape returned is
    moved slots x guesses x moves x slots.
    """
    point, covariance, moves = point[:, None], covariance[:, None], moves[..., None]
    is_moved = np.arange(engine.size) == slot[:, None, None]
    is_real = ~engine.problem.space.bounded
    alone = point + moves * is_moved

    slope = covariance / covariance.sum(-1, keepdims=True, where=is_moved)
    slope = np.where(np.isfinite(slope) & ~is_moved, slope, is_moved)
    straight = point + moves * slope

    # A bounded slot is a logarithm already. Another is taken to its logarithm.
    log_move = np.where(is_real, np.log1p(moves / point), moves).sum(
        -1, keepdims=True, where=is_moved
    )
    by_log = slope * np.where(is_real, point, 1.0).sum(-1, keepdims=True, where=is_moved)
    curved = [
        _as_powers(point, is_real, by_log * log_move),
        _in_proportion(point, is_real, by_log, log_move),
        _in_proportion(point, is_real, -by_log, -log_move),
    ]
    laws = np.stack(
        [straight, *(np.where(np.isfinite(each) & ~is_moved, each, straight) for each in curved)], 1
    )
    best = engine.values(tasks, laws, None).argmax(1)[:, None, :, None]
    return np.concatenate([alone[:, None], np.take_along_axis(laws, best, 1)], 1)


def _as_powers(point: np.ndarray, is_real: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Follow a valley that is straight in logarithms, such as that of a constant a * k."""
    return np.where(is_real, point * np.exp(change / point), point + change)


def _in_proportion(
    point: np.ndarray, is_real: np.ndarray, slope: np.ndarray, log_growth: np.ndarray
) -> np.ndarray:
    """Follow a valley in which parameters grow in step, and others shrink as powers.

    A scale and a shift keep their sum as both grow, and that sum depends on where the data lie.
    Powers miss it by more the further the data are from 0. ``slope`` is by ``log_growth``.
    """
    linear = slope * np.expm1(log_growth)
    logarithms = np.where(slope > 0, np.log1p(linear), slope * log_growth)
    return point + np.where(is_real, linear, logarithms)


def retry_impossible(
    engine: Engine,
    tasks: np.ndarray,
    probes: LaneResults,
    points: np.ndarray,
    held: np.ndarray,
    typical: np.ndarray,
) -> None:
    """Start again from typical values, in place, the distant probes that had no finite value.

    From far along a valley no guess finds the way back, and that would pass for flatness.
    """
    moved, distant = np.nonzero(np.isinf(probes.value[:, :, DISTANT]).all(1))
    if len(moved):
        place, hold = (moved, 0, DISTANT.start + distant), held[moved, 0, 0]
        starts = np.where(hold[:, None], points[place][:, None], typical[moved])
        starts = starts[np.arange(len(moved)), engine.values(tasks[moved], starts, None).argmax(1)]
        probes[place] = engine.run(tasks[moved], starts, probe_limit(engine), hold=hold)


def retry_in_better_axes(
    engine: Engine,
    tasks: np.ndarray,
    probed: LaneResults,
    probes: LaneResults,
    held: np.ndarray,
    is_singular: np.ndarray,
) -> None:
    """Climb on, in place, from the local probes of slots that are singular and yet fell each way.

    So far along a valley, the others can only follow in axes along which the curvature is 1.
    """
    floor = lowest_level(probed.value, probed.rounding_error)
    fell = probes.value[:, :, NEAR].max((1, 2)) < floor
    if len(moved := np.flatnonzero(is_singular & fell)):
        local = probes[moved, :, : DISTANT.start]
        basis, limit = np.nan_to_num(local.cov_factor), probe_limit(engine)
        again = engine.run(
            tasks[moved], local.point, limit, hold=held[moved], basis=basis, damping=WARM
        )
        higher = again.value > local.value
        local[higher] = again[higher]
        probes[moved, :, : DISTANT.start] = local
