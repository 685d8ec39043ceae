"""Tell true maxima from those that rounding makes, and rank ends with that in mind."""

import numpy as np

from akaike.solve.engine import Engine
from akaike.solve.lanes import Ends, Stop
from akaike.solve.methods import shaking

NOISE_LIMIT = 0.2  # in the log-likelihood; an end with more is no maximum
# Uneven, since the rounding errors of evenly spaced numbers can be smooth.
_JITTER = np.array([1.0, 1.9, 3.3, 4.1, 5.6, 6.7])
_ROUGH = np.linalg.svd(np.vander(_JITTER, 3))[0][:, 3:]  # what no parabola explains


def merit(ends: Ends) -> np.ndarray:
    """Return a cautious log-likelihood to rank ends by: -inf for one that is no maximum at all."""
    cautious = supremum(ends) - 20 * _doubt(ends) - np.where(ends.stop == Stop.REGULAR, 0.0, 1e-8)
    cautious -= 2e-7 * is_unfinished(ends)
    return np.where(ends.noise < NOISE_LIMIT, cautious, -np.inf)


def agree(ends: Ends, best: Ends) -> np.ndarray:
    """Say whether ends are the same maximum as the best, as far as their noise lets one tell."""
    doubt = _doubt(ends) + _doubt(best)
    return (doubt < NOISE_LIMIT) & same(supremum(ends), supremum(best), 5 * doubt)


def same(first: np.ndarray, second: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
    """Say whether two log-likelihoods are one maximum."""
    with np.errstate(invalid="ignore"):
        return np.abs(first - second) <= 1e-5 + 1e-10 * np.abs(second) + slack


def _doubt(ends: Ends) -> np.ndarray:
    return np.maximum(ends.noise, np.where(ends.stop == Stop.TAIL, ends.doubt, 0.0))


def supremum(ends: Ends) -> np.ndarray:
    """Return the value, with what is left to gain along a tail."""
    return ends.value + np.where(ends.stop == Stop.TAIL, ends.decrement, 0.0)


def is_unfinished(ends: Ends) -> np.ndarray:
    """Say which ends still have a slope that rounding does not explain."""
    open_ = (ends.stop == Stop.RUNNING) | (ends.stop == Stop.STALLED)
    return open_ & ~(ends.decrement < 1e-7 + 10 * ends.noise) & (ends.noise < NOISE_LIMIT)


def vet(
    engine: Engine,
    tasks: np.ndarray,
    ends: Ends,
    blocks: int | None = None,
    bar: np.ndarray | float = -np.inf,
) -> Ends:
    """Measure the rounding noise in each value. It is infinite where the likelihood has run away.

    Rounding makes false maxima, far above the true one, and they show as noise: the value jumps
    when the point moves by a hair. Ends above ``bar`` also get a test that compiles.
    """
    centre = engine.run(tasks, ends.point, 0, blocks=blocks)
    digits = _last_digits(engine, tasks, ends.point)
    hair = np.where(engine.problem.space.bounded, 1.0, np.abs(ends.point) / 10)
    move = np.maximum(1e-6 * np.fmin(hair, 1 / np.sqrt(centre.scale)), digits)
    move *= np.cos(np.arange(engine.size) * 2.4)
    # Each side is taken alone, since there may be a kink or an edge between them.
    offsets = np.array([_JITTER, -_JITTER])[..., None] * move[:, None, None]
    near = engine.values(tasks, ends.point[:, None, None] + offsets, blocks)
    ends.noise[:] = _noise(near)
    # A staircase, such as 1 - exp(-1e-16), is smooth under a hair, but not under other rounding.
    if len(at := np.flatnonzero((ends.value > bar + 1e-6) & (ends.noise < NOISE_LIMIT))):
        shaken = engine.run(tasks[at], ends.point[at], 0, method=shaking, blocks=blocks).noise
        ends.noise[at] = np.maximum(
            ends.noise[at], np.where(shaken > 0.3, NOISE_LIMIT, shaken / 10)
        )
    ends.noise[_has_run_away(engine, tasks, ends, centre, digits, blocks)] = np.inf
    # A steep slope that only noise has stopped leads on upwards, out of reach.
    barred = (ends.noise > 1e-3) & (ends.decrement > 1 + 100 * ends.noise)
    ends.noise[barred & (ends.stop != Stop.RUNNING) & (ends.stop != Stop.TAIL)] += NOISE_LIMIT
    # A tail may only be cut short, and its limit taken on trust, where noise bars the way.
    ends.stop[(ends.stop == Stop.TAIL) & (ends.doubt > 1e-12 + 100 * ends.noise)] = Stop.RUNNING
    tails = (ends.stop == Stop.TAIL) & np.isfinite(near).all((1, 2))
    ends.value[tails] = near[tails].mean((1, 2))  # an average has less noise
    if len(at := np.flatnonzero(tails & (ends.decrement > 1e-5))):
        _extrapolate(engine, tasks, ends, centre, at, blocks)
    return ends


def _noise(near: np.ndarray) -> np.ndarray:
    rough = np.square((near - near[..., :1]) @ _ROUGH).mean(-1)
    noise = np.sqrt(np.where(np.isfinite(rough), rough, 0.0).max(1))
    # Past a true edge every value is lost. Values that come and go are lost to rounding.
    flickers = (np.diff(1 * np.isfinite(near)) > 0).any((1, 2))
    return np.where(flickers, np.maximum(noise, NOISE_LIMIT), noise)


def _has_run_away(
    engine: Engine,
    tasks: np.ndarray,
    ends: Ends,
    centre: Ends,
    digits: np.ndarray,
    blocks: int | None,
) -> np.ndarray:
    space, units = engine.problem.space, engine.problem.density.units
    # A scale has collapsed if the last digit of some slot matters.
    signs = (centre.scale * (1e-15 * ends.point) ** 2 > 0.1) & (ends.noise >= NOISE_LIMIT)[:, None]
    # A collapse can also be smooth, all the way to the end of floating point.
    is_logarithm = space.bounded | (units.known[0] & ~units.powers[0].any(-1))[space.owners]
    signs |= is_logarithm & (np.abs(ends.point) > 100) & (centre.gradient * ends.point > 10)
    signs |= centre.scale > 1e120
    # Or it ends where a slot is its bound in all but the last digits.
    signs |= space.bounded & (digits > 0.01) & (np.abs(centre.gradient) > 0.1)
    away = signs.any(-1) & (ends.decrement > 1e-6)
    # A pole, as where a threshold meets the smallest value: a few terms all pull one way.
    pole = (centre.scale * (1e-15 * ends.point) ** 2 > 1e-6) & (
        centre.gradient**2 > 0.5 * centre.scale
    )
    away |= pole.any(-1) & (ends.stop != Stop.RUNNING)
    # Next to overflow the slope may be lost, but the value still shows the climb.
    extreme = space.bounded & (np.abs(ends.point) > 300)
    if len(at := np.flatnonzero(extreme.any(-1))):
        back = engine.values(tasks[at], ends.point[at] * np.where(extreme[at], 0.9, 1), blocks)
        away[at] |= back < ends.value[at] - 1
    return away


def _last_digits(engine: Engine, tasks: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the move that changes the last digits of a slot. Next to a bound, it is large."""
    problem, datasets = engine.problem, engine.tasks.dataset[tasks]
    space, low, high = problem.space, problem.low[datasets], problem.high[datasets]
    slots = space.bound(point, low, high)
    gap = np.minimum(
        np.where(space.lower, slots - low, np.inf), np.where(space.upper, high - slots, np.inf)
    )
    return np.maximum(
        1e-15 * np.abs(point), np.minimum(np.nan_to_num(1e-15 * np.abs(slots) / gap), 0.3)
    )


def _extrapolate(
    engine: Engine, tasks: np.ndarray, ends: Ends, centre: Ends, at: np.ndarray, blocks: int | None
) -> None:
    """Refine the limits of tails, from estimates further back, where there is less noise.

    The error of value + decrement is a power series in the decrement that starts at its square.
    """
    root = np.nan_to_num(centre[at].root) * engine.free(tasks[at])[..., None]
    step = (root @ root.mT @ centre.gradient[at, :, None]).mT
    steps_back = np.linspace(0, 2.5, 24)[:, None]
    back = engine.run(tasks[at], ends.point[at, None] - steps_back * step, 0, blocks=blocks)
    left = np.nan_to_num(back.decrement / ends.decrement[at, None], posinf=0.0)[..., None]
    # The noise grows as what is left shrinks, so the latter is the weight.
    design = left ** np.array([1, 3, 4])
    excess = left * (back.value + back.decrement - supremum(ends[at])[:, None])[..., None]
    series = np.linalg.pinv(design) @ excess
    fits = np.abs(design @ series - excess).mean((1, 2)) < 10 * _doubt(ends[at])
    ends.decrement[at] += np.where(fits, series[:, 0, 0], 0.0)
