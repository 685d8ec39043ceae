"""Estimate a supremum where rounding error has cut short the climb towards it.

Further back along the way there is less rounding error, so both methods extrapolate from there.
`refine_tails` goes back in a straight line, and corrects the estimate that a tail already has.
`supremum_along_valleys` follows a valley that may bend, once it is known which slots head for a
limit.
"""

import numpy as np

from akaike.engine.engine import Engine
from akaike.engine.records import LaneResults, Stop
from akaike.solve.probes import covariance_of, probe_starts
from akaike.solve.ranking import supremum, uncertainty
from akaike.solve.thresholds import HELD_STEPS, ROUNDING_MARGIN

# In log-likelihood. With less left to gain, the error of a tail's own estimate is negligible.
_WORTH_REFINING = 1e-5
# In Newton steps, where the points lie. Each step back multiplies what is left to gain by e, so
# much further back a short series would no longer fit.
_STEPS_BACK = np.linspace(0, 6, 48)
# The fit that is tried first: to so many of the nearest points, with these powers.
_SHORT_STRETCH = 20
_SHORT_POWERS = np.array([0, 2, 3])
# The longer stretches have less rounding error, but need one more power.
_LONG_STRETCHES = (28, 38, 48)
_LONG_POWERS = np.array([0, 2, 3, 4])
# A longer stretch is used if its misfit is below this many times that of the short one. More than
# that is a sign that the series no longer fits.
_MISFIT_RATIO = 2


def refine_tails(
    engine: Engine,
    tasks: np.ndarray,
    results: LaneResults,
    here: LaneResults,
    tails: np.ndarray,
    blocks: int | None,
) -> None:
    """Correct, in place, what is left to gain along the marked tails.

    The error of value + decrement is a power series in the decrement that starts at its square,
    so the constant of a fitted series is the correction. ``here`` is an evaluation at the points.
    """
    rows = np.flatnonzero(tails & (results.decrement > _WORTH_REFINING))
    if not len(rows):
        return
    covariance = covariance_of(here[rows], engine.free(tasks[rows]))
    newton_step = (covariance @ here.gradient[rows, :, None]).mT
    points = results.point[rows, None] - _STEPS_BACK[:, None] * newton_step
    back = engine.run(tasks[rows], points, 0, blocks=blocks)
    left = np.nan_to_num(back.decrement / results.decrement[rows, None], posinf=0.0)[..., None]
    excess = back.value + back.decrement - supremum(results[rows])[:, None]
    # Rounding error grows as what is left to gain shrinks, so the latter is the weight.
    weighted_excess = left * excess[..., None]

    def fit_series(count: int, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight, target = left[:, :count], weighted_excess[:, :count]
        design = weight * (weight / weight.max(1, keepdims=True)) ** powers
        series = np.linalg.pinv(np.nan_to_num(design)) @ target
        return series[:, 0, 0], np.abs(design @ series - target).mean((1, 2))

    correction, short_misfit = fit_series(_SHORT_STRETCH, _SHORT_POWERS)
    series_fits = short_misfit < ROUNDING_MARGIN * uncertainty(results[rows])
    for count in _LONG_STRETCHES:
        longer, misfit = fit_series(count, _LONG_POWERS)
        correction = np.where(misfit < _MISFIT_RATIO * short_misfit, longer, correction)
    results.decrement[rows] += np.where(series_fits, correction, 0.0)


# The most slots to follow back for each result. They share a valley, so more add little.
_MAX_FOLLOWED_SLOTS = 3
# In factors of e, how far back each slot goes. Four points give two estimates, to be compared.
_FACTORS_BACK = np.arange(1.0, 5)
# Each step back must lose this many times as much as the one before. Aitken's formula divides by
# the difference of the losses, so it is unstable where they are alike.
_MIN_LOSS_RATIO = 1.5
# The two estimates must agree to this much log-likelihood, and so many rounding errors.
_ESTIMATES_AGREE = 1e-6
_ESTIMATES_AGREE_ROUNDING = 3
# In differences between the two estimates: how far a tail's own must be off to be replaced.
_TAIL_IS_OFF = 3


def supremum_along_valleys(
    engine: Engine, tasks: np.ndarray, results: LaneResults, hold: np.ndarray, heading: np.ndarray
) -> np.ndarray:
    """Return the suprema, with what is left to gain along the valleys that lead to a limit.

    ``heading`` is 1 or -1 for slots on their way to a limit, and 0 for the others. Each factor of
    e along the way gains a fixed share of what is left, so Aitken's formula gives the sum.
    """
    row, slot = np.nonzero((heading != 0) & (np.abs(heading).cumsum(-1) <= _MAX_FOLLOWED_SLOTS))
    covariance = covariance_of(results, engine.free(tasks) & ~hold)[row, slot]
    moves = np.where(
        engine.problem.space.bounded[slot, None],
        -heading[row, slot, None] * _FACTORS_BACK,
        results.point[row, slot, None] * np.expm1(-_FACTORS_BACK),
    )
    starts = probe_starts(engine, tasks[row], results.point[row], slot, covariance, moves)[:, -1]
    held = (hold[row] | (np.arange(engine.size) == slot[:, None]))[:, None]
    limit = min(HELD_STEPS, engine.options.max_steps)
    values = engine.run(tasks[row], starts, limit, hold=held).value

    losses = -np.diff(values)
    nearer, further = (values[:, :2] + losses[:, :2] ** 2 / np.diff(losses)).T
    error, rounding_error = np.abs(nearer - further), results.rounding_error[row]
    margin = ROUNDING_MARGIN * rounding_error
    usable = (losses[:, 1:] > _MIN_LOSS_RATIO * np.abs(losses[:, :-1])).all(1)
    usable &= error < _ESTIMATES_AGREE + _ESTIMATES_AGREE_ROUNDING * rounding_error
    usable &= further > results.value[row] - margin

    suprema = supremum(results)
    # A tail has an estimate already, which is the better one unless the valley bends.
    differs = np.abs(further - suprema[row]) > _TAIL_IS_OFF * error + margin
    usable &= (results.stop[row] != Stop.TAIL) | differs
    # Of several estimates for one result, that with the least error is written last.
    order = np.flatnonzero(usable)[np.argsort(-error[usable])]
    suprema[row[order]] = further[order]
    return suprema
