"""Where to put a probe: a climb with one slot held away from a result, while the others adapt.

Nothing here depends on the units of a slot. `flatness` and `extrapolation` run the probes.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults, Stop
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


def probe_steps(
    engine: Engine, results: LaneResults, typical: np.ndarray, newton_step: np.ndarray
) -> np.ndarray:
    """Return a move of each slot that is large, whatever its units."""
    size = np.maximum(np.abs(results.point), np.median(np.abs(typical), 1))
    step = np.where(engine.problem.space.bounded, _BOUNDED_STEP, _STEP_SHARE * size)
    is_rough_tail = (results.stop == Stop.TAIL) & (results.rounding_error > _TAIL_ROUNDING_ERROR)
    along_tail = is_rough_tail[:, None] & (np.abs(newton_step) > _MOVES_WITH_TAIL * step)
    return np.where(along_tail, np.minimum(step, _TAIL_STEP * np.abs(newton_step)), step)


def probe_starts(
    engine: Engine, point: np.ndarray, slot: np.ndarray, covariance: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """Return, for each ``slot`` and its ``moves``, three guesses of where the other slots go.

    They stay, or follow in a straight line, or follow as powers of the moved slot. The last suits
    a valley that leads to infinity, such as that of a constant a * k, which is straight in
    logarithms. ``covariance`` is that of every slot with the moved one. The shape returned is
    moved slots x guesses x moves x slots.
    """
    point, covariance, moves = point[:, None], covariance[:, None], moves[..., None]
    is_moved = np.arange(engine.size) == slot[:, None, None]
    is_real = ~engine.problem.space.bounded
    alone = point + moves * is_moved

    slope = covariance / covariance.sum(-1, keepdims=True, where=is_moved)
    slope = np.where(np.isfinite(slope) & ~is_moved, slope, is_moved)
    straight = point + moves * slope

    # A bounded slot is a logarithm already. Another is taken to its logarithm and back.
    log_moves = np.where(is_real, point * np.log1p(moves / point), moves)
    change = slope * log_moves.sum(-1, keepdims=True, where=is_moved)
    as_powers = np.where(is_real, point * np.exp(change / point), point + change)
    as_powers = np.where(np.isfinite(as_powers) & ~is_moved, as_powers, straight)
    return np.stack([alone, straight, as_powers], 1)
